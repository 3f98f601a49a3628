"""The tables that a schema names, checked against it, and the rows that its links join."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from g3p.data.columns import Column
from g3p.data.database.schema import CASES, Facts, Link, Schema
from g3p.data.database.sources import Database
from g3p.data.grouping import Grouping, joint_codes
from g3p.data.ids import places_of, read_ids
from g3p.data.options import Options
from g3p.data.ranges import Integers
from g3p.data.raw_columns import RawColumn
from g3p.data.table import Table, listing
from g3p.errors import DataError
from g3p.records import replace

FEW_MATCH = 0.05  # of a child's keys; unless most parents are found, as when those are a sample


class Match(NamedTuple):
    """A link, followed."""

    parents: Integers  # per row of the child, the first row of the parent with its key, or -1
    first: Integers  # the same per row of the parent
    facts: Facts


class Tables:
    """Each table is opened when it is first asked for, and each link is followed once.

    Options name a column as `table.column`, but one of the cases by its name alone.
    """

    def __init__(
        self,
        database: Database,
        schema: Schema,
        options: Options,
        known: Mapping[str, Mapping[str, Column]] | None,
    ) -> None:
        """`known` are a model's columns, by table and by their names there. No others are then fetched."""
        self.database, self.schema, self.options, self._known = database, schema, options, known
        self.opened: dict[str, Table] = {}
        self.matches: dict[Link, Match] = {}
        self.trusted: Collection[str] = ()
        self._ids: dict[tuple[str, str], Grouping] = {}

    def __getitem__(self, name: str) -> Table:
        if name not in self.opened:
            self.add(name, self.database.open(name, self.options_of(name)))
        return self.opened[name]

    def add(self, name: str, table: Table) -> None:
        """Check the columns that the schema names, spell them as it does, and say which are wanted."""
        schema, time, known = self.schema, self.schema.times.get(name), (self._known or {}).get(name, {})
        if not table.named:
            raise DataError(f"{table.source} needs a header, since its columns are known by name.")
        joined = schema.keys(name) | ({time} if name != CASES else set())
        for each in schema.columns(name):
            if not table.match(each) and (each in joined or self._known is None):
                problem = f"The schema names {name}.{each}, but {table.source} has no such column."
                raise DataError(problem + table.hint(each))
        table.respell([*schema.columns(name), *known])
        unwanted = schema.among(name, schema.ignore).keys()
        table.unwanted = (
            unwanted if self._known is None or name == CASES else table.names - known.keys()
        ) - joined
        words = schema.among(
            name, (key for key, kind in schema.types.items() if kind in ("category", "text"))
        )
        table.spelt = {
            *schema.keys(name),
            *words,
            *(each for each in known if known[each].categories is not None),
        } - {time}
        self.opened[name] = table

    def options_of(self, name: str) -> Options:
        """The options for one table, with its own spellings of a missing value."""
        prefix, schema = qualified(name, ""), self.schema
        own = [
            (key.removeprefix(prefix), each)
            for key, each in self.options.missing_in
            if key.startswith(prefix)
        ]
        own += [
            (column, str(each))
            for column, key in schema.among(name, schema.missing).items()
            for each in schema.missing[key]
        ]
        return replace(self.options.for_bag_table(), missing_in=own, attributes=self.schema.columns(name))

    def raw(self, name: str, column: str) -> RawColumn:
        return RawColumn(self[name], column, self[name].take(column), self.options_of(name))

    def ids(self, name: str, column: str) -> Grouping:
        if (name, column) not in self._ids:
            self._ids[name, column] = Grouping(*read_ids(self.raw(name, column)))
        return self._ids[name, column]

    def match(self, link: Link) -> Match:
        if link not in self.matches:
            self.matches[link] = self._matched(link)
        return self.matches[link]

    def facts(self, link: Link) -> Facts:
        return self.database.facts.get(link) or self.match(link).facts

    def mismatch(self, link: Link) -> str | None:
        """What to say of a link that matches almost nothing."""
        facts = self.facts(link)
        if facts.matched >= FEW_MATCH * facts.keyed or 2 * facts.found > facts.parents:
            return None
        own, others = (self.ids(name, keys[-1]).ids.tolist() for name, keys in (link[:2], link[2:]))
        return (
            f"The link {link} matches {facts.matched:,} of {facts.keyed:,} rows. The keys of {link.child} "
            f"are {listing(own, 3) or 'none'}, and those of {link.parent} are {listing(others, 3) or 'none'}."
        )

    def _codes(self, link: Link, own: str, other: str) -> Integers:
        """One column of the parent's key and then of the child's, as codes, or -1 where it is missing."""
        child, parent = self.ids(link.child, own), self.ids(link.parent, other)
        trusted = {qualified(link.child, own), qualified(link.parent, other)}.intersection(self.trusted)
        places = places_of(child.ids, parent.ids, None if trusted else f"The two sides of the link {link}")
        return np.append(
            parent.codes, np.append(np.where(places < 0, len(parent.ids), places), -1)[child.codes]
        )

    def _matched(self, link: Link) -> Match:
        parts = [self._codes(link, *each) for each in zip(link.keys, link.parent_keys, strict=True)]
        codes = parts[0] if len(parts) == 1 else np.where(np.min(parts, axis=0) < 0, -1, joint_codes(parts))
        keys = [self.ids(link.parent, column) for column in link.parent_keys]
        own = np.arange(len(keys[0].codes))
        rows = np.full(codes.max(initial=0) + 2, -1)
        rows[codes[own[::-1]]], rows[-1] = own[::-1], -1
        first, parents = np.split(rows[codes], [len(own)])
        repeats = np.flatnonzero((first >= 0) & (first != own))
        if link.parent != CASES and len(repeats):  # one id may be a case at several times
            shown = listing(str(key.ids[key.codes[repeats[0]]]) for key in keys)
            raise DataError(
                f"{self[link.parent].where(int(repeats[0]))}: the key {shown} repeats, but the link {link} "
                f"needs each to name one row of {link.parent}. Remove the duplicates, add a column to the "
                "key with +, or turn the link round: it runs from many to one."
            )
        children = np.bincount(parents + 1)[1:]
        counts = (
            len(parents),
            np.sum(codes[len(own) :] >= 0),
            children.sum(),
            np.sum(first == own),
            np.sum(children > 0),
        )
        return Match(parents, first, Facts(*map(int, counts)))


def qualified(table: str, column: str) -> str:
    return column if table == CASES else f"{table}.{column}"
