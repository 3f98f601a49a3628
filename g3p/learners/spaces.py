"""Joining the two halves of the project: a grammar's search space, with Diverse Density's concepts in it."""

from g3p.grammar.productions import Grammar
from g3p.learners.problem import Problem
from g3p.rules.tree import Near
from g3p.search.space import Space

CONCEPTS_PER_CLASS = 4
MAX_TERMS = 16


def space_for(grammar: Grammar, problem: Problem, max_size: int, threads: int = 1) -> Space:
    def concepts() -> list[Near]:
        from g3p.learners.concept_pool import concept_pool  # most grammars need no Diverse Density

        terms = min(MAX_TERMS, max_size)
        return [
            near
            for positive in (True, False)
            for near in concept_pool(problem, count=CONCEPTS_PER_CLASS, max_terms=terms, positive=positive)
        ]

    return Space(grammar, problem.bags, problem.target, problem.weights, concepts, threads)
