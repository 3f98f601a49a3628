"""Joining the two halves of the project: a grammar's search space, with Diverse Density's concepts in it."""

import logging
from collections.abc import Mapping, Sequence

from g3p.data.bags import Bags
from g3p.errors import G3PError, suggestion
from g3p.grammar.productions import Grammar
from g3p.learners.concept_pool import ConceptPool
from g3p.learners.problem import Problem
from g3p.rules.conditions import Near
from g3p.rules.node import Trend
from g3p.search.space import Space

logger = logging.getLogger(__name__)

Names = str | Sequence[str] | None

_LENGTHS = (4, 8, 12, 16)  # of the one concept that accounts for the whole positive class
_LOCAL_CONCEPTS, _LOCAL_LENGTH = 2, 6  # those that account for a part of either class


def space_for(
    grammar: Grammar,
    problem: Problem,
    max_size: int,
    threads: int = 1,
    trends: Mapping[str, Trend] | None = None,
) -> Space:
    def concepts() -> list[list[Near]]:
        pool, terms = ConceptPool(problem), min(_LOCAL_LENGTH, max_size)
        best = pool.best(lengths=sorted({min(length, max_size) for length in _LENGTHS}))
        local = [pool.local(count=_LOCAL_CONCEPTS, max_terms=terms, positive=side) for side in (True, False)]
        return [lengths for lengths in (best, *([near] for each in local for near in each)) if lengths]

    return Space(grammar, problem.bags, problem.target, problem.weights, concepts, threads, trends)


def notice_unused(grammar: Grammar, bags: Bags) -> None:
    """Say so if the data has a time or a text that the grammar has no words for."""
    unused = [
        f"the text in {each.name!r}" for each in bags.of_kind("text") if "contains" not in grammar.forms
    ]
    if bags.time and not bags.tabular and not grammar.speaks_of_time:
        unused.insert(0, f"the time in {bags.time.name!r}")
    if unused:
        what = " and ".join(unused)
        logger.info(f"The grammar {grammar.source.name} leaves {what} unused. --grammar rich would not.")


def trends_of(increasing: Names, decreasing: Names, bags: Bags) -> dict[str, Trend]:
    """The way in which each of the named columns must count towards the positive class."""
    kinds, trends = {column.name: column.kind for column in bags.columns}, dict[str, Trend]()
    asked: list[tuple[str, Names, Trend]] = [
        ("increasing", increasing, "up"),
        ("decreasing", decreasing, "down"),
    ]
    for option, names, trend in asked:
        given = map(str, [names] if isinstance(names, str) else () if names is None else names)
        for name in (name for each in given for name in ([each] if each in kinds else each.split(","))):
            if name not in kinds:
                raise G3PError(f"{option} names {name!r}, which is no attribute.{suggestion(name, kinds)}")
            if kinds[name] != "number":
                raise G3PError(f"{option} names {name!r}, but only a numeric attribute can rise or fall.")
            if trends.setdefault(name, trend) != trend:
                raise G3PError(f"{name!r} cannot be both increasing and decreasing.")
    return trends
