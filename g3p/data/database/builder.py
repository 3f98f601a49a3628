"""Building `Bags` from the tables that a schema links."""

import logging
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags, Histories, Store
from g3p.data.cases import AsOfOption, add_dates_to, load_table, read_as
from g3p.data.clock import NO_TIME, Clock
from g3p.data.columns import MISSING_CATEGORY, ROWS, Column
from g3p.data.database.cases import case_roles, columns_meant, declared_types, every_entity, with_cases
from g3p.data.database.columns import LinkedTable, Typed, as_mixed, compacted
from g3p.data.database.joins import Dated, Joined, gathered
from g3p.data.database.schema import CASES, Join, Plan, Schema, plan_joins
from g3p.data.database.sources import Database
from g3p.data.database.tables import Tables, key_text
from g3p.data.dates import PERIODS
from g3p.data.grouping import Grouping
from g3p.data.guards import reason_to_exclude
from g3p.data.options import NONE, Options
from g3p.data.ranges import Integers
from g3p.data.raw_columns import RawColumn, Text
from g3p.data.roles import Roles, cases_read, lacks_as_of, to_remember
from g3p.data.table import counted, listing, warn
from g3p.data.times import Calendar, read_times
from g3p.errors import DataError
from g3p.records import encode, replace

log = logging.getLogger(__name__)

_KINDS: dict[str, Any] = {"number": "number", "category": "level", "text": "text"}
_THE_CASES = Join(CASES, CASES, CASES, (), ())


