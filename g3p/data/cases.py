"""Building `Bags`: the cases first, then the rows that each has, and only then the other columns."""

import logging
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from g3p.data.as_of import ENOUGH_IDS, warn_of_stale_rows
from g3p.data.attributes import IGNORED, IN_BAG_TABLE, Attributes, follow_types, infer_types
from g3p.data.bags import Bags, Histories, Store, differ
from g3p.data.clock import NO_TIME, Clock
from g3p.data.columns import ROWS, Column, Spelling
from g3p.data.findings import Findings, tell
from g3p.data.formats.frames import table_of
from g3p.data.grouping import REASONS, Grouping, cut_rows
from g3p.data.ids import places_of
from g3p.data.options import Options
from g3p.data.ranges import Integers
from g3p.data.raw_columns import RawColumn
from g3p.data.roles import Roles, to_remember
from g3p.data.stored import Text
from g3p.data.table import Table, counted, listing, notice, warn
from g3p.data.times import Calendar, read_times
from g3p.data.training import lacks_as_of
from g3p.errors import DataError
from g3p.records import replace


class Dated(NamedTuple):
    """The time column of a table."""

    clock: Clock
    ticks: Integers  # per row of the source
    ends: Integers | None  # per case, the first tick that it may not see


class Cases:
    """The table that has the labels, the weights and the as-of: a bag table, or else the rows.

    `join_table` or `join_database` then says which rows each case has, by filling `histories`, `times` and
    `sides`. No other row bears on how a column is read.
    """

    def __init__(self, table: Table, options: Options, roles: Roles, source: Table | None = None) -> None:
        """With the `source` of the rows, the table is a bag table, and each of its lines is a case."""
        self.table, self.roles, self.source, self.listed = table, roles, source or table, source is not None
        self.options = options.for_bag_table() if self.listed else options
        self.reading = to_remember(self.source, options, roles)
        self.choices: dict[str, Any] = {"layout": self.source.layout, "rows_left_out": {}}  # for `inspect`
        self.by_id = self.by_case = group_rows(table, roles)
        if not len(self.by_id.ids) and table.numbers is None:
            raise DataError(f"{table.source} has no rows of data.")
        if self.listed:
            self.by_case = Grouping(np.arange(len(self.by_id.codes)), self.by_id.ids[self.by_id.codes])
        self.as_of: Integers | None = None
        self.calendar = Calendar()
        self.histories: dict[str, Histories] = {}
        self.times: dict[Column, Integers] = {}  # per stored row
        self.sides: list[Attributes] = []

    def take(self, name: str) -> RawColumn:
        return RawColumn(self.table, name, self.table.take(name), self.options)

    def read_times(self, times: list[RawColumn], known: Sequence[Column], *, plain: bool) -> list[Dated]:
        """Read each table's time, and the as-of on the same clock. `known` are a model's columns."""
        clock, given = next((column.clock for column in known if column.kind == "time"), None), None
        if self.roles.has_as_of(self.options):
            given = self.take(self.roles.as_of) if self.roles.as_of else AsOfOption(self.options)
        elif clock and clock.cut:
            raise lacks_as_of(self.options.remembered.get("as_of"))
        elif not times:
            return []
        clocks, ticks = read_times(times, given, clock, plain=plain)
        self.calendar = Calendar.of(clocks[0], ticks)
        if given is not None:
            per_line = np.broadcast_to(ticks[-1], self.by_case.codes.shape)
            cure = (
                "" if self.listed else " To judge one id at several times, list its cases in a --bag-table."
            )
            problem = f"needs one as-of time in {given.name!r}.{cure}"
            self.as_of = self._agreed(per_line, per_line != NO_TIME, problem)
        ends = (None if self.as_of is None else each.cut_at(self.as_of) for each in clocks)
        return list(map(Dated, clocks, ticks, ends))

    def bags(
        self, schema: Sequence[Column] | None = None, needed: Collection[str] = (), **about: Any
    ) -> Bags:
        """Read the attributes, as in any `schema`. `about` are further fields of `Store`."""
        if schema is None:
            infer_types(self.sides, self.calendar)
        else:
            follow_types(self.sides, self.calendar, schema, needed)
        typed = [
            *self.times.items(),
            *(pair for side in self.sides for each in side.found.values() for pair in each),
        ]
        order = {name: place for place, name in enumerate(self.histories)}
        typed.sort(key=lambda pair: len(order) if pair[0].scope == "bag" else order[pair[0].table])
        if len(values := {column.name: each for column, each in typed}) < len(typed):
            names = [column.name for column, _ in typed]
            raise DataError(f"Two columns would be called {max(names, key=names.count)!r}. Rename one.")
        excluded = {column: reason for side in self.sides for column, reason in side.excluded.items()}
        store = Store(
            columns=tuple(column for column, _ in typed if column not in excluded),
            values=values,
            tables=self.histories,
            ids=self.by_case.ids,
            source_names=tuple(self.source.names),
            named=self.source.named,
            weights=self._weights(),
            tabular=self.by_case.tabular,
            as_of=self.as_of,
            excluded=excluded,
            **about,
        )
        return Bags(store) if self.listed else _with_features(Bags(store))

    def check(self, bags: Bags) -> None:
        """Say what there is to say of the attributes of training data."""
        names = self.source.names
        if both := [column for column in bags.columns if column.shadowed]:
            sources = listing(column.source for column in both)
            notice(f"Both tables have {sources}, so rules call that of the rows {both[0].name!r}.")
        if not bags.columns:
            raise DataError(
                f"{self.source.source} has no attribute to learn from; its columns are {listing(names)}."
                + (" If that should be several, give --delimiter." if len(names) == 1 else "")
            )

    def _weights(self) -> NDArray[np.float64] | None:
        if self.roles.weight is None:
            return None
        per_line = self.take(self.roles.weight).as_numbers()
        return self._agreed(
            per_line, per_line >= 0, f"needs one weight of zero or more in {self.roles.weight!r}."
        )

    def _agreed(self, per_line: NDArray[Any], usable: NDArray[np.bool_], problem: str) -> NDArray[Any]:
        """Each case's value, which some of its lines must have and none may contradict."""
        found, codes = self.by_case.largest(per_line), self.by_case.codes
        wrong = (np.bincount(codes, usable)[codes] == 0) | ((per_line < found[codes]) & (per_line != NO_TIME))
        if wrong.any():
            line = int(wrong.argmax())
            raise DataError(f"{self.table.where(line)}: {self.by_case.name(line)} {problem}")
        return found


