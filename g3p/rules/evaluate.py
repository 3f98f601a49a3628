"""The nodes' methods under their former names, until their last callers have moved."""

from typing import Any

import numpy as np

from g3p.rules.node import Mask, per_bag_sum  # noqa: F401
from g3p.rules.row_tests import missing, numbers  # noqa: F401
from g3p.rules.tree import Summary


def holds(condition: Any, bags: Any) -> Any:
    return condition.holds(bags)


def matches(condition: Any, bags: Any) -> Any:
    return condition.matches(bags)


def distance(near: Any, bags: Any) -> Any:
    return near.distance(bags)


def summarise(statistic: Any, column: Any, bags: Any) -> Any:
    return Summary(statistic, column, ">", 0).measure(bags)


def rows_needed(clause: Any, sizes: Any) -> Any:
    if clause.kind == "every":
        return sizes
    if clause.kind == "percent":
        return np.ceil(clause.amount * sizes / 100).astype(np.int64)
    return np.full(len(sizes), int(clause.amount or 1))
