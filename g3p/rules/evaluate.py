"""What a rule means, in plain numpy. Prediction uses this, and the search's kernel must agree with it."""

import operator
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import MISSING_LEVEL, Bags
from g3p.errors import DataError
from g3p.rules.tree import (
    And,
    Between,
    Comparison,
    Condition,
    IsMissing,
    Near,
    NominalTerm,
    NumericTerm,
    OneOf,
    Or,
    Quantified,
    Statistic,
    Summary,
    speaks_of_bags,
)

Mask = NDArray[np.bool_]
OPERATORS = {
    "<=": operator.le,
    "<": operator.lt,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


def holds(condition: Condition, bags: Bags) -> Mask:
    """Per bag, whether the condition is true of it."""
    if not speaks_of_bags(condition):
        condition = Quantified("some", condition)
    match condition:
        case And(operands):
            return reduce(operator.and_, (holds(operand, bags) for operand in operands))
        case Or(operands):
            return reduce(operator.or_, (holds(operand, bags) for operand in operands))
        case Summary(statistic, column, sign, value):
            return OPERATORS[sign](summarise(statistic, column, bags), value)
    assert isinstance(condition, Quantified)
    enough = per_bag_sum(matches(condition.condition, bags), bags) >= rows_needed(condition, bags.sizes)
    return ~enough if condition.kind == "no" else enough


def rows_needed(clause: Quantified, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Per bag, how many matching rows make the clause true; for NO, how many make it false."""
    if clause.kind == "every":
        return sizes
    if clause.kind == "percent":
        return np.ceil((clause.amount or 0) * sizes / 100).astype(np.int64)
    return np.full(len(sizes), 1 if clause.amount is None else int(clause.amount))


def matches(condition: Condition, bags: Bags) -> Mask:
    """Per row, whether a row condition is true of it."""
    match condition:
        case And(operands):
            return reduce(operator.and_, (matches(operand, bags) for operand in operands))
        case Or(operands):
            return reduce(operator.or_, (matches(operand, bags) for operand in operands))
        case Comparison(column, sign, str(level)):
            same = _has_level(bags, column, (level,))
            return same if sign == "=" else ~same & ~missing(bags, column)
        case Comparison(column, sign, value):
            cells = numbers(bags, column)
            return OPERATORS[sign](cells, value) & ~np.isnan(cells)
        case Between(column, low, high):
            cells = numbers(bags, column)
            return (low <= cells) & (cells <= high)
        case OneOf(column, levels):
            return _has_level(bags, column, levels)
        case IsMissing(column):
            return missing(bags, column)
        case Near():
            return distance(condition, bags) <= 1
    raise TypeError(f"{condition} is not a row condition")


def distance(near: Near, bags: Bags) -> NDArray[np.float64]:
    """Per row, the sum of a NEAR's terms; NaN where a cell is missing."""
    return reduce(operator.add, (term_distance(term, bags) for term in near.terms))


def term_distance(term: NumericTerm | NominalTerm, bags: Bags) -> NDArray[np.float64]:
    if isinstance(term, NominalTerm):
        penalties = np.where(_has_level(bags, term.column, (term.level,)), 0.0, term.penalty)
        return np.where(missing(bags, term.column), np.nan, penalties)
    with np.errstate(over="ignore"):
        return np.square((numbers(bags, term.column) - term.centre) / term.width)


def summarise(statistic: Statistic, column: str | None, bags: Bags) -> NDArray[np.float64]:
    """Per bag, the statistic; NaN where no cell is present. Cells are added in row order."""
    if column is None:
        return bags.sizes.astype(float)
    cells = numbers(bags, column)
    present = ~np.isnan(cells)
    counts = per_bag_sum(present, bags)
    owners = np.repeat(np.arange(len(bags)), bags.sizes)
    sums = np.where(counts > 0, np.bincount(owners[present], cells[present], len(bags)), np.nan)
    return sums / np.maximum(counts, 1) if statistic == "mean" else sums


def per_bag_sum(mask: Mask, bags: Bags) -> NDArray[np.int64]:
    return np.add.reduceat(mask, bags.offsets[:-1], dtype=np.int64)


def missing(bags: Bags, name: str) -> Mask:
    cells = bags.values(name)
    return cells == MISSING_LEVEL if bags.column(name).nominal else np.isnan(cells)


def numbers(bags: Bags, name: str) -> NDArray[Any]:
    if bags.column(name).nominal:
        raise DataError(f"Column {name!r} holds levels, but the rule compares it with a number.")
    return bags.values(name)


def _has_level(bags: Bags, name: str, levels: tuple[str, ...]) -> Mask:
    column = bags.column(name)
    if not column.nominal:
        raise DataError(f"Column {name!r} holds numbers, but the rule compares it with a level.")
    return np.isin(bags.values(name), [column.codes[level] for level in levels if level in column.codes])
