"""Telling the files that g3p wrote, which a command may replace, from all others, which it may not."""

import filecmp
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from g3p.errors import G3PError
from g3p.files import FIGURE_MARK

logger = logging.getLogger(__name__)

# By its name, what a file of ours holds near its start. The release's files hold the same.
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
# Files that bear no mark, and the file that was always written beside each: rules, and the release's figures.
_VOUCHED = {
    r".*/rules\.txt": (rb"\A(IF\s|# |Scorecard for )", "model.json"),
    r".*/pareto\.png": (rb"Matplotlib", "front.csv"),
    r".*/comparison\.(png|pdf)": (rb"Matplotlib", "folds.csv"),
    r".*/(?P<page>[^/]*)-figures/(class-\d+-)?(pareto|front-on-test|size|hypervolume|columns|roc|calibration"
    r"|rounds|confusion-(test|held-out|training)|thresholds-\d+|concept-\d+-\d+)\.(png|svg|pdf)": (
        rb"Matplotlib",
        r"../\g<page>.html",
    ),
}
_MOST_BYTES = 2**24  # a PDF names its maker at its end


def is_ours(file: Path) -> bool:
    if not file.is_file():
        return False
    if any(re.fullmatch(name, file.name) and _holds(file, mark) for name, mark in _MARKS.items()):
        return True
    return any(
        (found := re.fullmatch(name, file.absolute().as_posix()))
        and _holds(file, mark)
        and is_ours(file.parent / found.expand(witness))
        for name, (mark, witness) in _VOUCHED.items()
    )


def check_replaceable(*files: Path) -> None:
    """Refuse, before any work is done, files that cannot be written or that are someone else's."""
    for file in files:
        if file.is_dir():
            raise G3PError(f"Cannot write {file}: it is a folder. Choose another --out.")
        if file.exists() and file.stat().st_size and not is_ours(file):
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


@contextmanager
def sparing(file: Path) -> Iterator[None]:
    """A block that replaces a file which may be anyone's. What it held is kept beside it, if that differs."""
    if not (file.is_file() and file.stat().st_size):
        yield
        return
    kept = Path(shutil.copy2(file, free_name(_tagged(file, "earlier"))))
    try:
        yield
    finally:
        if file.exists() and filecmp.cmp(file, kept, shallow=False):
            kept.unlink()
        else:
            logger.info("What %s held before is kept in %s.", file, kept)


def _tagged(path: Path, tag: str) -> Path:
    stem, dot, suffixes = path.name.partition(".")
    return path.with_name(f"{stem}-{tag}{dot}{suffixes}")


def _holds(file: Path, mark: bytes) -> bool:
    with file.open("rb") as stream:
        return re.search(mark, stream.read(_MOST_BYTES)) is not None