def group_rows(table: Table, roles: Roles, *, complete: bool = True) -> Grouping:
    """Tell a table what its reader must know before any column is taken, and then take its ids."""
    table.keyed, table.spelt = roles.keys(table), {*table.spelt, *roles.spelt}
    return Grouping.of(table, roles.bag, complete=complete)


def join_table(
    rows: Table, listed: Table | None, options: Options, roles: Roles, known: Sequence[Column] = ()
) -> Cases:
    """The cases of one table of rows and any bag table. `known` are a model's columns."""
    if options.time_unit and roles.time is None:
        raise DataError("--time-unit says what the rows' time counts. Name that column with --time.")
    if roles.has_as_of(options) and roles.time is None:
        raise DataError("--as-of leaves out the later rows, so it needs their time. Name it with --time.")
    if roles.has_as_of(options) and roles.bag is None and rows.sizes is None:
        raise DataError("--as-of leaves out a bag's later rows, but there are no bags. Give --bag.")
    cases = Cases(listed, options, roles, rows) if listed else Cases(rows, options, roles)
    by_id = group_rows(rows, roles, complete=False) if listed else cases.by_id
    raws = [RawColumn(rows, roles.time, rows.take(roles.time), options)] if roles.time else []
    dated = cases.read_times(raws, known, plain=roles.kinds.get(roles.time or "") == "number")
    clock, times, ends = dated[0] if dated else (Clock(), None, None)
    if by_id.tabular and times is not None and (times == NO_TIME).any():
        raise DataError(f"{rows.where(int(times.argmin()))} has no time in {roles.time!r}.")
    if listed:
        places = places_of(by_id.ids, cases.by_id.ids, None if roles.bag in roles.trust else "The two tables")
        cut = cut_rows(np.append(places, -1)[by_id.codes], cases.by_id.codes, times, ends)
    else:
        cut = cut_rows(by_id.codes, np.arange(len(by_id.ids)), times, ends)
    counts = cut.left_out | {"cases": len(cut.sizes), "filled": np.count_nonzero(cut.sizes)}
    ids = {} if counts["filled"] else {"rows": by_id.ids, "cases": cases.by_id.ids}
    found = Findings(counts, **{side: min(map(str, each), default=None) for side, each in ids.items()})
    tell(_say_join, rows.source, cases.table.source, bool(known), roles.bag in roles.trust, found=found)
    if known and times is not None and cases.as_of is not None:
        warn_of_stale_rows(clock, times, len(by_id.ids), cases.as_of)
    cases.histories[ROWS], cases.choices["rows_left_out"] = cut.histories(rows), cut.left_out
    if roles.time and times is not None:
        spelling = Spelling(duration=raws[0].holds_durations)
        cases.times[Column(roles.time, kind="time", clock=clock, spelling=spelling)] = times[cut.rows]
    in_order = np.array_equal(cut.rows, np.arange(len(by_id.codes)))  # then no column need be copied
    owners = Grouping.of_histories(cases.histories[ROWS])
    cases.sides = _sides(rows.only(None if in_order else cut.rows), options, owners, cases, known)
    return cases


