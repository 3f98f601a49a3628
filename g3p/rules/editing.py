"""Changing one part of a condition. A path gives the part to take at each level."""

from collections.abc import Callable, Iterator
from typing import Any

from g3p.rules.row_tests import Near
from g3p.rules.tree import Condition

Path = tuple[int, ...]


def leaf_paths(condition: Condition) -> Iterator[Path]:
    if condition.comparisons:
        yield ()
    for place, part in enumerate(condition.parts):
        yield from ((place, *path) for path in leaf_paths(part))


def part_at(condition: Condition, path: Path) -> Any:
    for place in path:
        condition = condition.parts[place]
    return condition


def with_leaf(condition: Condition, path: Path, leaf: Condition) -> Condition:
    if not path:
        return leaf
    parts = list(condition.parts)
    parts[path[0]] = with_leaf(parts[path[0]], path[1:], leaf)
    return condition.with_parts(parts)


def map_leaves(condition: Condition, change: Callable[[Any], Condition]) -> Condition:
    changed = condition.with_parts([map_leaves(part, change) for part in condition.parts])
    return change(changed) if condition.comparisons else changed


def without_part(condition: Condition, path: Path) -> Condition:
    """Drop one operand of an AND or an OR."""
    parts = list(part_at(condition, path[:-1]).parts)
    del parts[path[-1]]
    return with_leaf(condition, path[:-1], part_at(condition, path[:-1]).with_parts(parts))


def reductions(condition: Condition) -> Iterator[tuple[Condition, Condition | None]]:
    """Each comparison, and what is left of the condition without it; None if nothing is."""
    if isinstance(condition, Near):
        for place, term in enumerate(condition.terms):
            others = condition.terms[:place] + condition.terms[place + 1 :]
            yield Near((term,)), Near(others) if others else None
    elif condition.comparisons:
        yield condition, None
    parts = condition.parts
    for place, part in enumerate(parts):
        for dropped, rest in reductions(part):
            kept = [*parts[:place], *([rest] if rest else []), *parts[place + 1 :]]
            yield dropped, condition.with_parts(kept) if kept else None
