"""A database in parts: each has the cases of some ids, and whichever rows of each table their keys lead to.

Rows are found by hashes of their keys. That may bring a row too many, which the joins then leave out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from g3p.data.database.cases import DatabaseCases
from g3p.data.database.schema import CASES, Facts, Join, Link
from g3p.data.database.sources import Database, open_database, settled_schema, sources_read
from g3p.data.findings import holding
from g3p.data.formats.folders import Heading, tables_of
from g3p.data.ids import key_text, keys_of
from g3p.data.options import Options
from g3p.data.raw_columns import RawColumn
from g3p.data.reading import read_labels
from g3p.data.roles import Roles
from g3p.data.stored import stored
from g3p.data.table import Table
from g3p.data.training import Training, as_remembered
from g3p.errors import DataError
from g3p.large.budget import size_of
from g3p.large.parts import Hashes, Partitioned, Parts, Workers
from g3p.records import replace

Keys = tuple[str, ...]
_ODD = np.uint64(0x9E3779B97F4A7C15)  # so that the columns of a key cannot cancel out
_KEY_BYTES = 16  # of a part's size, for each parent whose children are counted at one time


@dataclass(frozen=True)
class Keyed(Partitioned):
    """A table with a further column for each of its keys: the hash, or 0 if a part of the key is missing."""

    keys: Sequence[Keys] = ()  # the first decides a row's part

    def divided(self, rows: pa.Table, count: int) -> tuple[pa.Table, NDArray[np.int64]]:
        names = Table(source=self.heading.source, names=list(self.heading.names))
        for keys in self.keys:
            hashes, filled = np.zeros(len(rows), np.uint64), np.ones(len(rows), bool)
            for name in (names.find(key, "a link") for key in keys):
                series = stored(rows[names.names.index(name)])
                own = _hashes(RawColumn(names, name, series, self.heading.options))
                hashes, filled = pd.util.hash_array(hashes * _ODD + own), filled & (own > 0)
            rows = rows.append_column("+".join(keys), pa.array(hashes * filled))
        parts = (self.hashed(rows, self.keys[0]) % count).astype(np.int64)
        return rows.append_column("place", pa.array(np.arange(len(rows)))), parts

    def hashed(self, rows: pa.Table, keys: Keys) -> Hashes:
        return rows[len(self.heading.names) + self.keys.index(keys)].to_numpy()

    def having(self, keys: Keys, wanted: Hashes, count: int) -> Iterator[pa.Table]:
        """Piece by piece, the rows that have one of some keys."""
        index = pd.Index(wanted[wanted > 0]).unique()
        for rows in self.batches(np.unique(index % count) if keys == self.keys[0] else range(count)):
            yield rows.filter(index.get_indexer(self.hashed(rows, keys)) >= 0)


@dataclass(frozen=True, kw_only=True)
class DatabaseParts(Parts):
    """Its `rows` are empty, since they are found from the cases."""

    tables: Mapping[str, Keyed]  # with the cases
    own: str | None  # the table that is the bag table
    joins: Sequence[Join] = ()
    facts: Mapping[Link, Facts] = field(default_factory=dict)

    def assembled(self, rows: list[pa.Table], cases: list[pa.Table]) -> tuple[Any, Options]:
        found, sources, by_table = {CASES: cases}, {CASES: self.tables[CASES]}, defaultdict(list)
        for join in self.joins:
            keys = (sources[join.parent].hashed(each, join.parent_keys) for each in found[join.parent])
            wanted, sources[join.name] = (
                np.concatenate([np.zeros(0, np.uint64), *keys]),
                self.tables[join.table],
            )
            found[join.name] = list(sources[join.name].having(join.keys, wanted, self.count))
            by_table[join.table].append(found[join.name])
        tables = {
            name: [side.table(list(map(_distinct, zip(*by_table[name], strict=True))))]
            for name, side in self.tables.items()
            if name != CASES
        }
        listed = self.tables[CASES].table(cases)
        tables |= {self.own: [listed]} if self.own else {}
        database = Database(self.rows.heading.source, "folder", tables, ExitStack(), facts=self.facts)
        return database, replace(self.options, bag_table=listed)

    def labels(self, part: int) -> tuple[NDArray[Any], NDArray[Any]]:
        return read_labels(*replace(self, joins=()).open(part))


def database_parts(
    source: str, options: Options, model: Training | None, folder: Path, workers: Workers
) -> Parts:
    known = options if model is None else as_remembered(options, model)
    with open_database(source) as database:
        schema, listed = settled_schema(database, known)
        if listed is None:
            raise DataError(
                "A database that is read part by part needs a --bag-table, which `g3p cases` makes."
            )
        names = filter(database.match, sorted(schema.tables - {CASES, *schema.ignore}))
        paths = {name: database.given(name) for name in names}
        paths[CASES], own = database.path_of(listed), database.table_at(listed)
    files = {name: tables_of(path) for name, path in paths.items() if tables_of(path)}
    layout = {name: replace(known.for_bag_table(), attributes=schema.columns(name)) for name in files}
    tables = {name: Keyed(Heading.of(str(paths[name]), files[name], layout[name]), None) for name in files}
    size = sum(size_of(file.path) for each in sources_read(source, known) for file in tables_of(each))
    empty = Partitioned(replace(tables[CASES].heading, source=source), None)
    parts = DatabaseParts(
        options, empty, None, -(-size // workers.budget.part), size, folder, tables=tables, own=own
    )

    def builder(parts: DatabaseParts) -> DatabaseCases:
        """On tables with no rows, which is enough to check the names and to settle the joins."""
        database, given = parts.assembled([], [])
        with holding():
            return DatabaseCases(database, replace(known, bag_table=given.bag_table), model)

    first = builder(parts)
    used = {CASES, *(join.table for join in first.plan.joins)} if model else set(tables)
    links = [link for link in schema.followed if {link.child, link.parent} <= used]
    ends = [(CASES, (first.roles.bag or "",)), *((join.table, join.keys) for join in first.plan.joins)]
    ends += [end for link in links for end in (link[:2], link[2:])]
    tables[CASES] = replace(tables[CASES], key=first.source.names.index(first.roles.bag or ""))
    for name in sorted({table for table, _ in ends}):
        roles = first.roles if name == CASES else Roles(time=schema.times.get(name))
        keyed = replace(
            tables[name], keys=[keys for table, keys in dict.fromkeys(ends) if table == name], roles=roles
        )
        tables[name] = keyed.scattered(files[name], parts.count, folder, workers)
    parts = replace(parts, tables=tables, cases=tables[CASES])
    parts = replace(parts, facts=_facts(parts, links, workers))
    return replace(parts, joins=builder(parts).plan.joins)


def _hashes(raw: RawColumn) -> Hashes:
    """Of one column of a key, or 0 where it is missing. Whole numbers need not be spelt out."""

    def of_numbers(numbers: Any) -> Hashes:
        return pd.util.hash_array(numbers.to_numpy(np.int64, na_value=0)) | np.uint64(1)

    if raw.integers is not None and np.abs(raw.integers).max(initial=0) < 10**18:
        return of_numbers(pd.Series(raw.integers))
    text = key_text(raw)
    keys = pd.Series(keys_of(np.array(text.categories, object)), dtype="string[pyarrow]")
    whole = keys.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").to_numpy(bool)
    hashes = pd.util.hash_array(keys.to_numpy(object), categorize=False)
    hashes[whole] = of_numbers(keys[whole].astype("int64[pyarrow]"))
    return text.spread(hashes, 0)


def _distinct(found: Sequence[pa.Table]) -> pa.Table:
    """The rows of one piece that any of several joins has found."""
    rows = pa.concat_tables(found)
    return rows.take(np.unique(rows[-1].to_numpy(), return_index=True)[1])


def _facts(parts: DatabaseParts, links: Sequence[Link], workers: Workers) -> dict[Link, Facts]:
    tasks = []
    for link in links:
        rows = sum(piece.rows for piece in parts.tables[link.parent].pieces)
        shares = _KEY_BYTES * rows // workers.budget.part + 1
        tasks += [(link, share, shares) for share in range(shares)]
    totals = {link: np.zeros(len(Facts._fields), np.int64) for link in links}
    for counts, (link, *_) in zip(
        workers.run("Linking", partial(_counted, parts), tasks), tasks, strict=True
    ):
        totals[link] += counts
    return {link: Facts(*counts.tolist()) for link, counts in totals.items()}


def _counted(parts: DatabaseParts, task: tuple[Link, int, int]) -> Facts:
    """Of one share of a link's keys."""
    link, share, shares = task

    def hashes(name: str, keys: Keys) -> Iterator[Hashes]:
        found = (
            parts.tables[name].hashed(rows, keys) for rows in parts.tables[name].batches(range(parts.count))
        )
        return (each[each % shares == share] for each in found)

    parents = pd.Index(np.concatenate([np.zeros(1, np.uint64), *hashes(*link[2:])])).unique()
    counts = np.zeros(len(parents) + 1, np.int64)  # of rows with no parent, with no key, and of each parent
    for each in hashes(*link[:2]):
        counts += np.bincount(parents.get_indexer(each) + 1, minlength=len(counts))
    return Facts(
        counts.sum(), counts.sum() - counts[1], counts[2:].sum(), len(parents) - 1, (counts[2:] > 0).sum()
    )
