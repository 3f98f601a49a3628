"""A run's folder. A run works in a folder of its own inside it, and moves in only with a whole result."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from g3p.errors import G3PError, ModelError, notice
from g3p.export.documents import to_text
from g3p.export.spreadsheet import safe_csv
from g3p.files import check_replaceable, free_name, is_ours, keep_earlier
from g3p.models.front import front_columns
from g3p.models.model import Model, members_of
from g3p.models.storage import load_model, was_edited

MODEL, RULES, REPORT = "model.json", "rules.txt", "report.html"
FRONT, PARETO, SIZES = "front.csv", "pareto.png", "size.png"
FIGURES, CHECKPOINT, UNFINISHED = "report-figures", "search-checkpoint", "unfinished-run"
_WORK = re.compile(rf"{UNFINISHED}(-\d+)?")


class RunFolder:
    """`work` is this run's own folder, and `unfinished` are those that earlier runs left."""

    def __init__(self, path: Path) -> None:
        self.path = path
        left = [each for each in sorted(path.iterdir()) if _WORK.fullmatch(each.name) and each.is_dir()]
        _remove_if_empty(*left)  # a run can be killed before it writes a thing
        self.unfinished = [each for each in left if each.exists()]
        self.work, self._resumed = free_name(path / UNFINISHED), False

    def checkpoints(self, *, resume: bool) -> tuple[Path, list[Path]]:
        """Where this run's search is saved, and where those that it may resume are."""
        self._resumed = resume
        return self.work / CHECKPOINT, [each / CHECKPOINT for each in (*self.unfinished, self.path) if resume]

    def publish(self, *, cut_short: bool) -> Path:
        """Swap the results, unless a run that was cut short could cost better work. Say where the files are.

        The folder never mixes two runs' files, and never lacks a model that it had.
        """
        folders = (self.path, *self.unfinished) if cut_short else ()
        earlier = [each for each in folders if _results(each) or (each / MODEL).exists()]
        if earlier and not (self._resumed and len(earlier) == 1 and _stopped_search(earlier[0])):
            notice(f"This run was cut short, so the earlier work in {self.path} stays as it is.")
            return self.work
        files = sorted(filter(Path.is_file, self.work.rglob("*")), key=lambda file: file.name != MODEL)
        moves = {file: self.path / file.relative_to(self.work) for file in files}
        check_replaceable(*moves.values())
        old = _results(self.path)
        for stranger in sorted(set(filter(Path.exists, moves.values())) - set(old)):
            keep_earlier(stranger)
        _clear(self.path, [file for file in old if file != self.path / MODEL])
        for file, target in moves.items():
            target.parent.mkdir(exist_ok=True)
            file.replace(target)
        for each in (self.work, *self.unfinished):
            _clear(each, _results(each))
            _remove_if_empty(each)
        return self.path

    def withdraw(self) -> None:
        """After a failure, keep what took time to make, and otherwise leave things as they were found."""
        for scratch in list(self.work.rglob(".*.g3p.*")):  # of a writer that was killed when another failed
            scratch.unlink(missing_ok=True)
        if (self.work / MODEL).exists():
            notice(f"The run did not finish. The model that it fitted is kept in {self.work / MODEL}.")
        _remove_if_empty(self.work / CHECKPOINT, self.work)


@contextmanager
def run_folder(path: Path, names: Iterable[str] = ()) -> Iterator[RunFolder]:
    """The folder, known to be in use by no other run, and to have room for a result with these files too."""
    with ExitStack() as stack:
        try:
            for new in reversed([each for each in (path, *path.parents) if not each.exists()]):
                new.mkdir(exist_ok=True)
                stack.callback(_remove_if_empty, new)
            _lock(path, stack)
            check_replaceable(*(path / name for name in (MODEL, RULES, REPORT, *names)))
            folder = RunFolder(path)
            folder.work.mkdir()
        except OSError as error:
            raise G3PError(f"Cannot write to {path}: {error.strerror}. Choose another --out.") from None
        try:
            yield folder
        except BaseException:
            folder.withdraw()
            raise


def _lock(folder: Path, stack: ExitStack) -> None:
    """The system drops the lock when the process dies, so a killed run leaves none behind."""
    if sys.platform != "win32":
        import fcntl

        lock = stack.enter_context(ExitStack())
        lock.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        os.register_at_fork(after_in_child=lock.close)  # or a worker could hold it a moment longer
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # any other kind means that a network file system has no locks
            if isinstance(error, BlockingIOError):
                raise G3PError(f"Another run is writing to {folder}. Choose another --out.") from None


def texts_of(model: Model) -> dict[str, str]:
    """The files that follow from the model alone, by name."""
    front = {FRONT: safe_csv(front_columns(model))} if getattr(members_of(model)[0], "front", ()) else {}
    return {RULES: to_text(model), **front}


def _results(folder: Path) -> list[Path]:
    """The files that a run wrote there, its model first. Anything else, or anything edited, is the user's."""
    files = [folder / name for name in (REPORT, PARETO, SIZES)]
    inner = (file for name in (FIGURES, CHECKPOINT) for file in sorted((folder / name).glob("*")))
    found = [file for file in (*files, *inner, *folder.glob(".*.g3p.*")) if is_ours(file)]
    if was_edited(folder / MODEL):
        return found
    with suppress(ModelError):
        for name, text in texts_of(load_model(folder / MODEL)).items():
            if (file := folder / name).is_file() and file.read_bytes() == text.encode():
                found.append(file)
    return [folder / MODEL, *found]


def _stopped_search(folder: Path) -> bool:
    """Whether it holds a search that was cut short, all of which a resumed run has taken up."""
    try:
        return load_model(folder / MODEL).origin.interrupted and (folder / CHECKPOINT).exists()
    except ModelError:
        return not (folder / MODEL).exists()


def _clear(folder: Path, files: list[Path]) -> None:
    for file in reversed(files):
        file.unlink()
    _remove_if_empty(folder / FIGURES, folder / CHECKPOINT)


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
