"""A folder or a glob of Parquet or CSV files, as one table or piece by piece."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from g3p.data.formats.delimited import DelimitedFile
from g3p.data.formats.pieces import PiecedTable, is_parquet, parquet_size, parquet_table
from g3p.data.formats.source import Source, unpacked
from g3p.data.options import Options
from g3p.data.stored import piece_of
from g3p.data.table import Table
from g3p.errors import DataError, holding, listing, notice
from g3p.records import Record, replace

_PACKED, _UNPACKED = r"\.(gz|bz2|xz|zip)", 5  # and how many times larger such text usually is
# Hive and Athena number their files, and give them no suffix.
TABULAR = re.compile(rf"(?i)(.*\.(parquet|parq|pq|csv|tsv|txt)|[^.]*\d[^.]*)({_PACKED})?")
_GROUPED = r"^\W*[1-9]\d{0,2}[.,]\d{3}\W*$"
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_LOGS = {"a Delta Lake": "_delta_log", "a Hudi": ".hoodie", "an Iceberg": "metadata/*.metadata.json"}


class File(NamedTuple):
    name: str  # how messages name it
    path: Path  # absolute, since a worker has its own current folder
    keys: Mapping[str, str | None] = {}  # the columns that its folders give, as in site=north/part.csv

    @contextmanager
    def opened(self, options: Options) -> Iterator[PiecedTable]:
        with unpacked(self.path, options.encoding) as found:
            source = replace(found, name=self.name)
            yield parquet_table(source) if is_parquet(source) else DelimitedFile(source, options).table


def is_several(given: Any) -> bool:
    """Whether a source is a folder or a glob."""
    path = Path(given).expanduser() if isinstance(given, str | os.PathLike) and given != "-" else None
    return path is not None and (path.is_dir() or (glob.has_magic(str(path)) and not path.exists()))


def files_of(given: Any) -> list[File]:
    """The files of a source that can be read piece by piece, in order of name; none for any other."""
    if not isinstance(given, str | os.PathLike):
        return []
    if not is_several(path := Path(given).expanduser()):
        return [File(str(given), path.absolute())] if path.is_file() and TABULAR.fullmatch(path.name) else []
    if path.is_dir():
        root, found = path, _listing(path)
        paths = {each for each in found if TABULAR.fullmatch(each.name)}
    else:
        root = next(folder for folder in path.parents if not glob.has_magic(str(folder)))
        matched = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207  # follows links
        paths = found = set(filter(Path.is_file, matched))
    hidden = {each for each in found if any(part[0] in "_." for part in each.relative_to(root).parts)}
    paths, passed = paths - hidden, {each for each in hidden if each.suffix and TABULAR.fullmatch(each.name)}
    if left_out := (found - paths - hidden) | passed:
        names = listing(sorted(str(each.relative_to(root)) for each in left_out), 3)
        rule = "a table is Parquet or CSV, and no part of its path starts with _ or a dot"
        notice(f"Left out {names} in {given}: {rule}.")
    _refuse_versioned({folder for each in paths for folder in each.absolute().parents})
    # Links may lead to a file more than once, and Spark leaves an empty one for a task that had no rows.
    once = {each.resolve(): each for each in sorted(paths, key=lambda each: (-len(each.parts), each))}
    if not (filled := sorted((each for each in once.values() if each.stat().st_size), key=_naturally)):
        raise DataError(f"There is no Parquet or CSV file in {given}.")
    if empty := sorted(str(each.relative_to(root)) for each in {*once.values()} - {*filled}):
        notice(f"Left out {listing(empty, 3)} in {given} as empty. Check that no export failed.")
    return [File(str(each), each.absolute(), _keys(each.relative_to(root))) for each in filled]


def _refuse_versioned(folders: set[Path]) -> None:
    """Such a table keeps the files of its deleted and earlier rows, and only its log tells which they are."""
    for folder, (kind, mark) in product(sorted(folders), _LOGS.items()):
        if any(folder.glob(mark)):
            cure = "Write its current rows to plain Parquet, or pass them to g3p.read as a DataFrame."
            raise DataError(f"{folder} is {kind} table, whose files also hold deleted rows. {cure}")


def _listing(root: Path) -> set[Path]:
    """Every file below a folder. Links are followed."""
    from pyarrow.fs import FileSelector, LocalFileSystem

    try:
        found = LocalFileSystem().get_file_info(FileSelector(root.absolute().as_posix(), recursive=True))
    except OSError as error:
        raise DataError(f"Cannot list the files of {root}: {error}") from error
    return {root / Path(each.path).relative_to(root.absolute()) for each in found if each.is_file}


def size_of(given: Any) -> int:
    """About the bytes that a table takes in memory, or 0 if it cannot be read piece by piece."""

    def size(path: Path) -> int:
        if is_parquet(source := Source(str(path), path)):
            return parquet_size(source)
        return 1 + path.stat().st_size * (_UNPACKED if re.fullmatch(_PACKED, path.suffix.lower()) else 1)

    with holding():
        return sum(size(file.path) for file in files_of(given))


class Heading(Record):
    """The columns of the first file, which all must have, and how they are to be loaded."""

    source: str
    files: Sequence[File]
    options: Options
    names: Sequence[str]
    about: Mapping[str, Any]  # other fields of `Table`

    @classmethod
    def of(cls, source: str, options: Options) -> "Heading":
        files = files_of(source)
        with files[0].opened(options) as table:
            own = ["" if name in table.blank else name for name in table.names]
        # The keys come first, since the last column may be taken for the label.
        names = [*(key for key in files[0].keys if key not in own), *own]
        about = {name: getattr(table, name) for name in ("layout", "named", "ignored")}
        return cls(source, files, options, names, about)

    def table(self, pieces: Callable[[Any], Iterable[pa.Table]] = lambda _: [], **about: Any) -> Table:
        about = {"source": self.source, "names": list(self.names), **self.about, **about}
        return PiecedTable(pieces, self.options.missing, **about)

    def pieces(self, file: File, whole: Table, size: int | None = None) -> Iterator[pa.Table]:
        """A file's rows, in pieces of about `size` bytes with these columns. `whole` learns how it ends."""
        options = replace(self.options, remembered={**self.about["layout"], **self.options.remembered})
        with ExitStack() as stack:
            with holding():  # the first file has said how it is laid out
                table = stack.enter_context(file.opened(options))
            names, table.keyed = self._arranged(table, file), whole.keyed
            delimiters = {each.get("delimiter") for each in (table.layout, self.about["layout"])} - {None}
            for piece in table.pieces(size):
                if delimiters > {";"} and not options.decimal and any(map(_reads_both_ways, piece.columns)):
                    raise DataError(
                        f"Only one of {self.files[0].name} and {file.name} has semicolons, so numbers such "
                        "as 1,500 and 1.500 are ambiguous. Save the files alike, or give --decimal."
                    )
                columns = {key: pa.repeat(value, len(piece)) for key, value in file.keys.items()}
                columns.update(zip(table.names, piece.columns, strict=False))
                yield piece_of([*(columns[name] for name in names), piece[-1]])
            whole.unfinished = table.unfinished

    def _arranged(self, table: Table, file: File) -> list[str]:
        """A file's columns and keys, in the order of these."""
        blanks, own = (name for name in table.names if name in table.blank), {*table.names, *file.keys}
        found = [table.match(name) or name if name else next(blanks, "") for name in self.names]
        lacking = [name for name in found if name not in own]
        if odd := lacking or sorted(own.difference(found)):
            raise DataError(
                f"The files of {self.source} must have the same columns, but {table.source} "
                f"{'lacks' if lacking else 'has'} {listing(odd)}, unlike {self.files[0].name}. "
                "If they are the tables of a database, give --schema, which `g3p schema` drafts."
            )
        return found


def _reads_both_ways(column: pa.ChunkedArray) -> bool:
    return column.type == pa.string() and bool(pc.any(pc.match_substring_regex(column, _GROUPED)).as_py())


def whereabouts(pieces: Sequence[tuple[str, int]], row: int) -> tuple[str, int]:
    """The file that has a row of the whole, and its row there, from each piece's file and number of rows."""
    for file, run in groupby(pieces, lambda piece: piece[0]):
        if row < (rows := sum(rows for _, rows in run)):
            return file, row
        row -= rows
    raise IndexError(row)


def folder_table(source: str, options: Options) -> Table:
    heading, sizes = Heading.of(source, options), list[tuple[str, int]]()

    def pieces(_: int | None) -> Iterator[pa.Table]:
        for file in heading.files:
            for piece in heading.pieces(file, table):
                sizes.append((file.name, len(piece)))
                yield piece

    table = heading.table(pieces, locate=partial(whereabouts, sizes))
    return table


def _keys(path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(key): None if value == _NO_KEY else unquote(value) for key, value in pairs}


def _naturally(path: Path) -> list[Any]:
    """So that part 10 follows part 9."""
    return [int(each) if odd % 2 else each for odd, each in enumerate(re.split(r"(\d+)", str(path)))]
