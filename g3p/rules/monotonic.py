"""Monotonic constraints: the columns that must count one way, and what that asks of a value or a rule."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from g3p.data.columns import Column
from g3p.errors import G3PError, suggestion
from g3p.rules.functions import Direction

Names = str | Sequence[str] | None
Constraints = Mapping[str, Direction]


def constraints_of(increasing: Names, decreasing: Names, columns: Sequence[Column]) -> dict[str, Direction]:
    """The way in which each of the named columns must count towards the positive class."""
    kinds, constraints = {column.name: column.kind for column in columns}, dict[str, Direction]()
    asked: Any = ("increasing", increasing, "up"), ("decreasing", decreasing, "down")
    for option, names, direction in asked:
        given = map(str, [names] if np.isscalar(names) else () if names is None else names)
        for name in (name for each in given for name in ([each] if each in kinds else each.split(","))):
            if name not in kinds:
                raise G3PError(f"{option} names {name!r}, which is no column.{suggestion(name, kinds)}")
            if kinds[name] != "number":
                raise G3PError(f"{option} names {name!r}, but only a numeric column can rise or fall.")
            if constraints.setdefault(name, direction) != direction:
                raise G3PError(f"{name!r} cannot be both increasing and decreasing.")
    return constraints


def sign_of(subject: Any, constraints: Constraints) -> int | None:
    """1 if points must rise with a value or where a rule holds, -1 if fall, 0 if either; None if neither."""
    moving = ((subject.direction(name), wanted) for name, wanted in constraints.items())
    signs = {0 if own == "mixed" else 1 if own == wanted else -1 for own, wanted in moving if own != "none"}
    return None if 0 in signs or len(signs) > 1 else signs.pop() if signs else 0