class DatabaseBuilder:
    """As `BagsBuilder`, it first settles which rows each case has. With `known`, a model's columns, the
    database is read by the joins that the model remembers."""

    def __init__(self, database: Database, options: Options, known: Sequence[Column] | None = None) -> None:
        stored = Plan.of(options.remembered)
        given = Schema.load(database.beside(options.schema)) if options.schema is not None else None
        if stored and given and set(given.for_cases().links) != set(stored.schema.links):
            log.info("The model keeps the schema that it was trained with, so --schema is not used.")
        schema, cases = with_cases(database, stored.schema if stored else given or Schema(()), options)
        if options.time is not None:
            raise DataError("With a schema, each table's time column is named under [times], not by --time.")
        if cases is None and known is None and options.label != NONE and options.labels is None:
            raise DataError(
                "A database needs a table with a line for each case and its label. Name it with --bag-table, "
                "which takes a file or one of the tables, or make one with `g3p cases`."
            )
        self.options = replace(options, time_unit=options.time_unit or schema.time_unit)
        plain = [marker for marker in options.missing if "=" not in marker]
        self.tables = Tables(database, schema, replace(options.for_bag_table(), missing=plain))
        self.tables.add(CASES, cases or every_entity(self.tables))
        self.roles = case_roles(self.tables[CASES], schema, options, known)
        self.tables.prepare(CASES, set(), self.roles.spelt)
        self.plan = self._stored_plan(stored, known or ()) if stored else self._new_plan(schema)
        loaded = load_table(self.tables[CASES], self.tables.options(CASES), self.roles)
        self.by_id = replace(loaded.grouping, tabular=False)
        lines = Grouping(self.by_id.ids[self.by_id.bag_of_row], np.arange(len(self.by_id.bag_of_row)))
        self.per_case = replace(loaded, grouping=lines)
        self._read_times(next((column.clock for column in known or () if column.kind == "time"), None))
        self.joined = Joined(self.plan, self.tables, self.dated, len(lines.ids))
        for problem in filter(None, map(self.tables.mismatch, self.tables.matches)):
            if not stored:
                raise DataError(problem)
            warn(problem)
        self.columns: dict[Column, NDArray[Any]] = {}
        self.excluded: dict[str, dict[str, pd.Series]] = {}  # by the table of rows, or CASES
        self.reasons: dict[str, str] = {}
        self._used = self._used_rows()

    @property
    def layout(self) -> dict[str, Any]:
        return {"format": self.tables.database.format}

    def reading(self) -> dict[str, Any]:
        time = next((column.name for column in self.columns if column.kind == "time"), None)
        own = cases_read(self.options, self.roles) | {"bag_table": True, "time": time}
        if self.options.remembered:
            return {**self.options.remembered, **own, "bag": self.roles.bag}
        remembered = to_remember(
            self.tables[CASES], replace(self.options, missing=self.tables.options(CASES).missing), self.roles
        )
        return (
            remembered | {key: value for key, value in own.items() if value} | {"database": encode(self.plan)}
        )

    def infer_columns(self) -> None:
        typed = {name: self._infer(name) for name in self._used}
        add_dates_to(list(typed.values()), self.calendar)
        mixed = []
        for join in (_THE_CASES, *self.plan.joins):
            source, special = (
                typed[join.table],
                self.plan.schema.of_table(join.table, self.plan.schema.special),
            )
            names, places = self._attributes(join), self._places(join)
            self._add_time(join)
            for column, values in source.columns.items():
                if column.name in names:
                    column = replace(column, special=special.get(column.name, ()))
                    self._add(join, column, values, places, source)
            for name in filter(source.mixed.__contains__, names):
                self._add(join, *source.mixed[name], places)
                mixed.append(_named(join, name))
            for name, reason in source.reasons.items():
                if name in names:
                    self._exclude(join, name, source.excluded[name], places, reason)
        self.plan = replace(self.plan, mixed=tuple(mixed))
        self._tell()

    def follow_schema(self, schema: Sequence[Column], needed: Collection[str]) -> None:
        read = cache(self._read_as)
        joins = {join.name: join for join in (_THE_CASES, *self.plan.joins)}
        places = {name: self._places(join) for name, join in joins.items()}
        for join in joins.values():
            self._add_time(join)
        present, whole = (
            {column.name for column in self.columns},
            Plan.of(self.options.remembered) or self.plan,
        )
        for column in schema:
            if column.name in present or column.kind == "time":
                continue
            path, name = whole.source(column.name)
            try:
                if path not in joins:
                    self.tables.database.find(
                        next(each for each in whole.path(path) if each.name not in joins).table
                    )
                known = Column(
                    name, column.categories, column.kind, clock=column.clock, spelling=column.spelling
                )
                found, values = read(joins[path].table, known, column.name in whole.mixed, column.identifier)
            except DataError:
                if column.name in needed:
                    raise
                continue
            found = replace(found, name=column.name[len(_named(joins[path], "")) :], special=column.special)
            self._add(joins[path], replace(found, identifier=column.identifier), values, places[path])

    def bags(self, **about: Any) -> Bags:
        count, times = len(self.per_case.grouping.ids), self.joined.times
        histories = dict(sorted(self.joined.histories.items(), key=lambda pair: pair[0] not in times))
        if not histories or (self.as_of is not None and not times):  # Bags take their clock from a table
            histories = {ROWS: Histories(*np.zeros((2, count), np.int64))} | histories
            if self.as_of is not None:
                self.columns[Column(f"{ROWS}.time", kind="time", clock=self.clock)] = np.zeros(0, np.int64)
        order = [CASES, *histories]
        columns = sorted(
            self.columns, key=lambda each: order.index(CASES if each.scope == "bag" else each.table)
        )
        frames = {name: pd.DataFrame(columns) for name, columns in self.excluded.items()}
        store = Store(
            columns=tuple(columns),
            values={column.name: values for column, values in self.columns.items()},
            tables={name: replace(each, excluded=frames.get(name)) for name, each in histories.items()},
            ids=self.per_case.grouping.ids,
            as_of=self.as_of,
            excluded_features=frames.get(CASES),
            source_names=tuple(self.tables[CASES].names),
            weights=self.per_case.weights(),
            **about,
        )
        if len(store.values) < len(store.columns):
            names = [column.name for column in store.columns]
            raise DataError(f"Two columns would be called {max(names, key=names.count)!r}. Rename one.")
        return Bags(store)

    def _new_plan(self, schema: Schema) -> Plan:
        """Every table and column that the schema names is checked, also if no path leads to it."""
        tables = self.tables
        # Which columns to fetch must be known before any link is followed, and so before the last plan.
        self.plan = plan_joins(schema, lambda _: False, lambda _: False)
        for name in sorted(schema.tables - set(schema.ignore)):
            tables[name]
        for marker in self.options.missing:
            key, sign, value = marker.rpartition("=")
            for name, column in columns_meant(key, self.plan, tables, "--missing") if sign else ():
                tables.markers.setdefault(name, []).append((column, value.strip()))
        self._types = declared_types(self.plan, tables, self.options)
        for name, types in self._types.items():
            tables.prepare(
                name, schema.ignored(name), [each for each in types if types[each] in ("category", "text")]
            )
        return plan_joins(schema, tables.is_single, tables.is_filled).without_ignored(tables.opened)

    def _stored_plan(self, stored: Plan, known: Sequence[Column]) -> Plan:
        """A table that is absent stops nothing until the model needs it."""
        kept = {CASES: _THE_CASES}
        for join in stored.joins:
            if join.parent in kept and self.tables.database.match(join.table):
                kept[join.name] = join
        wanted: dict[str, dict[str, Column]] = {join.table: {} for join in kept.values()}
        for column in known:
            path, name = stored.source(column.name)
            if path in kept and (found := self.tables[kept[path].table].match(name)):
                wanted[kept[path].table][found] = column
        for name, columns in wanted.items():
            unwanted = set(self.tables[name].names) - columns.keys() if name != CASES else set()
            self.tables.prepare(
                name, unwanted, [each for each in columns if columns[each].categories is not None]
            )
        return replace(stored, joins=tuple(kept.values())[1:])

    def _read_times(self, known: Clock | None) -> None:
        timed = {join.table: join.time for join in self.plan.joins if join.time}
        raws = [self.tables.raw(name, column) for name, column in timed.items()]
        cut = self.roles.as_of is not None or self.options.as_of not in (None, NONE)
        if known and known.cut and not cut:
            raise lacks_as_of(self.options.remembered.get("as_of"))
        self.as_of, self.dated, self.calendar = None, {}, Calendar()
        if not (raws or cut):
            return
        given = self.per_case.take(self.roles.as_of) if self.roles.as_of else None
        given = given or (AsOfOption(self.options) if cut else None)
        for raw in filter(None, [*raws, given]):
            raw.options = replace(raw.options, time_unit=self.options.time_unit)
        plain = any(self.plan.schema.types.get(f"{name}.{time}") == "number" for name, time in timed.items())
        clocks, ticks = read_times(raws, given, known, plain=plain)
        self.clock, self.calendar = replace(clocks[0], precision="instant"), Calendar.of(clocks[0], ticks)
        if given:
            self.as_of = self.per_case.as_of(ticks[-1], f"needs an as-of time in {given.name!r}.")
        for name, clock, each in zip(timed, clocks, ticks, strict=False):
            self.dated[name] = Dated(clock, each, None if self.as_of is None else clock.cut_at(self.as_of))
        self.plan = replace(self.plan, joins=tuple(map(self._with_precision, self.plan.joins)))

    def _with_precision(self, join: Join) -> Join:
        timed = self.plan.timed(join.name) if join.many else [join] * bool(join.time)
        found = (self.dated[each.table].clock.precision for each in timed)
        return replace(join, precision=max(found, key=["instant", *PERIODS].index, default=join.precision))

    def _used_rows(self) -> dict[str, Integers]:
        """Per table, the rows that some case has. No other row bears on how a column is read."""
        rows: dict[str, list[Integers]] = {}
        for join in (_THE_CASES, *self.plan.joins):
            rows.setdefault(join.table, []).append(self.joined.rows[join.name])
        return {
            name: np.flatnonzero(np.bincount(np.concatenate(each) + 1)[1:]) for name, each in rows.items()
        }

    def _places(self, join: Join) -> Integers:
        """The rows that a join brings, as places among those that are used."""
        used = self._used[join.table]
        places = np.full(used.max(initial=0) + 2, -1)
        places[used] = np.arange(len(used))
        return places[self.joined.rows[join.name]]

    def _attributes(self, join: Join) -> list[str]:
        """A join's own keys would only repeat its parent's."""
        roles, ignored = self.roles, self.plan.schema.ignored(join.table)
        taken = (
            (roles.bag, roles.label, roles.weight, roles.as_of)
            if join is _THE_CASES
            else (*join.keys, join.time)
        )
        return [name for name in self.tables[join.table].names if name not in (*taken, *ignored)]

    def _infer(self, name: str) -> LinkedTable:
        types = self._types[name]
        roles = Roles(
            kinds={column: _KINDS[kind] for column, kind in types.items() if kind in _KINDS},
            ignore=frozenset(column for column in types if types[column] == "ignored"),
        )
        stems = tuple(each.casefold().removesuffix("s") for each in self.plan.schema.tables - {CASES})
        rows = self.tables[name].only(self._used[name])
        table = LinkedTable(rows, self.tables.options(name), roles, self.by_id, types=types, stems=stems)
        joins = [join for join in (_THE_CASES, *self.plan.joins) if join.table == name]
        table.infer(dict.fromkeys(column for join in joins for column in self._attributes(join)))
        return table

    def _read_as(self, name: str, known: Column, mixed: bool, identifier: bool) -> Typed:
        table = self.tables[name].only(self._used[name])
        if not (found := table.match(known.name)):
            hint = table.hint(known.name)
            raise DataError(f"{table.source} lacks the column {known.name!r}, which the model needs.{hint}")
        raw = RawColumn(table, found, table.take(found), self.tables.options(name), known.spelling)
        if identifier or found in self.plan.schema.keys(name):
            raw.series = key_text(raw).to_series() if known.kind == "level" else raw.series
        return as_mixed(raw) if mixed else read_as(raw, known, self.calendar)

    def _add_time(self, join: Join) -> None:
        """The time that orders a table of rows, or a lookup's own time."""
        if join.name in self.joined.times:
            name = self.plan.time(join.name) or ""
            clock = self.dated[join.table].clock if join.time else self.clock
            self.columns[Column(name, kind="time", clock=clock, table=join.name)] = self.joined.times[
                join.name
            ]
        elif join.time and f"{join.table}.{join.time}" not in self.plan.schema.ignore:
            dated = self.dated[join.table]
            ticks = np.where(dated.ticks == NO_TIME, np.nan, dated.ticks)
            column = Column(join.time, kind="date", clock=replace(dated.clock, cut=False))
            if not dated.clock.dated:
                column, ticks = Column(join.time), ticks / dated.clock.per_unit
            self._add(join, column, ticks, self.joined.rows[join.name])

    def _add(
        self,
        join: Join,
        column: Column,
        values: NDArray[Any],
        places: Integers,
        source: LinkedTable | None = None,
    ) -> None:
        """With a `source`, this is training, and the column may turn out not to be worth keeping."""
        coded, grain = column.categories is not None, self.plan.grain(join.name)
        values = gathered(values, places, MISSING_CATEGORY if coded else np.nan)
        if coded:
            column, values = compacted(column, values)
        if source and column.kind == "level" and source.types.get(column.name) != "category":
            text, keyed = Text(values, list(column.categories or ())), column.name in source.types
            reason = "an identifier" if column.identifier and grain == CASES else None
            if not (column.identifier and keyed):
                reason = reason or reason_to_exclude(column.name, text, self._owners(grain), unnamed=False)
            if reason:
                return self._exclude(join, column.name, text.to_series(), np.arange(len(values)), reason)
        place: dict[str, Any] = {"scope": "bag"} if grain == CASES else {"table": grain}
        return self.columns.update({replace(column, name=_named(join, column.name), **place): values})

    def _owners(self, grain: str) -> Grouping:
        if grain == CASES:
            return self.by_id
        starts = np.unique(self.joined.histories[grain].starts)
        return Grouping(starts, np.searchsorted(starts, np.arange(len(self.joined.rows[grain])), "right") - 1)

    def _exclude(self, join: Join, name: str, values: pd.Series, places: Integers, reason: str) -> None:
        shown = pd.Series(values.array.take(places, allow_fill=True))
        self.excluded.setdefault(self.plan.grain(join.name), {})[_named(join, name)] = shown
        self.reasons[_named(join, name)] = reason

    def _tell(self) -> None:
        reached = {CASES, *(join.table for join in self.plan.joins), *self.plan.schema.ignore}
        if unreached := sorted(self.plan.schema.tables - reached):
            log.info(
                "No path of lookups and then tables of rows, within a depth of %d, leads to %s.",
                self.plan.schema.depth,
                listing(unreached),
            )
        undated = [name for name in self.joined.histories if name not in self.joined.times]
        if undated and self.as_of is not None:
            log.info(
                "The schema gives no time for %s, so all their rows count at any as-of.", listing(undated)
            )
        for name, reasons in self.joined.left_out.items():
            if count := reasons.get("no_time"):
                warn(f"Left out {counted(count, 'row')} of {name} with no time.")
        asked = ("ignored", "an identifier", "an identifier of the bags")
        for name, reason in self.reasons.items():
            if reason not in asked:
                log.info("Excluded %r as %s. A type in the schema keeps a column.", name, reason)


def _named(join: Join, column: str) -> str:
    return column if join.name == CASES else f"{join.name}.{column}"
