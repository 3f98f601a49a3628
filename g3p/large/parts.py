"""Data in parts that each fit in memory and hold whole cases: one table of rows, or a database.

Each table is copied to scratch files, with its rows grouped into parts by a hash of their key.

A task writes only its own files, so one that dies can simply be run again.

How values are read is settled once, by witnesses: a few rows that show every way in which the values of each
column are written. They follow the rows of each part, so that all parts find the date order, zone, precision,
decimal mark and types that the whole would.

A database's part has the cases of some ids, and whichever rows of each table their keys lead to. Those are
found by hashes of the keys, which may bring a row too many; the joins then leave it out.
"""

import unicodedata
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from g3p.arrays import Array, Integers, Mask, pd
from g3p.data.database.schema import CASES, Facts, Join, Link
from g3p.data.database.tables import Database, Tables, open_database, settled_schema, sources_read
from g3p.data.formats.folders import File, Heading, size_of, whereabouts
from g3p.data.ids import key_text, keys_of
from g3p.data.meaning import is_number
from g3p.data.options import Options
from g3p.data.raw_columns import RawColumn
from g3p.data.reading import Understood, read_labels, settle_roles, understand
from g3p.data.roles import Roles, Training, as_remembered
from g3p.data.stored import Text, piece_of, stored
from g3p.data.table import Table
from g3p.data.times import holds_dates, time_witnesses
from g3p.errors import DataError, G3PError, Held, holding
from g3p.large.budget import Budget, Workers
from g3p.records import Record, replace

Hashes = NDArray[np.uint64]
Keys = tuple[str, ...]  # the columns of one key. With none, it is the row's number
Keep = Callable[[Hashes], Mask]
_MOST_WITNESSES = 60  # of each kind, in a column
_ODD = np.uint64(0x9E3779B97F4A7C15)  # so that the columns of a key cannot cancel out
_KEY_BYTES = 16  # of a part's size, for each parent whose children are counted at one time


class Piece(NamedTuple):
    """A scratch file, with a batch of rows for each part."""

    path: Path
    file: str  # that they came from
    rows: int
    unfinished: bool = False  # see `Table`


