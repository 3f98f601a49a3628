"""What a grammar needs to know about the training data."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from g3p.data.bags import Column
from g3p.rules.tree import Near, Statistic


class Subject(NamedTuple):
    """What a threshold applies to: a column's cells, or a summary of each bag."""

    column: str | None
    statistic: Statistic | None = None


class Cuts(NamedTuple):
    """Thresholds for `<=`, rising. `common` repeats each as often as it deserves to be drawn."""

    distinct: list[float]
    common: list[float]


class Values(Protocol):
    @property
    def columns(self) -> tuple[Column, ...]: ...

    @property
    def tabular(self) -> bool: ...

    def relevance(self, subject: Subject) -> float:
        """How well it tells the classes apart on its own: above zero, unless it is constant."""

    def has_missing(self, column: str) -> bool: ...

    def cuts(self, subject: Subject) -> Cuts: ...

    def levels(self, column: str) -> list[str]:
        """The levels worth testing, from the most negative to the most positive."""

    def row_counts(self) -> list[float]:
        """The k worth trying in AT LEAST k, rising."""

    def concepts(self) -> Sequence[Sequence[Sequence[Near]]]:
        """Each concept's variants, by number of terms and then by radius."""
