"""The kinds of column, and how each stores its cells."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Kind = Literal["number", "level"]
MISSING_LEVEL = -1


@dataclass(frozen=True)
class Column:
    """An attribute. Numbers are float64 with NaN; levels are int32 places in `levels`, or MISSING_LEVEL."""

    name: str
    levels: tuple[str, ...] | None = field(default=None, hash=False)
    kind: Kind = "number"  # "level", if there are levels and no other kind is given

    def __post_init__(self) -> None:
        if self.kind == "number" and self.levels is not None:
            object.__setattr__(self, "kind", "level")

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
        return cells == MISSING_LEVEL if self.nominal else np.isnan(cells)

    def decoded(self, cells: NDArray[Any]) -> Any:
        """The cells as a DataFrame holds them."""
        return pd.Categorical.from_codes(cells, self.levels) if self.nominal else cells
