"""Checks on data that would make a model look better than it is, above all by leaking the future."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from g3p.arrays import Array, Floats, Mask
from g3p.data.attributes import ENOUGH_ROWS, ID_NAME, as_stored
from g3p.data.bags import Bags
from g3p.data.cases import Cases
from g3p.data.columns import NO_TIME, Clock, Column
from g3p.data.ids import Grouping, joint_codes
from g3p.data.labels import Labels
from g3p.data.meaning import are_truths
from g3p.data.options import LABEL_END, LABEL_NAMES
from g3p.data.raw_columns import FEW_CATEGORIES, NEARLY_ALL
from g3p.data.stored import factorize, spell
from g3p.data.table import Table
from g3p.data.times import ticks_on
from g3p.errors import DataError, Findings, listing, tell, warn

UNLIKELY = math.log(1e-3)
SCREENED_ROWS = 2000  # a look at this many clears almost every column
TELLING = 0.8  # the balanced accuracy from which dates alone are taken to give the label away
DAMNING = 0.95  # recent activity may well predict a label, but hardly this well
PERIODS = 32

_MOMENT = re.compile(r"(?i)snapshot|cut.?off|as.?of|(predict|index|reference)[a-z]*.?(da[yt]|time)")
_SPOKEN = re.compile(r"no|(?=.*[^\W\d_]{3})[\w '’-]+")
_OUTCOME_NAME = re.compile(
    r"(?i)(^|[\W_])(y|label|class|target|outcome|result|response|diagnosis|status|churn\w*|default\w*|fraud\w*"
    r"|surviv\w+|died|death|fail\w*|bought|converted)($|[\W_])"
)


def check_labels(bags: Bags, labels: Labels, cases: Cases) -> None:
    """Stop if the label or the cases are in doubt, and warn of what seems to give the label away."""
    table, options, roles, name = cases.table, cases.options, cases.roles, labels.name
    told, plain = labels.y if bags.numeric_label else labels.codes, bags.tabular and options.bag is None
    declared = name == table.label or table.layout.get("format") == "ARFF"  # whose label is the last
    if not (declared or name.casefold() in LABEL_NAMES) and options.label is None and options.labels is None:
        _refuse_doubtful_label(bags, labels, table, table.names[:2] if plain else [])
    if plain:
        _refuse_unnoticed_bags(bags, labels.codes, table.source)
    if cases.listed and name not in roles.trust:
        _refuse_contradictions(bags, labels.codes, name)
    if roles.as_of and roles.as_of not in roles.trust and not table.match(LABEL_END):
        _refuse_telling_as_of(bags, told, roles.as_of)
    classes = np.quantile(told, [0.25, 0.5, 0.75]).searchsorted(told) if bags.numeric_label else told
    if names := [column.name for column in _leaks(bags, classes) if column.name not in roles.trust]:
        warn(
            f"Column {listing(names)} alone gives away the label. "
            "If it would not be known before the label is, exclude it with --ignore; otherwise, --trust it."
        )
    for column in (bags.of_kind("time") or bags.of_kind("date")) if _lacks_as_of(bags) else ():
        _check_telling_times(bags, column, told)


def warn_of_spellings(bags: Bags) -> None:
    """Warn of categories that look like one. Short codes, such as `Co` and `CO`, may well be two."""
    for column in (each for each in bags.of_kind("level") if not each.identifier):
        alike = defaultdict(list)
        for category in column.codes:
            alike[" ".join(category.casefold().split()).rstrip(".")].append(category)
        found = [listing(each) for key, each in alike.items() if len(each) > 1 and _SPOKEN.fullmatch(key)]
        if found:
            warn(
                f"Column {column.name!r} has categories that differ only in letter case, spaces or a full "
                f"stop, and are kept apart: {'; '.join(found[:3])}. If they are one, spell them alike."
            )


def _refuse_unnoticed_bags(bags: Bags, labels: Array, source: str) -> None:
    """Stop if a plain table seems to hold bags, whose rows would land on both sides of a split."""
    for column in sorted(bags.of_kind("number", "level"), key=lambda each: not ID_NAME.search(each.name)):
        if _is_bag_id(column, bags.values(column.name), labels):
            raise DataError(
                f"Column {column.name!r} of {source} looks like a bag id: its values repeat, and the label "
                f"is constant within each. Give --bag {shlex.quote(column.name)} to keep such rows together, "
                "or --bag none if each row stands alone."
            )


def _refuse_doubtful_label(bags: Bags, labels: Labels, table: Table, front: list[str]) -> None:
    """Stop if the last column was taken for the label, but another is as like one.

    In a plain table, the two columns at the `front` may be a bag id and each bag's label.
    """
    own = [each for each in bags.of_kind("number", "level") if each.scope == "bag" or bags.tabular]
    screened, last = bags[:: len(bags) // SCREENED_ROWS + 1], _likeness(labels.name, labels.classes[:3])
    for column in own if len(bags) >= ENOUGH_ROWS else ():
        values, first = np.unique(screened.feature(column.name)), column.name == table.names[0]
        if not 1 < len(values) <= FEW_CATEGORIES or column.is_missing(values).any():
            continue
        score = _likeness(column.name, np.array(column.categories)[values] if column.categories else values)
        like_classes = score or (column.kind == "level" and (len(values) == 2 or first))
        doubtful = (like_classes and score >= last) if bags.named else (first and bags.numeric_label)
        cure = ""
        for ids in (each for each in own if {each.name, column.name} == set(front)):
            # Under a header, `patient` and then `sex` are usual, and so are `country` and then `town`.
            suspect = not bags.named or (first and (ids.kind == "number" or ID_NAME.search(ids.name)))
            held, classes = bags.values(ids.name), factorize(bags.values(column.name))[0] + 1
            if suspect and len(factorize(held)[1]) >= 2 * len(values) and _is_bag_id(ids, held, classes):
                cure = f", as in {shlex.join(['--label', column.name, '--bag', ids.name])}"
        if doubtful or cure:
            raise DataError(
                f"{table.source} names no label, and it could be {column.name!r} as well as the last column, "
                f"{labels.name!r}. Name it with --label{cure}."
            )


def _likeness(name: str, values: Any) -> int:
    """How much a column is like a label. Its name counts for more than its values."""
    return 2 * bool(_OUTCOME_NAME.search(name)) + are_truths(map(spell, values))


def _refuse_contradictions(bags: Bags, labels: Array, label: str) -> None:
    """Stop if a bag table gives one case two labels, unless its features show that ids do not name cases."""
    cases = joint_codes([bags.ids] if bags.as_of is None else [bags.ids, bags.as_of])
    if not (odd := Grouping(cases, bags.ids).last(labels)[cases] != labels).any():
        return
    features = [bags.feature(each.name) for each in (*bags.columns, *bags.exclusions) if each.scope == "bag"]
    if joint_codes([cases, *features, cases if bags.weights is None else bags.weights]).max() == cases.max():
        raise DataError(
            f"The bag table has the case {str(bags.ids[odd.argmax()])!r} twice, with different labels. Keep "
            f"one line for each case or, if these are two cases, give --trust {shlex.quote(label)}."
        )


def _leaks(bags: Bags, labels: Array) -> list[Column]:
    """The columns that tell the class of every row, beyond what chance explains."""
    columns = [each for each in bags.of_kind("number", "level", "date") if not each.identifier]
    counts, unlikely = np.bincount(labels), UNLIKELY - math.log(len(columns) or 1)
    # The chance that random values put the classes in separate ranges.
    ordered = math.lgamma(len(counts) + 1) + sum(map(math.lgamma, counts + 1)) - math.lgamma(len(labels) + 1)
    told: dict[str | None, Array] = {None: labels}
    for rows in map(bags.on, bags.tables):
        # A row that is in cases of different classes cannot tell the label of both.
        per_row = labels[rows.holders]
        ends = (rows.reduce(end, per_row, empty=0) for end in (np.minimum, np.maximum))
        if not rows.shared or all((each == labels)[rows.sizes > 0].all() for each in ends):
            told[rows.table] = per_row
    told = {table: each for table, each in told.items() if len(each) and np.ptp(each)}

    def tells(column: Column) -> bool:
        own, masked = column.scope == "bag", column.kind == "date" and bags.as_of is not None
        if (classes := told.get(None if own else column.table)) is None or (masked and not own):
            return False
        values = bags.feature(column.name) if own else bags.values(column.name)
        if masked:  # a model does not see a date until it has passed
            values = np.where(values < column.clock.cut_at(bags.ends), values, np.nan)
        if column.kind == "level":
            chance = _chance_of_agreeing(labels, len(labels) - len(column.codes))
            return chance < unlikely and Grouping(*factorize(values)).determines(classes)
        step = slice(None, None, max(1, len(classes) // SCREENED_ROWS))
        return ordered < unlikely and _separates(values[step], classes[step]) and _separates(values, classes)

    return list(filter(tells, columns))


def _is_bag_id(column: Column, values: Array, labels: Array) -> bool:
    """Whether its values repeat, each with one label, in a way that a measurement's would not."""
    if column.kind == "number" and any((some % 1 != 0).any() for some in (values[:SCREENED_ROWS], values)):
        return False
    codes, distinct, _ = ids = Grouping(*factorize(values))
    count, repeats = len(distinct), len(codes) - len(distinct)
    if count < 3 or column.is_missing(distinct).any() or repeats < (1 - NEARLY_ALL) * len(codes):
        return False
    if not np.ptp(labels) or not ids.determines(labels):
        return False
    if ID_NAME.search(column.name):
        return True
    if count < 4 or _chance_of_agreeing(labels, repeats) > UNLIKELY:
        return False
    in_runs = np.count_nonzero(np.diff(codes)) + 1 == count
    if column.kind == "level":
        return in_runs or count >= 10 or all(re.search(r"\d", category) for category in column.codes)
    # A measurement that decides the label does so at a threshold or two; an id does so haphazardly.
    changes = np.count_nonzero(np.diff(ids.last(labels)[np.argsort(distinct)]))
    return repeats >= count and (in_runs or changes > np.ptp(labels) + 2)


