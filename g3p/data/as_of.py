"""Checks on the as-of, which keep the future out of a case."""

import math
import shlex
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.attributes import as_stored
from g3p.data.bags import Bags
from g3p.data.clock import NO_TIME, Clock, Ticks
from g3p.data.columns import Column
from g3p.data.findings import Findings, tell
from g3p.data.options import LABEL_END
from g3p.data.stored import factorize
from g3p.data.table import warn
from g3p.data.times import ticks_on
from g3p.errors import DataError

TELLING = 0.8  # the balanced accuracy from which dates alone are taken to give the label away
DAMNING = 0.95  # recent activity may well predict a label, but hardly this well
PERIODS = 32
ENOUGH_IDS = 10


def refuse_unnoticed_as_of(bags: Bags, explained: Collection[str]) -> None:
    """Stop if there is no as-of, but rows come both before and after a date of their case."""
    for time in bags.of_kind("time") or [each for each in bags.of_kind("date") if each.scope == "row"]:
        rows, ticks, day = bags.on(time.table), bags.values(time.name).astype(float), time.clock.ticks(86400)
        first, last = (rows.reduce(end, ticks, empty=np.nan) for end in (np.fmin, np.fmax))
        for name, dates in _dates_of_cases(bags, time.clock, {*explained, LABEL_END}):
            by_day = time.clock.dated and not (dates % day > 0).any()  # then a row of that day is not past it
            marks = {"cases": ~np.isnan(first + dates), "before": first < dates}
            marks["past"] = last > dates + by_day * (day - 1)
            found = Findings({key: each.sum() for key, each in marks.items()})
            tell(_say_run_past, name, None if time.kind == "time" else time.name, found=found)


def _dates_of_cases(bags: Bags, clock: Clock, besides: Collection[str]) -> Iterator[tuple[str, Any]]:
    """The name and the ticks of each feature that is a time, and of any that all rows have in common."""
    for column in (*bags.of_kind("date" if clock.dated else "number"), *bags.exclusions):
        if column.scope == "bag":
            values = bags.feature(column.name)
        elif column not in bags.exclusions and len(rows := bags.values(column.name)) and not np.ptp(rows):
            values = np.full(len(bags), rows[0])
        else:
            continue
        if (
            column.name not in besides
            and (ticks := ticks_on(clock, column.name, as_stored(column, values))) is not None
        ):
            yield column.name, np.where(ticks == NO_TIME, np.nan, ticks)


def _say_run_past(name: str, time: str | None, found: Findings) -> None:
    """A date that nearly all rows follow, such as that of a birth, is no as-of."""
    if (past := found.counts["past"]) and found.counts["before"] >= found.counts["cases"] / 10:
        options = shlex.join([*(["--time", time] if time else []), "--as-of", name])
        raise DataError(
            f"The rows of {past:,} of the cases run past their {name!r}. If that is the moment of "
            f"prediction, later rows would leak the future: give {options}. If every row may be used, give "
            "--as-of none."
        )


def warn_of_stale_rows(clock: Clock, times: Ticks, ids: int, as_of: Ticks, rows: str = "The rows") -> None:
    """Warn if the rows of all ids end long before the as-of, as they do when a feed has stopped."""
    if clock.dated or clock.epoch:
        known = times[times != NO_TIME]
        ends = {"first": int(known.min()), "last": -int(known.max())} if len(known) else {}
        ends |= {"as_of": -int(as_of.max())} if len(as_of) else {}
        tell(_say_stale, clock, rows, found=Findings({"rows": len(known), "ids": ids}, **ends))


def _say_stale(clock: Clock, rows: str, found: Findings) -> None:
    if found.counts["ids"] < ENOUGH_IDS or len(found.least) < 3:
        return
    first, last, as_of = found.least["first"], -found.least["last"], -found.least["as_of"]
    spacing = (last - first) * found.counts["ids"] / found.counts["rows"]  # between the rows of one id
    if first < last and as_of - last > max(2 * spacing, (last - first) / 20):
        warn(
            f"{rows} end at {clock.shown(last)}, long before the as-of of {clock.shown(as_of)}, so every "
            "case looks inactive. Are the latest rows missing?"
        )


