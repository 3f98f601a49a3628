"""Dividing data into parts that each fit in memory and hold whole cases, and running passes over them.

One pass copies the rows to scratch files, grouped by a hash of their id. A task writes only its own files,
so one that dies can simply be run again.
"""

import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain, groupby, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from g3p.data.findings import Held, add_to, holding
from g3p.data.formats.folders import File, Heading, files_of, tables_of, whereabouts
from g3p.data.formats.parquet import is_parquet, parquet_sizes
from g3p.data.formats.source import Source
from g3p.data.ids import entities, keys_of
from g3p.data.options import Options
from g3p.data.reading import Understood, read_labels, settle_roles, understand
from g3p.data.roles import Roles
from g3p.data.stored import Text, stored
from g3p.data.table import Table
from g3p.data.training import Training, as_remembered
from g3p.errors import DataError, G3PError
from g3p.large.budget import Budget, size_of
from g3p.large.witnesses import witnesses_in
from g3p.parallel import local_cluster, run_all
from g3p.records import replace
from g3p.runtime import muted

Hashes = NDArray[np.uint64]
Taken = list[list[pa.Table]]
Result = TypeVar("Result")
Bar = Callable[[str], AbstractContextManager[Callable[[int, int], Any]]]
"""From a name for a pass, to a callable that is told the parts done and planned."""


class Piece(NamedTuple):
    """A scratch file, with a batch of rows for each part. Their last column is their place in the piece."""

    path: Path
    file: File
    rows: int
    filled: list[int]  # the parts that it has a row for
    witnesses: pa.Table


@dataclass(frozen=True)
class Partitioned:
    """The rows, or the bag table."""

    heading: Heading
    key: int | None  # the place of the id's column; None where each row stands alone
    pieces: Sequence[Piece] = ()
    roles: Roles = field(default_factory=Roles)  # under the names of the heading
    witnesses: Sequence[pa.Table] = ()  # with their places in the whole source

    def batches(self, parts: Any) -> Iterator[pa.Table]:
        """Piece by piece, the rows of some parts, with their places in the whole source."""
        starts = accumulate((piece.rows for piece in self.pieces), initial=0)
        for piece, start in zip(self.pieces, starts, strict=False):
            with pa.memory_map(str(piece.path)) as file:  # so that only the columns in use are read
                reader = pa.ipc.open_file(file)
                rows = pa.Table.from_batches(map(reader.get_batch, parts), reader.schema)
            yield _moved(rows, start)

    def rows(self, part: int, among: Hashes | None = None) -> list[pa.Table]:
        """A part's rows, or only those of some ids."""
        found = self.batches([part])
        return [
            each if among is None else each.filter(pd.Index(self.hashes(each)).isin(among)) for each in found
        ]

    def divided(self, rows: pa.Table, count: int) -> tuple[pa.Table, NDArray[np.int64]]:
        """The rows as they are to be stored, and each one's part."""
        rows = rows.append_column("place", pa.array(np.arange(len(rows))))
        return rows, ((np.arange(len(rows)) if self.key is None else self.hashes(rows)) % count).astype(
            np.int64
        )

    def scattered(self, files: Sequence[File], count: int, folder: Path, workers: "Workers") -> Self:
        """With its files copied to scratch files."""
        size = workers.budget.part
        files = [file._replace(path=file.path.absolute()) for file in files]  # a worker has its own folder
        tasks = [stretch for file in files for stretch in _stretches(file, size)]
        pieces = list(chain(*workers.run("Reading", partial(_scatter, self, count, size, folder), tasks)))
        starts = accumulate((piece.rows for piece in pieces), initial=0)
        witnesses = self.witnesses_among(list(map(_moved, (each.witnesses for each in pieces), starts)))
        return replace(self, pieces=[each._replace(witnesses=None) for each in pieces], witnesses=witnesses)

    def witnesses_among(self, pieces: list[pa.Table]) -> list[pa.Table]:
        table, options = self.heading.table(lambda _: pieces, spelt=self.roles.spelt), self.heading.options
        table.join_time(self.roles.time)
        rows = np.array(witnesses_in(table, options, self.roles) if pieces else [], np.int64)
        bounds = pairwise(accumulate(map(len, pieces), initial=0))
        chosen = (rows[(start <= rows) & (rows < stop)] - start for start, stop in bounds)
        return [
            piece.take(own) for piece, own in zip(pieces, chosen, strict=True) if len(own) or len(pieces) == 1
        ]

    def hashes(self, rows: pa.Table, whose: Callable[[Any], Any] = entities) -> Hashes:
        """Of each row's id. By default, the cases that `g3p convert` has numbered share their entity's."""
        if self.key is None:
            return hashed(rows[-1].to_numpy() + 1)
        ids = Text.of(stored(rows[self.key]), {"?"})
        return ids.spread(hashed(np.array(ids.categories, object), whose), 0)

    def table(self, rows: list[pa.Table]) -> Table:
        """Rows as a reader would give them, in the order of the source. This empties the list."""
        places, others = _places(rows), _places(self.witnesses)
        order = np.argsort(places) if (np.diff(places) < 0).any() else None
        numbers, lengths = (
            places if order is None else places[order],
            [(each.file, each.rows) for each in self.pieces],
        )
        table = self.heading.table(
            lambda _: [rows.pop(0) for _ in range(len(rows))] + list(self.witnesses),
            witnesses=len(others),
            numbers=numbers,
            locate=lambda row: whereabouts(lengths, int(np.append(numbers, others)[row])),
        )
        if order is not None:
            table.fetch = partial(
                _in_order, table.fetch, np.append(order, len(order) + np.arange(len(others)))
            )
        return table


