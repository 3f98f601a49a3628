"""The cases of a database, and the rows and columns that each path brings to them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np

from g3p.data.as_of import warn_of_stale_rows
from g3p.data.attributes import IGNORED, OTHER_TIMES, UNREADABLE_DATES, Attributes
from g3p.data.bags import Bags, Histories
from g3p.data.cases import Cases, Dated
from g3p.data.columns import ROWS, Column
from g3p.data.database.joins import Joined
from g3p.data.database.schema import CASES, NEARLY_ALWAYS, Join, Plan, Schema, plan_joins
from g3p.data.database.sources import Database, settled_schema
from g3p.data.database.tables import Tables, qualified
from g3p.data.dates import PERIODS
from g3p.data.formats.frames import table_of
from g3p.data.grouping import Grouping, joint_codes
from g3p.data.options import BAG_NAMES, NONE, Options
from g3p.data.roles import Names, find_roles, with_markers
from g3p.data.stored import factorize
from g3p.data.table import Table, listing, notice, warn
from g3p.data.training import Training
from g3p.errors import DataError, suggestion
from g3p.records import encode, replace

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_])|[a-z](Id|ID|Key)$")
TIME_NAME = re.compile(
    r"(?i)(time|offset|(^|_)(day|week|cycle|step))$|(^|_)date|timestamp"
)  # of a plain number
_THE_CASES = Join(CASES, CASES, CASES, (), ())


class DatabaseCases(Cases):
    """Making one settles the joins: a model's, or all that the schema allows. `joined` then follows them."""

    def __init__(self, database: Database, options: Options, model: Training | None) -> None:
        if options.time is not None:
            raise DataError("With a schema, each table's time column is named under [times], not by --time.")
        schema, listed = settled_schema(database, options)
        if listed is None and not model and options.label != NONE and options.labels is None:
            raise DataError(
                "A database needs a table with a line for each case and its label. Name it with --bag-table, "
                "which takes a file or one of the tables, or make one with `g3p cases`."
            )
        self._stored, self._known = Plan.of(options.remembered), model.schema if model else ()
        # Options must be settled before any link is followed, and so before the last plan.
        draft, known = self._stored or plan_joins(schema), defaultdict[str, dict[str, Column]](dict)
        for column in self._known:
            path, name = draft.source(column.source)
            known[draft.table(path)][name] = column
        self.tables = tables = Tables(database, schema, options, known if self._stored else None)
        table = (
            _every_entity(tables) if listed is None else database.bag_table(listed, tables.options_of(CASES))
        )
        tables.add(CASES, table)
        draft = _without_absent(draft, database) if self._stored else draft
        table.bag = table.match(*BAG_NAMES, "id") or _first_link(schema)[0][-1]
        table.label_last &= table.names[-1] not in schema.keys(CASES)
        as_of = schema.times.get(CASES) if options.as_of is None and not model else options.as_of
        options = replace(
            options, bag_table=table, as_of=as_of, time_unit=options.time_unit or schema.time_unit
        )
        names = Names([table], self._linked(draft))
        tables.options = options = with_markers(options, names)
        roles = find_roles(names, options, model)
        tables.trusted = roles.trust | {key.removeprefix(f"{CASES}.") for key in schema.trust}
        for name, each in tables.opened.items():
            each.spelt = {*each.spelt, *schema.among(name, filter(None, roles.spelt))}
        self.plan = draft if self._stored else self._new_plan()
        trust = {name for name, source in self._linked(self.plan).items() if source in tables.trusted}
        super().__init__(table, options, roles, table)
        self.roles, self.options = replace(roles, trust=tables.trusted | trust), tables.options_of(CASES)

    def _linked(self, plan: Plan) -> dict[str, str]:
        """Each column of the other tables as `table.column`, by that name and by its name on each path."""
        return {
            f"{prefix}.{column}": f"{join.table}.{column}"
            for join in plan.joins
            for prefix in (join.name, join.table)
            for column in self.tables[join.table].names
        }

    def _new_plan(self) -> Plan:
        """Every table and column that the schema names is checked, also if no path leads to it."""
        tables, schema = self.tables, self.tables.schema
        names = sorted(schema.tables - set(schema.ignore))
        known = [*(f"{name}.{column}" for name in names for column in tables[name].names), *schema.tables]
        plan = plan_joins(schema, tables.facts)
        for key in set(schema.ignore).difference(known, plan.by_name):
            if schema.table_of(key) not in schema.ignore:
                hint = suggestion(key, [*known, *plan.by_name])
                raise DataError(f"The schema ignores {key!r}, which is no table, path or column.{hint}")
        return plan.without(schema.ignore)

    def joined(self, needed: Collection[str]) -> Self:
        tables, plan = self.tables, self._stored or self.plan
        for column in (each for each in self._known if each.name in needed and each.kind != "time"):
            path, name = plan.source(column.source)
            *_, table = (tables[join.table] for join in (_THE_CASES, *plan.path(path)))
            if name not in table.names:
                raise DataError(
                    f"{table.source} lacks the column {name!r}, which the model needs.{table.hint(name)}"
                )
        timed = {join.table: join.time for join in self.plan.joins if join.time}
        plain = any(self._types(name).get(time) == "number" for name, time in timed.items())
        read = self.read_times([tables.raw(*each) for each in timed.items()], self._known, plain=plain)
        dated = dict(zip(timed, read, strict=False))
        self.plan = replace(
            self.plan, joins=tuple(self._with_precision(join, dated) for join in self.plan.joins)
        )
        joined = Joined(self.plan, tables, dated, len(self.by_case.ids))
        for problem in filter(None, map(tables.mismatch, tables.matches)):
            if not self._stored:
                raise DataError(problem)
            warn(problem)
        self._rows = joined.rows
        self._add_times(joined, dated, clocked=bool(read))
        owners = {name: Grouping.of_histories(each) for name, each in joined.histories.items()} | {
            CASES: self.by_id
        }
        identifiers = defaultdict[str, set[str]](set)
        for join in (_THE_CASES, *self.plan.joins):
            self._add_side(
                join, joined.rows[join.name], owners[self.plan.grain(join.name)], identifiers[join.table]
            )
        time = next((each.name for each in self.times), None)
        self.reading = {"database": encode(self.plan)} | self.reading | ({"time": time} if time else {})
        links = {link: tables.facts(link) for link in self.plan.schema.followed if link in tables.matches}
        self.choices |= {
            "layout": {"format": tables.database.format},
            "links": [
                {"link": str(link), "rows": each.keyed, "matched": each.matched}
                for link, each in links.items()
            ],
            "tables": list(self._contributions(joined)),
        }
        return self

    def _with_precision(self, join: Join, dated: dict[str, Dated]) -> Join:
        timed = self.plan.timed(join.name) if join.many else [join] * bool(join.time)
        found = (dated[each.table].clock.precision for each in timed)
        return replace(join, precision=max(found, key=["instant", *PERIODS].index, default=join.precision))

    def _add_times(self, joined: Joined, dated: dict[str, Dated], *, clocked: bool) -> None:
        """The dated tables come first, since `Bags` take their clock from their first table."""
        clock = replace(self.calendar.clock, precision="instant")
        self.histories = dict(sorted(joined.histories.items(), key=lambda pair: pair[0] not in joined.times))
        for join in map(self.plan.by_name.__getitem__, joined.times):
            own = dated[join.table].clock if join.time else clock
            time = Column(self.plan.time(join.name) or "", kind="time", clock=own, table=join.name)
            self.times[time] = joined.times[join.name]
            if joined.left_out[join.name]["no_time"]:
                warn(f"Left out the rows of {join.name} that have no time.")
            if self._stored and join.time and self.as_of is not None and not self.tables.database.facts:
                ids = self.tables.facts(self.plan.link(join)).found
                warn_of_stale_rows(own, dated[join.table].ticks, ids, self.as_of, f"The rows of {join.table}")
        if not self.histories or (clocked and not self.times):
            none = Histories(*np.zeros((2, len(self.by_case.ids)), np.int64))
            self.histories = {ROWS: none} | self.histories
            self.times = {Column(f"{ROWS}.time", kind="time", clock=clock): none.sizes[:0]} if clocked else {}

    def _types(self, table: str) -> dict[str, str]:
        """What the options say of a table's columns, or else the schema, or else their names."""
        schema, names, roles = self.tables.schema, self.tables[table].names, self.roles
        stems = tuple(
            each.casefold().removesuffix("s") for each in schema.tables - {CASES}
        )  # as in `patientid`
        ids = (
            each
            for each in names
            if ID_NAME.search(each) or (each.lower().endswith("id") and each.lower().startswith(stems))
        )
        types = dict.fromkeys(ids, "id") | dict.fromkeys(schema.keys(table), "own key")
        types |= {key: "key" for link in schema.parsed if link.child == table for key in link.keys}
        for name, key in schema.among(table, schema.types).items():
            types[name] = {"category": "level", "excluded": IGNORED}.get(schema.types[key], schema.types[key])
        told = {} if self._stored else {**roles.kinds, **dict.fromkeys(roles.ignore, IGNORED)}
        return types | {name: told[key] for name in names if (key := qualified(table, name)) in told}

    def _add_side(self, join: Join, rows: Any, owners: Grouping, identifiers: set[str]) -> None:
        """The attributes that a join brings. Its own keys would only repeat its parent's."""
        schema, roles, table, places = self.tables.schema, self.roles, self.tables[join.table], None
        if not join.many:
            places, distinct = factorize(np.where(rows < 0, np.nan, rows))
            rows = distinct.astype(np.int64)
        types, taken = (
            self._types(join.table),
            {*join.keys, *table.unwanted, *schema.among(join.table, schema.ignore)},
        )
        if join is _THE_CASES:
            taken.update(filter(None, [roles.bag, roles.label, roles.weight, roles.as_of]))
        elif join.time and join.many:
            taken.add(join.time)
        elif join.time and types.get(join.time) != IGNORED:
            types[join.time] = "date" if self.calendar.clock.dated else "number"
        if self._stored and join is not _THE_CASES:
            known = {column.source for column in self._known}
            taken.update(name for name in table.names if join.prefix + name not in known)
        names, grain = [name for name in table.names if name not in taken], self.plan.grain(join.name)
        special = {
            name: schema.special[key] for name, key in schema.among(join.table, schema.special).items()
        }
        side = Attributes(table.only(rows), self.tables.options_of(join.table), names, types, owners)
        where = {"rows_of": None if grain == CASES else grain, "prefix": join.prefix, "places": places}
        self.sides.append(replace(side, **where, special=special, identifiers=identifiers))

    def _contributions(self, joined: Joined) -> Iterator[dict[str, Any]]:
        """What each path brings to the cases before their as-of."""
        for join in self.plan.joins:
            about, rows = {"name": join.name, "table": join.table, "time": join.time}, joined.rows[join.name]
            if join.many:
                sizes, late = self.histories[join.name].sizes, joined.left_out[join.name].get("from_as_of", 0)
                others = (f"{each.table}.{each.time}" for each in self.plan.timed(join.name))
                about |= {"time": join.time or next(others, None)}
                mean = float(sizes.sum() / max(len(sizes), 1))
                yield about | {
                    "cases": int((sizes > 0).sum()),
                    "rows": len(rows),
                    "from_as_of": late,
                    "mean": mean,
                }
            elif self.plan.grain(join.name) == CASES:
                yield about | {"cases": int((rows >= 0).sum())}

    def check(self, bags: Bags) -> None:
        plan, schema = self.plan, self.plan.schema
        if unreached := sorted(schema.tables - {CASES, *(join.table for join in plan.joins), *schema.ignore}):
            depth = f"within a depth of {schema.depth}"
            notice(f"No path of lookups and then tables of rows, {depth}, leads to {listing(unreached)}.")
        for column in (*bags.columns, *bags.exclusions) if bags.as_of is not None else ():
            path, name = plan.source(column.source)
            if path != CASES and column.name not in self.roles.trust and self._is_late(column, path, bags):
                raise DataError(
                    f"The schema gives no time for {plan.table(path)}, but its {name!r} is like one and may "
                    "lie after the as-of. Name that column under [times] to leave later rows out. If the "
                    f"rows are known in advance, give --trust {plan.table(path)}.{name}."
                )
        undated = [join.name for join in plan.joins if join.many and not plan.timed(join.name)]
        if undated and bags.as_of is not None:
            notice(f"The schema gives no time for {listing(undated)}, so all their rows count at any as-of.")

    def _is_late(self, column: Column, path: str, bags: Bags) -> bool:
        """Whether a column of an undated table is a time in nearly every row, and passes some as-of.

        Rows that are referred to, such as products, are taken to exist in advance. So is a schedule in plain
        numbers, such as a course's assessments: a table beyond two lookups, to which others refer.
        """
        plan, clock, reason = self.plan, self.calendar.clock, bags.exclusions.get(column)
        *above, join = plan.path(path)
        if join.time or reason == IGNORED or plan.link(join)[:2] != (join.table, join.keys):
            return False
        if clock.dated and column.kind != "date":
            return join.many and reason in (UNREADABLE_DATES, OTHER_TIMES)
        if not clock.dated:
            referred_to = any(link.parent == join.table for link in plan.schema.followed)
            is_schedule = referred_to and len(above) > 1 and not above[-1].many
            named = reason == OTHER_TIMES or TIME_NAME.search(plan.source(column.name)[1])
            if column.kind != "number" or is_schedule or not (named and join.many):
                return False
        if join.many:
            values = bags.values(column.name)
            latest = bags.on(path).reduce(np.fmax, values, empty=np.nan)
        else:
            values = (latest := bags.feature(column.name))[self._rows[path] >= 0]
        filled = np.isnan(values).sum() <= (1 - NEARLY_ALWAYS) * len(values)
        return bool(filled and (latest * (1 if clock.dated else clock.per_unit) > bags.as_of).any())


