"""Data in parts that each fit in memory and hold whole cases: one table of rows, or a database.

A database's part has the cases of some ids, and whichever rows of each table their keys lead to. Those are
found by hashes of the keys, which may bring a row too many; the joins then leave it out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

from g3p.arrays import Array, Integers, pd
from g3p.data.database.schema import CASES, Facts, Join, Link
from g3p.data.database.tables import Database, Tables, open_database, settled_schema, sources_read
from g3p.data.formats.folders import Heading, size_of
from g3p.data.options import Options
from g3p.data.reading import Understood, read_labels, settle_roles, understand
from g3p.data.roles import Roles, Training, as_remembered
from g3p.errors import DataError, Held, holding
from g3p.large.budget import Budget, Workers
from g3p.large.scratch import Hashes, Keep, Keys, Scattered, among, places
from g3p.records import replace

_KEY_BYTES = 16  # of a part's size, for each parent whose children are counted at one time


@dataclass(frozen=True)
class Parts:
    source: str
    options: Options
    size: int  # about the bytes of all
    folder: Path  # for scratch files
    cases: Scattered  # the bag table, or else the rows
    rows: Scattered | None = None  # beside a bag table

    @property
    def all(self) -> range:
        return range(self.cases.count)

    @property
    def sides(self) -> list[Scattered]:
        return [self.cases] if self.rows is None else [self.cases, self.rows]

    def open(self, part: int | None, keep: Keep | None = None) -> tuple[Any, Options]:
        """The source and the options that read a part or, with None, the ids whose hash is one to `keep`."""
        chosen = None if part is None else [part]
        cases, *rows = (side.table(side.rows(chosen, keep)) for side in self.sides)
        return (rows[0], replace(self.options, bag_table=cases)) if rows else (cases, self.options)

    def labels(self, part: int) -> tuple[Array, Array]:
        """The ids and the labels of a part's cases."""
        return read_labels(*self.open(part))

    def sample(self, keep: Keep) -> tuple[Understood, Held]:
        """The cases of some ids, and what there is to say of them."""
        with holding() as held:
            found = understand(*self.open(None, keep))
        pa.default_memory_pool().release_unused()
        return found, held

    def first_lines(self, part: int) -> Integers:
        """Where each of a part's cases is in the bag table, or else first comes among the rows."""
        rows = list(self.cases.rows([part]))
        listed = self.rows is not None or isinstance(self, DatabaseParts)
        return places(rows) if listed else places(rows)[~pd.Index(self.cases.hashes(rows)).duplicated()]


@dataclass(frozen=True, kw_only=True)
class DatabaseParts(Parts):
    tables: Mapping[str, Scattered]  # with the cases
    own: str | None  # the table that is the bag table
    joins: Sequence[Join] = ()
    facts: Mapping[Link, Facts] = field(default_factory=dict)

    def open(self, part: int | None, keep: Keep | None = None) -> tuple[Any, Options]:
        cases = list(self.cases.rows(None if part is None else [part], keep))
        found, by_table = {CASES: (self.cases, cases)}, defaultdict(list)
        for join in self.joins:
            (parent, rows), table = found[join.parent], self.tables[join.table]
            wanted = (hashes := parent.hashes(rows, join.parent_keys))[hashes > 0]
            parts = np.unique(wanted % table.count) if join.keys == table.keys[0] else None
            found[join.name] = table, list(table.rows(parts, among(wanted), join.keys))
            by_table[join.table].append(found[join.name][1])
        tables = {
            name: [table.table(map(pa.concat_tables, zip(*by_table[name], strict=True)))]
            for name, table in self.tables.items()
            if name != CASES
        }
        listed = self.cases.table(cases)
        tables |= {self.own: [listed]} if self.own else {}
        database = Database(self.source, "folder", tables, ExitStack(), facts=self.facts)
        return database, replace(self.options, bag_table=listed)

    def labels(self, part: int) -> tuple[Array, Array]:
        return read_labels(*replace(self, joins=()).open(part))


