"""A folder or a glob of Parquet or CSV files, as one table or piece by piece."""

import glob
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import fs

from g3p.data.formats.delimited import DelimitedFile
from g3p.data.formats.frames import is_parquet, parquet_pieces, parquet_table
from g3p.data.formats.pieces import pieced_table
from g3p.data.formats.source import TextSource, unpacked
from g3p.data.options import Options
from g3p.data.table import NoRowsError, Table, listing
from g3p.errors import DataError
from g3p.records import replace
from g3p.runtime import muted

log = logging.getLogger(__name__)

# Hive and Athena number their files, and give them no suffix.
TABULAR = re.compile(r"(?i)(.*\.(parquet|parq|pq|csv|tsv|txt)|[^.]*\d[^.]*)(\.(gz|bz2|xz|zip))?")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_LOGS = {"a Delta Lake": "_delta_log", "a Hudi": ".hoodie", "an Iceberg": "metadata/*.metadata.json"}
_WHOLE = 2**62


class File(NamedTuple):
    path: Path
    keys: Mapping[str, str | None] = {}  # the columns that its folders give, as in site=north/part.csv
    groups: Sequence[int] | None = None  # for a stretch of a Parquet file, its row groups


def files_of(given: Any) -> list[File] | None:
    """The files of a folder or a glob, in order of name; None for any other source."""
    if not isinstance(given, str | os.PathLike) or given == "-":
        return None
    path = Path(given).expanduser()
    if path.is_dir():
        root, found = path, _listing(path)
        paths = set(filter(_is_tabular, found))
    elif glob.has_magic(str(given)) and not path.exists():
        root = next(folder for folder in path.parents if not glob.has_magic(str(folder)))
        matched = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207  # follows links
        paths = found = set(filter(Path.is_file, matched))
    else:
        return None
    hidden = {each for each in found if any(part[0] in "_." for part in each.relative_to(root).parts)}
    paths = paths - hidden
    if left_out := (found - paths - hidden) | {each for each in hidden if each.suffix and _is_tabular(each)}:
        names = listing(sorted(str(each.relative_to(root)) for each in left_out), 3)
        rule = "a table is Parquet or CSV, and no part of its path starts with _ or a dot"
        log.info("Left out %s in %s: %s.", names, given, rule)
    _refuse_versioned({folder for each in paths for folder in each.absolute().parents})
    if not paths and path.is_dir():
        raise DataError(f"{given} is a folder with no Parquet or CSV file.")
    if not paths:
        raise DataError(f"No file matches {given}.")
    return [File(each, _keys(each.relative_to(root))) for each in sorted(paths, key=_naturally)]


def _refuse_versioned(folders: set[Path]) -> None:
    """Such a table keeps the files of its deleted and earlier rows, and only its log tells which they are."""
    for folder, (kind, mark) in product(sorted(folders), _LOGS.items()):
        if any(folder.glob(mark)):
            raise DataError(
                f"{folder} is {kind} table, whose files also hold deleted rows. Write its current rows to "
                "plain Parquet, or pass them to g3p.read as a DataFrame."
            )


def _listing(root: Path) -> set[Path]:
    """Every file below a folder. Links are followed."""
    try:
        found = fs.LocalFileSystem().get_file_info(
            fs.FileSelector(root.absolute().as_posix(), recursive=True)
        )
    except OSError as error:
        raise DataError(f"Cannot list the files of {root}: {error}") from error
    return {root / Path(each.path).relative_to(root.absolute()) for each in found if each.is_file}


def _is_tabular(path: Path) -> bool:
    return TABULAR.fullmatch(path.name) is not None


def tables_of(given: Any) -> list[File]:
    """The files of a source that can be read piece by piece; none for any other."""
    with muted():
        files = files_of(given)
    single = isinstance(given, str | os.PathLike) and (path := Path(given).expanduser()).is_file()
    return files or ([File(path)] if single and _is_tabular(path) else [])


