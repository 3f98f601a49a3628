"""Building `Bags` from tables, one column at a time."""

import logging
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.as_of import ENOUGH_IDS, warn_of_stale_rows
from g3p.data.bags import Bags, Histories, Store, differ
from g3p.data.clock import NO_TIME, Clock
from g3p.data.columns import MISSING_CATEGORY, ROWS, Column, Spelling
from g3p.data.findings import Findings, tell
from g3p.data.formats.frames import table_of
from g3p.data.grouping import REASONS, Grouping, join_rows
from g3p.data.guards import is_prose, reason_to_exclude
from g3p.data.options import Options
from g3p.data.ranges import Integers, gathered
from g3p.data.raw_columns import RawColumn
from g3p.data.roles import Roles, cases_read, lacks_as_of, to_remember
from g3p.data.stored import Dates, Text
from g3p.data.table import Table, counted, listing, notice, warn
from g3p.data.times import Calendar, holds_dates, holds_other_times, read_dates, read_times
from g3p.errors import DataError
from g3p.records import replace

UNREADABLE_DATES = "dates that are ambiguous or unreadable"


@dataclass
class TypedTable:
    """The rows, a bag table or a path of a database, and the columns taken from it so far."""

    # The reasons to exclude a column that need no notice.
    UNTOLD: ClassVar[Collection[str]] = (UNREADABLE_DATES, "ignored", "also in the bag table")
    table: Table
    options: Options
    roles: Roles
    grouping: Grouping  # by id
    rows_of: str | None = ROWS  # the table of rows that its columns will belong to; None for features
    prefix: str = ""  # of their names there
    places: Integers | None = None  # per case or stored row, its row here or -1; None: these, in order
    shadowed: Collection[str] = ()  # the columns whose names a bag table has too
    columns: dict[Column, NDArray[Any]] = field(default_factory=dict)
    excluded: dict[str, pd.Series] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # why each column in `excluded` is there
    dates: list[RawColumn] = field(default_factory=list)  # that `add_dates` has yet to read

    def take(self, name: str) -> RawColumn:
        return RawColumn(self.table, name, self.table.take(name), self.options)

    def infer(self, names: Iterable[str], *, lenient: bool = False) -> None:
        """Type columns, and exclude those not to be learnt from. If `lenient`, so are faulty ones."""
        for raw in map(self.take, names):
            try:
                if raw.name in self.roles.ignore:
                    self.exclude(raw, "ignored")
                elif raw.name in self.roles.kinds:
                    self.columns.update([raw.as_kind(self.roles.kinds[raw.name])])
                else:
                    self._add_as_inferred(raw)
            except DataError:
                if not lenient:
                    raise
                self.exclude(raw, "unreadable")

    def add_dates(self, calendar: Calendar, *, last: bool) -> None:
        """Read the columns of dates. One that still cannot be read at the `last` try is excluded."""
        waiting, self.dates = self.dates, []
        for raw in waiting:
            try:
                self.columns.update([read_dates(raw, calendar)])
            except DataError as error:
                if last:
                    notice(f"Excluded {raw.name!r}, whose dates cannot be read. {error}")
                    self.exclude(raw, UNREADABLE_DATES)
                else:
                    self.dates.append(raw)
        places = {name: place for place, name in enumerate(self.table.names)}
        self.columns = dict(sorted(self.columns.items(), key=lambda pair: places[pair[0].source]))

    def follow(
        self, names: Iterable[str], schema: Sequence[Column], needed: Collection[str], calendar: Calendar
    ) -> None:
        """Read columns as a model's were. A fault in one that the model does not need stops nothing."""
        known: dict[str, list[Column]] = {}
        shadowed = {column.source for column in schema if column.shadowed and self.rows_of}
        for column in schema:
            if column.kind != "time" and column.shadowed == (column.source in shadowed):
                known.setdefault(column.source, []).append(column)
        for raw in map(self.take, names):
            if not (columns := known.get(self.prefix + raw.name, [])):
                self.exclude(raw, "not in the model")
            for column in columns:
                try:
                    self.columns.update([self._read_as(raw, column, calendar)])
                except DataError:
                    if column.name in needed:
                        raise
                    self.exclude(raw, "unreadable")

    def stored(self) -> dict[Column, NDArray[Any]]:
        """Its columns as `Bags` holds them. Each is let go in turn, so that none is in memory twice."""
        where: dict[str, Any] = {"scope": "bag"} if self.rows_of is None else {"table": self.rows_of}

        def moved(column: Column) -> tuple[Column, NDArray[Any]]:
            values = self.columns.pop(column)
            if self.places is not None:
                values = gathered(
                    values, self.places, np.nan if column.categories is None else MISSING_CATEGORY
                )
            if column.source in self.shadowed:
                return replace(column, name=f"{ROWS}.{column.name}", shadowed=True), values
            return replace(column, name=self.prefix + column.name, **where), values

        with ThreadPoolExecutor(2) as pool:
            return dict((map if self.places is None else pool.map)(moved, list(self.columns)))

    def stored_exclusions(self) -> dict[str, Any]:
        def moved(values: Any) -> Any:
            return (
                values if self.places is None else pd.Series(values.array.take(self.places, allow_fill=True))
            )

        return {self.prefix + name: moved(values) for name, values in self.excluded.items()}

    def exclude(self, raw: RawColumn, reason: str, text: Text | None = None) -> None:
        values: Any = raw.values
        if isinstance(values, Text):
            text = text or Text.of(values)
            values = pd.Categorical.from_codes(text.codes, text.categories)
        elif isinstance(values, Dates):
            values = Clock(zoned=bool(values.zone), zone=values.zone or "").decoded(values.ticks)
        self.excluded[raw.name] = pd.Series(raw.as_numbers() if raw.spelling.float32 else values)
        self.reasons[raw.name] = reason

    def as_of(self, ticks: Integers, problem: str) -> Integers:
        """Each bag's as-of, from one for each line or one for all."""
        per_line = np.broadcast_to(ticks, self.grouping.bag_of_row.shape)
        as_of = self.grouping.largest(per_line)
        agreed = as_of[self.grouping.bag_of_row]
        self._refuse((agreed == NO_TIME) | ((per_line != agreed) & (per_line != NO_TIME)), problem)
        return as_of

    def weights(self) -> NDArray[np.float64] | None:
        if self.roles.weight is None:
            return None
        per_line = self.take(self.roles.weight).as_numbers()
        weights = self.grouping.largest(per_line)
        agreed = weights[self.grouping.bag_of_row]
        wrong = ~(agreed >= 0) | (per_line < agreed)
        self._refuse(wrong, f"needs one weight of zero or more in {self.roles.weight!r}.")
        return weights

    def _refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        if wrong.any():
            line = int(wrong.argmax())
            raise DataError(f"{self.table.where(line)}: {self.grouping.name(line)} {problem}")

    def _read_as(self, raw: RawColumn, column: Column, calendar: Calendar) -> tuple[Column, NDArray[Any]]:
        return read_as(raw, column, calendar)

    def _reason_to_exclude(self, raw: RawColumn, typed: Any) -> str | None:
        return reason_to_exclude(raw.name, typed, self.grouping, unnamed=raw.name in self.table.blank)

    def _add_mixed(self, raw: RawColumn) -> None:
        self.columns.update([raw.as_mixed("number"), raw.as_mixed("level")])

    def _add_as_inferred(self, raw: RawColumn) -> None:
        if raw.stored_as == "lists":
            return self.exclude(raw, "lists or records")
        if holds_dates(raw):
            return self.dates.append(raw)
        if self.roles.has_as_of(self.options) and holds_other_times(raw):
            return self.exclude(raw, "times that may lie after the as-of")
        if raw.holds_durations and raw.stored_as != "durations" and "day" not in "".join(raw.text.categories):
            return self.exclude(raw, "times of day")
        if isinstance(raw.values, Text) and is_prose(raw.name, raw.text):
            return self.columns.update([raw.as_kind("text")])
        if raw.is_mixed():
            return self._add_mixed(raw)
        typed = raw.inferred()
        if raw.name in self.table.blank and not isinstance(typed, Text) and np.isnan(typed).all():
            return None  # a spacer in a spreadsheet
        if reason := self._reason_to_exclude(raw, typed):
            return self.exclude(raw, reason, typed if isinstance(typed, Text) else None)
        return self.columns.update([raw.stored(typed, "level")])


