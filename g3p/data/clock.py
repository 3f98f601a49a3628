"""Time as whole ticks, so that the edge of a window is the same in numpy, in Python and in SQL."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.options import Order
from g3p.records import Record
from g3p.runtime import pd

MICROSECONDS = 1_000_000
NO_TIME = np.iinfo(np.int64).min  # a gap, while a file is being read


class Clock(Record):
    """A date is its microseconds since 1970, in UTC if it has a zone. A number x is round(x * per_unit)."""

    dated: bool = True
    per_unit: int = MICROSECONDS  # ticks in a second, or in 1 of a plain number
    zoned: bool = False  # whether the dates came with a zone
    iso: bool = True  # False: some were text in another form than 2024-01-31 14:30:00+01:00
    order: Order | None = None  # of the day, month and year in dates like 01/02/2024
    cut: bool = False  # whether each bag ends at an as-of
    unit: str = ""  # what plain numbers count, if the user has said: a plural in lower case, such as "cycles"

    def fault(self) -> str | None:
        return None if 1 <= self.per_unit <= MICROSECONDS else "A unit of time has 1 to 1000000 ticks."

    def ticks(self, length: float) -> int:
        """A length of time, given in seconds or in the plain number's own unit."""
        return round(length * self.per_unit)

    def decoded(self, ticks: NDArray[np.int64]) -> Any:
        if not self.dated:
            return ticks / self.per_unit if (ticks % self.per_unit).any() else ticks // self.per_unit
        return pd.DatetimeIndex(ticks.view("M8[us]"), tz="UTC" if self.zoned else None)

    def shown(self, tick: int) -> str:
        """A time as a person would write it."""
        return str(self.decoded(np.array([tick], np.int64))[0]).removesuffix(" 00:00:00")