def _separates(numbers: Floats, labels: Array) -> bool:
    """Whether each class has a range to itself, where being missing counts as a range."""
    numbers = np.where(np.isnan(numbers), np.inf, numbers)
    parts = (numbers[labels == label] for label in np.flatnonzero(np.bincount(labels)))
    lows, highs = np.array(sorted((part.min(), part.max()) for part in parts)).T
    return bool((highs[:-1] < lows[1:]).all())


def _chance_of_agreeing(labels: Array, pairs: int) -> float:
    """The log probability that so many pairs of random bags each share a label."""
    return pairs * math.log(((np.bincount(labels) / len(labels)) ** 2).sum())


def _lacks_as_of(bags: Bags) -> bool:
    return bags.as_of is None and not bags.tabular and not bags.reading.get("all_rows")


def refuse_unnoticed_as_of(bags: Bags, explained: Collection[str]) -> None:
    """Stop if there is no as-of, but rows come both before and after a date of their case."""
    times = bags.of_kind("time") or [each for each in bags.of_kind("date") if each.scope == "row"]
    for time in times if _lacks_as_of(bags) else ():
        rows, ticks, day = bags.on(time.table), bags.values(time.name).astype(float), time.clock.ticks(86400)
        first, last = (rows.reduce(end, ticks, empty=np.nan) for end in (np.fmin, np.fmax))
        for column in (*bags.of_kind("date", "number"), *bags.exclusions):
            if column.name in (*explained, LABEL_END) or (dates := _dates_of(column, bags, time)) is None:
                continue
            by_day = time.clock.dated and not (dates % day > 0).any()  # then a row of that day is not past it
            marks = {"cases": ~np.isnan(first + dates), "before": first < dates}
            marks["past"] = last > dates + by_day * (day - 1)
            found = Findings({key: each.sum() for key, each in marks.items()})
            tell(_say_run_past, column.name, None if time.kind == "time" else time.name, found=found)


