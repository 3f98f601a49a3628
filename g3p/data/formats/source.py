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
from pathlib import Path
from typing import IO, Any

from g3p.data.table import MAX_LINE, check_unpacked
from g3p.errors import DataError, listing, suggestion
from g3p.records import Record

BLOCK = 2**20
ZIP = b"PK\x03\x04"
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, UnicodeError)
PACKERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_PACKED = {".gz": rb"\x1f\x8b", ".xz": rb"\xfd7zXZ", ".bz2": rb"BZh\d1AY"}  # how each begins
_EXCEL_ENCODINGS = (
    "If Excel saved it, give --encoding cp1252 for Windows in Western Europe and the Americas, cp1250 for "
    "Central Europe, cp1251 for Cyrillic, cp932 for Japanese and so on, or utf-16 for 'Unicode text'."
)


class Source(Record):
    name: str  # how messages name it
    path: Path  # the unpacked bytes
    encoding: str = "utf-8"  # if it is text

    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(16)

    def lines(self, first: int = 1) -> Iterator[str]:
        with self.open(first) as file:
            while line := self.read(file):
                yield line

    @contextmanager
    def open(self, line: int = 1) -> Iterator[IO[str]]:
        """The text from a line onwards, with any line end as `\\n` and without a byte-order mark."""
        try:
            with self.path.open(encoding=self.encoding) as file:
                if file.read(1) != "\ufeff":
                    file.seek(0)
                for _ in range(line - 1):
                    file.readline()
                yield file
        except UnicodeError as error:
            raise self._not_text() from error

    def read(self, file: IO[str], size: int = 0) -> str:
        """So many characters, and then the rest of their last line."""
        if len(text := file.read(size) + file.readline(MAX_LINE)) >= size + MAX_LINE:
            raise DataError(f"{self.name} has a line longer than the limit of {MAX_LINE:,} characters.")
        if "\0" in text:
            raise self._not_text()
        return text

    def _not_text(self) -> DataError:
        line = 1
        with suppress(UnicodeError), self.path.open(encoding=self.encoding, errors="replace") as file:
            line = next((number for number, each in enumerate(file, 1) if re.search("[\0\ufffd]", each)), 1)
        return DataError(f"{self.name}, line {line} is not {self.encoding} text. {_EXCEL_ENCODINGS}")


@contextmanager
def unpacked(given: Any, encoding: str | None = None) -> Iterator[Source]:
    """`given` is a path, "-" for standard input, or an open file."""
    origin = Path(given).expanduser() if isinstance(given, str | os.PathLike) and given != "-" else None
    if origin and not origin.exists():
        beside = (path.name for path in origin.parent.glob("*"))
        raise DataError(f"There is no file {given}.{suggestion(origin.name, beside)}")
    name = "Standard input" if given == "-" else str(given if origin else getattr(given, "name", "A stream"))
    with ExitStack() as stack:

        def copied(stream: IO[Any], packed: int = 0) -> Path:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="g3p-")), "data")
            with path.open("wb") as copy:
                while block := stream.read(BLOCK):
                    check_unpacked(name, packed, copy.tell() + len(block) if packed else 0)
                    copy.write(block.encode(errors="backslashreplace") if isinstance(block, str) else block)
            return path

        if origin is None:
            path = copied(sys.stdin.buffer if given == "-" else given)
        else:  # it may be a named pipe
            path = origin if origin.is_file() else copied(stack.enter_context(origin.open("rb")))
        try:
            if stream := _unpacking(source := Source(name, path)):
                path = copied(stack.enter_context(stream), path.stat().st_size)
        except DAMAGE as error:
            raise damaged(source, error) from error
        yield Source(name, path, (encoding or "utf-8").lower())


def damaged(source: Source, error: Exception | str) -> DataError:
    return DataError(f"{source.name} is truncated or damaged: {str(error) or type(error).__name__}")


def _unpacking(source: Source) -> IO[bytes] | None:
    """The content of a packed file. None for any other, and for a workbook, which is the only zip to stay."""
    if not (head := source.head()).startswith(ZIP):
        return next((PACKERS[each](source.path) for each in PACKERS if re.match(_PACKED[each], head)), None)
    with zipfile.ZipFile(source.path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if any(name.startswith("xl/") for name in names):
            return None
        if len(names) != 1:
            raise DataError(f"{source.name} holds {len(names)} files: {listing(names)}. Unpack one of them.")
        return archive.open(names[0])