def read_as(raw: RawColumn, column: Column, calendar: Calendar) -> tuple[Column, NDArray[Any]]:
    """Read a column as a model's was."""
    raw = replace(raw, known=column.spelling)
    if column.kind != "date":
        return (raw.as_mixed if column.mixed else raw.as_kind)(column.kind)
    return read_dates(raw, replace(calendar, order=column.clock.order or calendar.order))


class Dated(NamedTuple):
    """The time column of a table."""

    clock: Clock
    ticks: Integers  # per row of the source
    ends: Integers | None  # per case, the first tick that it may not see


class Builder:
    """Which rows each case has is settled first, so that no other row bears on how a column is read.

    A subclass does that, and fills `sides`, `histories` and `times`.
    """

    def __init__(self, heads: TypedTable, options: Options, source: Table, *, listed: bool) -> None:
        """`heads` has the label, the weight and the as-of. If `listed`, each of its lines is a case."""
        self.options, self.roles, self.source, self.per_case = options, heads.roles, source, heads
        if listed:
            ids = heads.grouping.ids[heads.grouping.bag_of_row]
            self.per_case = replace(heads, grouping=Grouping(ids, np.arange(len(ids))))
        self.sides: list[tuple[TypedTable, list[str]]] = []  # each with its attributes
        self.histories: dict[str, Histories] = {}
        self.times: dict[Column, Integers] = {}  # per stored row
        self.as_of: Integers | None = None
        self.calendar = Calendar()

    def choices(self) -> dict[str, Any]:
        """What `g3p inspect` shows that the `Bags` do not hold."""
        reasons = {side.prefix + name: why for side, _ in self.sides for name, why in side.reasons.items()}
        return {"layout": dict(self.source.layout), "set_aside": reasons, "rows_left_out": {}}

    def reading(self) -> dict[str, Any]:
        """For `Bags.reading`."""
        if before := self.options.remembered:
            return {**before, **cases_read(self.options, self.roles), "bag": self.roles.bag}
        return to_remember(self.source, self.options, self.roles)

    def infer_columns(self) -> None:
        for side, names in self.sides:
            side.infer(names)
        add_dates_to([side for side, _ in self.sides], self.calendar)
        unasked: dict[str, list[str]] = {}
        for side, _ in self.sides:
            for name, reason in side.reasons.items():
                if reason not in side.UNTOLD:
                    unasked.setdefault(reason, []).append(side.prefix + name)
        for reason, names in unasked.items():
            notice(f"Excluded {listing(names)} as {reason}. --nominal, --numeric or --text keeps a column.")

    def follow_schema(self, schema: Sequence[Column], needed: Collection[str]) -> None:
        for side, names in self.sides:
            side.follow(names, schema, needed, self.calendar)

    def bags(self, **about: Any) -> Bags:
        """Finish. `about` are the fields of `Store` that do not come from the values."""
        typed, excluded = list(self.times.items()), dict[str | None, dict[str, Any]]()
        for side, _ in self.sides:
            typed += side.stored().items()
            excluded.setdefault(side.rows_of, {}).update(side.stored_exclusions())
        frames = {name: pd.DataFrame(columns) for name, columns in excluded.items() if columns}
        order = {name: place for place, name in enumerate(self.histories)}
        typed.sort(key=lambda pair: len(order) if pair[0].scope == "bag" else order[pair[0].table])
        if len(values := {column.name: each for column, each in typed}) < len(typed):
            names = [column.name for column, _ in typed]
            raise DataError(f"Two columns would be called {max(names, key=names.count)!r}. Rename one.")
        store = Store(
            columns=tuple(column for column, _ in typed),
            values=values,
            tables={name: replace(each, excluded=frames.get(name)) for name, each in self.histories.items()},
            ids=self.per_case.grouping.ids,
            as_of=self.as_of,
            excluded_features=frames.get(None),
            named=self.source.named,
            source_names=tuple(self.source.names),
            weights=self.per_case.weights(),
            tabular=self.per_case.grouping.tabular,
            **about,
        )
        return Bags(store)

    def _read_times(self, times: list[RawColumn], known: Sequence[Column], *, plain: bool) -> list[Dated]:
        """Each table's time, and then the as-of's. `known` are a model's columns."""
        roles, per_case = self.roles, self.per_case
        clock = next((column.clock for column in known if column.kind == "time"), None)
        given: RawColumn | None = per_case.take(roles.as_of) if roles.as_of else None
        if given is None and roles.has_as_of(self.options):
            given = AsOfOption(per_case.options)
        if clock and clock.cut and given is None:
            raise lacks_as_of(self.options.remembered.get("as_of"))
        if not times and given is None:
            return []
        clocks, ticks = read_times(times, given, clock, plain=plain)
        self.calendar = Calendar.of(clocks[0], ticks)
        if given is not None:
            cure = " To judge one id at several times, list its cases in a --bag-table."
            cure *= self.options.bag_table is None
            self.as_of = per_case.as_of(ticks[-1], f"needs one as-of time in {given.name!r}.{cure}")
        ends = (None if self.as_of is None else each.cut_at(self.as_of) for each in clocks)
        return list(map(Dated, clocks, ticks, ends))


