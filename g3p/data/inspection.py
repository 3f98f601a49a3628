"""What was read from a data set, in a sentence or in full."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.class_names import class_counts, is_numeric
from g3p.data.columns import Column
from g3p.data.drift import cells_of
from g3p.data.findings import Findings, tell
from g3p.data.grouping import REASONS
from g3p.data.options import WEIGHT_NAME
from g3p.data.reading import Understood
from g3p.data.table import counted, notice

SHOWN_TEXTS = 3
_TYPES = {"number": "numeric", "level": "nominal"}


def short_name(source: str) -> str:
    return Path("stdin" if source == "-" else re.sub(r"\.(gz|bz2|xz|zip)$", "", source)).stem


def announce(source: str, bags: Bags, y: NDArray[Any] | None) -> None:
    """Say what was read: the size of the data, the columns that were chosen, and the positive class."""
    bag = None if bags.tabular else bags.reading.get("bag") or "bag"
    about = short_name(source), bag, bags.positive, len(bags.tables)
    tell(
        _say_summary,
        *about,
        found=_counts(bags, y) + Findings(columns=len(bags.columns), label=bags.reading.get("label")),
    )
    if bags.weights is not None:
        weight = bags.reading.get("weight_column") or WEIGHT_NAME
        notice(f"The cases are weighted by {weight!r}. --weight-column none overrides that.")


def _counts(bags: Bags, y: NDArray[Any] | None) -> Findings:
    rows = sum(bags.on(name).n_rows for name in bags.tables)
    found = Findings({"bags": len(bags), "instances": rows, "empty_bags": int((_sizes(bags) == 0).sum())})
    if y is None or not len(y):
        return found + Findings({"unlabelled": len(bags)})
    return found + (_ends("label", y) if is_numeric(y) else Findings({"classes": Counter(class_counts(y))}))


def _say_summary(name: str, bag: str | None, positive: Any, tables: int, found: Findings) -> None:
    counts, columns = found.counts, counted(found.least["columns"], "column")
    rows = counted(counts["instances"], "row") + (f" in {tables} tables," if tables > 1 else "")
    said = [f"{rows} and {columns}, with no bag column."]
    if bag is not None:
        said = [f"{counted(counts['bags'], 'case')} by {bag!r}, with {rows} and {columns}."]
    if empty := counts["empty_bags"]:
        said.append(f"{empty:,} of the cases {'has' if empty == 1 else 'have'} no rows.")
    classes, span = ({}, None) if counts["unlabelled"] else (counts["classes"] or {}, _span(found, "label"))
    if span or classes:
        said.append(
            f"The label is {found.least.get('label')!r}"
            + (", a number from {:g} to {:g}.".format(*span) if span else ".")
        )
    if positive is not None:
        share = f" ({classes.get(positive, 0):,} of {counts['bags']:,})" if classes else ""
        said.append(f"The positive class is {positive!r}{share}.")
    elif len(classes) > 2:
        said.append(f"Each of its {len(classes)} classes is positive in turn, against the rest.")
    elif classes:
        said.append(f"It has only one class, {next(iter(classes))!r}.")
    notice(f"{name}: {' '.join(said)}")


def census(understood: Understood) -> Findings:
    """The counts behind `describe`, which add up over the parts of large data."""
    bags, y = understood.bags, understood.y
    counts: dict[Any, Any] = {"ids": len(set(bags.ids.tolist())), "sizes": Counter(_sizes(bags).tolist())}
    counts["rows_left_out"] = Counter(understood.choices["rows_left_out"])
    counts["numbers"] = Counter(y.tolist() if y is not None and is_numeric(y) else ())
    found = _counts(bags, y) + _ends("as_of", bags.as_of)
    for column in bags.columns:
        values, _ = cells_of(column, bags)
        # Missing values are counted in rows, but those of a bag table in bags.
        if column.scope == "bag" and not bags.reading.get("bag_table"):
            values = np.repeat(values, bags.sizes)
        present = values[~column.is_missing(values)]
        counts[column.name, "missing"] = len(values) - len(present)
        if column.kind == "level":
            counts[column.name, "levels"] = Counter(column.categories)
        elif column.kind == "text":  # the texts themselves would not fit
            counts[column.name, "distinct"] = [len(column.categories or ())]
        else:
            found.least |= _ends(f"column {column.name}", present).least
    return found + Findings(counts)


def describe(understood: Understood, found: Findings | None = None) -> dict[str, Any]:
    """Everything that `g3p inspect` shows, ready for JSON. Beside a sample, `found` is the whole's census."""
    bags, found = understood.bags, found or census(understood)
    counts, layout, as_of = found.counts, dict(understood.choices["layout"]), None
    if "decimal" in layout:
        layout["decimal"] = layout["decimal"] or "."
    if bags.time is not None and (span := _span(found, "as_of")):
        first, last = map(bags.time.clock.shown, span)
        as_of = {"column": bags.reading.get("as_of"), "min": first, "max": last}
    return {
        **{name: counts[name] for name in ("bags", "instances", "ids", "empty_bags")},
        "attributes": len(bags.columns),
        "classes": {str(label): count for label, count in sorted(dict(counts["classes"] or {}).items())},
        "numeric_label": _spread(counts["numbers"]) if counts["numbers"] else None,
        "positive": None if bags.positive is None else str(bags.positive),
        "bag_column": bags.reading["bag"],
        "label_column": bags.reading["label"],
        "time_column": bags.reading.get("time"),
        "as_of": as_of,
        "bag_sizes": _spread(counts["sizes"]),
        "weighted": bags.weights is not None,
        "columns": [_describe_column(column, bags, found) for column in bags.columns],
        "own_columns": [column.name for column in bags.columns if column.scope == "bag"],
        "set_aside": {column.name: reason for column, reason in bags.exclusions.items()},
        **understood.choices,
        "rows_left_out": {reason: count for reason in REASONS if (count := counts["rows_left_out"][reason])},
        "layout": layout,
    }


