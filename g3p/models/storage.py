"""model.json. Loading checks every value and runs no code."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

from g3p.errors import ModelError
from g3p.files import write_text
from g3p.models.model import Model
from g3p.models.storage_codec import decode, encode

FORMAT = "g3p-model"
VERSION = 1
FILE_NAME = "model.json"
MAX_BYTES = 128 * 2**20


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model to a file, or to model.json in a folder that exists."""
    write_text(_file(path), model_json(model))


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model from its file, or from a run's folder."""
    file = _file(path)
    if not file.exists():
        raise ModelError(f"There is no model at {file}.")
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    try:
        return _model_from(content)
    except ModelError as error:
        raise ModelError(f"Cannot load {file}. {error}") from None


def model_json(model: Model) -> str:
    document = {"format": FORMAT, "version": VERSION} | encode(model)
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False, default=str) + "\n"


def _file(path: str | os.PathLike[str]) -> Path:
    return Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)


def _model_from(content: bytes) -> Model:
    if len(content) > MAX_BYTES:
        raise ModelError(f"It is larger than {MAX_BYTES // 2**20} MiB, the limit for a model.")
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise ModelError("It is nested too deeply to be a model.") from None
    except ValueError as error:
        raise ModelError(f"It is damaged, or is not a model's JSON: {error}.") from None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise ModelError(f'It is not a g3p model: it lacks "format": "{FORMAT}".')
    version = document.pop("version", None)
    if type(version) is not int or version < 1:
        raise ModelError("Its format version is missing or damaged.")
    if version > VERSION:
        raise ModelError(f"It has format version {version}, and this g3p reads up to {VERSION}. Upgrade g3p.")
    return decode(document)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(merged := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is repeated")
    return merged