class BagsBuilder(Builder):
    """For one table of rows, and any bag table. `known` are a model's columns."""

    def __init__(
        self, rows: Table, cases: Table | None, options: Options, roles: Roles, known: Sequence[Column] = ()
    ) -> None:
        self.whole = whole = load_table(rows, options, roles, joined=cases is not None)
        self.cases = (
            replace(load_table(cases, options.for_bag_table(), roles), rows_of=None) if cases else None
        )
        super().__init__(self.cases or whole, options, rows, listed=cases is not None)
        plain = roles.kinds.get(roles.time or "") == "number"
        raws = [whole.take(roles.time)] if roles.time else []
        read = self._read_times(raws, known, plain=plain)
        clock, times, ends = read[0] if read else (Clock(), None, None)
        if whole.grouping.tabular and times is not None and (times == NO_TIME).any():
            raise DataError(f"{rows.where(int(times.argmin()))} has no time in {roles.time!r}.")
        by_id = replace(whole.grouping, trusted=roles.bag in roles.trust)
        self.join = join = join_rows(by_id, self.cases.grouping if self.cases else None, times, ends)
        self._tell_join(predicting=bool(options.remembered))
        if options.remembered and times is not None and self.as_of is not None:
            warn_of_stale_rows(clock, times, len(by_id.ids), self.as_of)
        self.histories[ROWS], kept = join.histories(rows.numbers), join.grouping
        if roles.time and kept.times is not None:
            spelling = Spelling(duration=raws[0].holds_durations)
            self.times[Column(roles.time, kind="time", clock=clock, spelling=spelling)] = kept.arranged(
                kept.times
            )
        self.rows = TypedTable(rows.only(join.kept), options, roles, kept, places=kept.order)
        self._divide(known)

    def choices(self) -> dict[str, Any]:
        return super().choices() | {"rows_left_out": self.join.left_out}

    def infer_columns(self) -> None:
        super().infer_columns()
        if both := [
            name for name in self.sides[0][1] if name in self.rows.shadowed and name not in self.rows.excluded
        ]:
            notice(f"Both tables have {listing(both)}, so rules call that of the rows '{ROWS}.{both[0]}'.")
        if not (self.times or any(side.columns for side, _ in self.sides)):
            table = self.source
            raise DataError(
                f"{table.source} has no attribute to learn from; its columns are {listing(table.names)}."
                + (" If that should be several, give --delimiter." if len(table.names) == 1 else "")
            )

    def bags(self, **about: Any) -> Bags:
        bags = super().bags(**about)
        return bags if self.cases else _with_features(bags)

    def _divide(self, known: Sequence[Column]) -> None:
        """Settle which columns of the rows and of the bag table are attributes."""
        roles, rows = self.roles, self.rows
        of_heads = {roles.bag, roles.label, roles.weight, roles.as_of}
        names = [name for name in rows.table.names if name not in (roles.time, *of_heads)]
        self.sides = [(rows, names)]
        if self.cases:
            of_rows = {
                each.source for each in known if each.scope == "row" and not each.shadowed
            }.intersection(names)
            own = [name for name in self.cases.table.names if name not in (roles.time, *of_heads, *of_rows)]
            self.sides.append((self.cases, own))
            rows.shadowed = {*own, *(each.source for each in known if each.shadowed)}
            for name in filter(
                rows.table.names.__contains__, sorted(filter(None, of_heads - {roles.bag, roles.time}))
            ):
                rows.exclude(rows.take(name), "also in the bag table")

    def _tell_join(self, *, predicting: bool) -> None:
        rows, cases = self.whole, self.per_case
        counts = self.join.left_out | {
            "cases": len(self.join.sizes),
            "filled": np.count_nonzero(self.join.sizes),
        }
        ids = {} if counts["filled"] else {"rows": rows.grouping.ids, "cases": cases.grouping.ids}
        found = Findings(counts, **{side: min(map(str, each), default=None) for side, each in ids.items()})
        trusted = self.roles.bag in self.roles.trust
        tell(_say_join, rows.table.source, cases.table.source, predicting, trusted, found=found)


