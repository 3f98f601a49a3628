"""Writing ARFF as Weka reads it: relational for bags, flat for a plain table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, assert_never

import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.clock import MICROSECONDS
from g3p.data.columns import Column
from g3p.data.formats.arff_syntax import quote
from g3p.data.labels import class_counts, is_numeric
from g3p.data.text import spell

BLOCK_CELLS = 1_000_000
Cells = Mapping[Column, NDArray[Any]]  # per row


def arff_lines(
    bags: Bags,
    cells: Cells,
    ids: Sequence[Any],
    y: NDArray[Any] | None,
    *,
    relation: str,
    bag: str,
    label: str,
) -> Iterator[str]:
    """The lines of the file, without their ends. `bag` and `label` name those two attributes."""
    declarations = [f"@attribute {quote(column.name)} {_type(column, cells[column])}" for column in cells]
    yield f"@relation {quote(relation)}"
    yield ""
    if bags.tabular:
        yield from declarations
    else:
        nested = "rows" if "bag" in (bag, label) else "bag"
        yield f"@attribute {quote(bag)} {_listed(ids)}"
        yield f"@attribute {nested} relational"
        yield from ("  " + declaration for declaration in declarations)
        yield f"@end {nested}"
    if y is not None:
        # Weka's multi-instance learners take the second class as the positive one.
        classes = sorted(class_counts(y), key=lambda label: label == bags.positive)
        yield f"@attribute {quote(label)} {'numeric' if is_numeric(y) else _listed(classes)}"
    yield ""
    yield "@data"
    rows, weights = _rows(cells, bags.n_rows), bags.weights
    for place, (name, size) in enumerate(zip(ids, bags.sizes, strict=True)):
        content = "\n".join(islice(rows, size))
        values = [content] if bags.tabular else [quote(str(name)), quote(content, always=True)]
        values += [] if y is None else [quote(str(y[place]))]
        values += [] if weights is None else [f"{{{spell(weights[place])}}}"]
        yield ",".join(values)


def _listed(levels: Iterable[Any]) -> str:
    return "{" + ",".join(quote(str(level)) for level in levels) + "}"


def _type(column: Column, cells: NDArray[Any]) -> str:
    match column.kind:
        case "number":
            return "numeric"
        case "level":
            return _listed(column.codes)
        case "text":
            return "string"
        case "time" | "date":
            if not column.clock.dated:
                return "numeric"
            pattern = "yyyy-MM-dd HH:mm:ss" + "XXX" * column.clock.zoned
            # Java's patterns end at milliseconds, and would misread six digits.
            return "string" if (cells % MICROSECONDS > 0).any() else f"date {quote(pattern)}"
        case _:
            assert_never(column.kind)


def _rows(cells: Cells, count: int) -> Iterator[str]:
    step = max(1, BLOCK_CELLS // len(cells))
    for start in range(0, count, step):
        block = (_spelt(column.decoded(each[start : start + step])) for column, each in cells.items())
        yield from map(",".join, zip(*block, strict=True))


def _spelt(cells: Any) -> list[str]:
    codes, distinct = pd.factorize(cells)
    words = [*(quote(spell(cell)) for cell in distinct.tolist()), "?"]
    return [words[code] for code in codes.tolist()]
