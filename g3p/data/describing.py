"""What was understood of a data set, in a sentence or in full."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Column
from g3p.data.labels import class_counts
from g3p.data.reading import Understood


def summary(bags: Bags, y: NDArray[Any] | None) -> str:
    """The size of the data, the columns that were chosen, and the positive class."""
    rows = f"{counted(bags.n_rows, 'row')} and {counted(len(bags.columns), 'attribute')}"
    if bags.tabular:
        text = f"{rows}, with no bag column."
    else:
        text = f"{counted(len(bags), 'bag')} by {bags.reading.get('bag') or 'bag'!r}, with {rows}."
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
    bags, sizes = understood.bags, understood.bags.sizes
    counts = {} if understood.y is None else class_counts(understood.y)
    layout = dict(understood.layout)
    if "decimal" in layout:
        layout["decimal"] = layout["decimal"] or "."
    return {
        "bags": len(bags),
        "instances": bags.n_rows,
        "attributes": len(bags.columns),
        "classes": {str(label): count for label, count in counts.items()},
        "positive": None if bags.positive is None else str(bags.positive),
        "bag_column": bags.reading["bag"],
        "label_column": bags.reading["label"],
        "bag_sizes": {"min": int(sizes.min()), "median": float(np.median(sizes)), "max": int(sizes.max())},
        "weighted": bags.weights is not None,
        "layout": layout,
        "columns": [_describe_column(column, bags.values(column.name)) for column in bags.columns],
        "set_aside": dict(understood.set_aside),
    }


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe_column(column: Column, values: NDArray[Any]) -> dict[str, Any]:
    present = values[~column.is_missing(values)]
    about = {"name": column.name, "missing": len(values) - len(present)}
    if column.kind == "level":
        return about | {"type": "nominal", "levels": list(column.codes)}
    low, high = (float(present.min()), float(present.max())) if len(present) else (None, None)
    return about | {"type": "numeric", "min": low, "max": high}
