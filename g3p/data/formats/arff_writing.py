"""Writing ARFF as Weka reads it: relational for bags, flat for a plain table."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from g3p.data.bags import Bags, Column
from g3p.data.formats.arff_syntax import quote
from g3p.data.labels import class_counts
from g3p.data.text import spell

BLOCK_CELLS = 1_000_000


def arff_lines(bags: Bags, y: NDArray[Any] | None, *, relation: str, bag: str, label: str) -> Iterator[str]:
    """The lines of the file, without their ends. `bag` and `label` name those two attributes."""
    yield f"@relation {quote(relation)}"
    yield ""
    if bags.tabular:
        yield from map(_declaration, bags.columns)
    else:
        nested = "rows" if "bag" in (bag, label) else "bag"
        yield _declaration(Column(bag, tuple(map(str, bags.ids))))
        yield f"@attribute {nested} relational"
        yield from ("  " + _declaration(column) for column in bags.columns)
        yield f"@end {nested}"
    if y is not None:
        # Weka's multi-instance learners take the second class as the positive one.
        classes = sorted(class_counts(y), key=lambda label: label == bags.positive)
        yield _declaration(Column(label, tuple(map(str, classes))))
    yield ""
    yield "@data"
    rows, weights = _rows(bags), bags.weights
    for place, (name, size) in enumerate(zip(bags.ids, bags.sizes, strict=True)):
        content = "\n".join(islice(rows, size))
        values = [content] if bags.tabular else [quote(str(name)), quote(content, always=True)]
        values += [] if y is None else [quote(str(y[place]))]
        values += [] if weights is None else [f"{{{spell(weights[place])}}}"]
        yield ",".join(values)


def _declaration(column: Column) -> str:
    kind = "numeric" if column.levels is None else "{" + ",".join(map(quote, column.levels)) + "}"
    return f"@attribute {quote(column.name)} {kind}"


def _rows(bags: Bags) -> Iterator[str]:
    step = max(1, BLOCK_CELLS // len(bags.columns))
    values = [bags.values(column.name) for column in bags.columns]
    levels = [
        [*map(quote, column.levels), "?"] if column.levels is not None else None for column in bags.columns
    ]
    for start in range(0, bags.n_rows, step):
        block = (
            _spelt(cells[start : start + step], names) for cells, names in zip(values, levels, strict=True)
        )
        yield from map(",".join, zip(*block, strict=True))


def _spelt(cells: NDArray[Any], levels: list[str] | None) -> Iterable[str]:
    if levels is not None:
        return (levels[code] for code in cells.tolist())
    return ("?" if math.isnan(number) else spell(number) for number in cells.tolist())
