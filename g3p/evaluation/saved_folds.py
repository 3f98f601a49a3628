"""Finished folds on disk: one small JSON file each, named by a digest of everything that decides it."""

import json
import logging
import math
import os
import tempfile
from pathlib import Path

from g3p.errors import ModelError
from g3p.evaluation.fold import MEASURES, Outcome
from g3p.files import write_text

FORMAT = "g3p-fold"
VERSION = 1

logger = logging.getLogger(__name__)


class SavedFolds:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise ModelError(f"Folds cannot be saved in {self._folder}: {error.strerror}.") from error

    def get(self, key: str) -> Outcome | None:
        """The fold saved under a key; None if there is none, or if its file is damaged."""
        path = self._path(key)
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            if record["version"] <= VERSION:
                return _outcome(record, key)
        except (ValueError, LookupError, TypeError, AttributeError):
            logger.info("The saved fold %s is damaged, and will be run again.", path)
            return None
        raise ModelError(
            f"{path} has format version {record['version']}, and this g3p reads up to {VERSION}. "
            "Upgrade g3p, or use another folder."
        )

    def put(self, key: str, outcome: Outcome, about: dict[str, str | int]) -> None:
        """`about` is for a person who opens the file; nothing reads it back."""
        record = {
            "format": FORMAT,
            "version": VERSION,
            "key": key,
            "about": about,
            "measures": {name: None if math.isnan(x) else x for name, x in outcome.measures.items()},
            "warnings": outcome.warnings,
        }
        write_text(self._path(key), json.dumps(record, indent=1) + "\n")

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"


def _outcome(record: dict, key: str) -> Outcome:
    measures = {name: math.nan if x is None else float(x) for name, x in record["measures"].items()}
    if record["format"] != FORMAT or record["key"] != key or not set(MEASURES) <= set(measures):
        raise ValueError("not this fold")
    return Outcome(measures, tuple(map(str, record["warnings"])))
