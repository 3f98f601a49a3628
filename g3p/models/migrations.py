"""The steps that bring a model stored by an earlier release up to today's format, and its digests."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from g3p.records import Document

FRONT_KEYS = ("front", "shorter", "hypervolume", "cloud")
_UNCHECKED_KEYS = ("schema", "tabular", "origin", "members")


def digests(document: Document) -> dict[str, str]:
    """Digests of what a model predicts by, and of its front. The layout of the file does not affect them."""
    parts, others = [document, *document.get("members", ())], (*FRONT_KEYS, *_UNCHECKED_KEYS)
    return {
        "model": _digest([{key: part[key] for key in part if key not in others} for part in parts]),
        "front": _digest([[part.get(key) for key in FRONT_KEYS] for part in parts]),
    }


def _digest(content: Any) -> str:
    plain = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(plain.encode()).hexdigest()[:16]


def _from_version_1(document: Document) -> Document:
    """Version 2 adds keys that have defaults, names the kind of an estimate, and marks weighted cards.

    A column's spelling is what the file shows of it: the missing markers, and the categories that are named.
    The thresholds of version 1 take a workbook's 12% for 0.12, so its reading options now say so.
    """
    document.setdefault("origin", {}).setdefault("reading", {})["percent"] = "fraction"
    if estimate := document.get("origin", {}).get("held_out"):
        estimate["type"] = "classes"
    weighted = document.get("origin", {}).get("settings", {}).get("class_weight") is not None
    for member in document.get("members", [document]):
        if member.get("type") == "scorecard":
            member["weighted"] = weighted
    missing = document.get("origin", {}).get("reading", {}).get("missing", [])
    named = list(_categories_in(document))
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
    if isinstance(document, list):
        return list(map(migrated_conditions, document))
    if not isinstance(document, dict):
        return document
    node = {key: migrated_conditions(part) for key, part in document.items()}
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
                "value": None if name is None else _field(name),
            }
            value |= {key: rest.pop(key) for key in ("where", "window") if key in rest}
            return rest | {"type": "compare", "value": value, "constant": constant}
    return node


def _field(name: Any) -> Document:
    return {"type": "column", "name": name}


MIGRATIONS = (_from_version_1, _from_version_2)
