"""A variable of a scorecard: a value cut into exclusive bands, or a rule that is true or false."""

from collections import defaultdict
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from g3p.arrays import Array, Integers
from g3p.data.bags import Bags
from g3p.errors import DataError
from g3p.records import Record, replace
from g3p.rules.conditions import Condition
from g3p.rules.predicates import Compare, In, IsMissing, Node
from g3p.rules.printing import category_text, condition_text, threshold_text, value_text
from g3p.rules.values import Aggregate, Call, Value

Points = int | float  # whole for classes; an amount of the label for a number
Subject: Any = Value | Condition  # which of them it is, `is_rule` says
OTHER, MISSING = "any other", "missing"


class Band(NamedTuple):
    band: str  # what it holds, as a card prints it and reads it back
    points: Points
    cases: int | None
    rate: float | None


class Variable(Record, omit_defaults=True):
    """Every case is in exactly one band.

    A rule has the bands no and yes. A number has one for each range, from the lowest, and a category has
    one for any that is not listed. Any further bands hold only what is `listed` or `missing`.
    """

    subject: Subject
    points: tuple[Points, ...]  # by band
    edges: tuple[float, ...] = ()  # rising; each is the top of its range
    listed: tuple[tuple[float | str, int], ...] = ()  # special values or categories, each with its band
    missing: int = 0  # the band of a missing value
    cases: tuple[int | None, ...] = ()  # by band, in training. A typed variable has none
    rates: tuple[float | None, ...] = ()  # the share of those that are positive, or their mean label

    @classmethod
    def rule(cls, condition: Condition, points: Points) -> Self:
        return cls(condition, (type(points)(0), points))

    @property
    def is_rule(self) -> bool:
        return isinstance(self.subject, Node)

    @property
    def is_categorical(self) -> bool:
        return any(isinstance(each, str) for each, _ in self.listed)

    @property
    def is_count(self) -> bool:
        """Whether its value is a whole number from 0 on any data, and never missing."""
        return isinstance(self.subject, Aggregate) and self.subject.function in ("count", "distinct")

    @property
    def size(self) -> int:
        """One comparison for each cut, and its own conditions once."""
        return self.condition.size + len(self.points) - 2

    @property
    def condition(self) -> Condition:
        """Its rule, or else a comparison that reads all that it does."""
        if self.is_categorical:
            return In(self.subject, tuple(str(each) for each, _ in self.listed))
        if self.edges or self.listed:
            return Compare(self.subject, ">", 0.0)
        return self.subject if self.is_rule else IsMissing(self.subject)

    @property
    def name(self) -> str:
        return condition_text(self.subject) if self.is_rule else value_text(self.subject)

    def values(self, bags: Bags) -> Array:
        """Per case: whether its rule holds, or its value, as `Field.evaluate` gives one."""
        if self.is_rule:
            return self.subject.holds(bags)
        value = self.subject
        of_rows = not value.aggregated and any(bags.column(each).scope == "row" for each in value.columns)
        if of_rows and (bags.sizes != 1).any():
            raise DataError(
                f"The card's variable {self.name} needs one value for each case, and these cases have "
                "several rows. Predict from a plain table, or use an aggregate such as MEAN OF."
            )
        return value.evaluate(bags, True)[bags.starts] if of_rows else value.evaluate(bags)

    def bands(self, bags: Bags, values: Array | None = None) -> Integers:
        """Per case, its band. `values` are this variable's, if they are at hand."""
        values = self.values(bags) if values is None else values
        if self.is_rule:
            return values.astype(np.intp)
        column = self.subject.result(bags.column)
        if (self.edges or self.listed) and self.is_categorical != (column.categories is not None):
            raise DataError(f"Column {column.name!r} is not of the kind that the card takes it for.")
        found = np.searchsorted(self.edges, values)
        for each, band in self.listed:
            found[values == (column.codes.get(each, np.nan) if isinstance(each, str) else each)] = band
        found[column.is_missing(values)] = self.missing
        return found

    def earned(self, bags: Bags) -> Array:
        """Per case, its points."""
        return np.array(self.points)[self.bands(bags)]

    def described(self, bands: Integers, labels: Array) -> Self:
        """The variable with the figures of the training cases, which are in these bands."""
        cases, sums = (np.bincount(bands, each, len(self.points)).tolist() for each in (None, labels))
        rates = (float(f"{total / n:.9g}") if n else None for total, n in zip(sums, cases, strict=True))
        return replace(self, cases=tuple(cases), rates=tuple(rates))

    def listing(self) -> list[Band]:
        """The bands in reading order, where the one for any other category follows the listed ones."""
        unknown = (None,) * len(self.points)
        bands = list(map(Band, self.band_texts(), self.points, self.cases or unknown, self.rates or unknown))
        last = max(band for _, band in self.listed) + 1 if self.is_categorical else 1
        return [*bands[1:last], bands[0], *bands[last:]]

    def band_texts(self) -> list[str]:
        if self.is_rule:
            return ["no", "yes"]
        parts: list[list[str]] = [[] for _ in self.points]
        for band, text in enumerate(self._ranges()):
            parts[band].append(text)
        for each, band in self.listed:
            text = category_text(each) if isinstance(each, str) else threshold_text(self.subject, each)
            parts[band].append(f'"{text}"' if text.lower() in (MISSING, "or") else text)
        if not self.is_count:
            parts[self.missing].append("no rows" if missing_without_rows(self.subject) else MISSING)
        return [", or ".join(filter(None, [", ".join(most), last])) for *most, last in parts]

    def _ranges(self) -> list[str]:
        if not self.edges:
            return [OTHER if self.listed else "any value"]
        if self.is_count and not self.listed and all(each >= 0 and each % 1 == 0 for each in self.edges):
            spans = [(low + 1, high) for low, high in pairwise([-1, *map(int, self.edges)])]
            return [*(f"{a} to {b}" if a < b else str(b) for a, b in spans), f"{spans[-1][1] + 1} or more"]
        edges = [threshold_text(self.subject, each) for each in self.edges]
        return [f"up to {edges[0]}", *(f"over {a} to {b}" for a, b in pairwise(edges)), f"over {edges[-1]}"]

    def steps(self) -> list[tuple[Condition, Points]]:
        """The same points as overlapping rules, which add up: one for each cut, as far as that can be."""
        if self.is_rule:
            return [(self.subject, self.points[1])]
        found = (self._category_steps if self.is_categorical else self._number_steps)(self.subject)
        found.append((IsMissing(self.subject), 0 if self.is_count else self.points[self.missing]))
        return [(each, type(points)(f"{points:.12g}")) for each, points in found if points]

    def _category_steps(self, value: Value) -> list[tuple[Condition, Points]]:
        """No rule says "any other", so all categories but the first get its points, and then the rest."""
        first, other, by_points = self.listed[0][0], self.points[0], defaultdict[Points, list[Any]](list)
        for each, band in self.listed:
            by_points[self.points[band] - other * (each != first)].append(each)
        tests = (In(value, (*of,)) if of[1:] else Compare(value, "=", *of) for of in by_points.values())
        return [(Compare(value, "!=", first), other), *zip(tests, by_points, strict=True)]

    def _number_steps(self, value: Value) -> list[tuple[Condition, Points]]:
        """They run outwards from the range with the fewest points. A special value then gets the rest."""
        edges = self.edges or (0.0,)
        ranged = self.points[: len(edges) + 1] if self.edges else self.points[:1] * 2
        pivot = max(int(np.abs(ranged).argmin()), 1)
        below, above = [*ranged[:pivot], 0], [0, *ranged[pivot:]]
        found: list[tuple[Condition, Points]] = []
        found += [(Compare(value, "<=", e), below[n] - below[n + 1]) for n, e in enumerate(edges[:pivot])]
        found += [(Compare(value, ">", e), above[n + 1] - above[n]) for n, e in enumerate(edges[pivot - 1 :])]
        for code, band in self.listed:
            in_its_range = self.points[np.searchsorted(self.edges, code)]
            found.append((Compare(value, "=", code), self.points[band] - in_its_range))
        return found

    def fault(self) -> str | None:
        count, named = len(self.points), [each for each, _ in self.listed]
        if any(len(each) not in (0, count) for each in (self.cases, self.rates)):
            return "A variable's figures do not fit its bands."
        if self.is_rule:
            sound = count == 2 and not (self.points[0] or self.edges or self.listed or self.missing)
            return None if sound else "A rule has points where it holds, and none elsewhere."
        if any(low >= high for low, high in pairwise(self.edges)):
            return "The edges of a variable's bands must rise."
        if len(set(named)) < len(named):
            return "A value is in two bands."
        if self.is_categorical and (self.edges or not all(isinstance(each, str) for each in named)):
            return "A variable's bands hold either numbers or categories."
        used = {*range(len(self.edges) + 1), *dict(self.listed).values()}
        used |= set() if self.is_count else {self.missing}
        sound = count > 1 and used == set(range(count)) and self.missing in used
        return None if sound else "A variable needs at least two bands, and none may be empty."


def missing_without_rows(value: Value) -> Aggregate | None:
    """The aggregate in a value that is missing just where no row goes into that aggregate."""
    inner = value.arguments[0] if isinstance(value, Call) and len(value.arguments) == 1 else value
    if not isinstance(inner, Aggregate) or inner.function in ("gap", "std"):  # these need two rows
        return None
    return inner if np.isnan(inner.empty) or inner.record.needs_rows else None


def decimals_of(*numbers: float) -> int:
    """The decimal places that it takes to write them all."""
    return max([0, *(-int(Decimal(repr(float(each))).normalize().as_tuple().exponent) for each in numbers)])