@dataclass(frozen=True)
class Parts:
    options: Options
    rows: Partitioned
    cases: Partitioned | None
    count: int
    size: int  # about the bytes of all
    folder: Path  # for scratch files

    @property
    def sides(self) -> tuple[Partitioned, Partitioned | None]:
        return self.rows, self.cases

    @property
    def used(self) -> list[int]:
        """The parts that have a case or a row."""
        return sorted({part for side in self.sides if side for piece in side.pieces for part in piece.filled})

    @property
    def filled(self) -> list[int]:
        """The parts that have a case."""
        return sorted({part for piece in (self.cases or self.rows).pieces for part in piece.filled})

    @property
    def n_lines(self) -> int:
        """Of the bag table, or else of the rows."""
        return sum(piece.rows for piece in (self.cases or self.rows).pieces)

    def open(self, part: int) -> tuple[Any, Options]:
        """A part's rows, and the options that read them with its cases."""
        return self.assembled(self.rows.rows(part), self.cases.rows(part) if self.cases else [])

    def assembled(self, rows: list[pa.Table], cases: list[pa.Table]) -> tuple[Any, Options]:
        return self.rows.table(rows), replace(self.options, bag_table=self.cases and self.cases.table(cases))

    def taken(self, part: int, among: Hashes) -> Taken:
        """The rows and the cases of some ids, in as few tables as their types allow, to be sent."""
        sides = (
            groupby(side.rows(part, among) if side else [], lambda each: each.schema) for side in self.sides
        )
        return [[pa.concat_tables(run).combine_chunks() for _, run in runs] for runs in sides]

    def sample(self, taken: Iterable[Taken]) -> tuple[Understood, Held]:
        """The cases that were `taken`, and what there is to say of them."""
        rows, cases = (list(chain(*side)) for side in zip(*taken, strict=True))
        with holding() as held:
            found = understand(*self.assembled(rows, cases))
        pa.default_memory_pool().release_unused()
        return found, held

    def first_lines(self, part: int) -> NDArray[np.int64]:
        """Where each of a part's cases is in the bag table, or else first comes among the rows."""
        places = _places(rows := (self.cases or self.rows).rows(part))
        if not self.cases:
            places = places[
                ~pd.Index(np.concatenate([self.rows.hashes(each, np.asarray) for each in rows])).duplicated()
            ]
        return np.sort(places)

    def labels(self, part: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The ids and the labels of a part's cases."""
        return read_labels(*self.open(part))


class Workers:
    """Runs passes on Dask. A local cluster starts with the first, and `close` ends it until the next."""

    def __init__(self, budget: Budget, bar: Bar) -> None:
        self.budget, self._bar, self._cluster = budget, bar, ExitStack()
        self._address = budget.scheduler

    def run(
        self, name: str, function: Callable[[Any], Result], tasks: Sequence[Any], told: Held | None = None
    ) -> Iterator[Result]:
        """The results, in order. What the tasks have to say is added up in `told`, if that is wanted."""
        early: dict[int, tuple[Result, Held]] = {}
        with self._bar(name) as progress:
            progress(0, len(tasks))
            self._address = self._address or self._cluster.enter_context(local_cluster(self.budget.workers))
            with closing(run_all(partial(_holding, function), tasks, scheduler=self._address)) as finished:
                for place in range(len(tasks)):
                    while place not in early:
                        early.update([next(finished)])
                        progress(place + len(early), len(tasks))
                    result, held = early.pop(place)
                    add_to({} if told is None else told, held)
                    yield result

    def close(self) -> None:
        self._cluster.close()
        self._address = self.budget.scheduler


def _holding(function: Callable[[Any], Result], task: Any) -> tuple[Result, Held]:
    with muted(), holding() as held:
        result = function(task)
    pa.default_memory_pool().release_unused()
    return result, held


def hashed(ids: NDArray[Any], whose: Callable[[Any], Any] = entities) -> Hashes:
    """The same for all spellings that the readers take for one id."""
    texts = [unicodedata.normalize("NFC", each) for each in keys_of(whose(ids))]
    return pd.util.hash_array(np.array(texts, object), categorize=False)


@contextmanager
def partitioned(
    divide: Callable[..., Parts],
    source: str,
    options: Options,
    budget: Budget,
    bar: Bar,
    model: Training | None = None,
) -> Iterator[tuple[Parts, Workers]]:
    """The source and any bag table in parts, for learning or for a `model`; and workers to read them."""
    if options.labels is not None:
        raise DataError(
            "Data that is read part by part takes its labels from --bag-table, not from --labels."
        )
    with TemporaryDirectory(prefix="g3p-") as folder, closing(Workers(budget, bar)) as workers:
        if not (parts := divide(source, options, model, Path(folder), workers)).filled:
            raise DataError(f"{(parts.cases or parts.rows).heading.source} has no rows of data.")
        yield parts, workers


def table_parts(
    source: str, options: Options, model: Training | None, folder: Path, workers: Workers
) -> Parts:
    known = options if model is None else as_remembered(options, model)
    sources = [
        (source, known),
        *[(options.bag_table, known.for_bag_table())] * (options.bag_table is not None),
    ]
    files = [files_of(each) or tables_of(each) for each, _ in sources]
    headings = [Heading.of(str(name), each, how) for (name, how), each in zip(sources, files, strict=True)]
    size = sum(size_of(file.path) for each in files for file in each)
    count = -(-size // workers.budget.part)
    pairs = zip(_sides(headings, known, model), files, strict=True)
    rows, *cases = (side.scattered(each, count, folder, workers) for side, each in pairs)
    return Parts(options, rows, next(iter(cases), None), count, size, folder)


def _sides(headings: list[Heading], options: Options, model: Training | None) -> list[Partitioned]:
    tables = [heading.table(lambda _: []) for heading in headings]
    with holding():  # reading the parts says it again
        roles = settle_roles(tables[0], next(iter(tables[1:]), None), options, model)[1]
    sides = []
    for heading, table in zip(headings, tables, strict=True):
        settled = replace(heading, keyed=roles.keys(table))
        key = None if roles.bag is None else table.names.index(roles.bag)
        own = dict(zip(table.names, Table(source="", names=list(heading.names)).names, strict=True))
        named = {role: own.get(getattr(roles, role)) for role in ("bag", "label", "as_of")}
        time = roles.time if "," in str(roles.time) else own.get(str(roles.time))
        sides.append(Partitioned(settled, key, roles=replace(Roles(time=time), **named)))
    return sides


def _stretches(file: File, size: int) -> list[File]:
    """A Parquet file in runs of row groups, so that several workers can share it."""
    if not is_parquet(source := Source(str(file.path), file.path)):
        return [file]
    ends = list(accumulate(taken for _, taken in parquet_sizes(source)))
    runs = groupby(range(len(ends)), lambda group: ends[group] // size)
    return [file._replace(groups=list(groups)) for _, groups in runs]


def _scatter(side: Partitioned, count: int, size: int, folder: Path, file: File) -> list[Piece]:
    if not (folder.is_dir() and file.path.is_file()):
        raise G3PError(
            f"A Dask worker cannot see {file.path if folder.is_dir() else folder}. The data and the folder "
            "for scratch files, which TMPDIR names, must be at the same paths for every worker."
        )
    pieces = []
    for rows in filter(len, side.heading.pieces(file, size)):
        rows, parts = side.divided(rows, count)
        (witnesses,) = side.witnesses_among([rows])
        sizes, path = np.bincount(parts, minlength=count), folder / uuid.uuid4().hex
        (rows,) = rows.combine_chunks().take(np.argsort(parts, kind="stable")).to_batches()
        try:
            with pa.ipc.new_file(str(path), rows.schema) as writer:
                for start, length in zip(sizes.cumsum() - sizes, sizes, strict=True):
                    writer.write_batch(rows.slice(start, length))
        except OSError as error:
            raise G3PError(
                f"Cannot copy the data to {folder}: {error}. TMPDIR names another folder."
            ) from error
        pieces.append(Piece(path, file, len(rows), np.flatnonzero(sizes).tolist(), witnesses))
    return pieces


def _places(tables: Sequence[pa.Table]) -> NDArray[np.int64]:
    return np.concatenate([np.zeros(0, np.int64), *(each[-1].to_numpy() for each in tables)])


def _moved(rows: pa.Table, start: int) -> pa.Table:
    """With their places in the whole source, for those in a piece."""
    return rows.set_column(rows.num_columns - 1, "place", pa.array(rows[-1].to_numpy() + start))


def _in_order(fetch: Callable[..., Any], order: NDArray[np.intp], *column: Any) -> Any:
    return fetch(*column)[order]
