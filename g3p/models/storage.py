"""model.json and its earlier formats. Loading checks every value, notices edits, and runs no code."""

import codecs
import hashlib
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import msgspec

from g3p.errors import G3PError, ModelError, warn
from g3p.files import write_text
from g3p.models.card_model import AnyCard
from g3p.models.card_text import data_of, is_card, paragraphs
from g3p.models.model import Model, members_of
from g3p.records import Document, Format, decode, encode

_FRONT_KEYS = ("front", "shorter", "hypervolume", "cloud")
_UNCHECKED_KEYS = ("schema", "tabular", "origin", "members")
FILE_NAME, TEXT_NAME = "model.json", "rules.txt"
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
        model = _model_from(content, file.suffix.lower() != ".json")
    except G3PError as error:
        raise type(error)(f"Cannot load {file}. {error}") from None
    if (text := Path(path, TEXT_NAME)).is_file() and not _says(text, model) and not was_edited(file):
        raise ModelError(
            f"{text} has been edited, and is no longer the model in {file}. Name one of these two files in "
            "place of the folder."
        )
    return model


def was_edited(file: Path) -> bool:
    """Whether a model's file was changed after it was saved."""
    try:
        document = FORMAT.read(file.read_bytes())
        return document.pop("digests", None) not in (None, digests(document))
    except (OSError, G3PError):
        return True


