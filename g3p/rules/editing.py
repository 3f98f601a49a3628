"""Changing a condition: one of its parts, the names of its columns, or its wording."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np
from msgspec.structs import asdict

from g3p.data.bags import Bags
from g3p.records import Record, replace
from g3p.rules.conditions import And, Condition, Or, Quantified, join
from g3p.rules.predicates import OPERATORS, Between, CategoricalTerm, Compare, Near, NumericTerm, Predicate
from g3p.rules.values import Aggregate, Field, table_of

Path = tuple[int, ...]  # the part to take at each depth
OF_CASE = "cases."


def part_at(condition: Condition, path: Path) -> Any:
    for place in path:
        condition = condition.parts[place]
    return condition


def with_part(condition: Condition, path: Path, part: Condition) -> Condition:
    if not path:
        return part
    parts = list(condition.parts)
    parts[path[0]] = with_part(parts[path[0]], path[1:], part)
    return condition.with_parts(parts)


def without_part(condition: Condition, path: Path) -> Condition:
    """Drop one operand of an AND or an OR."""
    parts = list(part_at(condition, path[:-1]).parts)
    del parts[path[-1]]
    return with_part(condition, path[:-1], part_at(condition, path[:-1]).with_parts(parts))


def map_leaves(condition: Condition, change: Callable[[Any], Condition]) -> Condition:
    changed = condition.with_parts([map_leaves(part, change) for part in condition.parts])
    return change(changed) if condition.comparisons else changed


def rewritten(node: Any, change: Callable[[Any], Any]) -> Any:
    """A value or a condition with each part replaced by what `change` gives for it, unless that is None."""
    if isinstance(node, tuple):
        return tuple(rewritten(each, change) for each in node)
    if not isinstance(node, Record):
        return node
    if changed := change(node):
        return changed
    if isinstance(node, And | Or):
        return node.with_parts(rewritten(node.operands, change))
    return replace(node, **{name: rewritten(each, change) for name, each in asdict(node).items()})


def renamed(node: Any, change: Callable[[str], str]) -> Any:
    """For `rewritten`: a column or a term of a NEAR under another name, and None for any other node."""
    if isinstance(node, NumericTerm | CategoricalTerm):
        return replace(node, column=change(node.column))
    return Field(change(node.name)) if isinstance(node, Field) else None


def with_names(node: Any, change: Callable[[str], str]) -> Any:
    return rewritten(node, lambda part: renamed(part, change))


def as_meant(condition: Any, table: str | None) -> Any:
    """A condition that was written after the name of a table, with the full names that a tree holds.

    In `SOME trans HAS amount > 9` the column is `trans.amount`, and a feature is written `cases.payments`.
    """
    return condition if table is None else with_names(condition, lambda name: _full(name, table))


def as_written(condition: Any, table: str | None) -> Any:
    """The inverse of `as_meant`."""

    def short(name: str) -> str:
        spellings = (name.removeprefix(f"{table}."), name, OF_CASE + name)
        return next(each for each in spellings if _full(each, table) == name)

    return condition if table is None else with_names(condition, short)


def _full(name: str, table: str | None) -> str:
    if name.startswith(OF_CASE):
        return name.removeprefix(OF_CASE)
    return name if name.startswith(f"{table}.") else f"{table}.{name}"


def alternatives(condition: Condition) -> Iterator[Path]:
    """The operands of the outermost ORs, from left to right, where they speak for the condition."""
    if isinstance(condition, Or):
        yield from ((place,) for place in range(len(condition.operands)))
    elif not (isinstance(condition, Quantified) and condition.forbids):
        for place, part in enumerate(condition.parts):
            yield from ((place, *path) for path in alternatives(part))


def denied(condition: Any) -> Condition | None:
    """The condition that holds of just the other cases, if quantifiers can say that."""
    match condition:
        case Quantified(kind="some" | "no"):
            return replace(condition, kind="no" if condition.kind == "some" else "some")
        case Quantified(kind="count" | "most", amount=float() | int() as amount):
            step = 1 if condition.kind == "most" else -1
            return replace(condition, kind="count" if step > 0 else "most", amount=amount + step)
        case And() if all(parts := list[Any](map(denied, condition.parts))):
            inner = (each.condition if getattr(each, "kind", None) == "some" else None for each in parts)
            simple = all(isinstance(each, Predicate) for each in inner)
            if simple and len({replace(each, condition=None) for each in parts}) == 1:
                return replace(parts[0], condition=join(Or, [each.condition for each in parts]))
            return join(Or, parts)
    return None


def plainly(condition: Condition, bags: Bags) -> Condition:
    """The condition in its plainest words, at the same size: AND for such a NEAR, NO for a count of 0.

    It matches the same rows of these bags. Use it as a rule is made, so that the printed rule is the rule.
    """
    unpacked = map_leaves(condition, lambda leaf: _unpacked(leaf, bags) if isinstance(leaf, Near) else leaf)
    return map_leaves(unpacked, _plain_leaf)


def _plain_leaf(leaf: Condition) -> Condition:
    match leaf:
        case Between(value, low, high) if low == high:
            return Compare(value, "=", low)
        case Compare(Aggregate("count", None, where, window, table), "<=" | "<" | ">" | ">=") if window:
            of_none, of_one = OPERATORS[leaf.operator](np.arange(2), leaf.constant)
            if of_none != of_one and not where:
                return Quantified("no" if of_none else "some", None, window=window, table=table)
    return leaf


def _unpacked(near: Near, bags: Bags) -> Condition:
    bags = table_of(near, bags)
    if bags.shared and near.depends_on_case(bags):
        return near
    required = {term: test for term in near.terms if (test := _requirement(term, bags))}
    tests: list[Condition] = list(required.values())
    match [term for term in near.terms if term not in required]:
        case [NumericTerm(column, centre, width)]:
            middle, reach = Decimal(repr(float(centre))), Decimal(repr(float(width)))
            tests.append(Between(Field(column), float(middle - reach), float(middle + reach)))
        case [_, *_] as others:
            tests.append(Near(tuple(others)))
    plain = join(And, tests)
    # Rounding may put a value that lies right on a range's end outside the NEAR.
    return plain if np.array_equal(plain.matches(bags), near.matches(bags)) else near


def _requirement(term: NumericTerm | CategoricalTerm, bags: Bags) -> Compare | None:
    """The comparison that a term amounts to, if it either adds nothing or rules a row out."""
    if isinstance(term, CategoricalTerm):
        return Compare(Field(term.column), "=", term.category) if term.penalty > 1 else None
    whole = term.width < 1 and not term.centre % 1 and not (bags.values(term.column) % 1 > 0).any()
    return Compare(Field(term.column), "=", term.centre) if whole else None
