"""Random rules over the columns of `tests.cases`, with every function, aggregate and form of time."""

import random

import numpy as np

from g3p.arrays import offsets_of
from g3p.data.bags import Bags, Store, one_table
from g3p.data.columns import Clock, Column
from g3p.records import replace
from g3p.rules.conditions import And, Followed, Or, Quantified, join
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.predicates import Between, CategoricalTerm, Compare, Contains, In, IsMissing, Near, NumericTerm
from g3p.rules.values import Aggregate, Call, Constant, Field
from g3p.rules.windows import BY_ROWS, SECONDS, Span
from tests.cases import LEVELS, PLANS, START, STEP, cases

SIGNS = ["<=", "<", ">", ">="]
SETTINGS = [{"dated": dated, "as_of": as_of} for dated in (True, False) for as_of in (True, False)]


class DatedRules:
    """Rules that fit `bags`, which are by default `cases(dated=dated)`.

    A value has one of three grains: "row", "feature" (of the case alone) or "case" (with an aggregate).
    """

    def __init__(self, seed, dated=True, bags=None):
        self.random, self.bags = random.Random(seed), cases(ids=15, dated=dated) if bags is None else bags
        self.clock = self.bags.time.clock

    def span(self, chance=0.5):
        """Most lengths are whole steps, so that rows fall on their edges."""
        spans = [
            Span(6, "hours"),
            Span(1, "days"),
            Span(2.5, "days"),
            Span(1, "weeks"),
            Span(1000, "minutes"),
        ]
        if not self.clock.dated:
            spans = [Span(length, self.clock.unit or None) for length in (1, 4, 10, 28, 3.5)]
        return self.random.choice(spans) if self.random.random() < chance else None

    def window(self):
        return Span(self.random.randint(1, 5), BY_ROWS) if self.random.random() < 0.15 else self.span(0.4)

    def unit(self, record):
        if "{unit}" not in record.words:
            return None
        convertible = self.clock.dated or self.clock.unit in SECONDS
        return self.random.choice(list(SECONDS)) if convertible else self.clock.unit or None

    def fields(self, kind, grain):
        """The columns that serve as a "number", as a "date" or as "any"."""
        kinds = {"number": ["number"], "date": ["date", "time"], "any": ["number", "level", "date"]}[kind]
        columns = [each for each in self.bags.of_kind(*kinds) if grain == "row" or each.scope == "bag"]
        return [Field(each.name) for each in columns for _ in range(3 if each.scope == "row" else 1)]

    def value(self, kind, grain, depth=2):
        if kind != "date" and depth and self.random.random() < 0.3:
            return self.call(grain, depth)
        return self.aggregate(kind) if grain == "case" else self.random.choice(self.fields(kind, grain))

    def call(self, grain, depth=2):
        rng = self.random
        function, record = rng.choice(list(FUNCTIONS.items()))
        if "date" in record.takes and grain != "case" and not self.fields("date", grain):
            return self.call(grain, depth)
        arguments = [self.value(kind, grain, depth - 1) for kind in record.takes]
        if len(arguments) > 1 and rng.random() < 0.4:
            other = rng.choice([Constant(rng.choice([-2, 0, 0.1, 3])), self.value("number", "feature", 0)])
            arguments[rng.randrange(len(arguments))] = other
        if "date" in record.takes and not self.clock.dated:
            # SINCE takes the rows' own time, and the parts of a date take any other column.
            of_time = not any(self.bags.column(name).kind == "date" for name in _sources(arguments[0]))
            if of_time != record.from_as_of:
                return self.call(grain, depth)
        return Call(function, tuple(arguments), self.unit(record))

    def aggregate(self, kind="any"):
        rng = self.random
        function, record = rng.choice(
            [
                (name, each)
                for name, each in AGGREGATORS.items()
                if kind == "any" or each.gives in (kind, "any")
            ]
        )
        taken = kind if record.gives == "any" else record.takes
        value = None if taken in ("rows", "times") else self.value(taken, "row", 1)
        if value == Field(self.bags.time.name):
            return self.aggregate(kind)
        where = self.joined(self.test, 1) if rng.random() < 0.4 else None
        return Aggregate(function, value, where, self.window(), unit=self.unit(record))

    def compared(self, value, grain):
        """A predicate whose thresholds are among the value's results, to two decimals."""
        rng, column = self.random, value.result(self.bags.column)
        if column.kind == "date" or rng.random() < 0.1:
            return IsMissing(value)
        if column.categories:
            category = rng.choice([*column.categories, "odd"])
            return rng.choice(
                [Compare(value, rng.choice(["=", "!="]), category), In(value, column.categories[:2])]
            )
        found = value.evaluate(self.bags.unshared(), grain == "row")
        low, high = sorted(rng.choices(found[np.isfinite(found)].round(2).tolist() or [0.0], k=2))
        if rng.random() < 0.15:
            return Between(value, low, high)
        return Compare(value, rng.choice([*SIGNS, *SIGNS, "=", "!="]), rng.choice([low, high]))

    def own_test(self):
        rng = self.random
        if rng.random() < 0.2:
            return self.compared(self.call("feature", 1), "feature")
        return rng.choice(
            [
                Compare(Field("age"), rng.choice(SIGNS), rng.randint(30, 70)),
                Compare(Field("plan"), rng.choice(["=", "!="]), rng.choice(PLANS)),
                IsMissing(Field(rng.choice(["age", "plan"]))),
            ]
        )

    def test(self):
        rng = self.random
        if rng.random() < 0.2:
            return self.compared(self.call("row"), "row")
        return rng.choice(
            [
                Compare(Field("spend"), rng.choice(SIGNS), rng.randint(10, 90)),
                Compare(Field("level"), rng.choice(["=", "!="]), rng.choice(LEVELS)),
                Between(Field("spend"), 20, 70),
                In(Field("level"), LEVELS[:2]),
                Contains(
                    Field("message"), rng.choice(["full", "LOGIN", "0% of '", "node 7", "node 8", "k_"])
                ),
                IsMissing(Field(rng.choice(["spend", "message"]))),
                Near((NumericTerm("spend", 50, 40), CategoricalTerm("plan", "gold", 0.5))),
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
        rows = [lambda: self.joined(self.test, 1), self.followed, lambda: None]
        condition = rng.choice(rows[: {"every": 1, "percent": 2}.get(kind)])()
        return Quantified(
            kind, condition, amount, self.window(), self.span(0.5 * (kind in ("count", "most")))
        )

    def measured(self):
        return self.compared(self.value("any", "case"), "case")

    def statement(self):
        return self.random.choice([self.quantified, self.measured] * 2 + [self.own_test])()

    def joined(self, leaf, depth):
        rng = self.random
        if depth == 0 or rng.random() < 0.6:
            return leaf()
        return join(rng.choice([And, Or]), [self.joined(leaf, depth - 1) for _ in range(2)])

    def condition(self):
        return self.joined(self.test if self.random.random() < 0.1 else self.statement, 2)


def _sources(value):
    """The columns that a date is taken from."""
    inner = value.value if isinstance(value, Aggregate) else value
    return () if inner is None else inner.columns


def with_dates(bags, seed=0):
    """`cases()` with the dates `due`, of the rows, and `joined`, of the cases. Some are after the as-of."""
    rng, store = np.random.default_rng(seed), bags._store

    def dates(count):
        steps = np.where(rng.random(count) < 0.1, np.nan, rng.integers(-200, 110, count))
        return (START + STEP * steps) * 1e6

    columns = (*store.columns, Column("due", kind="date"), Column("joined", kind="date", scope="bag"))
    values = {**store.values, "due": dates(len(store.values["time"])), "joined": dates(len(store.ids))}
    return Bags(replace(store, columns=columns, values=values))


def conditions_and_cases(count, ids=15):
    """For each kind of time, with and without an as-of: `count` conditions, and the bags to try them on."""
    for place, setting in enumerate(SETTINGS):
        bags = with_dates(cases(place, ids, **setting))
        rules = DatedRules(place, bags=bags)
        yield [rules.condition() for _ in range(count)], bags


def by_hand(as_of):
    """A bag with x = 1, missing, 5, 2 at the times 1, 5, 5, 10; and an empty one. Both have the age 70."""
    columns = (Column("t", kind="time", clock=Clock(False, 1)), Column("x"), Column("age", scope="bag"))
    values = {"t": np.array([1, 5, 5, 10]), "x": np.array([1, np.nan, 5, 2]), "age": np.array([70.0, 70])}
    ends = None if as_of is None else np.array([as_of, as_of])
    return Bags(Store(columns, values, one_table(offsets_of([4, 0])), np.arange(2), as_of=ends))
