"""Every function and aggregate of the rule language, as one record each.

The parser, the printer, grammars, the search, `explain` and the exports know them only through these records.

In a record's `sql` and `python`, {0} and {1} are the arguments and {as_of} is the as-of.

`sql` is one expression, or one for "default" and for each dialect that needs another. It may use {divisor}
for the last argument or NULL if that is zero, and ELAPSED(start, end) for a length of time in the rule's
unit. In an aggregate, {0} is NULL on the rows that do not count, {rows} is the number of rows in the window,
{case} tells the cases apart, and {order} and {backwards} sort the rows.

`python` sees no missing value. It may use {unit}, which is one unit of time, and what `g3p.export.runtime`
defines or imports. An aggregate has the list of its `values`, and if it `needs_rows`, the window's `rows`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from g3p.arrays import Floats, Integers, offsets_of
from g3p.records import Record
from g3p.rules.rounding import PRODUCT_DIGITS, significant

_JANUARY, _ONE_MONTH = np.datetime64("1970-01"), np.timedelta64(1, "M")

Type = Literal["number", "date", "any"]
Direction = Literal["up", "down", "none", "mixed"]  # in which a result moves as an input rises


class Function(Record, kw_only=True):
    """A function of values of one row or of one case. A missing argument gives a missing result."""

    words: str  # as it is written: a sign between two arguments, or words before one. {unit} is such as DAYS
    takes: tuple[Type, ...] = ("number",)
    compute: Callable[..., Floats]  # dates come as ticks, and a result that has a unit is in ticks too
    monotonic: tuple[Direction, ...] = ("mixed",)
    precedence: int = 3  # the higher binds more tightly
    from_as_of: bool = False  # whether `compute` is first given the as-of, or else the time of the last row
    exact: bool = False  # whether its result needs no rounding
    sql: str | Mapping[str, str]
    python: str


class Groups(NamedTuple):
    """The values that an aggregate is of, none missing, in order of time. Case c has starts[c]:stops[c].

    Cases that share a history overlap. Those that start later also stop later.
    """

    values: Floats
    starts: Integers
    stops: Integers
    rows: Integers  # per case, the rows in the window, whether or not they meet the WHERE
    reducer: Callable[..., Floats]  # `reduce_ranges`, or its like

    @property
    def counts(self) -> Integers:
        return self.stops - self.starts

    @property
    def first(self) -> Floats:
        return self.values.take(self.starts, mode="clip")

    @property
    def last(self) -> Floats:
        return self.values.take(self.stops - 1, mode="clip")

    def reduce(self, ufunc: np.ufunc, values: Floats | None = None) -> Floats:
        return self.reducer(ufunc, self.values if values is None else values, self.starts, self.stops, np.nan)


class Aggregator(Record, kw_only=True):
    """A function of a case's rows. It passes over missing values."""

    words: str  # as it is written before its value, or else before the name of its table
    takes: Type | Literal["rows", "times"] = "number"  # with the last two, it is given no value
    gives: Type = "number"  # "any": what it takes
    compute: Callable[[Groups], Any]  # what it gives for a case with no values is not used
    empty: float = np.nan  # its result on no rows
    filtered_empty: float | None = None  # and with a window or a WHERE, if that is another
    needs_rows: bool = False  # whether it is missing, whatever `empty` says, where the window has no rows
    monotonic: Direction = "mixed"  # as its values rise
    counts: bool = False  # whether it can only rise as more rows meet its WHERE
    ordered: bool = False  # whether the order of the rows matters
    percent: bool = False  # whether its thresholds are written as percentages
    sources: Callable[[Floats], Sequence[Any]] | None = None  # the places of the values behind it
    exact: bool = False  # whether its result needs no rounding
    sql: str | Mapping[str, str]
    python: str


def _sum(groups: Groups) -> Floats:
    totals = groups.reduce(np.add)
    signed = groups.values.min() < 0
    return significant(totals, groups.reduce(np.add, np.abs(groups.values)) if signed else None)


def _difference(left: Floats, right: Floats) -> Floats:
    return significant(left - right, np.abs(left) + np.abs(right))


def _deviation(groups: Groups) -> Floats:
    """The sample standard deviation. A case is made up of blocks of 1, 2, 4... values, which cases share.

    Sums and squares are measured from the first value of their block or case, so that little cancels.
    """

    def measured_from(origins: Floats, blocks: Any) -> Floats:
        step = heads[blocks] - origins
        sums, squares = moments[0][blocks], moments[1][blocks]
        return np.array([sums + size * step, squares + step * (2 * sums + size * step)])

    heads, moments, size = groups.values, np.zeros((2, len(groups.values))), 1
    low, high, first = groups.starts, groups.stops, groups.first
    totals = np.zeros((2, len(first)))
    while (unfinished := low < high).any():
        for end, block in ((low, low), (high, high - 1)):
            cases = np.flatnonzero(unfinished & (end % 2 == 1))
            totals[:, cases] += measured_from(first[cases], block[cases])
        left, right = np.s_[:-1:2], np.s_[1::2]
        heads, moments = heads[left], moments[:, left] + measured_from(heads[left], right)
        low, high, size = (low + 1) // 2, high // 2, 2 * size
    spread = (totals[1] - totals[0] ** 2 / groups.counts).clip(0)
    return significant(np.sqrt(spread / (groups.counts - 1)))


