"""The kinds of column, and how each stores its cells."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, assert_never

import numpy as np
from msgspec.structs import force_setattr
from numpy.typing import NDArray

from g3p.data.clock import Clock
from g3p.data.spelling import Profile, Spelling
from g3p.lazy import pd
from g3p.records import Record

Kind = Literal["number", "level", "text", "time"]
Scope = Literal["row", "bag"]
MISSING_LEVEL = -1


class Column(Record, dict=True, omit_defaults=True, cache_hash=True):
    """An attribute.

    Numbers are float64 with NaN. Levels and texts are int32 places in `levels`, or MISSING_LEVEL. Times are
    int64 ticks of `clock`, and are never missing.
    """

    name: str
    levels: tuple[str, ...] | None = None
    kind: Kind = "number"  # "level", if there are levels and no other kind is given
    scope: Scope = "row"  # "bag": the bag's own, with one value for all its rows
    clock: Clock = Clock()
    spelling: Spelling = Spelling()
    profile: Profile | None = None  # in a schema, of the columns that the model uses

    def __post_init__(self) -> None:
        if self.kind == "number" and self.levels is not None:
            force_setattr(self, "kind", "level")

    def fault(self) -> str | None:
        coded = self.kind in ("level", "text")
        return None if coded == self.nominal else "A column has a list of levels if it holds levels or text."

    @property
    def nominal(self) -> bool:
        """Whether the cells are codes. This is for users' programs; g3p goes by `kind`."""
        return self.levels is not None

    @cached_property
    def codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels or ())}

    def bare(self) -> "Column":
        """As a model's schema holds it: without the levels."""
        return replace(self, levels=self.levels and ())

    def is_missing(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        match self.kind:
            case "number" | "time":
                return np.isnan(cells)
            case "level" | "text":
                return cells == MISSING_LEVEL
            case _:
                assert_never(self.kind)

    def decoded(self, cells: NDArray[Any]) -> Any:
        """The cells as a DataFrame holds them."""
        match self.kind:
            case "number":
                return cells
            case "level" | "text":
                return pd.Categorical.from_codes(cells, self.levels)
            case "time":
                return self.clock.decoded(cells)
            case _:
                assert_never(self.kind)