def refuse_telling_as_of(bags: Bags, labels: NDArray[Any], name: str) -> None:
    """Stop if the as-of seems to have been chosen by the label. `labels` are class codes, or numbers.

    Where ids have many cases each, it comes from a schedule. A plain number, such as an engine's cycle, may
    be an age that rightly predicts the label, so there only one value that marks a class is suspect.
    """
    if bags.as_of is None or bags.time is None or len(factorize(bags.ids)[1]) < 0.75 * len(bags):
        return
    clock, (values, counts) = bags.time.clock, np.unique(bags.as_of, return_counts=True)
    commonest = values[counts.argmax()]
    accuracy = _telling(bags.as_of[None] == commonest, labels)[0]
    when = f"is {clock.shown(commonest)}"
    if accuracy < TELLING and labels.dtype.kind != "f" and (clock.dated or clock.epoch):
        accuracy, when = _telling_period(clock, bags.as_of.astype(float), None, labels)
    if accuracy >= TELLING:
        raise DataError(
            f"The as-of gives the label away: whether {name!r} {when} tells it with a balanced accuracy of "
            f"{accuracy:.0%}. A model would learn how the cases were cut, so choose each as-of without "
            f"regard to the outcome. If that was done, give --trust {shlex.quote(name)}."
        )


def check_telling_times(bags: Bags, time: Column, labels: NDArray[Any]) -> None:
    """Warn, or stop, if having a row in some stretch of time tells the label."""
    rows = None if time.scope == "bag" else bags.on(time.table)
    ticks = bags.feature(time.name) if rows is None else bags.values(time.name)
    accuracy, when = _telling_period(time.clock, ticks, rows, labels)
    problem = (
        f"The dates alone give away the label: whether a bag has a row whose {time.name!r} {when} tells it "
        f"with a balanced accuracy of {accuracy:.1%}. If the rows go on past the moment of prediction, the "
        f"model learns from the future. Give that moment with {'' if bags.time else '--time and '}--as-of, "
        "or else --as-of none."
    )
    if accuracy >= DAMNING:
        raise DataError(problem)
    if accuracy >= TELLING:
        warn(problem)


def _telling_period(clock: Clock, ticks: Any, rows: Bags | None, labels: NDArray[Any]) -> tuple[float, str]:
    """The balanced accuracy of the most telling period, and words for it. `ticks` may be of `rows`."""
    if not (known := ~np.isnan(ticks)).any():
        return 0, ""
    starts = np.unique(np.quantile(ticks[known], np.arange(PERIODS) / PERIODS, method="lower"))
    periods = np.where(known, 1 << (np.searchsorted(starts, ticks, "right") - 1), 0)  # a bit for each
    periods = periods if rows is None else rows.reduce(np.bitwise_or, periods, empty=0)
    accuracy, first, last = _telling(
        np.array([periods & (1 << bit) > 0 for bit in range(len(starts))]), labels
    )
    bounds = np.append(starts, ticks[known].max()).astype(np.int64)
    return accuracy, f"is from {clock.shown(bounds[first])} to {clock.shown(bounds[last + 1])}"


def _telling(active: NDArray[np.bool_], labels: NDArray[Any]) -> tuple[float, int, int]:
    """The best balanced accuracy of a run of periods, or 0 if chance explains it; and the run's ends."""
    numeric, best = labels.dtype.kind == "f", (0.0, 0, 0)
    for side in [labels > np.median(labels)] if numeric else labels == np.unique(labels)[1:, None]:
        inside, outside = active[:, side], active[:, ~side]
        for first in range(len(active) if inside.size and outside.size else 0):
            shares = [np.logical_or.accumulate(each[first:]).mean(axis=1) for each in (inside, outside)]
            leads = np.abs(shares[0] - shares[1])
            if leads.max() > 4 * math.sqrt(0.25 / side.sum() + 0.25 / (~side).sum()):  # standard errors
                best = max(best, (0.5 + float(leads.max()) / 2, first, first + int(leads.argmax())))
    return best