def _distinct(groups: Groups) -> Integers:
    """A value counts for the cases that hold it but not its previous occurrence.

    With the cases in order, those are a run from `first` to `end`, so the counts are a running total.
    """
    count = len(groups.values)  # two plain sorts vectorise, and so beat one stable sort
    by_value = np.sort(np.unique(groups.values, return_inverse=True)[1] * count + np.arange(count)) % count
    repeats = np.flatnonzero(groups.values[by_value[1:]] == groups.values[by_value[:-1]])
    previous, places = np.full(len(by_value), -1), np.arange(len(by_value))
    previous[by_value[repeats + 1]] = by_value[repeats]
    cases = np.lexsort([groups.stops, groups.starts])
    cases = cases[groups.counts[cases] > 0]
    started, stopped = (
        offsets_of(np.bincount(ends[cases], minlength=len(places))) for ends in (groups.starts, groups.stops)
    )
    first, end = np.maximum(started[previous + 1], stopped[places + 1]), started[places + 1]
    opened, closed = (np.bincount(each[first < end], minlength=len(cases) + 1) for each in (first, end))
    counts = np.zeros(len(groups.starts), np.int64)
    counts[cases] = np.cumsum(opened - closed)[:-1]
    return counts


def _ratio(left: Floats, right: Floats) -> Floats:
    return significant(left / np.where(right == 0, np.nan, right), digits=PRODUCT_DIGITS)


# What the records of one family have in common.
_term = partial(Function, takes=("number", "number"), precedence=1)
_factor = partial(Function, takes=("number", "number"), precedence=2, monotonic=("mixed", "mixed"))
_part_of_date = partial(Function, takes=("date",), exact=True)
_counting = partial(Aggregator, empty=0, counts=True)
_extreme = partial(Aggregator, monotonic="up", exact=True)
_first = partial(Aggregator, compute=lambda groups: groups.first, sources=lambda _: [0], python="values[0]")
_last = partial(Aggregator, compute=lambda groups: groups.last, sources=lambda _: [-1], python="values[-1]")
_OF_VALUES: Any = {"takes": "any", "gives": "any", "monotonic": "up", "ordered": True, "exact": True}
_OF_TIMES: Any = {"takes": "times", "gives": "date", "exact": True}