def _say_join(rows: str, cases: str, predicting: bool, trusted: bool, found: Findings) -> None:
    """A few new cases may well have no history, but many of them have been given the wrong rows."""
    left_out = {reason: count for reason in REASONS if (count := found.counts[reason])}
    for reason, count in left_out.items():
        say = {"no_time": warn, "no_case": notice}.get(reason, logging.getLogger(__name__).debug)
        say(f"Left out {counted(count, 'row')} of {rows} {REASONS[reason]}.")
    if found.counts["filled"]:
        return
    problem = f"No row of {rows} has a time before the as-of of its case."
    if not left_out:
        problem = f"{rows} has no rows, so no case has any."
    elif left_out.keys() == {"no_case"}:
        own, others = found.least["rows"], found.least["cases"]
        problem = (
            f"No row of {rows} belongs to a case: its ids are like {own!r}, and those of {cases} {others!r}."
        )
        if predicting and not trusted and found.counts["cases"] >= ENOUGH_IDS:
            raise DataError(f"{problem} If all these cases are new, name the id with --trust.")
    if not predicting:
        raise DataError(problem)
    warn(problem)


def add_dates_to(sides: Sequence[TypedTable], calendar: Calendar) -> None:
    """A column of dates that leaves the order of day and month open follows any that settles it."""
    for last in (False, True):
        orders = (column.clock.order for side in sides for column in side.columns)
        calendar = replace(calendar, order=calendar.order or next(filter(None, orders), None))
        for side in sides:
            side.add_dates(calendar, last=last)


