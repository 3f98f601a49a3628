"""Making a bag table from raw rows: who is a case at each as-of, and the label that the future gives them."""

import math
import re
from itertools import count, islice, takewhile
from typing import Any

import numpy as np
import pandas as pd

from g3p.arrays import Integers
from g3p.data.bags import Bags
from g3p.data.cases import AsOfOption
from g3p.data.columns import NO_TIME, Clock, Column, in_utc, moved, wall_clock
from g3p.data.database.schema import CASES, Plan
from g3p.data.options import NONE, Options
from g3p.data.reading import understand
from g3p.data.times import read_times
from g3p.errors import DataError, RuleError, counted, listing, muted, notice
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import Quantified, Rule
from g3p.rules.editing import rewritten
from g3p.rules.parsing import parse_rule
from g3p.rules.predicates import Compare, IsMissing
from g3p.rules.printing import span_text
from g3p.rules.values import Field, KnownValue, table_of
from g3p.rules.windows import Horizon, Span, clock_of, time_of

_DAY = 86_400_000_000
_MOST_DATES = 5000
_OVERRUN = 0.01  # of a horizon, which may lie past the last row, since data seldom ends on the very last tick
_LEAST_COVERED = 0.9  # of a horizon, by the whole days or months that rows are dated by
_STRAYS = 0.001  # of the rows, which may be misdated far beyond the others


def make_cases(
    source: Any,
    *,
    label: str | None = None,
    as_of: Any = None,
    every: str | float | None = None,
    where: str | None = None,
    until: Any = None,
    **reading: Any,
) -> pd.DataFrame:
    """Return a bag table with a line for each id and as-of: the id, `as_of`, `label` and `label_end`.

    An id is a case only once it is known: after its first row, or in a database once its own row is dated.
    A split by time needs `label_end`, the end of the label's horizon, which is never learnt from.

    Args:
        source: The rows, or a database, as for `g3p.read`.
        label: A condition about the future, such as "NO row IN THE NEXT 60 DAYS", which gives 1 or 0; or a
            value, such as "SUM OF spend (IN THE NEXT 90 DAYS)". Without one, the cases are for `predict`.
        as_of: One time or several. By default, the latest that the data allows.
        every: An interval, such as "30 DAYS" or "1 MONTH". It runs from the first `as_of` to the second or
            as far as the data allows; and without any, back from the latest as-of to the first row.
        where: Who is eligible at each as-of, such as "SOME row IN THE LAST 90 DAYS".
        until: The time up to which the data is complete. By default, that of its last row. An as-of whose
            horizon runs past it is left out.
        reading: The keywords of `g3p.read`, such as `bag`, `time` and `schema`.
    """
    rule, is_value = _parsed_label(label) if label is not None else (None, False)
    eligible = None if where is None else parse_rule(where, future=rule is not None)
    options = Options(**reading, label=NONE)
    whole = _whole(source, options)
    try:
        rule, eligible = (each and bind_rule(each, whole.columns) for each in (rule, eligible))
    except RuleError as error:  # without the words that made a rule of a value
        raise RuleError(str(error).replace(" IS MISSING\n", "\n") if is_value else str(error)) from None
    ahead = [node for each in (rule, eligible) if each for node in _about_future(each)]
    dates = _as_of_dates(whole, ahead, as_of, every, until)
    clock, ids = clock_of(whole), pd.unique(whole.ids)
    if ids.dtype == object and all(re.fullmatch(r"0|[1-9][0-9]{0,17}", str(each)) for each in ids):
        ids = ids.astype(np.int64)  # a database's keys come as text

    # Each horizon is read as one more as-of, so that the future is cut as exactly as the past.
    lengths, ticks = sorted({0, *(node.window.on(clock) for node in ahead)}), np.repeat(dates, len(ids))
    frame = pd.DataFrame({whole.reading["bag"]: np.tile(ids, len(dates)), "as_of": clock.decoded(ticks)})
    moments = [frame.assign(as_of=clock.decoded(ticks + each)) for each in lengths]
    with muted():  # its notices were given already, or would be about the horizons
        table = pd.concat(moments, ignore_index=True)
        bags = understand(source, replace(options, bag_table=table, as_of="as_of")).bags
    at = {each: bags[place * len(frame) : (place + 1) * len(frame)] for place, each in enumerate(lengths)}

    kept = _is_known(at[0]) & (_with_future(eligible, at).holds(at[0]) if eligible else True)
    if not kept.any():
        shown = listing(map(clock.shown, dates), 3)
        raise DataError(f"No id is a case at {shown}. Check the as-of and `where`.")
    if rule is None:
        return frame[kept].reset_index(drop=True)
    condition, cases = _with_future(rule, at), at[0]
    if is_value:
        labels = np.asarray(condition.value.result(cases.column).decoded(condition.value.evaluate(cases)))
    else:
        no, yes = 0 if rule.otherwise is None else rule.otherwise, 1 if rule.then is None else rule.then
        labels = np.array([no, yes])[condition.holds(cases).astype(int)]
    frame["label"], frame["label_end"] = labels, clock.decoded(ticks + lengths[-1])
    if lacking := int(frame["label"][kept].isna().sum()):
        notice(f"Left out {counted(lacking, 'case')} whose label is missing.")
    return frame[kept].dropna().reset_index(drop=True)


