"""A column as text: its distinct cells, and which of them each row holds."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from g3p.data.columns import MISSING_CATEGORY
from g3p.errors import DataError

# Text with no gaps that a reader has factorized, on its own threads. It is not thereby nominal.
CODED = pd.ArrowDtype(pa.dictionary(pa.int32(), pa.large_string()))


class CellError(DataError, TypeError):
    """A cell that is neither text nor a number. scikit-learn expects a TypeError for it."""


@dataclass(frozen=True)
class Text:
    codes: NDArray[np.int32]  # per row, a place in `levels`, or MISSING_CATEGORY
    categories: list[str]  # each occurs

    @classmethod
    def of(cls, cells: pd.Series, missing: Collection[str] = ()) -> "Text":
        """Cells without the spaces around them, with levels in order of first appearance."""
        codes, spelt = _factorized(cells)
        if not all(map(str.isascii, spelt)):  # é is one character or two, depending on who saved it
            first: dict[str, str] = {}
            spelt = [first.setdefault(unicodedata.normalize("NFC", cell), cell) for cell in spelt]
        return cls(codes.astype(np.int32), spelt).renamed(
            [None if not cell or cell in missing else cell for cell in spelt]
        )

    def renamed(self, names: list[str | None] | list[str]) -> "Text":
        """Give each level a new name. Equal names merge, and None makes a level missing."""
        if len({None, *names}) > len(names):  # nothing merged or went missing, so the codes stand
            return Text(self.codes, cast(list[str], names))
        places, levels = pd.factorize(np.array(names, dtype=object))
        return Text(self.spread(places.astype(np.int32), MISSING_CATEGORY), levels.tolist())

    def sorted(self) -> tuple[NDArray[Any], tuple[str, ...]]:
        """The codes, with the levels in order, so that the order of rows leaves no trace in the codes."""
        order = sorted(range(len(self.categories)), key=self.categories.__getitem__)
        ranks = np.argsort(order).astype(np.int32)
        return self.spread(ranks, MISSING_CATEGORY), tuple(self.categories[place] for place in order)

    def spread(self, per_level: NDArray[Any], missing: Any) -> NDArray[Any]:
        """Per row, the value of its level."""
        return np.append(per_level, np.array(missing, dtype=per_level.dtype))[self.codes]

    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.codes + 1, minlength=len(self.categories) + 1)[1:]

    def first_row(self, level: int) -> int:
        return int(np.argmax(self.codes == level))

    def to_series(self) -> pd.Series:
        return pd.Series(pd.Categorical.from_codes(self.codes, self.categories))


def _factorized(cells: pd.Series) -> tuple[NDArray[Any], list[str]]:
    if isinstance(cells.dtype, pd.ArrowDtype) and cells.dtype == CODED and not cells.hasnans:
        coded = pa.chunked_array(pa.array(cells)).combine_chunks()
        codes, used = pd.factorize(coded.indices.to_numpy())  # some of the rows may have been left out
        return codes, list(map(str.strip, coded.dictionary.take(used).to_pylist()))
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError as error:
        raise CellError(f"Each cell of an argument must be a string or a number: {error}.") from error
    return codes, list(
        map(str.strip if isinstance(cells.dtype, pd.StringDtype) else spell, distinct.tolist())
    )


def spell(cell: Any) -> str:
    """A cell as a CSV file would hold it. Whole floats lose their point: one gap makes integers floats."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace").strip()
    if isinstance(cell, float | np.floating) and float(cell).is_integer() and abs(float(cell)) < 2**53:
        return str(int(cell))
    return str(cell)
