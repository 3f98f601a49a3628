"""Which rows of each table a case has: those that its keys lead to, from before its as-of at every step."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from g3p.arrays import Integers, gathered, offsets_of, positions, reduce_ranges
from g3p.data.bags import Histories
from g3p.data.cases import Dated
from g3p.data.clock import NO_TIME
from g3p.data.database.schema import CASES, Join, Plan
from g3p.data.database.tables import Tables
from g3p.data.grouping import Grouping, cut_rows
from g3p.data.ids import places_of
from g3p.data.stored import factorize
from g3p.errors import DataError

MAX_COPIES, ALWAYS_COPIED = 20, 5_000_000  # of a table's rows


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
        self.left_out: dict[str, dict[str, int]] = {}  # by the keys of `grouping.REASONS`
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
