"""Building `Bags` from the tables that a schema links."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from g3p.data.as_of import warn_of_stale_rows
from g3p.data.bags import Histories
from g3p.data.cases import Builder, Dated, TypedTable, load_table
from g3p.data.columns import ROWS, Column
from g3p.data.database.cases import case_roles, every_entity, open_cases, settled_schema, with_options
from g3p.data.database.columns import LinkedTable
from g3p.data.database.joins import Joined
from g3p.data.database.schema import CASES, Join, Plan, plan_joins
from g3p.data.database.sources import Database
from g3p.data.database.tables import Tables
from g3p.data.dates import PERIODS
from g3p.data.grouping import Grouping
from g3p.data.guards import NEARLY_ALL
from g3p.data.options import NONE, Options
from g3p.data.ranges import gathered, reduce_ranges
from g3p.data.roles import listed_markers
from g3p.data.table import listing, notice, warn
from g3p.errors import DataError
from g3p.records import encode, replace

_KINDS: dict[str, Any] = {"number": "number", "category": "level", "text": "text"}
_THE_CASES = Join(CASES, CASES, CASES, (), ())


class DatabaseBuilder(Builder):
    """With `known`, a model's columns, the database is read by the joins that the model remembers."""

    def __init__(self, database: Database, options: Options, known: Sequence[Column] | None = None) -> None:
        self._stored, self._known = Plan.of(options.remembered), known or ()
        self._identifiers: dict[str, set[str]] = {}
        schema, own = settled_schema(database, options)
        cases = open_cases(database, schema, own, options)
        if options.time is not None:
            raise DataError("With a schema, each table's time column is named under [times], not by --time.")
        if cases is None and known is None and options.label != NONE and options.labels is None:
            raise DataError(
                "A database needs a table with a line for each case and its label. Name it with --bag-table, "
                "which takes a file or one of the tables, or make one with `g3p cases`."
            )
        plain = [marker for marker in options.missing if "=" not in marker]
        plain = [
            each for text in plain for each in (listed_markers(text, options, cases) if cases else [text])
        ]
        common = replace(options, missing=plain, time_unit=options.time_unit or schema.time_unit)
        self.tables = tables = Tables(database, schema, common.for_bag_table())
        tables.add(CASES, cases or every_entity(tables))
        roles = case_roles(tables[CASES], schema, options, known)
        tables.prepare(CASES, set(), roles.spelt)
        self.plan = self._stored_plan(self._stored, options) if self._stored else self._new_plan(options)
        trusted = {
            join.prefix + name
            for join in self.plan.joins
            for name in tables.schema.among(join.table, tables.schema.trust)
        }
        self._cases = load_table(
            tables[CASES], tables.options(CASES), replace(roles, trust=roles.trust | trusted)
        )
        super().__init__(self._cases, replace(common, bag_table=tables[CASES]), tables[CASES], listed=True)

    def choices(self) -> dict[str, Any]:
        """With each link's match rate, and what each path brings to the cases before their as-of."""
        links = []
        for link in filter(self.tables.matches.__contains__, self.plan.schema.followed):
            facts = self.tables.facts(link)
            links.append({"link": str(link), "rows": facts.keyed, "matched": facts.matched})
        paths = []
        for join in self.plan.joins:
            about: dict[str, Any] = {"name": join.name, "table": join.table, "time": join.time}
            rows = self.joined.rows[join.name]
            if join.many:
                sizes = self.histories[join.name].sizes
                late = self.joined.left_out[join.name].get("from_as_of", 0)
                others = (f"{each.table}.{each.time}" for each in self.plan.timed(join.name))
                about |= {"time": join.time or next(others, None), "cases": int((sizes > 0).sum())}
                paths.append(about | {"rows": len(rows), "from_as_of": late, "mean": float(sizes.mean())})
            elif self.plan.grain(join.name) == CASES:
                paths.append(about | {"cases": int((rows >= 0).sum())})
        return super().choices() | {
            "layout": {"format": self.tables.database.format},
            "links": links,
            "tables": paths,
        }

    def reading(self) -> dict[str, Any]:
        time = next(
            (each.name for table in self.histories for each in self.times if each.table == table), None
        )
        return {"database": encode(self.plan)} | super().reading() | ({"time": time} if time else {})

    def infer_columns(self) -> None:
        self._join()
        super().infer_columns()
        reached = {CASES, *(join.table for join in self.plan.joins), *self.plan.schema.ignore}
        if unreached := sorted(self.plan.schema.tables - reached):
            depth = f"within a depth of {self.plan.schema.depth}"
            notice(f"No path of lookups and then tables of rows, {depth}, leads to {listing(unreached)}.")
        undated = [name for name in self.joined.histories if name not in self.joined.times]
        if undated and self.as_of is not None:
            notice(f"The schema gives no time for {listing(undated)}, so all their rows count at any as-of.")
        for join, (side, _) in zip(self.plan.joins, self.sides[1:], strict=True):
            own = self.plan.link(join).child == join.table and self.plan.path(join.name)[1:2] in ((), (join,))
            if own and not join.time and join.name not in self.joined.times and self.calendar.clock.dated:
                self._refuse_later_dates(join, side)

    def _refuse_later_dates(self, join: Join, side: TypedTable) -> None:
        """A case's own rows that are all dated, some after its as-of, are likely not to have existed then."""
        for column, ticks in side.columns.items() if self.as_of is not None else ():
            if column.kind != "date" or join.prefix + column.name in self.roles.trust:
                continue
            if side.places is None:
                rows = self.histories[join.name]
                latest = reduce_ranges(np.fmax, ticks, rows.starts, rows.starts + rows.sizes, np.nan)
            else:
                latest = gathered(ticks, side.places, np.nan)
            if (late := int((latest > self.as_of).sum())) and np.isnan(ticks).mean() <= 1 - NEARLY_ALL:
                raise DataError(
                    f"The schema gives no time for {join.table}, but in {late:,} of the cases its "
                    f"{column.name!r} is after the as-of. Name that column under [times] to leave later rows "
                    f"out. If the rows are known in advance, give --trust {join.table}.{column.name}."
                )

    def follow_schema(self, schema: Sequence[Column], needed: Collection[str]) -> None:
        whole = self._stored or self.plan
        for column in (each for each in schema if each.name in needed and each.kind != "time"):
            path, name = whole.source(column.source)
            *_, table = (self.tables[join.table] for join in (_THE_CASES, *whole.path(path)))
            if name not in table.names:
                problem = f"{table.source} lacks the column {name!r}, which the model needs."
                raise DataError(problem + table.hint(name))
        self._join()
        super().follow_schema(schema, needed)

    def _new_plan(self, options: Options) -> Plan:
        """Every table and column that the schema names is checked, also if no path leads to it."""
        tables, schema = self.tables, self.tables.schema
        # Which columns to fetch must be known before any link is followed, and so before the last plan.
        draft = plan_joins(schema, lambda _: False, lambda _: False)
        for name in sorted(schema.tables - set(schema.ignore)):
            tables[name]
        tables.schema = schema = with_options(draft, tables, options)
        for name in tables.opened:
            words = (column for column, kind in schema.types_of(name).items() if kind in ("category", "text"))
            tables.prepare(name, schema.among(name, schema.ignore), words)
        return plan_joins(schema, tables.is_single, tables.is_filled).without_ignored(tables.opened)

    def _stored_plan(self, stored: Plan, options: Options) -> Plan:
        """A table that is absent stops nothing until the model needs it, unless all rows are in it."""
        tables, kept, sole = self.tables, {CASES: _THE_CASES}, sum(join.many for join in stored.joins) == 1
        for join in stored.joins:
            if (sole and join.many) or join.dates or tables.database.match(join.table):
                kept |= {join.name: join} if join.parent in kept else {}
        wanted: dict[str, dict[str, Column]] = {join.table: {} for join in kept.values()}
        for column in self._known:
            path, name = stored.source(column.source)
            wanted.get(stored.table(path), {})[name] = column
        for name, columns in wanted.items():
            tables[name].respell(columns)
            unwanted = set(tables[name].names) - columns.keys() if name != CASES else set()
            tables.prepare(name, unwanted, [each for each in columns if columns[each].categories is not None])
        plan = replace(stored, joins=tuple(kept.values())[1:])
        tables.schema = with_options(plan, tables, options)
        return plan

    def _join(self) -> None:
        tables, schema = self.tables, self.plan.schema
        timed = {join.table: join.time for join in self.plan.joins if join.time}
        plain = any(schema.types.get(f"{name}.{time}") == "number" for name, time in timed.items())
        read = self._read_times([tables.raw(*each) for each in timed.items()], self._known, plain=plain)
        dated = dict(zip(timed, read, strict=False))
        self.plan = replace(
            self.plan, joins=tuple(self._with_precision(join, dated) for join in self.plan.joins)
        )
        self.joined = joined = Joined(self.plan, tables, dated, len(self.per_case.grouping.ids))
        for problem in filter(None, map(tables.mismatch, tables.matches)):
            if not self._stored:
                raise DataError(problem)
            warn(problem)
        self.histories = dict(sorted(joined.histories.items(), key=lambda pair: pair[0] not in joined.times))
        clock = replace(self.calendar.clock, precision="instant")
        for join in (join for join in self.plan.joins if join.name in joined.times):
            own = dated[join.table].clock if join.time else clock
            time = Column(self.plan.time(join.name) or "", kind="time", clock=own, table=join.name)
            self.times[time] = joined.times[join.name]
            if joined.left_out[join.name].get("no_time"):
                warn(f"Left out the rows of {join.name} that have no time.")
            if self._stored and join.time and self.as_of is not None and not tables.database.facts:
                ids = tables.facts(self.plan.link(join)).found
                warn_of_stale_rows(own, dated[join.table].ticks, ids, self.as_of, f"The rows of {join.table}")
        if not self.histories or (read and not self.times):  # Bags take their clock from a table
            none = Histories(*np.zeros((2, len(self.per_case.grouping.ids)), np.int64))
            self.histories = {ROWS: none} | self.histories
            self.times = {Column(f"{ROWS}.time", kind="time", clock=clock): none.sizes[:0]} if read else {}
        owners = {name: _owners(each, len(joined.rows[name])) for name, each in joined.histories.items()}
        owners[CASES] = replace(self._cases.grouping, tabular=False)
        self.sides = [self._side(join, owners) for join in (_THE_CASES, *self.plan.joins)]

    def _with_precision(self, join: Join, dated: dict[str, Dated]) -> Join:
        timed = self.plan.timed(join.name) if join.many else [join] * bool(join.time)
        found = (dated[each.table].clock.precision for each in timed)
        return replace(join, precision=max(found, key=["instant", *PERIODS].index, default=join.precision))

    def _side(self, join: Join, owners: dict[str, Grouping]) -> tuple[TypedTable, list[str]]:
        """The rows that a join brings, and its attributes. Its own keys would only repeat its parent's."""
        schema, roles, grain = self.tables.schema, self.roles, self.plan.grain(join.name)
        table, rows, places = self.tables[join.table], self.joined.rows[join.name], None
        if not join.many:
            places, distinct = pd.factorize(np.where(rows < 0, np.nan, rows))
            rows = distinct.astype(np.int64)
        types, taken = schema.types_of(join.table), {*join.keys, *schema.among(join.table, schema.ignore)}
        if join.time:
            types[join.time] = "date" if self.calendar.clock.dated else "number"
            taken |= {join.time} if join.many else set()
        ignore = frozenset(name for name in types if types[name] == "excluded")
        if join is _THE_CASES:
            taken.update(filter(None, [roles.bag, roles.label, roles.weight, roles.as_of]))
            ignore |= roles.ignore
        elif self._stored:
            known = {column.source for column in self._known}
            taken.update(name for name in table.names if join.prefix + name not in known)
        kinds = {name: _KINDS[kind] for name, kind in types.items() if kind in _KINDS}
        side = LinkedTable(
            table.only(rows),
            self.tables.options(join.table),
            replace(roles, kinds=kinds, ignore=ignore),
            owners[grain],
            None if grain == CASES else grain,
            join.prefix,
            places,
            types=types,
            special=schema.of_table(join.table, schema.special),
            identifiers=self._identifiers.setdefault(join.table, set()),
            stems=tuple(each.casefold().removesuffix("s") for each in schema.tables - {CASES}),
        )
        return side, [name for name in table.names if name not in taken]


def _owners(histories: Histories, rows: int) -> Grouping:
    starts = np.unique(histories.starts)
    return Grouping(starts, np.repeat(np.arange(len(starts)), np.diff(starts, append=rows)))