def _first_link(schema: Schema) -> tuple[tuple[str, ...], str, tuple[str, ...]]:
    """The keys of the cases, the first table that they link to, and its keys."""
    link = next(link for link in schema.followed if CASES in (link.child, link.parent))
    return (link.keys, *link[2:]) if link.child == CASES else (link.parent_keys, *link[:2])


def _every_entity(tables: Tables) -> Table:
    """In place of a bag table: a case for each key of the table that the cases link to."""
    own, name, columns = _first_link(tables.schema)
    if lacking := sorted(tables.schema.keys(CASES) - set(own)):
        raise DataError(f"The schema's cases have the key {lacking[0]!r} too, so they need a --bag-table.")
    keys = [tables.ids(name, column) for column in columns]
    firsts = np.unique(joint_codes(codes := [key.codes for key in keys]), return_index=True)[1]
    firsts = firsts[np.min(codes, axis=0)[firsts] >= 0]
    return table_of(
        {each: key.ids[key.codes[firsts]] for each, key in zip(own, keys, strict=True)}, tables[name].source
    )


def _without_absent(plan: Plan, database: Database) -> Plan:
    """An absent table stops nothing until the model needs it, unless it has all the rows or dates some."""
    sole = sum(join.many for join in plan.joins) == 1
    optional = (join for join in plan.joins if not (join.dates or (sole and join.many)))
    return plan.without([join.name for join in optional if not database.match(join.table)])
