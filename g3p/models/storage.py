"""model.json. Loading checks every value and runs no code."""

import codecs
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from g3p.errors import G3PError, G3PWarning, ModelError
from g3p.files import write_text
from g3p.models.edits import digests, without_stale_figures
from g3p.models.model import Model
from g3p.records import Document, Format, decode, encode


def _from_version_1(document: Document) -> Document:
    """Version 2 adds keys that have defaults, names the kind of an estimate, and marks weighted cards.

    A column's spelling is what the file shows of it: the missing markers, and the levels that are named.
    The thresholds of version 1 take a workbook's 12% for 0.12, so its reading options now say so.
    """
    document.setdefault("origin", {}).setdefault("reading", {})["percent"] = "fraction"
    if estimate := document.get("origin", {}).get("held_out"):
        estimate["type"] = "classes"
    weighted = document.get("origin", {}).get("settings", {}).get("class_weight") is not None
    for member in document.get("members", [document]):
        if member.get("type") == "scorecard":
            member["weighted"] = weighted
    missing, named = (
        document.get("origin", {}).get("reading", {}).get("missing", []),
        list(_levels_in(document)),
    )
    for column in document.get("schema", []):
        levels = sorted({level for name, level in named if name == column["name"]})
        column["spelling"] = {"missing": missing, "levels": levels}
    return document


def _levels_in(part: Any) -> Iterator[tuple[str, str]]:
    """Each column and level that a part of a version 1 document names."""
    if isinstance(part, dict) and "column" in part:
        costs = (level for level, _ in part.get("costs", ()))
        values = (*part.get("levels", ()), part.get("level"), part.get("value"), *costs)
        yield from ((part["column"], value) for value in values if isinstance(value, str))
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _levels_in(each)


def _from_version_2(document: Document) -> Document:
    """Version 3 adds keys that have defaults."""
    return document


FORMAT = Format("g3p-model", migrations=(_from_version_1, _from_version_2))
FILE_NAME = "model.json"
MAX_BYTES = 128 * 2**20


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model to a file, or to model.json in a folder that exists."""
    write_text(_file(path), model_json(model))


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model from its file, from a card's text, or from a run's folder."""
    file = _file(path)
    if not file.exists():
        raise ModelError(f"There is no model at {file}.")
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    try:
        return _model_from(content, file.suffix.lower() != ".json")
    except G3PError as error:
        raise type(error)(f"Cannot load {file}. {error}") from None


def model_json(model: Model) -> str:
    document = encode(model)
    return FORMAT.text(document | {"digests": digests(document)})


def model_schema() -> Document:
    """The JSON Schema of model.json."""
    schema = msgspec.json.schema(Model)
    stamp = {"format": {"const": FORMAT.name}, "version": {"const": FORMAT.version}}
    for kind in schema["anyOf"]:
        schema["$defs"][kind["$ref"].rpartition("/")[2]]["properties"] |= stamp | {
            "digests": {"type": "object"}
        }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "required": list(stamp)} | schema


def _file(path: str | os.PathLike[str]) -> Path:
    return Path(path, FILE_NAME) if Path(path).is_dir() else Path(path)


def _model_from(content: bytes, may_be_text: bool) -> Model:
    if len(content) > MAX_BYTES:
        raise ModelError(f"It is larger than {MAX_BYTES // 2**20} MiB, the limit for a model.")
    if may_be_text and not content.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"{"):
        return _card_from(content)
    document = FORMAT.read(content)
    saved = document.pop("digests", None)
    stored = decode(document, Model)
    if (model := without_stale_figures(stored, document, saved)) is not stored:
        message = (
            "The model's file was edited after it was saved, so the held-out and training figures of what "
            "changed are dropped. Score it on data that had no part in the edit."
        )
        warnings.warn(message, G3PWarning, stacklevel=4)
    return model


def _card_from(content: bytes) -> Model:
    from g3p.models.card_text import is_card, parse_card  # predicting from JSON needs no parser

    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ModelError("It is neither a model's JSON nor UTF-8 text. Save a card again as UTF-8.") from None
    if not is_card(text):
        raise ModelError("It is neither a model's JSON nor a card's text. Give the run's folder.")
    return parse_card(text)