class Scattered(Record):
    """After a piece's columns, its rows have the hash of each key, and last their place in the source."""

    heading: Heading
    names: Sequence[str]  # of its columns, as `keys` and `roles` have them
    keys: Sequence[Keys] = ((),)  # the first decides a row's part
    roles: Roles = Roles()
    linked: bool = False  # whether it is in a database, where the likes of NULL are no keys
    count: int = 1  # of parts
    pieces: Sequence[Piece] = ()
    witnesses: Sequence[pa.Table] = ()

    def __len__(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def copied(self, total: int, folder: Path, workers: Workers) -> Self:
        """With its rows, in as many parts as data of `total` bytes needs."""
        blank = replace(self, count=total // workers.budget.part + 1)
        copy = partial(blank._copy, workers.budget.part, folder)
        found = list(chain(*workers.run("Reading", copy, self.heading.files)))
        starts = accumulate((piece.rows for piece, _ in found), initial=0)
        witnesses = self._witnesses(list(map(_moved, (rows for _, rows in found), starts)))
        return replace(blank, pieces=[piece for piece, _ in found], witnesses=witnesses)

    def rows(
        self, parts: Any = None, keep: Keep | None = None, keys: Keys | None = None
    ) -> Iterator[pa.Table]:
        """Piece by piece, the rows of some parts or of all; and of those, any whose hash is one to `keep`."""
        starts = accumulate((piece.rows for piece in self.pieces), initial=0)
        for piece, start in zip(self.pieces, starts, strict=False):
            with pa.memory_map(str(piece.path)) as file:  # so that only the columns in use are read
                reader = pa.ipc.open_file(file)
                batches = map(reader.get_batch, range(self.count) if parts is None else parts)
                rows = _moved(pa.Table.from_batches(batches, reader.schema), start)
            yield rows.filter(keep(self.hashes([rows], keys))) if keep else rows

    def hashes(self, rows: Iterable[pa.Table], keys: Keys | None = None) -> Hashes:
        """Of each row's key, by default the first; or 0 if some column of it is missing."""
        if not (keys := keys or self.keys[0]):
            return self.hashes_of(places(rows) + 1)
        columns = (each[len(self.names) + 1 + self.keys.index(keys)].to_numpy() for each in rows)
        return np.concatenate([np.zeros(0, np.uint64), *columns])

    def hashes_of(self, ids: Array) -> Hashes:
        return hashed(ids) if self.keys[0] else pd.util.hash_array(ids)

    def table(self, rows: Iterable[pa.Table]) -> Table:
        """Rows as a reader would give them: each once, in the order of the source."""
        pieces = list(map(_in_order, rows))
        own, others = places(pieces), places(self.witnesses)
        lengths = [(piece.file, piece.rows) for piece in self.pieces]
        return self.heading.table(
            lambda _: [pieces.pop(0) for _ in range(len(pieces))] + list(self.witnesses),  # to free them
            witnesses=len(others),
            numbers=own,
            unfinished=len(self) - 1 in own[-1:] and self.pieces[-1].unfinished,
            locate=lambda row: whereabouts(lengths, int(np.append(own, others)[row])),
        )

    def _copy(self, size: int, folder: Path, file: File) -> list[tuple[Piece, pa.Table]]:
        """The pieces that a file makes, each with its witnesses."""
        if unseen := [path for path in (folder, file.path) if not path.exists()]:
            cure = "The data and TMPDIR, for scratch files, must be at the same paths for every worker."
            raise G3PError(f"A Dask worker cannot see {unseen[0]}. {cure}")
        found, whole = [], self.heading.table()
        for piece in filter(len, self.heading.pieces(file, whole, size)):
            hashes, numbers = [self._hashed(piece, keys) for keys in self.keys], np.arange(len(piece))
            rows = piece_of([*piece.columns, *hashes, numbers])
            parts = (hashes[0] if self.keys[0] else numbers) % self.count
            sizes, path = np.bincount(parts.astype(int), minlength=self.count), folder / uuid.uuid4().hex
            (ordered,) = rows.combine_chunks().take(np.argsort(parts, kind="stable")).to_batches()
            try:
                with pa.ipc.new_file(str(path), rows.schema) as writer:
                    for start, length in zip(sizes.cumsum() - sizes, sizes, strict=True):
                        writer.write_batch(ordered.slice(start, length))
            except OSError as error:
                raise G3PError(f"Cannot write to {folder}: {error}. TMPDIR names another folder.") from error
            found.append((Piece(path, file.name, len(rows)), self._witnesses([rows])[0]))
        return [(piece._replace(unfinished=whole.unfinished), rows) for piece, rows in found]

    def _hashed(self, rows: pa.Table, keys: Keys) -> Hashes:
        table = Table(source=self.heading.source, names=list(self.names))
        hashes, filled = np.zeros(len(rows), np.uint64), np.ones(len(rows), bool)
        for name in (table.find(key, "a link") for key in keys):
            values = stored(rows[table.names.index(name)])
            raw = RawColumn(table, name, values, self.heading.options)
            text = key_text(raw) if self.linked else Text.of(values)
            hashes = hashes * _ODD + text.spread(hashed(np.array(text.categories, object)), 0)
            filled &= text.codes >= 0
        return hashes * filled

    def _witnesses(self, pieces: list[pa.Table]) -> list[pa.Table]:
        table, found = self.heading.table(lambda _: pieces, spelt=self.roles.spelt), {0}
        table.join_time(self.roles.time)
        table.rename(self.names)
        for name in (name for name in table.names if pieces and name != self.roles.bag):
            raw = RawColumn(table, name, table.take(name), self.heading.options)
            with suppress(DataError):  # the part that has a faulty value reports it
                found.update(_witnesses(raw, self.roles))
        bounds, rows = pairwise(accumulate(map(len, pieces), initial=0)), np.array(sorted(found))
        chosen = (rows[(start <= rows) & (rows < stop)] - start for start, stop in bounds)
        return [piece.take(own) for piece, own in zip(pieces, chosen, strict=True) if len(own)]


def hashed(ids: Array) -> Hashes:
    """The same for all spellings that the readers take for one id."""
    texts = [unicodedata.normalize("NFC", each) for each in keys_of(ids)]
    return pd.util.hash_array(np.array(texts, object), categorize=False)


def among(hashes: Hashes) -> Keep:
    index = pd.Index(hashes).unique()
    return lambda others: index.get_indexer(others) >= 0


def places(rows: Iterable[pa.Table]) -> Integers:
    return np.concatenate([np.zeros(0, np.int64), *(each[-1].to_numpy() for each in rows)])


def _witnesses(raw: RawColumn, roles: Roles) -> Iterator[int]:
    """Of dates, each form. Of text, the first categories, and the extremes and each spelling of numbers."""
    if raw.stored_as == "floats":
        yield int(np.isnan(np.asarray(raw.values)).argmin())
    if raw.name in (roles.time, roles.as_of) or holds_dates(raw):
        yield from time_witnesses(raw)
    if raw.name == roles.label or (isinstance(raw.values, Text) and raw.name != roles.time):
        values = raw.text.categories
        chosen = list(range(min(len(values), _MOST_WITNESSES)))
        if any(map(is_number, raw.text.sample())):
            numbers = pd.to_numeric(pd.Series(values), errors="coerce")
            shapes = pd.Series(values, dtype="string[pyarrow]").str.replace("[1-9]", "1", regex=True)
            spellings = shapes.str.replace(r"(\d)\d", r"\1_", regex=True).drop_duplicates()
            chosen += [*numbers.nsmallest(2).index, *numbers.nlargest(2).index]
            chosen += list(spellings.index[:_MOST_WITNESSES])
        yield from map(raw.text.first_row, chosen)


def _moved(rows: pa.Table, start: int) -> pa.Table:
    """With their places in the whole source, for those in a piece."""
    return rows.set_column(rows.num_columns - 1, "place", pa.array(places([rows]) + start))


def _in_order(rows: pa.Table) -> pa.Table:
    rising = (np.diff(own := places([rows])) > 0).all()
    return rows if rising else rows.take(np.unique(own, return_index=True)[1])


class Parts(Record):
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


class DatabaseParts(Parts, kw_only=True):
    tables: Mapping[str, Scattered]  # with the cases
    own: str | None  # the table that is the bag table
    joins: Sequence[Join] = ()
    facts: Mapping[Link, Facts] = {}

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
        keyed = replace(heading, about={**heading.about, "keyed": roles.keys(table)})
        keys = [(roles.bag,) if roles.bag else ()]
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
