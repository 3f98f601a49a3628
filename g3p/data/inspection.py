"""What was read from a data set, in a sentence or in full."""

from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.class_names import class_counts, is_numeric
from g3p.data.columns import Column
from g3p.data.drift import cells_of
from g3p.data.reading import Understood
from g3p.data.table import counted

SHOWN_TEXTS = 3


def summary(bags: Bags, y: NDArray[Any] | None) -> str:
    """The size of the data, the columns that were chosen, and the positive class."""
    rows = f"{counted(bags.n_rows, 'row')} and {counted(len(bags.columns), 'column')}"
    if bags.tabular:
        text = f"{rows}, with no bag column."
    else:
        text = f"{counted(len(bags), 'case')} by {bags.reading.get('bag') or 'bag'!r}, with {rows}."
    if len(bags.tables) > 1:
        rows = counted(sum(bags.on(name).n_rows for name in bags.tables), "row")
        text = (
            text.rpartition(" with ")[0]
            + f" with {rows} in {len(bags.tables)} tables, and {len(bags.columns):,} columns."
        )
    if empty := int((_sizes(bags) == 0).sum()):
        text += f" {empty:,} of the cases {'has' if empty == 1 else 'have'} no rows."
    if y is not None and is_numeric(y):
        return f"{text} The label is {bags.reading.get('label')!r}, a number from {y.min():g} to {y.max():g}."
    counts = {} if y is None else class_counts(y)
    if counts:
        text += f" The label is {bags.reading.get('label')!r}."
    if bags.positive is not None:
        share = f" ({counts.get(bags.positive, 0):,} of {len(bags):,})" if counts else ""
        return f"{text} The positive class is {bags.positive!r}{share}."
    if len(counts) > 2:
        return f"{text} Each of its {len(counts)} classes is positive in turn, against the rest."
    return f"{text} It has only one class, {next(iter(counts))!r}." if counts else text


def describe(understood: Understood) -> dict[str, Any]:
    """Everything that `g3p inspect` shows, ready for JSON."""
    bags, sizes = understood.bags, _sizes(understood.bags)
    y, numbers = understood.y, None
    if y is not None and is_numeric(y):
        numbers = {"min": y.min().item(), "median": float(np.median(y)), "max": y.max().item()}
    counts = {} if y is None or numbers else class_counts(y)
    layout = dict(understood.choices["layout"])
    if "decimal" in layout:
        layout["decimal"] = layout["decimal"] or "."
    return {
        "bags": len(bags),
        "instances": sum(bags.on(name).n_rows for name in bags.tables),
        "attributes": len(bags.columns),
        "classes": {str(label): count for label, count in counts.items()},
        "numeric_label": numbers,
        "positive": None if bags.positive is None else str(bags.positive),
        "bag_column": bags.reading["bag"],
        "label_column": bags.reading["label"],
        "time_column": bags.reading.get("time"),
        "as_of": _describe_as_of(bags),
        "ids": len(set(bags.ids.tolist())),
        "empty_bags": int((sizes == 0).sum()),
        "bag_sizes": {"min": int(sizes.min()), "median": float(np.median(sizes)), "max": int(sizes.max())},
        "weighted": bags.weights is not None,
        "columns": [_describe_column(column, bags) for column in bags.columns],
        "own_columns": [column.name for column in bags.columns if column.scope == "bag"],
        **understood.choices,
        "layout": layout,
    }


def _sizes(bags: Bags) -> NDArray[np.int64]:
    return np.sum([bags.on(name).sizes for name in bags.tables], axis=0)


def _describe_as_of(bags: Bags) -> dict[str, Any] | None:
    if bags.as_of is None or bags.time is None:
        return None
    first, last = (bags.time.clock.shown(int(tick)) for tick in (bags.as_of.min(), bags.as_of.max()))
    return {"column": bags.reading.get("as_of"), "min": first, "max": last}


def _describe_column(column: Column, bags: Bags) -> dict[str, Any]:
    """Missing values are counted in rows, but those of a bag table in bags."""
    values, _ = cells_of(column, bags)
    if column.scope == "bag" and not bags.reading.get("bag_table"):
        values = np.repeat(values, bags.sizes)
    present = values[~column.is_missing(values)]
    about = {"name": column.name, "missing": len(values) - len(present)}
    low, high = (present.min().item(), present.max().item()) if len(present) else (None, None)
    match column.kind:
        case "number":
            return about | {"type": "numeric", "min": low, "max": high}
        case "level":
            about |= {"identifier": True} if column.identifier else {}
            return about | {"type": "nominal", "levels": list(column.categories or ())}
        case "text":
            texts = column.categories or ()
            examples = [texts[code] for code in dict.fromkeys(present[:SHOWN_TEXTS].tolist())]
            return about | {"type": "text", "distinct": len(texts), "examples": examples}
        case "time" | "date":
            first, last = (None if end is None else column.clock.shown(int(end)) for end in (low, high))
            unit = {"unit": column.clock.unit} if column.clock.unit else {}
            return about | {"type": column.kind, "min": first, "max": last} | unit
        case _:
            assert_never(column.kind)
