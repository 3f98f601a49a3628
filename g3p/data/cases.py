"""Building `Bags`: the cases first, then the rows that each has, and only then the other columns."""

from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Array, Floats, Integers
from g3p.data.attributes import IGNORED, IN_BAG_TABLE, Attributes, follow_types, infer_types
from g3p.data.bags import Bags, Histories, Store, differ
from g3p.data.columns import NO_TIME, ROWS, Clock, Column, Spelling
from g3p.data.drift import ENOUGH_BAGS, warn_of_stale_rows
from g3p.data.formats.frames import table_of
from g3p.data.ids import REASONS, Grouping, cut_rows, places_of
from g3p.data.labels import Labels, labels_in, separate_labels
from g3p.data.options import Options
from g3p.data.raw_columns import RawColumn
from g3p.data.roles import Roles, Training, lacks_as_of, to_remember
from g3p.data.stored import Text
from g3p.data.table import Table
from g3p.data.times import Calendar, read_times
from g3p.errors import DataError, Findings, counted, listing, notice, tell, warn
from g3p.records import replace


class Dated(NamedTuple):
    """The time column of a table."""

    clock: Clock
    ticks: Integers  # per row of the source
    ends: Integers | None  # per case, the first tick that it may not see


class Cases:
    """The cases, from the table that has their labels, weights and as-of: a bag table, or else the rows.

    A subclass says which rows each case has, by filling `histories`, `times` and `sides`. No other row bears
    on how a column is read.
    """

    def __init__(self, table: Table, options: Options, roles: Roles, model: Training | None) -> None:
        self.table, self.source, self.roles, self.model = table, table, roles, model
        self.listed = options.bag_table is not None  # then each line of the table is a case
        self.options = options.for_bag_table() if self.listed else options
        self.reading: dict[str, Any] = {}  # for `Bags.reading`
        self.choices: dict[str, Any] = {}  # for `g3p inspect`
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

    def labels(self, like: Training | None = None) -> Labels | None:
        name, known = self.roles.label, like.classes if like else None
        if self.options.labels is not None:
            return separate_labels(self.options, self.by_case, self.roles.bag, known)
        return labels_in(self.take(name), self.by_case, self.roles.kinds.get(name), known) if name else None

    def read_times(self, times: list[RawColumn], *, plain: bool) -> list[Dated]:
        """Read each table's time, and the as-of on the same clock."""
        clock, given = self.model.time.clock if self.model and self.model.time else None, None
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
            cure = "To judge one id at several times, use a --bag-table."
            self.as_of = self._per_case(given, per_line, NO_TIME + 1, "an as-of time", cure)
        ends = (None if self.as_of is None else each.cut_at(self.as_of) for each in clocks)
        return list(map(Dated, clocks, ticks, ends))

    def settle_types(self, like: Training | None) -> None:
        """Read the attributes: with the types that they show, or `like` those of other data."""
        if like:
            follow_types(self.sides, self.calendar, like)
        else:
            infer_types(self.sides, self.calendar)

    def bags(self, labels: Labels | None = None, like: Training | None = None) -> Bags:
        self.settle_types(like)
        typed = [pair for side in self.sides for each in side.found.values() for pair in each]
        typed, order = [*self.times.items(), *typed], list(self.histories)
        typed.sort(key=lambda pair: len(order) if pair[0].scope == "bag" else order.index(pair[0].table))
        if len(values := {column.name: each for column, each in typed}) < len(typed):
            names = [column.name for column, _ in typed]
            raise DataError(f"Two columns would be called {max(names, key=names.count)!r}. Rename one.")
        excluded = {column: reason for side in self.sides for column, reason in side.excluded.items()}
        name, y, positive = (labels.name, labels.y, labels.positive) if labels else (None, None, None)
        store = Store(
            columns=tuple(column for column, _ in typed if column not in excluded),
            values=values,
            tables=self.histories,
            ids=self.by_case.ids,
            source_names=tuple(self.source.names),
            named=self.source.named,
            weights=self._weights(),
            positive=like.classes[-1] if like and len(like.classes) == 2 else positive,
            tabular=self.by_case.tabular,
            reading=self.reading | {"label": name},
            as_of=self.as_of,
            excluded=excluded,
            labels=y,
        )
        return Bags(store)

    def _weights(self) -> Floats | None:
        if self.roles.weight is None:
            if self.options.weights:
                raise DataError(f"{self.table.source} has no weights. Name them with --weight-column.")
            return None
        per_line = (raw := self.take(self.roles.weight)).as_numbers()
        return self._per_case(raw, per_line, 0, "a weight of zero or more")

    def _per_case(self, raw: RawColumn, per_line: Array, least: int, what: str, cure: str = "") -> Array:
        """Each case's value, which must be there and at the `least`."""
        found = self.by_case.agreed(raw, per_line, per_line > NO_TIME, cure)
        if not (sound := (found >= least)[self.by_case.codes]).all():
            raise DataError(f"{self.table.where(int(sound.argmin()))}: {raw.name!r} needs {what}.")
        return found


