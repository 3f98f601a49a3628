"""Weka's ARFF, flat or relational, dense or sparse; and KEEL's `.dat`, which is a dialect of it."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from g3p.data.formats.arff_syntax import (
    parse_attribute,
    split_sparse,
    split_values,
    split_weight,
    without_comment,
)
from g3p.data.formats.declared import Attribute, Cell, LineError, Rows
from g3p.data.formats.source import TextSource
from g3p.data.options import WEIGHT_NAME
from g3p.data.table import Table, listing
from g3p.errors import DataError

log = logging.getLogger(__name__)


def is_arff(text: TextSource) -> bool:
    with text.open() as file:
        first = next((line for line in map(str.strip, text.lines(file)) if line and line[0] != "%"), "")
    return first.lower().startswith(("@relation", "@attribute"))


def arff_table(text: TextSource) -> Table:
    name = text.source.name
    reader: _Header | _Body = _Header(name)
    with text.open() as file:
        for number, line in enumerate(map(without_comment, text.lines(file)), 1):
            try:
                reader = reader.read(line, number) if line else reader
            except LineError as error:
                raise DataError(f"{name}, line {number}: {error}") from None
    if isinstance(reader, _Header):
        raise DataError(f"{name} ends at line {number}, before @data. Is the file truncated?")
    return reader.table(text.encoding)


class _Header:
    def __init__(self, source: str) -> None:
        self.source = source
        self.attributes: list[Attribute] = []
        self.inputs: list[Cell] = []  # KEEL's
        self.outputs: list[Cell] = []
        self._open: Attribute | None = None  # the relational attribute that is being declared

    def read(self, line: str, _: int) -> "_Header | _Body":
        keyword, rest = [*line.split(maxsplit=1), ""][:2]
        match keyword.lower():
            case "@attribute":
                self._declare(parse_attribute(rest))
            case "@end":
                self._open = None
            case "@output" | "@outputs":
                self.outputs += split_values(rest)
            case "@input" | "@inputs":
                self.inputs += split_values(rest)
            case "@data":
                if self._open or not self.attributes:
                    raise LineError("@data comes before the attributes are fully declared.")
                return _Body(self)
            case "@relation":
                pass
            case _:
                raise LineError(f"expected @attribute or @data, not {keyword[:40]!r}.")
        return self

    def _declare(self, attribute: Attribute) -> None:
        relational = attribute.kind == "relational"
        if relational and any(other.kind == "relational" for other in self.attributes):
            raise LineError("only one attribute can be relational: the one that holds a bag's rows.")
        (self._open.inner if self._open else self.attributes).append(attribute)
        if relational:
            self._open = attribute


class _Body:
    """The lines after @data. In a relational file each is a bag, whose rows are lines within one value."""

    def __init__(self, header: _Header) -> None:
        self.header, declared = header, header.attributes
        self.nested = next((place for place, one in enumerate(declared) if one.kind == "relational"), None)
        self.outer = Rows(declared, header.source)
        self.inner = self.outer if self.nested is None else Rows(declared[self.nested].inner, header.source)
        self.sizes: list[int] = []
        self.weights: list[float] = []
        self.weighted = False

    def read(self, line: str, number: int) -> "_Body":
        line, weight = split_weight(line)
        self.weighted |= weight is not None
        self.weights.append(Attribute(WEIGHT_NAME, "numeric").encode(weight or "1"))
        if self.nested is None:
            _add(self.outer, line, number)
            return self
        sparse = line.startswith("{")
        cells = (
            split_sparse(line) if sparse else dict(enumerate(split_values(line, len(self.outer.attributes))))
        )
        content, cells[self.nested] = cells.get(self.nested) or "", None
        if sparse:
            self.outer.add_sparse(cells, number)
        else:
            self.outer.add(list(cells.values()), number)
        rows = [row for row in map(str.strip, content.split("\n")) if row]
        if not rows:
            raise LineError(f"bag {cells.get(0)!r} is empty. A bag needs at least one row.")
        for row in rows:
            _add(self.inner, split_weight(row)[0], number)
        self.sizes.append(len(rows))
        return self

    def table(self, encoding: str) -> Table:
        if not len(self.inner):
            raise DataError(f"{self.header.source} has no rows after @data.")
        columns, as_text = self._columns(), set[int]()
        table = Table(
            source=self.header.source,
            names=[name for name, _ in columns],
            prepare=as_text.update,
            fetch=lambda place: columns[place][1](place in as_text),
            line_of=self.inner.lines.__getitem__,
            layout={"format": "KEEL" if self.header.outputs else "ARFF", "encoding": encoding},
        )
        self._follow_keel(table)
        if self.nested is not None:
            self._describe_bags(table, self.nested)
        return table

    def _columns(self) -> list[tuple[str, Callable[[bool], pd.Series]]]:
        columns: list[tuple[str, Callable[[bool], pd.Series]]] = []
        for place, attribute in enumerate(self.outer.attributes):
            if place == self.nested:
                columns += [
                    (one.name, partial(self.inner.column, at)) for at, one in enumerate(attribute.inner)
                ]
            else:
                columns.append((attribute.name, partial(self._outer_column, place)))
        if self.weighted:
            columns.append((WEIGHT_NAME, lambda _: self._per_row(pd.Series(self.weights))))
        return columns

    def _outer_column(self, place: int, as_text: bool) -> pd.Series:
        return self._per_row(self.outer.column(place, as_text))

    def _per_row(self, per_line: pd.Series) -> pd.Series:
        return per_line if self.nested is None else per_line.repeat(self.sizes)

    def _follow_keel(self, table: Table) -> None:
        """The first output is the label. Nothing is learnt from another, nor from what is not an input."""
        outputs = list(filter(None, map(table.match, self.header.outputs)))
        # Published files have stray words after a name, as in `X real`.
        inputs = {table.match(name, name.split()[0]) for name in self.header.inputs if name}
        known = {*(inputs if inputs - {None} else table.names), WEIGHT_NAME}
        table.label, table.outputs = next(iter(outputs), None), frozenset(outputs)
        table.ignored = frozenset(table.names).difference(known, outputs)
        if unused := [name for name in table.names if name in table.ignored or name in outputs[1:]]:
            log.info("%s does not have %s among its @inputs.", table.source, listing(unused))

    def _describe_bags(self, table: Table, nested: int) -> None:
        """By Weka's convention the id comes first and the class last."""
        table.layout["format"], table.label_last = "relational ARFF", False
        if nested < len(self.outer.attributes) - 1:
            table.label = table.names[-1 - self.weighted]
            *others, last = self.outer.attributes[nested + 1 :]
            table.like_label = [
                one.name for one in others if one.kind == "nominal" and one.codes.keys() == last.codes.keys()
            ]
        if nested == 0:
            table.sizes = np.array(self.sizes, dtype=np.int64)
            return
        table.bag, ids = table.names[0], self.outer.column(0)
        if (repeated := ids.duplicated() & ids.notna()).any():
            place = int(repeated.argmax())
            raise DataError(
                f"{table.source}, line {self.outer.lines[place]}: bag {ids[place]!r} is there twice."
            )


def _add(rows: Rows, line: str, number: int) -> None:
    if line.startswith("{"):
        rows.add_sparse(split_sparse(line), number)
    else:
        rows.add(split_values(line, len(rows.attributes)), number)
