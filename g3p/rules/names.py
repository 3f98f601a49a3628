"""The names of columns in a database, where the column `amount` of the table `trans` is `trans.amount`.

A tree always holds full names. In text, a condition that follows the name of its table leaves that name out,
as in `SOME trans HAS amount > 9`, and there a feature of the case is written `cases.payments`.
"""

from collections.abc import Callable, Collection
from typing import Any

from g3p.records import replace
from g3p.rules.conditions import CategoricalTerm, NumericTerm
from g3p.rules.editing import rewritten
from g3p.rules.values import Field

OF_CASE = "cases."


def with_names(node: Any, change: Callable[[str], str]) -> Any:
    """A value or a condition with the name of each column changed."""

    def renamed(part: Any) -> Any:
        if isinstance(part, NumericTerm | CategoricalTerm):
            return replace(part, column=change(part.column))
        return Field(change(part.name)) if isinstance(part, Field) else None

    return rewritten(node, renamed)


def as_meant(condition: Any, table: str | None) -> Any:
    """A condition that was written after the name of a table, with full names."""
    return condition if table is None else with_names(condition, lambda name: _full(name, table))


def as_written(condition: Any, table: str | None) -> Any:
    """The inverse of `as_meant`."""
    return condition if table is None else with_names(condition, lambda name: _short(name, table))


def endings(name: str, known: Collection[str]) -> list[str]:
    """The known names that a user may mean by this one: itself, or else those that end in it."""
    return [name] if name in known else [each for each in known if each.endswith(f".{name}")]


def _full(name: str, table: str) -> str:
    if name.startswith(OF_CASE):
        return name.removeprefix(OF_CASE)
    return name if name.startswith(f"{table}.") else f"{table}.{name}"


def _short(name: str, table: str) -> str:
    spellings = (name.removeprefix(f"{table}."), name, OF_CASE + name)
    return next(each for each in spellings if _full(each, table) == name)
