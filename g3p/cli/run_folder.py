"""A run's folder. A run works in a folder of its own inside it, and moves in only with a whole result."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from g3p.errors import G3PError

logger = logging.getLogger(__name__)

MODEL, RULES, REPORT, FRONT, PARETO = "model.json", "rules.txt", "report.html", "front.csv", "pareto.png"
# These are deleted whole, so they have names that no folder of the user's is likely to have.
FIGURES, CHECKPOINT, UNFINISHED = "report-figures", "search-checkpoint", "unfinished-run"
_FILES = (MODEL, RULES, REPORT, FRONT, PARETO)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.work = path / UNFINISHED
        self._written: list[str] = []
        self._set_aside = self.work / "earlier-checkpoint"

    def stage(self, name: str) -> Path:
        """Where to write one of the run's files or folders, until `publish`."""
        if name not in self._written:
            self._written.append(name)
            if name == FIGURES:
                _remove(self.work / name)
        return self.work / name

    def checkpoint(self, *, resume: bool) -> Path:
        """The search's folder. Resuming takes up a killed run's, or else a copy of the last result's."""
        own = self.stage(CHECKPOINT)
        if not resume and own.exists():
            logger.info("Starting afresh, although %s holds a run that --resume would continue.", self.work)
            _remove(self._set_aside)
            own.rename(self._set_aside)
        elif resume and not own.exists() and (self.path / CHECKPOINT).is_dir():
            copy = self.work / "copy"
            _remove(copy)
            shutil.copytree(self.path / CHECKPOINT, copy).rename(own)
        own.mkdir(exist_ok=True)
        return own

    def publish(self) -> None:
        """Swap the results. The folder never mixes two runs' files, and never lacks a model that it had."""
        outdated = [FIGURES, CHECKPOINT, *(_FILES[1:] if (self.path / MODEL).exists() else ())]
        for name in outdated:
            _remove(self.path / name)
        for name in sorted(self._written, key=MODEL.__ne__):
            (self.work / name).replace(self.path / name)
        _remove(self.work)

    def withdraw(self) -> None:
        """After a failure, keep what took time to make, and otherwise leave things as they were found."""
        own = self.work / CHECKPOINT
        if CHECKPOINT in self._written and _contents(own) in ({}, _contents(self.path / CHECKPOINT)):
            _remove(own)
            if self._set_aside.exists():
                self._set_aside.rename(own)
        if MODEL in self._written and (self.work / MODEL).exists():
            logger.info("The run did not finish. The model that it fitted is kept in %s.", self.work / MODEL)
        with suppress(OSError):
            self.work.rmdir()


@contextmanager
def run_folder(path: Path) -> Iterator[RunFolder]:
    """The folder, known to be writable and in use by no other run."""
    folder = RunFolder(path)
    with ExitStack() as stack:
        try:
            for new in reversed([each for each in (path, *path.parents) if not each.exists()]):
                new.mkdir(exist_ok=True)
                stack.callback(_remove_if_empty, new)
            stack.enter_context(_locked(path))
            check_writable(*(path / name for name in _FILES))
            folder.work.mkdir(exist_ok=True)
            check_writable(folder.work / MODEL)
        except OSError as error:
            raise G3PError(f"Cannot write to {path}: {error.strerror}. Choose another --out.") from None
        try:
            yield folder
        except BaseException:
            folder.withdraw()
            raise


def check_writable(*files: Path) -> None:
    for file in files:
        if file.is_dir():
            raise G3PError(f"Cannot write {file}: it is a folder. Choose another --out.")
        try:
            tempfile.TemporaryFile(dir=file.parent).close()
        except OSError as error:
            raise G3PError(
                f"Cannot write to {file.parent}: {error.strerror}. Choose another --out."
            ) from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when the process dies, so a killed run leaves none behind."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise G3PError(f"Another run is writing to {folder}. Choose another --out.") from None
        yield
    finally:
        os.close(descriptor)


def _contents(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.glob("*") if file.is_file()}


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
