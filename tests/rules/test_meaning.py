"""What rules say of cases, against a twin that goes through one bag and one row at a time."""

import math
import warnings
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from g3p.rules.logic import negation
from g3p.rules.node import own_rows
from g3p.rules.replay import first_held
from g3p.rules.tree import Summary, stated

from g3p.data.bags import Bags, Store, one_table
from g3p.data.columns import Column
from g3p.data.ranges import offsets_of
from g3p.errors import DataError, RuleError
from g3p.records import decode, encode
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import OPERATORS, And, Followed, Or, Quantified, Rule
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import rule_lines
from g3p.rules.windows import SECONDS
from tests.cases import cases
from tests.rules.dated import by_hand, conditions_and_cases


class Twin:
    """One bag. Only the tests of a single row are left to the evaluator."""

    def __init__(self, bag):
        self.bag, unit = bag, bag.time.clock.per_unit
        self.times = (bag.times / unit).tolist()
        self.end = max(self.times, default=0) if bag.as_of is None else bag.as_of[0] / unit

    def length(self, span):
        return math.inf if span is None else span.length * SECONDS.get(span.unit, 1)

    def matching(self, condition, window=None):
        rows = [row for row, time in enumerate(self.times) if time >= self.end - self.length(window)]
        if isinstance(condition, Followed):
            first, then = self.matching(condition.first), self.matching(condition.then)
            reach = self.length(condition.within)
            follows = lambda row: any(b > row and self.times[b] - self.times[row] <= reach for b in then)  # noqa: E731
            return [row for row in rows if row in first and follows(row)]
        passes = np.ones(len(self.times)) if condition is None else condition.matches(self.bag)
        return [row for row in rows if passes[row]]

    def holds(self, condition):
        if isinstance(condition, And | Or):
            return (all if isinstance(condition, And) else any)(map(self.holds, condition.operands))
        if isinstance(condition, Summary):
            return self.summary(condition)
        if isinstance(condition, Quantified):
            return self.quantified(condition)
        return condition.matches(own_rows(self.bag, condition.columns))[0]

    def quantified(self, clause):
        times = [self.times[row] for row in self.matching(clause.condition, clause.window)]
        bursts = [sum(0 <= time - start <= self.length(clause.within) for time in times) for start in times]
        count, rows, k = max(bursts, default=0), len(self.matching(None, clause.window)), clause.amount or 0
        return {
            "some": count > 0,
            "no": count == 0,
            "every": count == rows,
            "count": count >= k,
            "most": count <= k,
            "percent": rows > 0 and 100 * count / rows >= k,
        }[clause.kind]

    def summary(self, summary):
        cells = self.matching(summary.where, summary.window)
        if summary.column:
            cells = self.bag.to_frame()[summary.column][cells].dropna().tolist()
        if not cells and summary.column and not (summary.statistic == "sum" and summary.filtered):
            return False
        statistics = {"count": len, "sum": sum, "mean": np.mean, "last": lambda cells: cells[-1]}
        found = statistics.get(summary.statistic, lambda cells: cells[-1] - cells[0])(cells)
        return OPERATORS[summary.operator](found, summary.value)


def test_the_evaluator_agrees_with_its_twin():
    mixed = 0
    for conditions, bags in conditions_and_cases(60, ids=12):
        twins = [Twin(bags[[place]]) for place in range(len(bags))]
        for condition in conditions:
            spelt_out = stated(condition, {"age", "plan"})
            assert condition.holds(bags).tolist() == [twin.holds(spelt_out) for twin in twins], condition
            mixed += len(set(condition.holds(bags))) > 1
    assert mixed > 150


def test_text_and_stored_forms_read_back_and_fit():
    warnings.simplefilter("ignore")  # the level "odd"
    for conditions, bags in conditions_and_cases(40):
        for rule in map(Rule, conditions):
            assert parse_rule(str(rule)) == parse_rule("\n".join(rule_lines(rule, 20))) == rule
            assert decode(encode(rule), Rule) == bind_rule(rule, bags.columns) == rule


def test_negations_are_exact():
    found = 0
    for conditions, bags in conditions_and_cases(60):
        for condition in conditions:
            if opposite := negation(condition, bags):
                assert (opposite.holds(bags) != condition.holds(bags)).all()
                assert parse_rule(str(Rule(opposite))).size == condition.size
                found += 1
    assert found > 50


def test_what_is_said_to_stay_true_does():
    flickered = Counter()
    for conditions, bags in conditions_and_cases(60):
        stages = [bags.until(bags.sizes.clip(max=size)) for size in range(13)]
        for condition in conditions:
            held = np.array([condition.holds(stage) for stage in stages], int)
            flickered[condition.stays_true, bool((np.diff(held, axis=0) < 0).any())] += 1
    assert not flickered[True, True]
    assert min(flickered[True, False], flickered[False, True]) > 50