def _dates_of(column: Column, bags: Bags, time: Column) -> Floats | None:
    """Per case, in the ticks of the rows' time: a feature that is a time, or one that all rows share."""
    if column.scope == "bag":
        values = bags.feature(column.name)
    elif column not in bags.exclusions and len(rows := bags.values(column.name)) and not np.ptp(rows):
        values = np.full(len(bags), rows[0])
    else:
        return None
    if (ticks := ticks_on(time.clock, column.name, as_stored(column, values))) is not None:
        return np.where(ticks == NO_TIME, np.nan, ticks)
    if column.kind != "date" and not (column.kind == "number" and _MOMENT.search(column.name)):
        return None
    if not (time.clock.dated or time.clock.epoch):
        return values * time.clock.per_unit if column.kind == "number" else None
    if not len(unix := values[values > 3e8]):
        return None
    # Unix times, in any unit, and the ticks of dates differ by a power of 1,000.
    return values * 1000.0 ** round(math.log(np.nanmax(bags.values(time.name), initial=1) / unix.min(), 1000))


def _say_run_past(name: str, time: str | None, found: Findings) -> None:
    """A date that nearly all rows follow, such as that of a birth, is no as-of."""
    if (past := found.counts["past"]) and found.counts["before"] >= found.counts["cases"] / 10:
        options = shlex.join([*(["--time", time] if time else []), "--as-of", name])
        raise DataError(
            f"The rows of {past:,} of the cases run past their {name!r}. If that is the moment of "
            f"prediction, later rows would leak the future: give {options}. If every row may be used, give "
            "--as-of none."
        )


