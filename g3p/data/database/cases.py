"""The cases of a database, and the rows and columns that each path brings to them before their as-of."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Integers, gathered, offsets_of, positions, reduce_ranges
from g3p.data.attributes import IGNORED, OTHER_TIMES, UNREADABLE_DATES, Attributes
from g3p.data.bags import Bags, Histories
from g3p.data.cases import Cases, Dated
from g3p.data.columns import NO_TIME, ROWS, Column
from g3p.data.database.schema import CASES, NEARLY_ALWAYS, Join, Plan
from g3p.data.database.tables import Tables
from g3p.data.dates import PERIODS
from g3p.data.drift import warn_of_stale_rows
from g3p.data.ids import Grouping, cut_rows, places_of
from g3p.data.labels import Labels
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
        cut = cut_rows(owners, cases, below.times, below.ends)
        self.rows[join.name], self.left_out[join.name] = cut.rows, cut.left_out
        lookups = [each for each in self.plan.joins if self.plan.grain(each.name) == join.name][1:]
        for lookup in lookups:
            self._look_up(lookup)
        starts, judges = self._split_versions(join, lookups, cut.starts, cut.sizes)
        for lookup in lookups:
            self._hide_later(lookup, judges)
        rows = self.rows[join.name]
        self.histories[join.name] = cut._replace(rows=rows, starts=starts).histories(self._tables[join.table])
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
        for problem in filter(None, map(tables.mismatch, tables.matches)):
            if not model:
                raise DataError(problem)
            warn(problem)
        self._add_times(clocked=bool(read))
        owners = {name: Grouping.of_histories(each) for name, each in joined.histories.items()}
        identifiers = defaultdict[str, set[str]](set)
        for join in (Join(CASES, CASES, CASES, (), ()), *plan.joins):
            self._add_side(join, owners | {CASES: self.by_id}, identifiers[join.table])
        self.reading = {"database": encode(plan)} | to_remember(self.table, tables.options, tables.roles)
        self.reading |= {"time": next(iter(self.times)).name} if self.times else {}
        facts = {str(link): tables.facts(link) for link in schema.followed if link in tables.matches}
        links = [{"link": link, "rows": each.keyed, "matched": each.matched} for link, each in facts.items()]
        paths = [self._brought(join) for join in plan.joins if join.many or plan.grain(join.name) == CASES]
        self.choices = {"layout": {"format": tables.database.format}, "links": links, "tables": paths}

    def _with_precision(self, join: Join) -> Join:
        timed = self.tables.plan.timed(join.name) if join.many else [join] * bool(join.time)
        found = (self._dated[each.table].clock.precision for each in timed)
        return replace(join, precision=max(found, key=["instant", *PERIODS].index, default=join.precision))

    def _add_times(self, *, clocked: bool) -> None:
        """The dated tables come first, since `Bags` take their clock from their first table."""
        clock, joined = replace(self.calendar.clock, precision="instant"), self._joined
        self.histories = dict(sorted(joined.histories.items(), key=lambda pair: pair[0] not in joined.times))
        for name, times in joined.times.items():
            join = self.plan.by_name[name]
            own = self._dated[join.table].clock if join.time else clock
            called = join.time or f"{self.plan.timed(name)[-1].table}_time"  # if another table dates it
            self.times[Column(join.prefix + called, kind="time", clock=own, table=name)] = times
            if joined.left_out[name]["no_time"]:
                warn(f"Left out the rows of {name} that have no time.")
            if self.model and join.time and self.as_of is not None and not self.tables.database.facts:
                ticks, ids = self._dated[join.table].ticks, self.tables.facts(self.plan.link(join)).found
                warn_of_stale_rows(own, ticks, ids, self.as_of, f"The rows of {join.table}")
        if not self.histories or (clocked and not self.times):  # an empty table then carries the clock
            none = Histories(*np.zeros((2, len(self.by_case.ids)), np.int64))
            self.histories = {ROWS: none} | self.histories
            self.times = {Column(f"{ROWS}.time", kind="time", clock=clock): none.sizes[:0]} if clocked else {}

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

    def bags(self, labels: Labels | None = None, like: Training | None = None) -> Bags:
        bags = super().bags(labels, like)
        return bags if like else self._checked(bags)

    def _checked(self, bags: Bags) -> Bags:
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
        return bags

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
            values = (latest := bags.feature(column.name))[self._joined.rows[path] >= 0]
        filled = np.isnan(values).sum() <= (1 - NEARLY_ALWAYS) * len(values)
        return bool(filled and (latest * (1 if clock.dated else clock.per_unit) > bags.as_of).any())