class TableCases(Cases):
    """The cases of one table of rows, and of any bag table, which comes second."""

    def __init__(self, tables: list[Table], options: Options, roles: Roles, model: Training | None) -> None:
        rows, cut_off, trusted = tables[0], roles.has_as_of(options), roles.bag in roles.trust
        if (cut_off or options.time_unit) and roles.time is None:
            raise DataError("--as-of and --time-unit are about the rows' time. Name that column with --time.")
        if cut_off and roles.bag is None and rows.sizes is None:
            raise DataError("--as-of leaves out a bag's later rows, but there are no bags. Give --bag.")
        super().__init__(tables[-1], options, roles, model)
        self.source, self.reading = rows, to_remember(rows, options, roles)
        by_id = group_rows(rows, roles, complete=False) if self.listed else self.by_id
        raws = [RawColumn(rows, roles.time, rows.take(roles.time), options)] if roles.time else []
        dated = self.read_times(raws, plain=roles.kinds.get(roles.time or "") == "number")
        clock, times, ends = dated[0] if dated else (Clock(), None, None)
        if by_id.tabular and times is not None and (times == NO_TIME).any():
            raise DataError(f"{rows.where(int(times.argmin()))} has no time in {roles.time!r}.")
        # A left join writes a case with no rows as one line with no time, which is read for its features.
        self._bare = np.zeros(len(self.by_case.ids), bool)
        if times is not None and not self.listed:
            self._bare = (np.bincount(by_id.codes) == 1) & (by_id.last(times) == NO_TIME)
            times = times + self._bare[by_id.codes]
        if self.listed:
            places = places_of(by_id.ids, self.by_id.ids, None if trusted else "The two tables")
            cut, left_out = cut_rows(np.append(places, -1)[by_id.codes], self.by_id, times, ends)
        else:
            cut, left_out = cut_rows(by_id.codes, Grouping(np.arange(len(by_id.ids)), by_id.ids), times, ends)
        counts = left_out | {"cases": len(cut.sizes), "filled": np.count_nonzero(cut.sizes - self._bare)}
        ids = {} if counts["filled"] else {"rows": by_id.ids, "cases": self.by_id.ids}
        found = Findings(counts, **{side: min(map(str, each), default=None) for side, each in ids.items()})
        tell(_say_join, rows.source, model is not None, trusted, found=found)
        self.histories[ROWS] = in_source(cut, rows)
        self.choices = {"layout": rows.layout, "rows_left_out": left_out}
        if roles.time and times is not None:
            spelling = Spelling(duration=raws[0].holds_durations)
            column = Column(roles.time, kind="time", clock=clock, spelling=spelling)
            self.times[column] = times[cut.source_rows]
            if model and self.as_of is not None:
                warn_of_stale_rows(clock, dated[0].ticks, len(by_id.ids), self.as_of, "The rows")
        in_order = np.array_equal(cut.source_rows, np.arange(len(by_id.codes)))  # then no column is copied
        self._add_sides(rows.only(None if in_order else cut.source_rows), options)

    def bags(self, labels: Labels | None = None, like: Training | None = None) -> Bags:
        bags, names = super().bags(labels, like), self.source.names
        if not (like or bags.columns):
            raise DataError(
                f"{self.source.source} has no attribute to learn from; its columns are {listing(names)}."
                + (" If that should be several, give --delimiter." if len(names) == 1 else "")
            )
        if not like and (both := [column.source for column in bags.columns if column.shadowed]):
            notice(f"Both tables have {listing(both)}, so rules call that of the rows '{ROWS}.{both[0]}'.")
        if self.listed:
            return bags
        known = {each.name for each in like.schema if each.scope == "bag"} if like else set()
        histories = replace(self.histories[ROWS], sizes=bags.sizes - self._bare)
        return _with_features(bags, known).with_store(tables={ROWS: histories})

    def _add_sides(self, rows: Table, options: Options) -> None:
        """Settle which columns of the rows, and of any bag table, are attributes."""
        roles, known = self.roles, self.model.schema if self.model else ()
        of_cases = dict.fromkeys(filter(None, [roles.label, roles.weight, roles.as_of]), IN_BAG_TABLE)
        taken = {roles.bag, roles.time, *(() if self.listed else of_cases)}
        names = [name for name in rows.names if name not in taken]
        repeated = {rows.match(name) or name: reason for name, reason in of_cases.items()}
        types = {**roles.kinds, **dict.fromkeys(roles.ignore, IGNORED), **repeated}
        self.sides = [Attributes(rows, options, names, types, Grouping.of_histories(self.histories[ROWS]))]
        if self.listed:
            taken |= {each.name for each in known if each.scope == "row"}.intersection(names).union(of_cases)
            own = [name for name in self.table.names if name not in taken]
            self.sides[0].shadowed = {*own, *(each.source for each in known if each.shadowed)}
            self.sides.append(Attributes(self.table, self.options, own, types, self.by_id, rows_of=None))


