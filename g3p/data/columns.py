"""The kinds of column, and how each stores its cells."""

from functools import cached_property
from typing import Any, Literal, assert_never

import numpy as np
from msgspec import field
from msgspec.structs import force_setattr
from numpy.typing import NDArray

from g3p.data.clock import NO_TIME, Clock
from g3p.data.spelling import Profile, Spelling
from g3p.records import Record, replace
from g3p.runtime import pd

Kind = Literal["number", "level", "text", "time", "date"]  # "level" is categorical
Scope = Literal["row", "bag"]
MISSING_CATEGORY = -1
ROWS = "rows"  # the name of the table of rows, where there is only one


class Column(Record, dict=True, omit_defaults=True, cache_hash=True):
    """An attribute.

    Numbers are float64 with NaN. Categories and texts are int32 places in `categories`, or
    MISSING_CATEGORY. The time that orders a table is int64 ticks of `clock`, and is never missing. Any other
    date is float64 ticks with NaN.
    """

    name: str
    categories: tuple[str, ...] | None = field(default=None, name="levels")
    kind: Kind = "number"  # "level", if there are categories and no other kind is given
    scope: Scope = "row"  # "bag": a feature of the case, with one value for all its rows
    clock: Clock = Clock()
    spelling: Spelling = Spelling()
    profile: Profile | None = None  # in a schema, of the columns that the model uses
    table: str = ROWS  # that a column of the rows is in

    def __post_init__(self) -> None:
        if self.kind == "number" and self.categories is not None:
            force_setattr(self, "kind", "level")

    def fault(self) -> str | None:
        coded = self.kind in ("level", "text")
        return (
            None
            if coded == (self.categories is not None)
            else "Only a categorical or text column has categories."
        )

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.categories or ())}

    def bare(self) -> "Column":
        """As a model's schema holds it: without the levels."""
        return replace(self, categories=self.categories and ())

    def is_missing(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        match self.kind:
            case "number" | "time" | "date":
                return np.isnan(cells)
            case "level" | "text":
                return cells == MISSING_CATEGORY
            case _:
                assert_never(self.kind)

    def decoded(self, cells: NDArray[Any]) -> Any:
        """The cells as a DataFrame holds them."""
        match self.kind:
            case "number":
                return cells
            case "level" | "text":
                return pd.Categorical.from_codes(cells, self.categories)
            case "time":
                return self.clock.decoded(cells)
            case "date":
                return self.clock.decoded(np.nan_to_num(cells, nan=NO_TIME).astype(np.int64))
            case _:
                assert_never(self.kind)
