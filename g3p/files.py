"""Writing files safely: a crash never leaves half of one, and no command destroys a file of the user's."""

import filecmp
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from g3p.errors import G3PError, notice

FIGURE_MARK = "a g3p command"  # the creator named in a figure's file, by which a later command recognises it

# For each name, what a file that g3p wrote holds.
_MARKS = {
    r"model\.json": rb'"format":\s*"g3p-model"',
    r"search-\d+-\d+\.json": rb'"format":\s*"g3p-checkpoint"',
    r"(?i).*\.html?": rb'<main class="g3p">',
    r"front\.csv": rb"\Arule,size,(n_rules|sensitivity,specificity,accuracy,tp,fp,tn,fn),.*chosen",
    r"folds\.csv": rb"\Adata,learner,repeat,fold,train_bags,test_bags,",
    r"summary\.md": rb"(?s)\A\| Data +\| Learner.*deviation over \d",
    r"summary\.tex": rb"\\providecommand\{\\resizebox\}\[3\]\{#3\}\\resizebox",
    r".*\.(png|svg|pdf)": re.escape(FIGURE_MARK).encode(),
    r"\.[0-9a-f]{8}\.g3p\..*": b"",  # a write that was killed
}
_MOST_BYTES = 2**24  # a PDF names its creator at its end


@contextmanager
def replacing(path: str | os.PathLike[str], *, sparing: bool = False) -> Iterator[Path]:
    """A scratch path with the same suffix, which takes the place of `path` if the block succeeds.

    If `sparing`, the file may be anyone's, so what it held is kept beside it if that differs.
    """
    target = Path(path)
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.g3p.{target.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if sparing and target.is_file() and target.stat().st_size and not filecmp.cmp(target, scratch, False):
            keep_earlier(target)
        scratch.replace(target)
    except OSError as error:  # it names the scratch file, or none at all
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def cache_file(module: str, name: str) -> str:
    """Where a module keeps what is slow to build: with its bytecode, and not where others may write."""
    return str(Path(module).with_name("__pycache__") / f"{name}.pickle")


def is_ours(file: Path) -> bool:
    """Whether a command wrote the file, and so may replace it."""
    mark = next((mark for name, mark in _MARKS.items() if re.fullmatch(name, file.name)), None)
    if mark is None or not file.is_file():
        return False
    with file.open("rb") as stream:
        return re.search(mark, stream.read(_MOST_BYTES)) is not None


def check_replaceable(*files: Path) -> None:
    """Refuse, before any work is done, files that cannot be written or that are someone else's.

    If the first is an earlier result of g3p's, the others need not be: the caller is to `keep_earlier` them.
    """
    for file in files:
        if file.is_dir():
            raise G3PError(f"Cannot write {file}: it is a folder. Choose another --out.")
        if file.exists() and file.stat().st_size and not (is_ours(files[0]) or is_ours(file)):
            raise G3PError(
                f"{file} was not written by g3p, and would be lost. Move it, or choose another --out."
            )
        folder = next(each for each in file.absolute().parents if each.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise G3PError(
                f"Cannot write to {file.parent}: {error.strerror}. Choose another --out."
            ) from None


def free_name(path: Path) -> Path:
    """The path, or if that is taken, the first of name-2, name-3 and so on that is not."""
    others = (_tagged(path, str(number)) for number in count(2))
    return next(each for each in others if not each.exists()) if path.exists() else path


def keep_earlier(file: Path) -> None:
    """Move a file that may be someone else's out of the way."""
    kept = file.rename(free_name(_tagged(file, "earlier")))
    notice(f"What {file} held before is kept in {kept}.")


def _tagged(path: Path, tag: str) -> Path:
    stem, dot, suffixes = path.name.partition(".")
    return path.with_name(f"{stem}-{tag}{dot}{suffixes}")