def group_rows(table: Table, roles: Roles, *, complete: bool = True) -> Grouping:
    """Tell a table what its reader must know before any column is taken, and then take its ids."""
    table.keyed, table.spelt = roles.keys(table), {*table.spelt, *roles.spelt}
    return Grouping.of(table, roles.bag, complete=complete)


def in_source(histories: Histories, table: Table) -> Histories:
    """For a part of large data, with the places that its rows have in the whole."""
    numbers = table.numbers
    return histories if numbers is None else replace(histories, source_rows=numbers[histories.source_rows])


def _say_join(rows: str, predicting: bool, trusted: bool, found: Findings) -> None:
    """A few new cases may well have no history, but many of them have been given the wrong rows."""
    for reason, say in ("no_case", notice), ("no_time", warn):
        if count := found.counts[reason]:
            say(f"Left out {counted(count, 'row')} of {rows} {REASONS[reason]}.")
    if found.counts["filled"]:
        return
    problem = f"{rows} has no rows for any case."
    if found.counts["no_time"] or found.counts["from_as_of"]:
        problem = f"No row of {rows} has a time before the as-of of its case."
    elif found.counts["no_case"]:
        own, other = found.least.get("rows", ""), found.least["cases"]
        problem = f"No row of {rows} belongs to a case: its ids are like {own!r}, and the cases' {other!r}."
        if predicting and not trusted and found.counts["cases"] >= ENOUGH_BAGS:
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
        return DataError(f"--as-of names no column, and as a time it is {text.categories[0]!r}, {problem}")


def _with_features(bags: Bags, known: set[str]) -> Bags:
    """Give the bags those columns that vary within none, and are `known` as features or vary among them."""
    later = np.delete(np.arange(bags.n_rows + 1), bags.offsets)  # the rows that follow another of their bag

    def is_feature(name: str) -> bool:
        values = bags.values(name)
        varies = (differ(values[some], values[some - 1]).any() for some in (later[:100], later))
        return not any(varies) and (name in known or bool(differ(values, values[0]).any()))

    names = (each.name for each in bags.columns if each.kind != "time" and (len(later) or each.name in known))
    own = {name: bags.feature(name) for name in filter(is_feature, names)}
    columns = tuple(replace(each, scope="bag") if each.name in own else each for each in bags.columns)
    return bags.with_store(columns=columns, values={**bags._store.values, **own})
