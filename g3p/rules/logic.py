"""Other ways to say what a condition says, and what each of its alternatives adds."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from g3p.data.bags import Bags
from g3p.rules.editing import Path, map_leaves, without_part
from g3p.rules.node import own_columns
from g3p.rules.row_tests import OPERATORS, Between, Comparison, Near, NominalTerm, NumericTerm
from g3p.rules.tree import And, Condition, Or, Quantified, Summary, join, stated


def negation(condition: Condition, bags: Bags) -> Condition | None:
    """A condition of the same size that holds of just those of the bags that this one does not, or None.

    `x > 5` is no negation of `x <= 5` where x has gaps, since both are false there.
    """
    return (condition if bags.tabular else stated(condition, own_columns(bags.columns))).opposite(bags)


def plainly(condition: Condition, bags: Bags) -> Condition:
    """The condition in its plainest words, at the same size: AND for such a NEAR, NO for a count of 0.

    It matches the same rows of these bags. Use it as a rule is made, so that the printed rule is the rule.
    """
    unpacked = map_leaves(condition, lambda leaf: _unpacked(leaf, bags) if isinstance(leaf, Near) else leaf)
    return map_leaves(unpacked, _plain_leaf)


def _plain_leaf(leaf: Condition) -> Condition:
    if isinstance(leaf, Between) and leaf.low == leaf.high:
        return Comparison(leaf.column, "=", leaf.low)
    if isinstance(leaf, Summary) and leaf.statistic == "count" and leaf.window and not leaf.where:
        of_none, of_one = OPERATORS[leaf.operator](np.arange(2), leaf.value)
        if of_none != of_one:
            return Quantified("no" if of_none else "some", None, window=leaf.window)
    return leaf


def _unpacked(near: Near, bags: Bags) -> Condition:
    required = {term: test for term in near.terms if (test := _requirement(term, bags))}
    tests: list[Condition] = list(required.values())
    match [term for term in near.terms if term not in required]:
        case [NumericTerm(column, centre, width)]:
            middle, reach = Decimal(repr(float(centre))), Decimal(repr(float(width)))
            tests.append(Between(column, float(middle - reach), float(middle + reach)))
        case [_, *_] as others:
            tests.append(Near(tuple(others)))
    plain = join(And, tests)
    # Rounding may put a cell that lies right on a range's end outside the NEAR.
    return plain if np.array_equal(plain.matches(bags), near.matches(bags)) else near


def _requirement(term: NumericTerm | NominalTerm, bags: Bags) -> Comparison | None:
    """The test that a term amounts to, if it either adds nothing or rules a row out."""
    if isinstance(term, NominalTerm):
        return Comparison(term.column, "=", term.level) if term.penalty > 1 else None
    whole = term.width < 1 and not term.centre % 1 and not (bags.values(term.column) % 1 > 0).any()
    return Comparison(term.column, "=", term.centre) if whole else None


def alternatives(condition: Condition) -> Iterator[Path]:
    """The operands of the outermost ORs, from left to right, where they speak for the condition."""
    if isinstance(condition, Or):
        yield from ((place,) for place in range(len(condition.operands)))
    elif not (isinstance(condition, Quantified) and condition.forbids):
        for place, part in enumerate(condition.parts):
            yield from ((place, *path) for path in alternatives(part))


def caught_alone(condition: Condition, bags: Bags) -> tuple[int, ...]:
    """For each of the `alternatives`, the number of bags that the condition would lose without it."""
    held = condition.holds(bags)
    rests = (without_part(condition, path) for path in alternatives(condition))
    return tuple(int((held & ~rest.holds(bags)).sum()) for rest in rests)
