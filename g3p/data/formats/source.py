"""From a path or a stream, packed or not, to a plain file that can be read more than once."""

import bz2
import gzip
import lzma
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from g3p.data.options import Options
from g3p.data.table import MAX_LINE, check_unpacked, listing
from g3p.errors import DataError, suggestion

BLOCK = 2**16
_EXCEL_ENCODINGS = (
    "If Excel saved it, give --encoding cp1252 for Windows in Western Europe and the Americas, cp1250 for "
    "Central Europe, cp1251 for Cyrillic, cp932 for Japanese and so on, or utf-16 for 'Unicode text'."
)
_PACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open}
_PACKERS |= {b"BZh%d1AY" % category: bz2.open for category in range(1, 10)}
ZIP = b"PK\x03\x04"
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, UnicodeError)


@dataclass(frozen=True)
class Source:
    name: str  # how messages name it
    path: Path  # the unpacked bytes
    origin: Path | None = None  # the file that the user named

    def head(self, size: int = 16) -> bytes:
        with self.path.open("rb") as file:
            return file.read(size)


@dataclass(frozen=True)
class TextSource:
    source: Source
    encoding: str

    @classmethod
    def of(cls, source: Source, options: Options) -> "TextSource":
        return cls(source, (options.encoding or "utf-8").lower())

    @contextmanager
    def open(self, line: int = 1) -> Iterator[IO[str]]:
        """The text from a line onwards, with any line end as `\\n` and without a byte-order mark."""
        try:
            with self.source.path.open(encoding=self.encoding) as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                for _ in range(line - 1):
                    file.readline()
                yield file
        except UnicodeError as error:
            raise self._not_text() from error

    def lines(self, file: IO[str]) -> Iterator[str]:
        while line := file.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise DataError(
                    f"{self.source.name} has a line longer than the limit of {MAX_LINE:,} characters."
                )
            yield self.checked(line)

    def checked(self, text: str) -> str:
        if "\0" in text:
            raise self._not_text()
        return text

    def _not_text(self) -> DataError:
        line = 1
        with suppress(UnicodeError), self.source.path.open(encoding=self.encoding, errors="replace") as file:
            line = next((number for number, each in enumerate(file, 1) if re.search("[\0\ufffd]", each)), 1)
        return DataError(f"{self.source.name}, line {line} is not {self.encoding} text. {_EXCEL_ENCODINGS}")


@contextmanager
def unpacked(given: Any) -> Iterator[Source]:
    """`given` is a path, "-" for standard input, or an open file."""
    origin = Path(given).expanduser() if isinstance(given, str | os.PathLike) and given != "-" else None
    if origin and not origin.exists():
        beside = (path.name for path in origin.parent.glob("*"))
        raise DataError(f"There is no file {given}.{suggestion(origin.name, beside)}")
    with ExitStack() as stack:

        def scratch() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="g3p-")), "data")

        if origin and origin.is_file():
            source = Source(str(given), origin, origin)
        elif origin:  # a named pipe
            source = _spooled(str(given), stack.enter_context(origin.open("rb")), scratch())
        elif given == "-":
            source = _spooled("Standard input", sys.stdin.buffer, scratch())
        else:
            source = _spooled(str(getattr(given, "name", "The stream")), given, scratch())
        yield _unpack(source, scratch()) if _is_packed(source) else source


def _spooled(name: str, stream: IO[Any], spool: Path) -> Source:
    with spool.open("wb") as copy:
        while block := stream.read(BLOCK):
            copy.write(block.encode() if isinstance(block, str) else block)
    return Source(name, spool)


def is_workbook(source: Source) -> bool:
    try:
        with zipfile.ZipFile(source.path) as archive:
            return any(name.startswith("xl/") for name in archive.namelist())
    except DAMAGE as error:
        raise damaged(source, error) from error


def damaged(source: Source, error: Exception | str) -> DataError:
    return DataError(f"{source.name} is truncated or damaged: {str(error) or type(error).__name__}")


def _is_packed(source: Source) -> bool:
    head = source.head()
    return head.startswith(tuple(_PACKERS)) or (head.startswith(ZIP) and not is_workbook(source))


def _unpack(source: Source, target: Path) -> Source:
    head, packed = source.head(), source.path.stat().st_size
    opener = next((opener for magic, opener in _PACKERS.items() if head.startswith(magic)), None)
    try:
        with opener(source.path) if opener else _only_member(source) as stream, target.open("wb") as copy:
            while block := stream.read(16 * BLOCK):
                check_unpacked(source.name, packed, copy.tell() + len(block))
                copy.write(block)
    except DAMAGE as error:
        raise damaged(source, error) from error
    return Source(source.name, target, source.origin)


def _only_member(source: Source) -> IO[bytes]:
    with zipfile.ZipFile(source.path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise DataError(
                f"{source.name} holds {len(names)} files: {listing(names)}. Unpack the one to read."
            )
        return archive.open(names[0])
