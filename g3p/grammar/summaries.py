"""The menu of a summary: a family's tests, on a statistic of some of each bag's rows."""

from collections.abc import Sequence
from itertools import product
from random import Random
from typing import Any

from g3p.grammar.menus import Detail, Menu, Value, any_of, landmarks, spread
from g3p.grammar.productions import Pattern, Unfit
from g3p.grammar.row_tests import Family
from g3p.grammar.subjects import Subject, subject_of
from g3p.grammar.values import Values
from g3p.rules.conditions import And, join
from g3p.rules.tree import Summary

# Each subject costs a pass over the rows, so a search begins with only so many that have a WHERE.
_COLUMNS, _FILTERS, _WINDOWS = 8, 24, 3
_FILTERS_IN_REACH = 120  # of a nudge


class Rows:
    """The windows and filters by which a pattern may choose rows. `filters` has the menus of each test."""

    def __init__(self, windows: Menu | None, filters: Sequence[Sequence[Menu]]) -> None:
        self.windows, self._filters = windows, filters
        self.wheres: list[Any] = [None]
        if filters:
            reach = round(_FILTERS_IN_REACH ** (1 / len(filters)))
            chosen: Any = product(*(landmarks(menus, reach) for menus in filters))
            self.wheres = [join(And, tests) for tests in chosen if len(set(tests)) == len(tests)]
        if not self.wheres:
            raise Unfit("the data has no test for WHERE")

    def subjects(self, plain: list[Subject], values: Values) -> list[Subject]:
        windows: list[Any] = self.windows.listed(Detail(spans=100)) if self.windows else [None]
        if self._filters:
            plain = sorted(plain, key=lambda each: -values.relevance(each))[:_COLUMNS]
            windows = spread(windows, _WINDOWS)
        choices = product(self.wheres[:_FILTERS], windows, plain)
        return [subject._replace(where=where, window=window) for where, window, subject in choices]

    def admit(self, summary: Summary) -> bool:
        where = summary.where
        tests: Sequence[Any] = where.operands if isinstance(where, And) else [where] if where else []
        return (
            (self.windows.admits(summary.window) if self.windows else summary.window is None)
            and len(tests) == len(self._filters)
            and all(
                any(menu.admits(test) for menu in menus)
                for test, menus in zip(tests, self._filters, strict=True)
            )
        )


class Summaries(Menu):
    def __init__(self, family: Family, rows: Rows) -> None:
        self._family, self._rows, self.n_columns = family, rows, family.n_columns

    def draw(self, rng: Random) -> Value:
        return self._family.draw(rng)

    def nudge(self, value: Any, rng: Random) -> Value:
        """Another threshold; or, half the time, other rows."""
        subject, rows = subject_of(value), self._rows
        if not value.filtered or rng.random() < 0.5:
            return self._family.nudge(value, rng)
        if rows.windows and not (value.where and rng.random() < 0.5):
            window: Any = rows.windows.nudge(value.window, rng)
            return self._family.moved(value, subject._replace(window=window))
        return self._family.moved(value, subject._replace(where=any_of(rows.wheres, rng)))

    def admits(self, value: Any) -> bool:
        return isinstance(value, Summary) and self._rows.admit(value) and self._family.admits(value)

    def listed(self, detail: Detail) -> list[Value]:
        if self._rows.wheres != [None]:
            return []
        windows = self._rows.windows.listed(detail) if self._rows.windows else [None]
        return [each for each in self._family.listed(detail) if subject_of(each).window in windows]


def most_subjects(pattern: Pattern, columns: int, timed: bool) -> int:
    """About how many subjects a summary's pattern has among so many columns."""
    if pattern.where:
        return min(columns, _COLUMNS) * _FILTERS * (_WINDOWS * timed if pattern.window else 1)
    return (columns if pattern.column else 1) * (Detail().spans * timed if pattern.window else 1)