def _refuse_telling_as_of(bags: Bags, labels: Array, name: str) -> None:
    """Stop if the as-of seems to have been chosen by the label. `labels` are class codes, or numbers.

    Where ids have many cases whose labels change, it comes from a schedule. A plain number, such as a cycle,
    may be an age that rightly predicts the label, so there only one value that marks a class is suspect.
    """
    ids = Grouping(*factorize(bags.ids))
    scheduled = len(ids.ids) < 0.75 * len(bags) and not ids.determines(labels)
    if scheduled or bags.as_of is None or bags.time is None:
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


def _check_telling_times(bags: Bags, time: Column, labels: Array) -> None:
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


def _telling_period(clock: Clock, ticks: Any, rows: Bags | None, labels: Array) -> tuple[float, str]:
    """The balanced accuracy of the most telling period, and words for it. `ticks` may be of `rows`."""
    if not (known := ~np.isnan(ticks)).any():
        return 0, ""
    starts = np.unique(np.quantile(ticks[known], np.arange(PERIODS) / PERIODS, method="lower"))
    periods = np.where(known, 1 << (np.searchsorted(starts, ticks, "right") - 1), 0)  # a bit for each
    periods = periods if rows is None else rows.reduce(np.bitwise_or, periods, empty=0)
    active = np.array([periods & (1 << bit) > 0 for bit in range(len(starts))])
    accuracy, first, last = _telling(active, labels)
    bounds = np.append(starts, ticks[known].max()).astype(np.int64)
    return accuracy, f"is from {clock.shown(bounds[first])} to {clock.shown(bounds[last + 1])}"


def _telling(active: Mask, labels: Array) -> tuple[float, int, int]:
    """The best balanced accuracy of a run of periods, or 0 if chance explains it; and the run's ends."""
    labels = labels > np.median(labels) if labels.dtype.kind == "f" else labels
    classes, best = np.unique(labels), (0.0, 0, 0)
    for side in labels == (classes if len(classes) > 2 else classes[1:])[:, None]:
        inside, outside = active[:, side], active[:, ~side]
        for first in range(len(active) if inside.size and outside.size else 0):
            shares = [np.logical_or.accumulate(each[first:]).mean(axis=1) for each in (inside, outside)]
            leads = np.abs(shares[0] - shares[1])
            if leads.max() > 4 * math.sqrt(0.25 / side.sum() + 0.25 / (~side).sum()):  # standard errors
                best = max(best, (0.5 + float(leads.max()) / 2, first, first + int(leads.argmax())))
    return best