@contextmanager
def partitioned(
    source: str, options: Options, budget: Budget, bar: Any, model: Training | None = None
) -> Iterator[tuple[Parts, Workers]]:
    """The source and any bag table in parts, for learning or for a `model`; and workers to read them."""
    if options.labels is not None:
        raise DataError("Data that is read in parts takes its labels from --bag-table, not from --labels.")
    known = options if model is None else as_remembered(options, model)
    with TemporaryDirectory(prefix="g3p-") as folder, closing(Workers(budget, bar)) as workers:
        divide = _database_parts if known.is_database else _table_parts
        parts = replace(divide(source, known, model, Path(folder), workers), options=options)
        if not len(parts.cases):
            raise DataError(f"{parts.cases.heading.source} has no rows of data.")
        yield parts, workers


def _table_parts(source: str, options: Options, model: Any, folder: Path, workers: Workers) -> Parts:
    headings = [Heading.of(source, options)]
    if options.bag_table is not None:
        headings.append(Heading.of(str(options.bag_table), options.for_bag_table()))
    tables, sides = [each.table() for each in headings], []
    size = sum(size_of(each.source) for each in headings)
    with holding():  # reading the parts says it again
        roles = settle_roles(tables, options, model)[1]
    for heading, table in zip(headings, tables, strict=True):
        keyed, keys = replace(heading, keyed=roles.keys(table)), [(roles.bag,) if roles.bag else ()]
        sides.append(Scattered(keyed, table.names, keys, roles).copied(size, folder, workers))
    return Parts(source, options, size, folder, *reversed(sides))


def _database_parts(source: str, options: Options, model: Any, folder: Path, workers: Workers) -> Parts:
    with open_database(source) as database:
        schema, listed = settled_schema(database, options)
        if listed is None:
            raise DataError("A database that is read in parts needs a --bag-table, which `g3p cases` makes.")
        names = filter(database.match, sorted(schema.tables - {CASES, *schema.ignore}))
        paths = {name: database.given(name) for name in names} | {CASES: database.path_of(listed)}
        size, own, tables = sum(map(size_of, sources_read(source, options))), database.table_at(listed), {}
    for name in (name for name in paths if size_of(paths[name])):
        how = replace(options.for_bag_table(), attributes=schema.columns(name))
        heading = Heading.of(str(paths[name]), how)
        tables[name] = Scattered(heading, heading.table().names, linked=True)
    blank = DatabaseParts(source, options, size, folder, tables[CASES], tables=dict(tables), own=own)
    with holding():  # tables with no rows are enough to check the names and to settle the joins
        first = Tables(*blank.open(0), model)
    used = {CASES, *(join.table for join in first.plan.joins)} if model else set(tables)
    links = [link for link in schema.followed if {link.child, link.parent} <= used]
    ends = [(CASES, (first.roles.bag or "",)), *((join.table, join.keys) for join in first.plan.joins)]
    ends += [end for link in links for end in (link[:2], link[2:])]
    for name in sorted({table for table, _ in ends}):
        keys = [keys for table, keys in dict.fromkeys(ends) if table == name]
        roles = first.roles if name == CASES else Roles(time=schema.times.get(name))
        tables[name] = replace(tables[name], keys=keys, roles=roles).copied(size, folder, workers)
    counted = workers.run("Linking", partial(_facts, tables, workers.budget.part), links)
    blank = replace(blank, facts=dict(zip(links, counted, strict=True)))
    with holding():
        joins = Tables(*blank.open(0), model).plan.joins
    return replace(blank, cases=tables[CASES], tables=tables, joins=joins)


def _facts(tables: Mapping[str, Scattered], room: int, link: Link) -> Facts:
    """Counted for as large a share of the keys at a time as there is `room` for."""
    shares, totals = _KEY_BYTES * len(tables[link.parent]) // room + 1, np.zeros(len(Facts._fields), np.int64)

    def hashes(share: int, name: str, keys: Keys) -> Iterator[Hashes]:
        found = (tables[name].hashes([rows], keys) for rows in tables[name].rows())
        return (each[each % shares == share] for each in found)

    for share in range(shares):
        parents = pd.Index(np.concatenate([np.zeros(1, np.uint64), *hashes(share, *link[2:])])).unique()
        counts = np.zeros(len(parents) + 1, np.int64)  # of rows with no parent, no key, and each parent
        for each in hashes(share, *link[:2]):
            counts += np.bincount(parents.get_indexer(each) + 1, minlength=len(counts))
        rows, children = counts.sum(), counts[2:]
        totals += rows, rows - counts[1], children.sum(), len(children), (children > 0).sum()
    return Facts(*totals.tolist())