def _describe_column(column: Column, bags: Bags, found: Findings) -> dict[str, Any]:
    name, counts = column.name, found.counts
    about = {"name": name, "missing": counts[name, "missing"], "type": _TYPES.get(column.kind, column.kind)}
    if column.kind == "level":
        about |= {"identifier": True} if column.identifier else {}
        return about | {"levels": sorted(counts[name, "levels"])}
    if column.kind == "text":
        codes, (most, *others) = cells_of(column, bags)[0], sorted(counts[name, "distinct"], reverse=True)
        examples = list(dict.fromkeys(column.decoded(codes[codes >= 0][:SHOWN_TEXTS])))
        return about | {"distinct": most, "examples": examples} | ({"at_least": True} if others else {})
    low, high = (span := _span(found, f"column {name}")) or (None, None)
    if column.kind != "number" and span:
        low, high = (column.clock.shown(int(end)) for end in span)
    return about | {"min": low, "max": high} | ({"unit": column.clock.unit} if column.clock.unit else {})


def _sizes(bags: Bags) -> NDArray[np.int64]:
    return np.sum([bags.on(name).sizes for name in bags.tables], axis=0)


def _ends(name: str, values: Any) -> Findings:
    if values is None or not len(values):
        return Findings()
    return Findings(None, **{f"min {name}": values.min().item(), f"max {name}": -values.max().item()})


def _span(found: Findings, name: str) -> Any:
    return (found.least[f"min {name}"], -found.least[f"max {name}"]) if f"min {name}" in found.least else None


def _spread(counts: Counter[Any]) -> dict[str, Any]:
    rising = sorted(counts)
    ends = np.cumsum([counts[each] for each in rising])
    middles = np.array(rising)[np.searchsorted(ends, [(ends[-1] + 1) // 2, ends[-1] // 2 + 1])]
    return {"min": rising[0], "median": float(middles.mean()), "max": rising[-1]}
