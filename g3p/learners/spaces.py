"""Joining the two halves of the project: a grammar's search space, with Diverse Density's concepts in it."""

from g3p.grammar.productions import Grammar
from g3p.learners.concept_pool import ConceptPool
from g3p.learners.problem import Problem
from g3p.rules.tree import Near
from g3p.search.space import Space

_LENGTHS = (4, 8, 12, 16)  # of the one concept that accounts for the whole positive class
_LOCAL_CONCEPTS, _LOCAL_LENGTH = 2, 6  # those that account for a part of either class


def space_for(grammar: Grammar, problem: Problem, max_size: int, threads: int = 1) -> Space:
    def concepts() -> list[list[Near]]:
        pool, terms = ConceptPool(problem), min(_LOCAL_LENGTH, max_size)
        best = pool.best(lengths=sorted({min(length, max_size) for length in _LENGTHS}))
        local = [pool.local(count=_LOCAL_CONCEPTS, max_terms=terms, positive=side) for side in (True, False)]
        return [lengths for lengths in (best, *([near] for each in local for near in each)) if lengths]

    return Space(grammar, problem.bags, problem.target, problem.weights, concepts, threads)