def _says(file: Path, model: Model) -> bool:
    """Whether a text is this model's, however it is laid out and whatever its comments."""
    text = file.read_text("utf-8-sig", errors="replace")
    if "# Scorecard for " in text and not is_card(text):  # release 1.0 wrote a card as comments
        return True
    said = _words(_statements(model))
    with suppress(ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        data = re.search(r'(?m)^Data:(.*"respected":.*)', text)  # earlier releases wrote another line
        if data and json.loads(data[1]) != data_of(model):
            return False
        if _words(text) == said:  # which spares the wait for the parser
            return True
        from g3p.models.card_parser import parse_card
        from g3p.rules.parsing import parse_rule

        rules = (str(parse_rule(each)) for each in re.split(r"(?m)^(?=IF )", text) if _words(each))
        return _words(_statements(parse_card(text)) if is_card(text) else "\n".join(rules)) == said
    return False


def _statements(model: Model) -> str:
    if not isinstance(members_of(model)[0], AnyCard):
        return "\n".join(map(str, model.rules))
    lines = (each for card in members_of(model) for each in paragraphs(card, card is not model))
    return "\n".join(map("\n".join, lines))


def _words(text: str) -> list[str]:
    """Without the comments, the layout and the line of reading options."""
    return list(filter(None, re.findall(r'(?m)#.*|^Data:.*|("(?:\\.|[^"\\\n])*"|[^\s"#]+)', text)))


def model_json(model: Model) -> str:
    document = encode(model)
    return FORMAT.text(document | {"digests": digests(document)})


def model_schema() -> Document:
    """The JSON Schema of model.json."""
    schema = msgspec.json.schema(Model)
    stamp = {"format": {"const": FORMAT.name}, "version": {"const": FORMAT.version}}
    for kind in get_args(Model):
        schema["$defs"][kind.__name__]["properties"] |= stamp | {"digests": {"type": "object"}}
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
    model = decode(document, Model)
    if isinstance(saved, dict):
        edited = {part for part, digest in digests(document).items() if saved.get(part) != digest}
    else:  # the only sign of an edit is then a rule that is no longer on its front
        strayed = any(each.candidates and each.chosen is None for each in members_of(model))
        edited = {"model"} if strayed and model.origin.held_out else set()
    if not edited:
        return model
    warn(
        "The model's file was edited after it was saved, so the held-out and training figures of what "
        "changed are dropped. Score it on data that had no part in the edit."
    )
    return decode(_without_stale_figures(encode(model), edited), Model)


def _without_stale_figures(document: Document, edited: set[str]) -> Document:
    """A single rule has no figures of its own: it has those of the candidate that it equals, if any."""
    for part in [document, *document.get("members", ())]:
        if "front" in edited:
            part |= {key: [] for key in _FRONT_KEYS if key in part}
        if "model" in edited:
            part["origin"]["held_out"] = None
            for each in part.get("concepts", ()):
                each |= {key: None for key in ("counts", "agreement") if key in each}
            for each in part.get("variables", ()):
                each |= {"cases": [], "rates": []}
            (part.get("boosting") or {}).pop("accuracy", None)
    return document


def _card_from(content: bytes) -> Model:
    from g3p.models.card_parser import parse_card  # predicting from JSON needs no parser

    with suppress(UnicodeDecodeError):
        if is_card(text := content.decode("utf-8-sig")):
            return parse_card(text)
    raise ModelError("It is neither a model's JSON nor a card's text in UTF-8. Give the run's folder.")


def digests(document: Document) -> dict[str, str]:
    """Digests of what a model predicts by, and of its front. The layout of the file does not affect them."""
    parts, others = [document, *document.get("members", ())], (*_FRONT_KEYS, *_UNCHECKED_KEYS)
    return {
        "model": _digest([{key: part[key] for key in part if key not in others} for part in parts]),
        "front": _digest([[part.get(key) for key in _FRONT_KEYS] for part in parts]),
    }


def _digest(content: Any) -> str:
    plain = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(plain.encode()).hexdigest()[:16]


def _from_version_1(document: Document) -> Document:
    """Version 2 adds keys that have defaults, names the kind of an estimate, and marks weighted cards.

    A column's spelling is what the file shows of it: the missing markers, and the categories that are named.
    The thresholds of version 1 take a workbook's 12% for 0.12, so its reading options now say so.
    """
    origin = document.setdefault("origin", {})
    origin.setdefault("reading", {})["percent"] = "fraction"
    if estimate := origin.get("held_out"):
        estimate["type"] = "classes"
    for member in document.get("members", [document]):
        if member.get("type") == "scorecard":
            member["weighted"] = origin.get("settings", {}).get("class_weight") is not None
    missing, named = origin["reading"].get("missing", []), list(_categories_in(document))
    for column in document.get("schema", []):
        categories = sorted({category for name, category in named if name == column["name"]})
        column["spelling"] = {"missing": missing, "levels": categories}
    return document


def _categories_in(part: Any) -> Iterator[tuple[str, str]]:
    """Each column and category that a part of a version 1 document names."""
    if isinstance(part, dict) and "column" in part:
        costs = (category for category, _ in part.get("costs", ()))
        values = (*part.get("levels", ()), part.get("level"), part.get("value"), *costs)
        yield from ((part["column"], value) for value in values if isinstance(value, str))
    elif isinstance(part, dict | list):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _categories_in(each)


def _from_version_2(document: Document) -> Document:
    """Version 3 separates values from conditions, and makes each line of a card a variable.

    A digest that matched the file is renewed, and no other.
    A model that release 1.0.0 fitted, and a later one saved again, still takes a workbook's 12% for 0.12.
    """
    if document.get("origin", {}).get("versions", {}).get("g3p") == "1.0.0":
        document["origin"].setdefault("reading", {})["percent"] = "fraction"
    saved = document.pop("digests", None)
    migrated = migrated_conditions(document)
    for member in migrated.get("members", [migrated]):
        for card in (each for each in (member, *member.get("front", ())) if "items" in each):
            card["variables"] = list(map(_variable, card.pop("items")))
    if isinstance(saved, dict):
        before, after = digests(document), digests(migrated)
        migrated["digests"] = {part: after[part] for part in after if saved.get(part) == before[part]}
    return migrated


def _variable(item: Document) -> Document:
    """A line's counts took the class that it speaks for as the positive one."""
    points, counts = item["points"], item.get("counts")
    variable = {"subject": item["rule"]["condition"], "points": [type(points)(0), points]}
    if not counts:
        return variable | ({} if item.get("cases") is None else {"cases": [None, item["cases"]]})
    cases = [counts["tn"] + counts["fn"], counts["tp"] + counts["fp"]]
    positives = [counts["fn"], counts["tp"]] if points > 0 else [counts["tn"], counts["fp"]]
    rates = [float(f"{some / n:.9g}") if n else None for some, n in zip(positives, cases, strict=True)]
    return variable | {"cases": cases, "rates": rates}


def migrated_conditions(document: Any) -> Any:
    """A copy of any JSON in which the conditions of model formats 1 and 2 have become today's nodes."""
    return json.loads(json.dumps(document), object_hook=_migrated_node)


def _migrated_node(node: Document) -> Document:
    match node:
        case {"type": "comparison", "column": name, "value": constant, **rest}:
            return rest | {"type": "compare", "value": _field(name), "constant": constant}
        case {"type": "one-of", "column": name, "levels": categories, **rest}:
            return rest | {"type": "in", "value": _field(name), "categories": categories}
        case {"type": "between" | "is-missing" | "contains" as tag, "column": name, **rest}:
            return rest | {"type": tag, "value": _field(name)}
        case {"type": "nominal", "level": category, **rest}:
            return rest | {"type": "categorical", "category": category}
        case {"type": "summary", "statistic": function, "column": name, "value": constant, **rest}:
            value = {
                "type": "aggregate",
                "function": function,
                "value": name if name is None else _field(name),
            }
            value |= {key: rest.pop(key) for key in ("where", "window") if key in rest}
            return rest | {"type": "compare", "value": value, "constant": constant}
    return node


def _field(name: Any) -> Document:
    return {"type": "column", "name": name}


FORMAT = Format("g3p-model", (_from_version_1, _from_version_2))