def _parsed_label(text: str) -> tuple[Rule, bool]:
    """The label as a rule, and whether it is a value, which then stands in a test for a missing one."""
    try:
        rule, is_value = parse_rule(text, future=True), False
    except RuleError as error:
        try:
            rule, is_value = parse_rule(f"{text} IS MISSING", future=True), True
        except RuleError:
            raise error from None
        if not isinstance(rule.condition, IsMissing):
            raise
    if not _about_future(rule):
        raise RuleError("A label must speak of the future, as NO row IN THE NEXT 60 DAYS does.")
    return rule, is_value


def _about_future(rule: Rule) -> list[Any]:
    return list(filter(_has_horizon, rule.condition.descendants()))


def _has_horizon(node: Any) -> bool:
    return isinstance(getattr(node, "window", None), Horizon)


def _whole(source: Any, options: Options) -> Bags:
    """A case for each id, with all its rows."""
    if options.schema is None and None in (options.bag, options.time):
        raise DataError("Cases need each row's id and time. Give --bag and --time, or a --schema.")
    if hasattr(source, "read") or (isinstance(source, str) and source == "-"):
        raise DataError("The rows are read twice, so they cannot come from a stream. Name a file.")
    whole = understand(source, replace(options, as_of=NONE)).bags
    if (plan := Plan.of(whole.reading)) and len(keys := plan.schema.keys(CASES)) > 1:
        raise DataError(f"Cases can be made for one key, but the schema's have {listing(sorted(keys))}.")
    if not any(rows.time and rows.n_rows for rows in map(whole.on, whole.tables)):
        raise DataError("No row has a time. In a schema, name each table's under [times].")
    return whole


def _as_of_dates(whole: Bags, ahead: list[Any], given: Any, every: Any, until: Any) -> Integers:
    """Those that were asked for, less any whose horizon runs past the data. Days are those of its zone."""
    clock, listed = clock_of(whole), list(given) if np.ndim(given) else [given] * (given is not None)
    stamps = [rows.times for rows in map(whole.on, whole.tables) if rows.time]
    times = wall_clock(np.concatenate(stamps), clock.zone)
    dates = sorted({_ticks(each, clock) for each in listed})
    stated = None if until is None else _ticks(until, clock)
    end, last, latest = _limits(whole, ahead, times, stated)
    shown = replace(clock, zoned=False).shown
    if every is not None:
        dates = _series(dates, str(every), whole, int(times.min()), latest)
    if late := [each for each in dates if each > last]:
        problem = f"The label's horizon runs past the end of the data, {shown(end)}, for the as-of"
        problem += f" {listing(map(shown, late), 3)}"
        if late == dates:
            raise DataError(f"{problem}. The latest as-of with a whole horizon is {shown(latest)}.")
        notice(f"{problem}, which is left out. If the data is complete for longer, say so with --until.")
    if not dates:
        notice(f"The as-of is {shown(latest)}, the latest that the data allows.")
    kept = np.array([each for each in dates if each <= last] or [latest], np.int64)
    for node in ahead:
        _check_periods(node.window, table_of(node, whole).time, kept)
    return in_utc(kept, clock.zone)


def _check_periods(horizon: Span, time: Any, dates: Integers) -> None:
    """A row counts only if its whole day or month is in the horizon, so 30 days hold no row of January."""
    if (period := time.clock.precision) == "instant":
        return
    length = np.timedelta64(horizon.on(time.clock), "us")
    starts = pd.DatetimeIndex(dates.view("M8[us]"))
    first = (starts - np.timedelta64(1, "us")).to_period(period[0].upper()) + 1
    covered = (starts + length).to_period(first.freq).start_time - first.start_time
    if covered.min() < _LEAST_COVERED * length:
        raise DataError(
            f"The rows are dated by {period}, and the horizon of {span_text(horizon)} covers part of one. "
            f"Start each as-of with a {period}, and give a horizon of whole ones: a month takes 31 DAYS."
        )