def test_when_a_condition_first_held():
    later = 0
    for conditions, bags in conditions_and_cases(60):
        stages = [bags.until(bags.sizes.clip(max=size)) for size in range(1, 13)]
        moments = [
            [start + place for place in range(end - start) if times[place] not in times[place + 1 :]]
            for start, end in pairwise(bags.offsets)
            for times in [bags.times[start:end]]
        ]
        for condition in conditions:
            held = np.array([condition.holds(stage) for stage in stages]).T
            expected = [
                next((row for row in rows if each[row - start]), -1)
                for rows, each, start in zip(moments, held, bags.offsets, strict=False)
            ]
            assert first_held(condition, bags).tolist() == expected, condition
            later += (expected > bags.offsets[:-1]).any()
    assert later > 100


@pytest.mark.parametrize(
    ("text", "size", "expected"),
    [
        ("age > 60", 1, (1, 1)),
        ("age > 60 OR x > 9", 2, (1, 1)),
        ("age > 60 AND x > 4", 2, (1, 0)),
        ("SOME row HAS age > 60", 1, (1, 0)),
        ("age > 60 AND AT MOST 2 rows IN THE LAST 10", 2, (0, 1)),
        ("AT MOST 1 row IN THE LAST 9.5", 1, (1, 1)),
        ("SOME row", 1, (1, 0)),
        ("EVERY row IN THE LAST 5 HAS x = 2.0", 1, (1, 1)),
        ("AT LEAST 25% OF rows HAVE x > 4", 1, (1, 0)),
        ("COUNT OF rows (WHERE x > 1 OR x IS MISSING) < 3", 3, (0, 1)),
        ("SUM OF x <= 8", 1, (1, 0)),
        ("SUM OF x (IN THE LAST 10, WHERE x > 2) <= 5", 2, (1, 1)),
        ("MEAN OF x (IN THE LAST 10) <= 3.5", 1, (1, 0)),
        ("LAST OF x (WHERE x > 2) = 5.0", 2, (1, 0)),
        ("CHANGE OF x (IN THE LAST 10) <= -3", 1, (1, 0)),
        ("SOME row HAS x IS MISSING FOLLOWED WITHIN 0.1 BY x > 4", 2, (1, 0)),
        ("SOME row HAS x > 4 FOLLOWED BY x IS MISSING", 2, (0, 0)),
        ("NO row HAS x > 4 FOLLOWED BY x > 4", 2, (1, 1)),
        ("x < 2 FOLLOWED BY x > 4 FOLLOWED WITHIN 5 BY x < 3", 3, (1, 0)),
        ("AT LEAST 3 rows WITHIN 4", 1, (1, 0)),
        ("AT LEAST 2 rows WITHIN 3.9 HAVE x > 0", 1, (0, 0)),
    ],
)
def test_by_hand(text, size, expected):
    rule = bind_rule(parse_rule(text), by_hand(15).columns)
    assert (rule.size, tuple(rule.condition.holds(by_hand(15)))) == (size, expected)


def test_without_an_as_of_a_window_reaches_back_from_the_last_row():
    counts = [
        parse_rule(f"SOME row IN THE LAST {length}").condition.tally(by_hand(None)) for length in (4, 5)
    ]
    assert np.array(counts).tolist() == [[1, 0], [3, 0]]


@pytest.mark.parametrize(
    ("text", "dated", "message"),
    [
        ("SOME row IN THE LAST 30", True, "needs a unit"),
        ("SOME row IN THE LAST 30 DAYS", False, "takes no unit"),
        ("(SOME row HAS spend > 1) AND level = WARN", True, "Put a quantifier"),
        ("time > 3", False, "holds the rows' times"),
        ("CHANGE OF level > 3", True, "holds levels"),
    ],
)
def test_a_rule_that_does_not_fit_the_cases(text, dated, message):
    with pytest.raises(RuleError, match=message):
        bind_rule(parse_rule(text), cases(dated=dated).columns)


def test_a_window_needs_a_time():
    timeless = Bags(Store((), {}, one_table(offsets_of([1])), np.arange(1)))
    with pytest.raises(DataError, match="--time"):
        parse_rule("NO row IN THE LAST 3").condition.holds(timeless)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("disk", [0, 1]), ("K F", [0]), ("e 7", [0]), ("e 8", []), ("é", [2]), ("É", [3]), ("k", [0, 1])],
)
def test_contains_ignores_the_case_of_a_to_z_alone(text, expected):
    column = Column("m", ("Disk full on node 7", "DISKS", "Café", "CAFÉ \u212a"), "text")
    bags = Bags(Store((column,), {"m": np.array([0, 1, 2, 3, -1])}, one_table(np.arange(6)), np.arange(5)))
    assert np.flatnonzero(parse_rule(f'm CONTAINS "{text}"').condition.holds(bags)).tolist() == expected
