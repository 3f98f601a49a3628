"""What was read from a data set, in a sentence or in full."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from g3p.arrays import Array, Integers
from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.data.drift import cells_of, ends_of
from g3p.data.labels import class_counts, is_numeric
from g3p.data.options import WEIGHT_NAME
from g3p.data.reading import Understood
from g3p.errors import Findings, counted, listing, notice, tell

SHOWN_TEXTS = 3
_TYPES = {"number": "numeric", "level": "nominal"}


def short_name(source: str) -> str:
    return Path("stdin" if source == "-" else re.sub(r"\.(gz|bz2|xz|zip)$", "", source)).stem


def announce(source: str, bags: Bags, y: Array | None) -> None:
    """Say what was read: the size of the data, the columns that were chosen, and the positive class."""
    bag = None if bags.tabular else bags.reading.get("bag") or "bag"
    found = _counts(bags, y) + Findings(columns=len(bags.columns), label=bags.reading.get("label"))
    tell(_say_summary, short_name(source), bag, bags.positive, len(bags.tables), found=found)
    if bags.weights is not None:
        weight = bags.reading.get("weight_column") or WEIGHT_NAME
        notice(f"The cases are weighted by {weight!r}. --weight-column none overrides that.")


def _counts(bags: Bags, y: Array | None) -> Findings:
    rows, empty = sum(bags.on(name).n_rows for name in bags.tables), int((_sizes(bags) == 0).sum())
    counts: Any = {"bags": len(bags), "instances": rows, "empty_bags": empty}
    counts["unlabelled"] = len(bags) if y is None else 0
    counts["classes"] = Counter({} if y is None or is_numeric(y) else class_counts(y))
    return Findings(counts | {"label ends": ends_of(y) if is_numeric(y) else []})


def _say_summary(name: str, bag: str | None, positive: Any, tables: int, found: Findings) -> None:
    counts, columns, label = found.counts, counted(found.least["columns"], "column"), found.least.get("label")
    rows = counted(counts["instances"], "row") + (f" in {tables} tables," if tables > 1 else "")
    said = f"{rows} and {columns}, with no bag column."
    if bag is not None:
        said = f"{counted(counts['bags'], 'case')} by {bag!r}, with {rows} and {columns}."
    if empty := counts["empty_bags"]:
        said += f" {empty:,} of the cases {'has' if empty == 1 else 'have'} no rows."
    classes, numbers = ({}, {}) if counts["unlabelled"] else (counts["classes"], counts["label ends"])
    if numbers:
        said += f" The label is {label!r}, a number from {min(numbers):g} to {max(numbers):g}."
    elif classes and positive is not None:
        share = f"{classes[positive]:,} of {counts['bags']:,}"
        said += f" The label is {label!r}. The positive class is {positive!r} ({share})."
    elif classes:
        said += f" The label is {label!r}, with the classes {listing(sorted(classes))}."
    notice(f"{name}: {said}")


def census(understood: Understood) -> Findings:
    """The counts behind `describe`, which add up over the parts of large data."""
    bags, y, choices = understood
    counts: dict[Any, Any] = {"ids": len(set(bags.ids.tolist())), "as_of": ends_of(bags.as_of)}
    counts["rows_left_out"] = Counter(choices.get("rows_left_out"))
    counts["sizes"] = Counter(_sizes(bags).tolist())
    counts["numbers"] = Counter(y.tolist() if y is not None and is_numeric(y) else ())
    for column in bags.columns:
        # Missing values are counted in rows, but those of a bag table in cases.
        values = cells_of(column, bags) if bags.reading.get("bag_table") else bags.values(column.name)
        present = values[~column.is_missing(values)]
        counts[column.name, "missing"] = len(values) - len(present)
        summary = Counter(column.categories) if column.kind == "level" else ends_of(present)
        counts[column.name, "values"] = summary
    return _counts(bags, y) + Findings(counts)


def describe(understood: Understood, found: Findings | None = None) -> dict[str, Any]:
    """Everything that `g3p inspect` shows, ready for JSON. Beside a sample, `found` is the whole's census."""
    (bags, _, choices), counts, as_of = understood, (found or census(understood)).counts, None
    layout = choices["layout"]
    if bags.time is not None and counts["as_of"]:
        as_of = {"column": bags.reading.get("as_of")} | _span(bags.time, counts["as_of"])
    return {
        **{name: counts[name] for name in ("bags", "instances", "ids", "empty_bags")},
        "attributes": len(bags.columns),
        "classes": {str(label): count for label, count in sorted(counts["classes"].items())},
        "numeric_label": _spread(counts["numbers"]) if counts["numbers"] else None,
        "positive": None if bags.positive is None else str(bags.positive),
        **{f"{role}_column": bags.reading.get(role) for role in ("bag", "label", "time")},
        "as_of": as_of,
        "bag_sizes": _spread(counts["sizes"]),
        "weighted": bags.weights is not None,
        "columns": [_describe_column(column, bags, counts) for column in bags.columns],
        "own_columns": [column.name for column in bags.columns if column.scope == "bag"],
        "set_aside": {column.name: reason for column, reason in bags.exclusions.items()},
        **choices,
        "rows_left_out": dict(sorted((+counts["rows_left_out"]).items())),
        "layout": layout | ({"decimal": layout["decimal"] or "."} if "decimal" in layout else {}),
    }


def _describe_column(column: Column, bags: Bags, counts: Any) -> dict[str, Any]:
    name, values = column.name, counts[column.name, "values"]
    about = {"name": name, "missing": counts[name, "missing"], "type": _TYPES.get(column.kind, column.kind)}
    if column.kind == "level":
        return about | ({"identifier": True} if column.identifier else {}) | {"levels": sorted(values)}
    if column.kind == "text":
        codes, texts = cells_of(column, bags), column.categories or ()
        return about | {"examples": [texts[code] for code in dict.fromkeys(codes[codes >= 0][:SHOWN_TEXTS])]}
    return about | _span(column, values) | ({"unit": column.clock.unit} if column.clock.unit else {})


def _sizes(bags: Bags) -> Integers:
    return np.sum([bags.on(name).sizes for name in bags.tables], axis=0)


def _span(column: Column, ends: list[Any]) -> dict[str, Any]:
    shown = float if column.kind == "number" else lambda tick: column.clock.shown(int(tick))
    return {"min": shown(min(ends)), "max": shown(max(ends))} if ends else {"min": None, "max": None}


def _spread(counts: Counter[Any]) -> dict[str, Any]:
    values = np.repeat(list(counts), list(counts.values()))
    return {"min": min(counts), "median": float(np.median(values)), "max": max(counts)}
