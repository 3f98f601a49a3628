"""The cases of a database, and the rows and columns that each path brings to them before their as-of."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Integers, gathered, offsets_of, positions, reduce_ranges
from g3p.data.attributes import IGNORED, OTHER_TIMES, UNREADABLE_DATES, Attributes
from g3p.data.bags import Histories
from g3p.data.cases import Cases, Dated, in_source
from g3p.data.columns import NO_TIME, ROWS, Column
from g3p.data.database.schema import CASES, NEARLY_ALWAYS, Join, Plan
from g3p.data.database.tables import Tables
from g3p.data.dates import PERIODS
from g3p.data.drift import warn_of_stale_rows
from g3p.data.ids import Grouping, cut_rows, places_of
from g3p.data.roles import Training, to_remember
from g3p.data.stored import factorize
from g3p.errors import DataError, listing, notice, warn
from g3p.records import encode, replace

MAX_COPIES, ALWAYS_COPIED = 20, 5_000_000  # of a table's rows
KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_])|[a-z](Id|ID|Key)$")
TIME_NAME = re.compile(r"(?i)(time|offset|(^|_)(day|week|cycle|step))$|(^|_)date|timestamp")
_TYPES = {"category": "level", "excluded": IGNORED}  # as `Attributes` calls those of a schema


class _Below(NamedTuple):
    """Every source row of a table on a path, whichever cases there are."""

    anchors: Integers  # per case, the row that its lookups end at, or -1
    owners: Integers  # per source row, the anchor above it, or -1
    times: Integers | None  # per source row, the latest on its path
    ends: Integers | None


class Joined:
    """The source row that each join brings to each case, or to each stored row of a table; -1 for none."""

    def __init__(self, plan: Plan, tables: Tables, dated: Mapping[str, Dated], cases: int) -> None:
        self.plan, self._tables, self._dated = plan, tables, dated
        self._below: dict[str, _Below] = {}
        self.rows: dict[str, Integers] = {CASES: np.arange(cases)}
        self.histories: dict[str, Histories] = {}
        self.times: dict[str, Integers] = {}  # per stored row
        self.left_out: dict[str, dict[str, int]] = {}  # by the keys of `ids.REASONS`
        for join in plan.joins:
            if join.many:
                self._add_table(join)
            elif plan.grain(join.name) == CASES:
                self._look_up(join)
                self._hide_later(join, np.arange(cases))

    def _look_up(self, join: Join) -> None:
        link = self.plan.link(join)
        match = self._tables.match(link)
        if link == (self.plan.table(join.parent), join.parent_keys, join.table, join.keys):
            found = match.parents
        else:  # one to one, against the link's direction
            if match.facts.matched > match.facts.found:
                raise DataError(
                    f"In training, the link {link} was one to one, but here several rows of {join.table} "
                    "have one key. Remove the duplicates, or train again."
                )
            found = np.full(len(match.first) + 1, -1)
            found[match.parents] = np.arange(len(match.parents))
            found = gathered(found, match.first, -1)
        self.rows[join.name] = gathered(found, self.rows[join.parent], -1)

    def _hide_later(self, join: Join, cases: Integers) -> None:
        """A dated lookup counts once its time has passed. Each row is judged for one of the `cases`."""
        rows = np.where(self.rows[join.parent] < 0, -1, self.rows[join.name])
        if dated := self._dated.get(join.table):
            ticks = gathered(dated.ticks, rows, NO_TIME)
            rows[(ticks == NO_TIME) | (dated.ends is not None and ticks >= dated.ends[cases])] = -1
        self.rows[join.name] = rows

    def _add_table(self, join: Join) -> None:
        below = self._below[join.name] = self._descend(join)
        cases = Grouping(*factorize(below.anchors))
        owners = np.where(below.owners < 0, -1, places_of(below.owners, cases.ids))
        cut, self.left_out[join.name] = cut_rows(owners, cases, below.times, below.ends)
        self.rows[join.name] = cut.source_rows
        lookups = [each for each in self.plan.joins if self.plan.grain(each.name) == join.name][1:]
        for lookup in lookups:
            self._look_up(lookup)
        starts, judges = self._split_versions(join, lookups, cut.starts, cut.sizes)
        for lookup in lookups:
            self._hide_later(lookup, judges)
        rows = self.rows[join.name]
        histories = Histories(starts, cut.sizes, int(cut.sizes.sum()) > len(rows), rows)
        self.histories[join.name] = in_source(histories, self._tables[join.table])
        if below.times is not None:
            self.times[join.name] = below.times[rows]

    def _descend(self, join: Join) -> _Below:
        match = self._tables.match(self.plan.link(join))
        above, times, ends = self._below.get(join.parent), [], []
        if above and above.times is not None:
            times, ends = [gathered(above.times, match.parents, NO_TIME)], [above.ends]
        for each in self.plan.timed(join.name):
            if each is join or (each.dates and each.parent == join.name):
                dated = self._dated[each.table]
                rows = self._tables.match(self.plan.link(each)).parents
                times.append(dated.ticks if each is join else gathered(dated.ticks, rows, NO_TIME))
                ends.append(dated.ends)
        latest = np.where(np.min(times, axis=0) == NO_TIME, NO_TIME, np.max(times, axis=0)) if times else None
        end = None if not ends or ends[0] is None else np.min(np.array(ends), axis=0)
        if above:
            return _Below(above.anchors, gathered(above.owners, match.parents, -1), latest, end)
        return _Below(gathered(match.first, self.rows[join.parent], -1), match.parents, latest, end)

    def _split_versions(
        self, join: Join, lookups: list[Join], starts: Integers, sizes: Integers
    ) -> tuple[Integers, Integers]:
        """Cases share a history only if its lookups are the same for all of them.

        A case that has a row whose lookup is still to come gets a copy, with any others of the same as-of.
        Returns the new starts, and for each stored row a case that may judge its lookups.
        """
        pending, ends = np.zeros(len(starts), bool), np.zeros(len(starts), np.int64)
        for lookup in lookups:
            if (dated := self._dated.get(lookup.table)) and dated.ends is not None:
                ticks = gathered(dated.ticks, self.rows[lookup.name], NO_TIME)
                pending |= reduce_ranges(np.maximum, ticks, starts, starts + sizes, NO_TIME) >= dated.ends
                ends += np.unique(dated.ends, return_inverse=True)[1]
        version = np.where(sizes > 0, starts, -1) * (ends.max(initial=0) + 2) + np.where(pending, ends, -1)
        versions = np.unique(version, return_inverse=True)[1]
        order = np.lexsort((ends, sizes, versions))
        longest = order[np.flatnonzero(np.diff(versions[order], append=-1))]
        lengths = sizes[longest]
        if lengths.sum() > max(MAX_COPIES * len(self.rows[join.name]), ALWAYS_COPIED):
            late = next(each.name for each in lookups if each.time)
            raise DataError(
                f"Many cases share the rows of {join.name}, whose lookups are dated later than they are, so "
                f"each case would need a copy. Add such lookups, as {late!r}, to the schema's `ignore`."
            )
        places = positions(starts[longest], lengths)
        for each in (join, *lookups):
            self.rows[each.name] = self.rows[each.name][places]
        return offsets_of(lengths)[versions], np.repeat(longest, lengths)


class DatabaseCases(Cases):
    def __init__(self, tables: Tables, model: Training | None) -> None:
        super().__init__(tables[CASES], tables.options, tables.roles, model)
        self.tables, self.options, schema, plan = tables, tables.options_of(CASES), tables.schema, tables.plan
        for column in [each for each in model.schema if each.name in model.needed] if model else ():
            path, name = plan.source(column.source)
            if column.kind != "time" and name not in (table := tables[plan.table(path)]).names:
                problem = f"{table.source} lacks the column {name!r}, which the model needs."
                raise DataError(problem + table.hint(name))
        timed = {join.table: join.time for join in plan.joins if join.time}
        plain = any(schema.types.get(f"{name}.{time}") == "number" for name, time in timed.items())
        read = self.read_times([tables.raw(*each) for each in timed.items()], plain=plain)
        self._dated = dict(zip(timed, read, strict=False))
        self.plan = plan = replace(plan, joins=tuple(map(self._with_precision, plan.joins)))
        self._joined = joined = Joined(plan, tables, self._dated, len(self.by_case.ids))
        for link in tables.matches:
            tables.check_match(link)
        owners = {name: Grouping.of_histories(each) for name, each in joined.histories.items()}
        identifiers = defaultdict[str, set[str]](set)
        for join in (Join(CASES, CASES, CASES, (), ()), *plan.joins):
            self._add_side(join, owners | {CASES: self.by_id}, identifiers[join.table])

    def settle_types(self, like: Training | None) -> None:
        """Only the types show whether a table lacks its time, and so which paths are used in the end."""
        super().settle_types(like)
        tables, sides = self.tables, dict(zip([CASES, *self.plan.by_name], self.sides, strict=True))
        self.plan = plan = self.plan if like else self._sound_plan(sides)
        self.sides = [sides[name] for name in (CASES, *plan.by_name)]
        self._add_tables()
        self.reading = {"database": encode(plan)} | to_remember(self.table, tables.options, tables.roles)
        self.reading |= {"time": next(iter(self.times)).name} if self.times else {}
        facts = {str(link): tables.facts(link) for link in plan.schema.followed if link in tables.matches}
        links = [{"link": link, "rows": each.keyed, "matched": each.matched} for link, each in facts.items()]
        paths = [self._brought(join) for join in plan.joins if join.many or plan.grain(join.name) == CASES]
        self.choices = {"layout": {"format": tables.database.format}, "links": links, "tables": paths}

    def _with_precision(self, join: Join) -> Join:
        timed = self.tables.plan.timed(join.name) if join.many else [join] * bool(join.time)
        found = (self._dated[each.table].clock.precision for each in timed)
        return replace(join, precision=max(found, key=["instant", *PERIODS].index, default=join.precision))

    def _add_tables(self) -> None:
        """The dated tables come first, since `Bags` take their clock from their first table."""
        clock, joined = replace(self.calendar.clock, precision="instant"), self._joined
        many = [join for join in self.plan.joins if join.many]
        dated = [join for join in many if join.name in joined.times]
        for join in dated:
            own, name = self._dated[join.table].clock if join.time else clock, join.name
            called = join.time or f"{self.plan.timed(name)[-1].table}_time"  # if another table dates it
            self.times[Column(join.prefix + called, kind="time", clock=own, table=name)] = joined.times[name]
            if joined.left_out[name]["no_time"]:
                warn(f"Left out the rows of {name} that have no time.")
            if self.model and join.time and self.as_of is not None and not self.tables.database.facts:
                ticks, ids = self._dated[join.table].ticks, self.tables.facts(self.plan.link(join)).found
                warn_of_stale_rows(own, ticks, ids, self.as_of, f"The rows of {join.table}")
        clocked = bool(self._dated) or self.as_of is not None
        if not many or (clocked and not dated):  # an empty table then carries the clock
            self.histories[ROWS] = none = Histories(*np.zeros((2, len(self.by_case.ids)), np.int64))
            self.times = {Column(f"{ROWS}.time", kind="time", clock=clock): none.sizes[:0]} if clocked else {}
        self.histories |= {join.name: joined.histories[join.name] for join in (*dated, *many)}

    def _types(self, table: str) -> dict[str, str]:
        """What the schema declares of a table's columns, or else what their links and names show."""
        schema = self.tables.schema
        stems = "|".join(re.escape(each.removesuffix("s")) for each in schema.tables - {CASES})
        is_id = re.compile(f"{KEY_NAME.pattern}|(?i:^({stems})[a-z]*id$)").search  # as `patientid` is
        types = dict.fromkeys(filter(is_id, self.tables[table].names), "id")
        types |= dict.fromkeys(schema.keys(table), "own key")
        types |= {key: "key" for link in schema.parsed if link.child == table for key in link.keys}
        declared = schema.about(table, schema.types)
        return types | {name: _TYPES.get(kind, kind) for name, kind in declared.items()}

    def _add_side(self, join: Join, owners: dict[str, Grouping], identifiers: set[str]) -> None:
        """The attributes that a join brings. Its own keys would only repeat its parent's."""
        schema, roles, table = self.tables.schema, self.roles, self.tables[join.table]
        types, grain = self._types(join.table), self.plan.grain(join.name)
        if join.time and types.get(join.time) != IGNORED:
            types[join.time] = "date" if self.calendar.clock.dated else "number"
        taken = {*join.keys, *schema.about(join.table, schema.ignore), join.time if join.many else None}
        if join.name == CASES:
            taken |= {roles.bag, roles.label, roles.weight, roles.as_of}
        elif self.model:
            known = {column.source for column in self.model.schema}
            taken.update(name for name in table.names if join.prefix + name not in known)
        rows, names = self._joined.rows[join.name], [name for name in table.names if name not in taken]
        side = Attributes(table.only(rows), self.tables.options_of(join.table), names, types, owners[grain])
        side.rows_of, side.prefix = None if grain == CASES else grain, join.prefix
        side.special, side.identifiers = schema.about(join.table, schema.special), identifiers
        if not join.many:  # each row that is looked up is read once
            side.places, distinct = factorize(np.where(rows < 0, np.nan, rows))
            side.table = table.only(distinct.astype(np.int64))
        self.sides.append(side)
        trusted = (join.prefix + name for name in schema.about(join.table, schema.trust))
        self.roles = replace(roles, trust=roles.trust.union(trusted))

    def _brought(self, join: Join) -> dict[str, Any]:
        """What a path brings to the cases before their as-of."""
        about: dict[str, Any] = {"name": join.name, "table": join.table, "time": join.time}
        rows = self._joined.rows[join.name]
        if not join.many:
            return about | {"cases": int((rows >= 0).sum())}
        sizes, late = self.histories[join.name].sizes, self._joined.left_out[join.name].get("from_as_of", 0)
        others = (f"{each.table}.{each.time}" for each in self.plan.timed(join.name))
        about |= {"time": join.time or next(others, None), "mean": float(sizes.sum() / max(len(sizes), 1))}
        return about | {"cases": int((sizes > 0).sum()), "rows": len(rows), "from_as_of": late}

    def _sound_plan(self, sides: Mapping[str, Attributes]) -> Plan:
        """Stop at an undated table whose rows may come after an as-of, unless dated rows look them up.

        A row is known once a dated row refers to it, so such a table can still serve as their lookup.
        """
        plan, schema = self.plan, self.plan.schema
        if unreached := sorted(schema.tables - {CASES, *(join.table for join in plan.joins), *schema.ignore}):
            depth = f"within a depth of {schema.depth}"
            notice(f"No path of lookups and then tables of rows, {depth}, leads to {listing(unreached)}.")
        if self.as_of is None:
            return plan
        late = {join: name for join in plan.joins for name in self._late_columns(join, sides[join.name])}
        plan = plan.without({join.name for join in late})
        looked_up = {join.table for join in plan.joins if not join.many and plan.timed(join.name)}
        for join, name in late.items():
            problem = (
                f"The schema gives no time for {join.table}, but its {name!r} is like one and may lie after "
                "the as-of. Name that column under [times] to leave later rows out. If the rows are known "
                f"in advance, give --trust {join.table}.{name}."
            )
            if join.table not in looked_up:
                raise DataError(problem)
            notice(f"Left out {join.name!r}, and kept only its rows that dated rows refer to. {problem}")
        if undated := [join.name for join in plan.joins if join.many and not plan.timed(join.name)]:
            notice(f"The schema gives no time for {listing(undated)}, so all their rows count at any as-of.")
        return plan

    def _late_columns(self, join: Join, side: Attributes) -> Iterator[str]:
        """Those of an undated table that are like its time, and pass an as-of.

        Rows that are referred to, such as products, are taken to exist in advance. Of a table that is one to
        one with the cases, a date that is often missing, such as a day of closing, is no time either.
        """
        if join.time or self.plan.link(join)[:2] != (join.table, join.keys):
            return
        clock, rows = self.calendar.clock, self._joined.histories.get(join.name)
        joins = self._joined.rows[join.name] >= 0
        for column, values in chain(*side.found.values()):
            name, reason = column.source.removeprefix(join.prefix), side.excluded.get(column)
            named = column.kind == "number" and (reason == OTHER_TIMES or TIME_NAME.search(name))
            if column.kind == "date" if clock.dated else named:
                ticks = values * (1 if clock.dated else clock.per_unit)
                if rows:
                    ticks = reduce_ranges(np.fmax, ticks, rows.starts, rows.starts + rows.sizes, np.nan)
                filled = join.many or np.sum(~np.isnan(ticks)) >= NEARLY_ALWAYS * joins.sum()
                late = filled and (ticks > self.as_of).any()
            else:
                late = clock.dated and join.many and reason in (UNREADABLE_DATES, OTHER_TIMES)
            if late and reason != IGNORED and column.name not in self.roles.trust:
                yield name