@dataclass(frozen=True)
class Heading:
    """The columns of the first file, which all must have, and how they are to be loaded."""

    source: str
    first: str  # that file
    options: Options
    names: Sequence[str]
    about: Mapping[str, Any]  # other fields of `Table`
    keyed: bool = True

    @classmethod
    def of(cls, source: str, files: Sequence[File], options: Options) -> "Heading":
        for file in files:
            with suppress(NoRowsError), unpacked(file.path) as opened:
                if is_parquet(opened):
                    with parquet_table(opened) as table:
                        pass
                else:
                    table = DelimitedFile(TextSource.of(opened, options), options).table
                own = ["" if name in table.blank else name for name in table.names]
                about = {name: getattr(table, name) for name in ("layout", "named", "ignored")}
                # The keys come first, since the last column may be taken for the label.
                return cls(
                    source, opened.name, options, [*(key for key in file.keys if key not in own), *own], about
                )
        raise DataError(f"{source} has no rows of data.")

    def table(self, pieces: Callable[[Table], Iterable[pa.Table]], **about: Any) -> Table:
        fields = {"source": self.source, **self.about, **about}
        return pieced_table(pieces, self.options.missing, names=list(self.names), **fields)

    def pieces(self, file: File, size: int = _WHOLE) -> Iterator[pa.Table]:
        """A file's rows, in pieces of about `size` bytes that have these columns in this order."""
        with muted(), suppress(NoRowsError), unpacked(file.path) as opened:
            if is_parquet(opened):
                for piece in parquet_pieces(opened, file.groups, min(size, 2**30)):
                    places = self._places(file, Table(source=opened.name, names=piece.column_names))
                    yield self._arranged(file, places, piece.columns)
                return
            options = replace(self.options, remembered={**self.about["layout"], **self.options.remembered})
            text = DelimitedFile(TextSource.of(opened, options), options)
            places, text.table.keyed = self._places(file, text.table), self.keyed
            yield from (self._arranged(file, places, piece.columns) for piece in text.pieces(size))

    def _places(self, file: File, table: Table) -> list[int | str]:
        """For each column, its place in the file or else the key that gives it."""
        wanted = Table(source=self.source, names=list(self.names)).names
        places: dict[str, int | str] = {key: key for key in file.keys}
        places |= {name: place for place, name in enumerate(table.names)}
        blanks = (place for place, name in enumerate(table.names) if name in table.blank)
        found = [
            places.get(table.match(name) or name) if own else next(blanks, None)
            for name, own in zip(wanted, self.names, strict=True)
        ]
        lacking = [name for name, place in zip(wanted, found, strict=True) if place is None]
        if lacking or len(places) != len(found):
            odd = lacking or [name for name, place in places.items() if place not in found]
            raise DataError(
                f"The files of {self.source} must have the same columns, but {table.source} "
                f"{'lacks' if lacking else 'has'} {listing(odd)}, unlike {self.first}. "
                "If they are the tables of a database, give --schema, which `g3p schema` drafts."
            )
        return [place for place in found if place is not None]

    def _arranged(self, file: File, places: list[int | str], columns: list[Any]) -> pa.Table:
        def key(name: str) -> pa.Array:
            return pa.repeat(pa.scalar(file.keys[name], pa.string()), len(columns[0]))

        arranged = [columns[place] if isinstance(place, int) else key(place) for place in places]
        return pa.table(arranged, list(map(str, range(len(places)))))


def whereabouts(pieces: Sequence[tuple[File, int]], row: int) -> str:
    """Finds a row of the whole source in its file, from each piece's file and number of rows."""
    for path, run in groupby(pieces, lambda piece: piece[0].path):
        if row < (rows := sum(rows for _, rows in run)):
            return f"{path}, row {row + 1}"
        row -= rows
    raise IndexError(row)


def folder_table(source: str, files: Sequence[File], options: Options) -> Table:
    heading = Heading.of(source, files, options)

    def pieces(table: Table) -> list[pa.Table]:
        settled = replace(heading, keyed=table.keyed)
        found = [(file, piece) for file in files for piece in settled.pieces(file)]
        table.locate = partial(whereabouts, [(file, len(piece)) for file, piece in found])
        return [piece for _, piece in found]

    return heading.table(pieces)


def _keys(path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(key): None if value == _NO_KEY else unquote(value) for key, value in pairs}


def _naturally(path: Path) -> list[Any]:
    """So that part 10 follows part 9."""
    return [int(each) if odd % 2 else each for odd, each in enumerate(re.split(r"(\d+)", str(path)))]
