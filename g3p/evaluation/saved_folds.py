"""Finished folds on disk: one small JSON file each, named by a digest of everything that decides it."""

import hashlib
import inspect
import io
import math
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from g3p.data.bags import Examples
from g3p.errors import G3PError, LaterVersionError, ModelError, notice
from g3p.evaluation.cross_validation import Outcome
from g3p.evaluation.splits import Split
from g3p.files import check_replaceable, write_text
from g3p.grammar.notation import read_source
from g3p.learners.fitting import versions
from g3p.records import Format, Record, decode, encode

FORMAT = Format("g3p-fold")


class _SavedFold(Record):
    key: str
    about: dict[str, str | int]  # for a person who opens the file
    measures: dict[str, float | None]
    warnings: tuple[str, ...]


class SavedFolds:
    """Those of one data set. `learners` has, under each name, all that decides that learner's results."""

    def __init__(self, folder: Path, data: Examples, classes: Any, learners: Mapping[str, Any]) -> None:
        self._folder, self._learners = folder, learners
        check_replaceable(folder / "fold.json")  # before any fit
        folder.mkdir(parents=True, exist_ok=True)
        self._data = digest([data.bags.fingerprint(), data.y.tolist(), data.weights, classes, versions()])
        self._digests = {name: digest(learner) for name, learner in learners.items()}
        for name in (name for name in learners if not self._digests[name]):
            notice(f"The folds of {name} are not saved, as a change to its code could not be seen.")

    def get(self, learner: str, split: Split, measures: list[str]) -> Outcome | None:
        return read_fold(path, measures) if (path := self._path(learner, split)).exists() else None

    def put(self, learner: str, split: Split, outcome: Outcome) -> None:
        """A failed fold is not saved, so that the next run tries it again."""
        if outcome.error or not self._digests[learner]:
            return
        if digest(self._learners[learner]) != self._digests[learner]:
            raise G3PError(f"The grammar or code of {learner} changed during the study. Run it again.")
        path = self._path(learner, split)
        about: Any = {"learner": learner, "repeat": split.repeat + 1, "fold": split.fold + 1}
        measures = {name: value if math.isfinite(value) else None for name, value in outcome.result.items()}
        write_text(path, FORMAT.text(encode(_SavedFold(path.stem, about, measures, outcome.warnings))))

    def _path(self, learner: str, split: Split) -> Path:
        key = digest([self._data, self._digests[learner], split.train, split.test, split.seed])
        return self._folder / f"{key}.json"


def read_fold(path: Path, measures: list[str]) -> Outcome | None:
    """The fold in a file, or None if it is damaged."""
    try:
        saved = decode(FORMAT.read(path.read_bytes()), _SavedFold)
    except LaterVersionError as error:
        raise ModelError(f"Cannot use {path}. {error} Or use another folder.") from None
    except ModelError:
        saved = None
    if saved is None or saved.key != path.stem or not set(measures) <= set(saved.measures):
        notice(f"The saved fold {path} is damaged, and will be run again.")
        return None
    found = {name: math.nan if value is None else value for name, value in saved.measures.items()}
    return Outcome(found, saved.warnings)


def digest(value: Any) -> str | None:
    """The same in every process. None if some part could change unseen, such as a class in a notebook."""
    pickler = _Describer(stream := io.BytesIO())
    pickler.fast = True  # equal values then give equal bytes, whether or not they are one object
    try:
        pickler.dump(value)
    except Exception:  # whatever pickling it, or finding its source, raises
        return None
    return hashlib.sha256(stream.getvalue()).hexdigest()[:32]


class _Describer(pickle.Pickler):
    """Pickle gives only the name of a class, a function or a grammar. This adds what each contains."""

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, dict) and any(map(_names_grammar, value)):  # settings, or a grid of them
            return [(key, _texts(each) if _names_grammar(key) else each) for key, each in value.items()]
        if inspect.isclass(value):
            return value.__module__, value.__qualname__, _version(value)
        if inspect.isfunction(value):
            captured = [x for x in inspect.getclosurevars(value).nonlocals.values() if x is not value]
            place = list(value.__code__.co_positions())  # two lambdas can share a line
            return value.__module__, value.__qualname__, _version(value), place, captured, value.__defaults__
        return None


def _names_grammar(key: Any) -> bool:
    return str(key).rpartition("__")[2] == "grammar"


def _texts(grammars: Any) -> list[str]:
    return [read_source(x).text for x in (grammars if isinstance(grammars, list | tuple) else [grammars])]


def _version(definition: Any) -> str:
    """What stands for the code of a class or function: its package's version, or else its module's text."""
    package = package_of(definition)
    if package in ("g3p", "dd") or package in sys.stdlib_module_names:
        return ""  # these are in the digest of the data
    version = getattr(sys.modules[package], "__version__", None)
    return str(version or inspect.getsource(sys.modules[definition.__module__]))


def package_of(thing: Any) -> str:
    return (getattr(thing, "__module__", None) or type(thing).__module__).partition(".")[0]