def _sides(
    rows: Table, options: Options, owners: Grouping, cases: Cases, known: Sequence[Column]
) -> list[Attributes]:
    """The attributes of the rows, and those of any bag table."""
    roles = cases.roles
    types, taken = {**roles.kinds, **dict.fromkeys(roles.ignore, IGNORED)}, {roles.bag, roles.time}
    of_cases = dict.fromkeys(filter(None, [roles.label, roles.weight, roles.as_of]), IN_BAG_TABLE)
    if not cases.listed:
        return [
            Attributes(
                rows, options, [each for each in rows.names if each not in {*taken, *of_cases}], types, owners
            )
        ]
    names = [name for name in rows.names if name not in taken]
    of_rows = {each.source for each in known if each.scope == "row" and not each.shadowed}.intersection(names)
    own = [name for name in cases.table.names if name not in {*taken, *of_cases, *of_rows}]
    shadowed = {*own, *(each.source for each in known if each.shadowed)}
    return [
        Attributes(rows, options, names, types | of_cases, owners, shadowed=shadowed),
        Attributes(cases.table, cases.options, own, types, cases.by_id, rows_of=None),
    ]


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
        own, others = found.least.get("rows", ""), found.least["cases"]
        problem = (
            f"No row of {rows} belongs to a case: its ids are like {own!r}, and those of {cases} {others!r}."
        )
        if predicting and not trusted and found.counts["cases"] >= ENOUGH_IDS:
            raise DataError(f"{problem} If all these cases are new, name the id with --trust.")
    if not predicting:
        raise DataError(problem)
    warn(problem)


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
    later = np.delete(np.arange(bags.n_rows + 1), bags.offsets)  # the rows that follow another of their bag

    def is_feature(values: NDArray[Any]) -> bool:
        varies = (differ(values[some], values[some - 1]).any() for some in (later[:100], later))
        return not any(varies) and bool(differ(values, values[0]).any())

    names = (each.name for each in bags.columns if each.kind != "time" and len(later))
    own = {name: bags.feature(name) for name in names if is_feature(bags.values(name))}
    columns = tuple(replace(each, scope="bag") if each.name in own else each for each in bags.columns)
    return bags.with_store(columns=columns, values={**bags._store.values, **own})
