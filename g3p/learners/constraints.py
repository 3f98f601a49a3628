"""Monotonic constraints, as users give them."""

from collections.abc import Sequence

from g3p.data.bags import Bags
from g3p.errors import G3PError, suggestion
from g3p.rules.functions import Direction

Names = str | Sequence[str] | None


def constraints_of(increasing: Names, decreasing: Names, bags: Bags) -> dict[str, Direction]:
    """The way in which each of the named columns must count towards the positive class."""
    kinds, constraints = {column.name: column.kind for column in bags.columns}, dict[str, Direction]()
    asked: list[tuple[str, Names, Direction]] = [
        ("increasing", increasing, "up"),
        ("decreasing", decreasing, "down"),
    ]
    for option, names, direction in asked:
        given = map(str, [names] if isinstance(names, str) else () if names is None else names)
        for name in (name for each in given for name in ([each] if each in kinds else each.split(","))):
            if name not in kinds:
                raise G3PError(f"{option} names {name!r}, which is no column.{suggestion(name, kinds)}")
            if kinds[name] != "number":
                raise G3PError(f"{option} names {name!r}, but only a numeric column can rise or fall.")
            if constraints.setdefault(name, direction) != direction:
                raise G3PError(f"{name!r} cannot be both increasing and decreasing.")
    return constraints