def _limits(whole: Bags, ahead: list[Any], times: Integers, stated: int | None) -> tuple[int, float, int]:
    """The end of the data, the last as-of whose horizons it covers, and the default as-of.

    The default is a whole day, or a whole number, unless the data spans fewer than ten.
    """
    clock = clock_of(whole)
    day = _DAY if clock.dated else clock.per_unit
    grain = day if np.ptp(times) >= 10 * day else 1
    if not ahead:  # then the default comes after every row
        end = _end(times, 30 * day, day) if stated is None else stated
        after = end + (stated is None and end in times)
        return end, math.inf, (after + grain - 1) // grain * grain
    ends, lasts = [], []
    for node in ahead:
        length, own = node.window.on(clock), wall_clock(table_of(node, whole).times, clock.zone)
        ends.append(_end(own, length, day) if stated is None else stated)
        lasts.append(ends[-1] - length + (int(_OVERRUN * length) if stated is None else 0))
    exact = min(end - node.window.on(clock) for end, node in zip(ends, ahead, strict=True))
    return min(ends), min(lasts), min(lasts) // grain * grain if grain > 1 else exact


def _end(times: Integers, horizon: int, grain: int) -> int:
    """Up to when the rows tell what happened. A few that lie far beyond the others are misdated."""
    if not len(times):
        raise DataError("The table that the label speaks of has no rows.")
    rising = np.sort(times)
    gaps, body = np.diff(rising), len(times) - 2 - int(_STRAYS * len(times))
    breaks: Any = np.flatnonzero(gaps[body:] > max(horizon, 2 * gaps[:body].max())) if body > 100 else []
    last = int(rising[body + breaks[0] if len(breaks) else -1])
    return last if (times % grain).any() else last + grain  # a row that is dated by day speaks for all of it


def _series(given: list[int], every: str, whole: Bags, first: int, last: int) -> list[int]:
    clock, found = clock_of(whole), re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)?\s*([a-z]+?)?s?\s*", every.lower())
    if not found or not any(found.groups()) or not float(found[1] or 1) or len(given) > 2:
        raise DataError("An interval is a length such as '30 DAYS', and goes with at most two as-of times.")
    span = Span(float(found[1] or 1), found[2] and f"{found[2]}s")
    months = {"months": 1, "quarters": 3, "years": 12}.get(span.unit or "", 0) * span.length * clock.dated
    if months % 1 or (problem := not months and span.misfit(time_of(whole))):
        raise DataError("An interval takes whole months." if months else problem)

    def after(start: int, steps: int) -> int:
        if months:
            return int(moved(np.array([start]), "month", int(steps * months))[0])
        return start + steps * max(span.on(clock), 1)

    if given:
        stop = given[1] if given[1:] else max(last, given[0])
        dates = takewhile(lambda each: each <= stop, (after(given[0], steps) for steps in count()))
    else:
        start = np.datetime64(last, "us").astype("M8[M]").astype("M8[us]").astype(int) if months else last
        dates = takewhile(lambda each: each > first, (after(start, -steps) for steps in count()))
    if len(series := sorted(islice(dates, _MOST_DATES + 1))) > _MOST_DATES:
        raise DataError(f"An interval of {every} gives over {_MOST_DATES:,} as-of times. Take a longer one.")
    return series


def _ticks(time: Any, clock: Clock) -> int:
    time = pd.Timestamp.today().normalize() if isinstance(time, str) and time.lower() == "today" else time
    given = AsOfOption(Options(as_of=time, time_zone=clock.zone or None))
    if (ticks := int(read_times([], given, clock, plain=False)[1][0][0])) == NO_TIME:
        raise DataError(f"{time!r} is not a time.")
    return int(wall_clock(np.array([ticks]), clock.zone)[0])


def _is_known(cases: Bags) -> Any:
    """An id that is known only from its later rows would give the future away."""
    if (plan := Plan.of(cases.reading)) is None:
        return cases.sizes > 0
    own = plan.joins[0]
    if own.many:
        return cases.on(own.name).sizes > 0
    dated = [each.name for each in cases.columns if each.name == f"{own.name}.{own.time}"]
    return ~IsMissing(Field(dated[0])).holds(cases) if dated else np.ones(len(cases), bool)


def _with_future(rule: Rule, at: dict[int, Bags]) -> Any:
    """The condition, with each part about the future worked out on the cases at the end of its horizon."""

    def known(node: Any) -> Any:
        if not _has_horizon(node):
            return None
        later = at[node.window.on(clock_of(at[0]))]
        if isinstance(node, Quantified):
            return Compare(KnownValue(node.holds(later) * 1.0, Column("")), "=", 1)  # type: ignore[arg-type]
        if (column := node.result(later.column)).kind == "date":
            raise RuleError("A label cannot be made of a date in the future. Count the rows in a horizon.")
        return KnownValue(node.evaluate(later), column)

    return rewritten(rule.condition, known)
