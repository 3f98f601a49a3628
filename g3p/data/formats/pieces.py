"""From Arrow tables that each hold some rows, of one file or of many, to the columns of the whole."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from g3p.data import numerals
from g3p.data.formats.frames import typed_series
from g3p.data.formats.source import BLOCK
from g3p.data.raw_columns import CODED
from g3p.data.table import Table, check_shape, listing
from g3p.errors import DataError

DELIMITED = "delimited text"


def pieced_table(
    pieces: Callable[[Table], Iterable[pa.Table]], missing: Collection[str], **about: Any
) -> Table:
    """The pieces, one after another. They are read when a column is first taken, once roles are settled."""
    table = Table(**about)
    layout, places = dict(table.layout), range(len(table.names))

    @cache
    def columns() -> dict[int, Any]:
        parts, rows = {place: list[pa.ChunkedArray]() for place in places}, 0
        for piece in pieces(table):
            check_shape(table.source, rows := rows + len(piece), len(places))
            for place in places:
                parts[place].append(piece[place])
        piece = None  # so that each column's memory is free once it is converted

        def parsed(place: int) -> Any:
            column, as_text = _joined(parts.pop(place)), table.names[place] in table.spelt
            is_text = layout["format"] == DELIMITED and column.type == pa.string()
            return _parsed(column, layout, missing, as_text=as_text) if is_text else column

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return dict(enumerate(pool.map(parsed, places)))

    def fetch(place: int, as_text: bool) -> pd.Series:
        if isinstance(column := columns().pop(place), pd.Series):
            return column
        pa.default_memory_pool().release_unused()
        return typed_series(column, as_text=as_text)

    table.fetch = fetch
    return table


def _joined(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """A column of several pieces. Where they hold it as different types, it is text."""
    if len({part.type for part in parts}) > 1:  # a piece with no value has no say in the type
        parts = [part if part.null_count < len(part) else pa.nulls(len(part)) for part in parts]
        parts = [part.cast("string").cast("double") if part.type == "float" else part for part in parts]
    with suppress(pa.ArrowException):
        return pa.concat_tables([pa.table([part], ["x"]) for part in parts], promote_options="permissive")[0]
    try:
        return pa.chunked_array(
            [chunk for part in parts for chunk in part.cast("string").chunks], pa.string()
        )
    except pa.ArrowException:
        kinds = listing(dict.fromkeys(str(part.type) for part in parts))
        raise DataError(f"The files hold one column as different types: {kinds}.") from None


def _parsed(
    column: pa.ChunkedArray, layout: Mapping[str, Any], missing: Collection[str], *, as_text: bool
) -> pd.Series:
    """A column of a delimited file: as numbers if all its values are plain ones, and otherwise as text."""
    if len(column) > BLOCK:
        pa.default_memory_pool().release_unused()
    markers = {*numerals.MISSING_NUMBERS, *missing}
    # Fractions seldom repeat. Whole numbers do, so each distinct one is parsed once.
    fractions = not as_text and pc.any(pc.match_substring(column[:100], layout["decimal"] or ".")).as_py()
    if fractions and (numbers := _numbers(column, layout, markers)) is not None:
        return pd.Series(numbers, copy=False)
    coded = pc.fill_null(column, "").cast(pa.large_string()).dictionary_encode().combine_chunks()
    distinct = pa.chunked_array([coded.dictionary])
    if not (as_text or fractions) and (numbers := _numbers(distinct, layout, markers)) is not None:
        return pd.Series(numbers[coded.indices.to_numpy()], copy=False)
    return pd.Series(coded, dtype=CODED)


def _numbers(column: pa.ChunkedArray, layout: Mapping[str, Any], missing: set[str]) -> NDArray[Any] | None:
    """None if a value is neither a plain number nor missing, or has digits that a float would lose."""
    mark, first = layout["decimal"] or ".", {each or "" for each in column[:10].to_pylist()}
    plain = {each for each in first if numerals.is_plain_number(each.strip(), mark)}
    if not {each.strip() for each in first - plain} <= missing:
        return None
    doubtful = mark == "," or (layout["decimal"] is None and layout["delimiter"] == ";")
    if doubtful and pc.any(pc.match_substring(column, ".")).as_py():  # it may group thousands
        return None
    column = pc.replace_substring(column, ",", ".") if mark == "," else column
    if plain != first or (numbers := _floats(column)) is None:
        column = pc.ascii_trim_whitespace(column)
        column = pc.if_else(pc.is_in(column, pa.array([*missing])), None, column)
        if (numbers := _floats(column)) is None:
            return None
    large = np.fmax.reduce(np.abs(numbers), initial=0) >= 1e15
    if any(map(_is_padded, filter(len, column.chunks))) or (
        large and pc.any(pc.match_substring_regex(column, r"^-?\d{16,}$")).as_py()
    ):
        return None
    whole = not large and all((some == np.floor(some)).all() for some in (numbers[:100], numbers))
    return numbers.astype(np.int64) if whole else numbers


def _is_padded(values: pa.Array) -> bool:
    """Whether a value starts with a zero and another digit. A pattern would cost as much as parsing."""
    width = 4 if values.type == pa.string() else 8
    offsets = np.frombuffer(values.buffers()[1], f"i{width}", len(values) + 1, width * values.offset)
    text = np.frombuffer(values.buffers()[2], np.uint8)
    starts = offsets[:-1][np.diff(offsets) > 1]
    pairs = text.take(starts).astype(np.uint16) << 8 | text[1:].take(starts)
    return bool(((pairs >= int.from_bytes(b"00")) & (pairs <= int.from_bytes(b"09"))).any())


def _floats(column: pa.ChunkedArray) -> NDArray[np.float64] | None:
    try:
        return np.require(column.cast(pa.float64()).to_numpy(), requirements=["W", "O"])
    except pa.ArrowInvalid:
        return None