FUNCTIONS = {  # by the name under which each is stored
    "add": _term(
        words="+",
        compute=lambda left, right: _difference(left, -right),
        monotonic=("up", "up"),
        sql="{0} + {1}",
        python="add_up([{0}, {1}])",
    ),
    "subtract": _term(
        words="-",
        compute=_difference,
        monotonic=("up", "down"),
        sql="{0} - {1}",
        python="add_up([{0}, -{1}])",
    ),
    "multiply": _factor(
        words="*",
        compute=lambda left, right: significant(left * right, digits=PRODUCT_DIGITS),
        sql="CAST({0} AS DOUBLE) * {1}",
        python=f"rounded({{0}} * {{1}}, digits={PRODUCT_DIGITS})",
    ),
    "divide": _factor(
        words="/",
        compute=_ratio,
        sql="CAST({0} AS DOUBLE) / {divisor}",
        python=f"rounded({{0}} / {{1}}, digits={PRODUCT_DIGITS}) if {{1}} else math.nan",
    ),
    "abs": Function(words="ABS OF", compute=np.abs, exact=True, sql="ABS({0})", python="abs({0})"),
    "since": Function(
        words="{unit} SINCE",
        takes=("date",),
        compute=np.subtract,
        monotonic=("down",),
        from_as_of=True,
        sql="ELAPSED({0}, {as_of})",
        python="rounded(({as_of} - {0}) / {unit})",
    ),
    "hour": _part_of_date(
        words="HOUR OF",
        compute=lambda ticks: ticks // 3_600_000_000 % 24,
        sql={"default": "EXTRACT(HOUR FROM {0})", "sqlite": "CAST(STRFTIME('%H', {0}) AS INTEGER)"},
        python="{0}.hour",
    ),
    "weekday": _part_of_date(  # 1 is Monday, as in ISO 8601
        words="WEEKDAY OF",
        compute=lambda ticks: (ticks // 86_400_000_000 + 3) % 7 + 1,
        sql={
            "default": "EXTRACT(ISODOW FROM {0})",
            "sqlite": "(STRFTIME('%w', {0}) + 6) % 7 + 1",
            "mysql": "WEEKDAY({0}) + 1",
            "spark": "WEEKDAY({0}) + 1",
            "bigquery": "MOD(EXTRACT(DAYOFWEEK FROM {0}) + 5, 7) + 1",
            "snowflake": "DAYOFWEEKISO({0})",
        },
        python="{0}.isoweekday()",
    ),
    "month": _part_of_date(
        words="MONTH OF",
        compute=lambda ticks: (ticks.astype("M8[us]").astype("M8[M]") - _JANUARY) / _ONE_MONTH % 12 + 1,
        sql={"default": "EXTRACT(MONTH FROM {0})", "sqlite": "CAST(STRFTIME('%m', {0}) AS INTEGER)"},
        python="{0}.month",
    ),
}

_FIRST = {
    "default": "MAX(FIRST_VALUE({0}) OVER (PARTITION BY {case} ORDER BY {0} IS NULL, {order}))",
    "postgres": "(ARRAY_AGG({0} ORDER BY {order}) FILTER (WHERE {0} IS NOT NULL))[1]",
    "duckdb": "FIRST({0} ORDER BY {order}) FILTER (WHERE {0} IS NOT NULL)",
}
_LAST = {dialect: sql.replace("{order}", "{backwards}") for dialect, sql in _FIRST.items()}

AGGREGATORS = {
    "count": _counting(
        words="COUNT OF",
        takes="rows",
        compute=lambda groups: groups.counts,
        exact=True,
        sql="COUNT({0})",
        python="len(values)",
    ),
    "share": _counting(
        words="SHARE OF",
        takes="rows",
        compute=lambda groups: significant(groups.counts / groups.rows),
        needs_rows=True,
        percent=True,
        sql="CAST(COUNT({0}) AS DOUBLE) / NULLIF({rows}, 0)",
        python="rounded(len(values) / len(rows))",
    ),
    "distinct": _counting(
        words="COUNT OF DISTINCT",
        takes="any",
        compute=_distinct,
        exact=True,
        sql="COUNT(DISTINCT {0})",
        python="len(set(values))",
    ),
    "sum": Aggregator(
        words="SUM OF",
        compute=_sum,
        filtered_empty=0,
        monotonic="up",
        sql="SUM({0})",
        python="add_up(values)",
    ),
    "mean": Aggregator(
        words="MEAN OF",
        compute=lambda groups: significant(_sum(groups) / groups.counts),
        monotonic="up",
        sql="AVG({0})",
        python="rounded(add_up(values) / len(values))",
    ),
    "min": _extreme(
        words="MIN OF",
        compute=lambda groups: groups.reduce(np.minimum),
        sources=lambda values: [values.argmin()],
        sql="MIN({0})",
        python="min(values)",
    ),
    "max": _extreme(
        words="MAX OF",
        compute=lambda groups: groups.reduce(np.maximum),
        sources=lambda values: [values.argmax()],
        sql="MAX({0})",
        python="max(values)",
    ),
    "std": Aggregator(
        words="STD OF",
        compute=_deviation,
        sql={
            "default": "STDDEV_SAMP({0})",
            "sqlite": "SQRT(SUM(POWER({0} - AVG({0}) OVER (PARTITION BY {case}), 2)) / (COUNT({0}) - 1))",
        },
        python="rounded(statistics.stdev(values)) if len(values) > 1 else math.nan",
    ),
    "first": _first(words="FIRST OF", sql=_FIRST, **_OF_VALUES),
    "last": _last(words="LAST OF", sql=_LAST, **_OF_VALUES),
    "change": Aggregator(
        words="CHANGE OF",
        compute=lambda groups: _difference(groups.last, groups.first),
        sources=lambda values: [0, -1],
        ordered=True,
        sql={dialect: f"{_LAST[dialect]} - {_FIRST[dialect]}" for dialect in _FIRST},
        python="add_up([values[-1], -values[0]])",
    ),
    "first_time": _first(words="FIRST", sql="MIN({0})", **_OF_TIMES),
    "last_time": _last(words="LAST", sql="MAX({0})", **_OF_TIMES),
    "gap": Aggregator(
        words="MEAN {unit} BETWEEN",
        takes="times",
        compute=lambda groups: (groups.last - groups.first) / (groups.counts - 1),
        sql="ELAPSED(MIN({0}), MAX({0})) / NULLIF(COUNT({0}) - 1, 0)",
        python="rounded((values[-1] - values[0]) / {unit} / (len(values) - 1)) if values[1:] else math.nan",
    ),
}
