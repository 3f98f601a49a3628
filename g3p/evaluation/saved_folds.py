"""Finished folds on disk: one small JSON file each, named by a digest of everything that decides it."""

import logging
import math
import os
import tempfile
from pathlib import Path

from g3p.errors import LaterVersionError, ModelError
from g3p.evaluation.fold import Outcome
from g3p.files import write_text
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
