"""A rule that a search has kept, worded as plainly as its training bags allow."""

from collections.abc import Container

from g3p.learners.problem import Problem
from g3p.metrics.counts import Counts
from g3p.models.rule import Candidate
from g3p.rules.conditions import And, Condition, Or, Quantified, join
from g3p.rules.editing import alternatives, plainly, without_part
from g3p.search.space import Space


def candidate_of(problem: Problem, space: Space, condition: Condition, counts: Counts) -> Candidate:
    match condition := plainly(condition, problem.bags):
        case Quantified("some", tests, window=None) if tests and problem.bags.reading.get("bag_table"):
            lifted = _own_tests_first(tests, space.values.own)
            if space.scorer.counts([lifted]) == [counts]:  # they can differ only on empty bags
                condition = lifted
    rests = space.scorer.counts([without_part(condition, path) for path in alternatives(condition)])
    alone = tuple(int(counts.tp + counts.fp - rest.tp - rest.fp) for rest in rests)
    return Candidate(problem.rule(condition), counts, alone=alone)


def _own_tests_first(tests: Condition, own: Container[str]) -> Condition:
    """SOME row HAS these tests, with those of the bag's own columns taken out and said of the bag."""
    if tests.is_own(own):
        return tests
    if isinstance(tests, And | Or) and any(name in own for name in tests.columns):
        outside = [each for each in tests.operands if each.is_own(own)]
        inside = [each for each in tests.operands if each not in outside]
        if outside:
            return join(type(tests), [*outside, _own_tests_first(join(type(tests), inside), own)])
        if isinstance(tests, Or):
            return join(Or, [_own_tests_first(each, own) for each in inside])
    return Quantified("some", tests)