def load_table(table: Table, options: Options, roles: Roles, *, joined: bool = False) -> TypedTable:
    table.keyed, table.spelt = roles.keys(table), set(roles.spelt)
    if roles.bag is not None:
        grouping = Grouping.by_column(table, roles.bag, unnamed=joined)
    elif table.sizes is not None:
        grouping = Grouping.by_sizes(table.sizes)
    else:
        grouping = Grouping.row_by_row(table.count_rows(), table.numbers)
    if not len(grouping.ids) and not joined and table.numbers is None:
        raise DataError(f"{table.source} has no rows of data.")
    return TypedTable(table, options, roles, grouping)


class AsOfOption(RawColumn):
    """An as-of that is the same for every bag, as a column of one value."""

    def __init__(self, options: Options) -> None:
        table = table_of({"--as-of": [options.as_of]}, "The option")
        super().__init__(table, "--as-of", table.take("--as-of"), options)

    def error(self, text: Text, category: int, problem: str) -> DataError:
        return DataError(
            f"--as-of names no column, and as a time it is {text.categories[category]!r}, {problem}"
        )


def _with_features(bags: Bags) -> Bags:
    """Give the bags those columns that vary among them but within none."""
    store = bags._store
    inner = np.ones(bags.n_rows + 1, bool)
    inner[bags.offsets] = False
    later = np.flatnonzero(inner)  # the rows that follow another of their bag

    def is_feature(values: NDArray[Any]) -> bool:
        varies = (differ(values[some], values[some - 1]).any() for some in (later[:100], later))
        return not any(varies) and bool(differ(values, values[0]).any())

    if not len(later):
        return bags
    own = {each.name for each in store.columns if each.kind != "time" and is_feature(store.values[each.name])}
    columns = tuple(replace(each, scope="bag") if each.name in own else each for each in store.columns)
    return bags.with_store(
        columns=columns, values={**store.values, **{name: bags.feature(name) for name in own}}
    )
