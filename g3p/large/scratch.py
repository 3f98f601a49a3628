"""A table copied to scratch files, with its rows grouped into parts by a hash of their key.

A task writes only its own files, so one that dies can simply be run again.

How values are read is settled once, by witnesses: a few rows that show every way in which the values of each
column are written. They follow the rows of each part, so that all parts find the date order, zone, precision,
decimal mark and types that the whole would.
"""

import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from g3p.arrays import Array, Integers, Mask, pd
from g3p.data.formats.folders import File, Heading, tables_of, whereabouts
from g3p.data.ids import key_text, keys_of
from g3p.data.numerals import is_number
from g3p.data.raw_columns import RawColumn
from g3p.data.roles import Roles
from g3p.data.stored import Text, stored
from g3p.data.table import Table
from g3p.data.times import holds_dates, time_witnesses
from g3p.errors import DataError, G3PError
from g3p.large.budget import Workers
from g3p.records import replace

Hashes = NDArray[np.uint64]
Keys = tuple[str, ...]  # the columns of one key. With none, it is the row's number
Keep = Callable[[Hashes], Mask]
_MOST_WITNESSES = 60  # of each kind, in a column
_ODD = np.uint64(0x9E3779B97F4A7C15)  # so that the columns of a key cannot cancel out


class Piece(NamedTuple):
    """A scratch file, with a batch of rows for each part."""

    path: Path
    file: File
    rows: int


@dataclass(frozen=True)
class Scattered:
    """Its rows have a further column for the hash of each key, and last one for their place in the source."""

    heading: Heading
    names: Sequence[str]  # of its columns, as `keys` and `roles` have them
    keys: Sequence[Keys] = ((),)  # the first decides a row's part
    roles: Roles = Roles()  # noqa: RUF009
    linked: bool = False  # whether it is in a database, where the likes of NULL are no keys
    count: int = 1  # of parts
    pieces: Sequence[Piece] = ()
    witnesses: Sequence[pa.Table] = ()

    def __len__(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def copied(self, total: int, folder: Path, workers: Workers) -> Self:
        """With its rows, in as many parts as data of `total` bytes needs."""
        blank = replace(self, count=total // workers.budget.part + 1)
        # A worker has its own current folder.
        files = [file._replace(path=file.path.absolute()) for file in tables_of(self.heading.source)]
        found = list(chain(*workers.run("Reading", partial(blank._copy, workers.budget.part, folder), files)))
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
        columns = (each[len(self.names) + self.keys.index(keys)].to_numpy() for each in rows)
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
            locate=lambda row: whereabouts(lengths, int(np.append(own, others)[row])),
        )

    def _copy(self, size: int, folder: Path, file: File) -> list[tuple[Piece, pa.Table]]:
        """The pieces that a file makes, each with its witnesses."""
        if unseen := [path for path in (folder, file.path) if not path.exists()]:
            cure = "The data and TMPDIR, for scratch files, must be at the same paths for every worker."
            raise G3PError(f"A Dask worker cannot see {unseen[0]}. {cure}")
        found = []
        for piece in filter(len, self.heading.pieces(file, size)):
            hashes, numbers = [self._hashed(piece, keys) for keys in self.keys], np.arange(len(piece))
            columns = [*piece.columns, *hashes, numbers]
            rows = pa.table(columns, list(map(str, range(len(columns)))))
            parts = (hashes[0] if self.keys[0] else numbers) % self.count
            sizes, path = np.bincount(parts.astype(int), minlength=self.count), folder / uuid.uuid4().hex
            (ordered,) = rows.combine_chunks().take(np.argsort(parts, kind="stable")).to_batches()
            try:
                with pa.ipc.new_file(str(path), rows.schema) as writer:
                    for start, length in zip(sizes.cumsum() - sizes, sizes, strict=True):
                        writer.write_batch(ordered.slice(start, length))
            except OSError as error:
                raise G3PError(f"Cannot write to {folder}: {error}. TMPDIR names another folder.") from error
            found.append((Piece(path, file, len(rows)), self._witnesses([rows])[0]))
        return found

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
