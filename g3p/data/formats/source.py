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

from g3p.data.table import MAX_LINE, check_unpacked, listing
from g3p.errors import DataError, suggestion

BLOCK = 2**20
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


class TextSource:
    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source, self.encoding = source, (encoding or "utf-8").lower()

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

    def lines(self, first: int = 1) -> Iterator[str]:
        with self.open(first) as file:
            while line := self.read(file):
                yield line

    def read(self, file: IO[str], size: int = 0) -> str:
        """So many characters, and then the rest of their last line."""
        text = file.read(size) + file.readline(MAX_LINE)
        if len(text) >= size + MAX_LINE:
            raise DataError(
                f"{self.source.name} has a line longer than the limit of {MAX_LINE:,} characters."
            )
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

        def copied(name: str, stream: IO[Any], packed: int = 0) -> Source:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="g3p-")), "data")
            with path.open("wb") as copy:
                while block := stream.read(BLOCK):
                    check_unpacked(name, packed, copy.tell() + len(block) if packed else 0)
                    copy.write(block.encode() if isinstance(block, str) else block)
            return Source(name, path, origin)

        if origin and origin.is_file():
            source = Source(str(given), origin, origin)
        elif origin:  # a named pipe
            source = copied(str(given), stack.enter_context(origin.open("rb")))
        elif given == "-":
            source = copied("Standard input", sys.stdin.buffer)
        else:
            source = copied(str(getattr(given, "name", "The stream")), given)
        try:
            if stream := _unpacking(source):
                with stream:
                    source = copied(source.name, stream, source.path.stat().st_size)
        except DAMAGE as error:
            raise damaged(source, error) from error
        yield source


def is_workbook(source: Source) -> bool:
    try:
        with zipfile.ZipFile(source.path) as archive:
            return any(name.startswith("xl/") for name in archive.namelist())
    except DAMAGE as error:
        raise damaged(source, error) from error


def damaged(source: Source, error: Exception | str) -> DataError:
    return DataError(f"{source.name} is truncated or damaged: {str(error) or type(error).__name__}")


def _unpacking(source: Source) -> IO[bytes] | None:
    """The content of a packed file, or None for any other."""
    for magic, opener in _PACKERS.items():
        if source.head().startswith(magic):
            return opener(source.path)
    if not source.head().startswith(ZIP) or is_workbook(source):
        return None
    with zipfile.ZipFile(source.path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise DataError(f"{source.name} holds {len(names)} files: {listing(names)}. Unpack one of them.")
        return archive.open(names[0])
