"""Changing one part of a condition. A path gives the operand to take at each level; a quantifier has one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from g3p.rules.tree import And, Condition, Or, Quantified, join

Path = tuple[int, ...]


def parts_of(condition: Condition) -> tuple[Condition, ...]:
    if isinstance(condition, And | Or):
        return condition.operands
    return (condition.condition,) if isinstance(condition, Quantified) else ()


def with_parts(condition: Any, parts: list[Condition] | tuple[Condition, ...]) -> Condition:
    if isinstance(condition, Quantified):
        return replace(condition, condition=parts[0])
    return join(type(condition), parts)


def leaf_paths(condition: Condition) -> Iterator[Path]:
    if not (parts := parts_of(condition)):
        yield ()
    for place, part in enumerate(parts):
        yield from ((place, *path) for path in leaf_paths(part))


def part_at(condition: Condition, path: Path) -> Any:
    for place in path:
        condition = parts_of(condition)[place]
    return condition


def with_leaf(condition: Condition, path: Path, leaf: Condition) -> Condition:
    if not path:
        return leaf
    parts = list(parts_of(condition))
    parts[path[0]] = with_leaf(parts[path[0]], path[1:], leaf)
    return with_parts(condition, parts)


def map_leaves(condition: Condition, change: Callable[[Any], Condition]) -> Condition:
    parts = parts_of(condition)
    return with_parts(condition, [map_leaves(part, change) for part in parts]) if parts else change(condition)


def without_part(condition: Condition, path: Path) -> Condition:
    """Drop one operand of an AND or an OR."""
    parts = list(parts_of(condition))
    if len(path) == 1:
        del parts[path[0]]
    else:
        parts[path[0]] = without_part(parts[path[0]], path[1:])
    return with_parts(condition, parts)
