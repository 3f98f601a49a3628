"""Random rules over the columns of `tests.cases`, with every form that speaks of time or of a bag's own."""

import random

import numpy as np
from g3p.rules.row_tests import NominalTerm, OneOf
from g3p.rules.tree import Summary

from g3p.data.bags import Bags, Store, one_table
from g3p.data.clock import Clock
from g3p.data.columns import Column
from g3p.data.ranges import offsets_of
from g3p.evaluation.comparison import Comparison
from g3p.rules.conditions import (
    And,
    Between,
    Contains,
    Followed,
    IsMissing,
    Near,
    NumericTerm,
    Or,
    Quantified,
    join,
)
from g3p.rules.windows import Span
from tests.cases import LEVELS, PLANS, cases

SIGNS = ["<=", "<", ">", ">="]
SETTINGS = [{"dated": dated, "as_of": as_of} for dated in (True, False) for as_of in (True, False)]


class DatedRules:
    def __init__(self, seed, dated=True):
        self.random, self.dated = random.Random(seed), dated

    def span(self, chance=0.5):
        """Most lengths are whole steps, so that rows fall on their edges."""
        rng = self.random
        spans = [
            Span(6, "hours"),
            Span(1, "days"),
            Span(2.5, "days"),
            Span(1, "weeks"),
            Span(1000, "minutes"),
        ]
        span = rng.choice(spans if self.dated else [Span(length) for length in (1, 4, 10, 28, 3.5)])
        return span if rng.random() < chance else None

    def own_test(self):
        rng = self.random
        return rng.choice(
            [
                Comparison("age", rng.choice(SIGNS), rng.randint(30, 70)),
                Comparison("plan", rng.choice(["=", "!="]), rng.choice(PLANS)),
                IsMissing(rng.choice(["age", "plan"])),
            ]
        )

    def test(self):
        rng = self.random
        return rng.choice(
            [
                Comparison("spend", rng.choice(SIGNS), rng.randint(10, 90)),
                Comparison("level", rng.choice(["=", "!="]), rng.choice(LEVELS)),
                Between("spend", 20, 70),
                OneOf("level", LEVELS[:2]),
                Contains("message", rng.choice(["full", "LOGIN", "0% of '", "node 7", "node 8", "k_"])),
                IsMissing(rng.choice(["spend", "message"])),
                Near((NumericTerm("spend", 50, 40), NominalTerm("plan", "gold", 0.5))),
                self.own_test(),
            ]
        )

    def followed(self):
        then = self.followed() if self.random.random() < 0.2 else self.joined(self.test, 1)
        return Followed(self.joined(self.test, 1), then, self.span())

    def quantified(self):
        rng = self.random
        kind = rng.choice(["some", "every", "no", "count", "most", "percent"])
        amount = {"count": rng.randint(1, 3), "most": rng.randint(0, 2), "percent": 50}.get(kind)
        rows = [self.joined(self.test, 1), self.followed(), None]
        condition = rng.choice(rows[: {"every": 1, "percent": 2}.get(kind)])
        return Quantified(kind, condition, amount, self.span(), self.span(0.5 * (kind in ("count", "most"))))

    def summary(self):
        rng = self.random
        filters = rng.choice([None, self.joined(self.test, 1)]), self.span()
        statistic, sign = rng.choice(["count", "mean", "sum", "last", "change", "level"]), rng.choice(SIGNS)
        if statistic == "level":
            return Summary("last", "level", rng.choice(["=", "!="]), rng.choice([*LEVELS, "odd"]), *filters)
        if statistic == "count":
            return Summary("count", None, sign, rng.randint(0, 3), *filters)
        return Summary(statistic, "spend", sign, rng.choice([0, 25, 50.25]), *filters)

    def statement(self):
        return self.random.choice([self.quantified, self.quantified, self.summary, self.own_test])()

    def joined(self, leaf, depth):
        rng = self.random
        if depth == 0 or rng.random() < 0.6:
            return leaf()
        return join(rng.choice([And, Or]), [self.joined(leaf, depth - 1) for _ in range(2)])

    def condition(self):
        return self.joined(self.test if self.random.random() < 0.1 else self.statement, 2)


def conditions_and_cases(count, ids=15):
    """For each kind of time, with and without an as-of: `count` conditions, and the bags to try them on."""
    for place, setting in enumerate(SETTINGS):
        rules = DatedRules(place, setting["dated"])
        yield [rules.condition() for _ in range(count)], cases(place, ids, **setting)


def by_hand(as_of):
    """A bag with x = 1, gap, 5, 2 at the times 1, 5, 5, 10; and an empty one. Both have the age 70."""
    columns = (Column("t", kind="time", clock=Clock(False, 1)), Column("x"), Column("age", scope="bag"))
    cells = {"t": np.array([1, 5, 5, 10]), "x": np.array([1, np.nan, 5, 2]), "age": np.array([70.0, 70])}
    ends = None if as_of is None else np.array([as_of, as_of])
    return Bags(Store(columns, cells, one_table(offsets_of([4, 0])), np.arange(2), as_of=ends))
