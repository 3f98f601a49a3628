"""Finished folds on disk: one small JSON file each, named by a digest of everything that decides it."""

import hashlib
import inspect
import logging
import math
import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import joblib

from g3p.data.bags import Label
from g3p.errors import GrammarError, LaterVersionError, ModelError
from g3p.evaluation.cross_validation import Examples, Outcome
from g3p.evaluation.splits import Split
from g3p.files import write_text
from g3p.grammar.notation import read_source
from g3p.learners.estimator import versions
from g3p.records import Format, Record, decode, encode

FORMAT = Format("g3p-fold")

logger = logging.getLogger(__name__)


class _SavedFold(Record):
    key: str
    about: dict[str, str | int]  # for a person who opens the file
    measures: dict[str, float | None]
    warnings: tuple[str, ...]


class SavedFolds:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise ModelError(f"Folds cannot be saved in {self._folder}: {error.strerror}.") from error

    def get(self, key: str, measures: tuple[str, ...] = ()) -> Outcome | None:
        """The fold saved under a key; None if there is none, or if its file is damaged."""
        path = self._path(key)
        if not path.exists():
            return None
        try:
            saved = decode(FORMAT.read(path.read_bytes()), _SavedFold)
        except LaterVersionError as error:
            raise ModelError(f"Cannot use {path}. {error} Or use another folder.") from None
        except ModelError:
            saved = None
        if saved is None or saved.key != key or not set(measures) <= set(saved.measures):
            logger.info("The saved fold %s is damaged, and will be run again.", path)
            return None
        return Outcome(
            {name: math.nan if x is None else x for name, x in saved.measures.items()}, saved.warnings
        )

    def put(self, key: str, outcome: Outcome, about: dict[str, str | int]) -> None:
        measures = {name: x if math.isfinite(x) else None for name, x in outcome.measures.items()}
        write_text(self._path(key), FORMAT.text(encode(_SavedFold(key, about, measures, outcome.warnings))))

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"


class _Opaque(Exception):
    """A value that no digest can stand for."""


def data_key(examples: Examples, classes: tuple[Label, ...]) -> str:
    weights = None if examples.weights is None else examples.weights.tolist()
    return _digest(examples.bags.fingerprint(), examples.y.tolist(), classes, weights, versions())


def learner_key(estimator: Any, scoring: Mapping[str, Any]) -> str | None:
    """None if some part could change unseen, such as a class typed into a notebook."""
    try:
        return _digest(_described(estimator), _described(scoring))
    except (_Opaque, RecursionError):
        return None


def fold_key(data: str, learner: str, split: Split) -> str:
    trained = () if split.late is None else (split.train.tolist(),)  # else they are all the other cases
    return _digest(data, learner, _digest(split.test.tolist(), split.seed, *trained))


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _described(value: Any) -> Any:
    """Plain values whose `repr` is the same in every process, and changes with any setting."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if isinstance(value, Mapping):
        return [(repr(name), _setting(str(name), value[name])) for name in sorted(value, key=repr)]
    if isinstance(value, partial):
        return _described([value.func, value.args, value.keywords])
    if inspect.isfunction(value):
        return _function(value)
    if inspect.isclass(value):
        return value.__module__, value.__qualname__, _code(value)
    if hasattr(value, "get_params"):
        return _described([type(value), value.get_params(deep=False)])
    try:
        return _described(type(value)), joblib.hash(value)
    except Exception as error:  # whatever pickling it raises
        raise _Opaque from error


def _setting(name: str, value: Any) -> Any:
    """A grammar counts by its text, also where a parameter grid lists several."""
    if name.rpartition("__")[2] == "grammar":
        grammars = value if isinstance(value, list | tuple) else [value]
        with suppress(GrammarError, TypeError):
            return [read_source(grammar).text for grammar in grammars]
    return _described(value)


def _function(function: Any) -> Any:
    captured = inspect.getclosurevars(function).nonlocals.values()
    others = [value for value in captured if value is not function]
    code = function.__code__
    place = function.__module__, function.__qualname__, code.co_firstlineno
    is_lambda = "<lambda>" in function.__qualname__  # two of them can share a line
    columns = list(code.co_positions()) if is_lambda else None
    return place, columns, _code(function), _described([others, function.__defaults__])


def _code(definition: Any) -> Any:
    """What stands for the code of a class or function: its package's version, or else its module's text."""
    package = package_of(definition)
    if package in ("g3p", "dd") or package in sys.stdlib_module_names:
        return None  # ours is in the data's key
    if version := getattr(sys.modules.get(package), "__version__", None):
        return str(version)
    try:
        return _digest(inspect.getsource(sys.modules[definition.__module__]))
    except (KeyError, OSError, TypeError) as error:
        raise _Opaque from error


def package_of(thing: Any) -> str:
    return (getattr(thing, "__module__", None) or type(thing).__module__).partition(".")[0]
