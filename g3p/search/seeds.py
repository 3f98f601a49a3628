"""The user's own rules, as members of the first population."""

from dataclasses import replace
from typing import Any

from g3p.errors import RuleError
from g3p.grammar.primitives import Tree
from g3p.rules.editing import map_leaves
from g3p.rules.printing import condition_text
from g3p.rules.tree import Comparison, Condition, Inequality, Quantified, Summary
from g3p.search.scoring import Programs
from g3p.search.settings import Settings
from g3p.search.space import Space

_TWINS: dict[str, Inequality] = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}


def seed_tree(space: Space, settings: Settings, condition: Condition) -> Tree:
    """The tree by which the grammar derives a seed, with `<` for `<=` and the like where it must."""
    named = f"The seed rule {condition_text(condition)!r}"
    if condition.size > settings.max_size:
        raise RuleError(f"{named} has size {condition.size}, but max_size is {settings.max_size}.")
    if not space.language.tabular and not condition.speaks_of_bags:
        condition = Quantified("some", condition)
    if space.language.tabular and isinstance(condition, Quantified) and condition.kind in ("some", "every"):
        condition = condition.condition
    tree = space.deriver.derive(map_leaves(condition, lambda leaf: _as_admitted(space, leaf)))
    if tree is None:
        raise RuleError(
            f"{named} is not one that the grammar {space.language.grammar.source.name} can make. "
            "`g3p grammar` shows what it can; dnf allows an OR of ANDs, and rich every kind of test."
        )
    if tree.height > settings.max_depth:
        raise RuleError(f"{named} needs a depth of {tree.height}, but max_depth is {settings.max_depth}.")
    if Programs.of_trees([tree]).opposes[0]:
        raise RuleError(f"{named} can move against a column that was declared increasing or decreasing.")
    return tree


def _as_admitted(space: Space, leaf: Any) -> Any:
    makers = (maker for makers in space.language.pset.terminals.values() for maker in makers)
    if not isinstance(leaf, Comparison | Summary) or not leaf.bounds:
        return leaf
    if any(maker.menu.admits(leaf) for maker in makers):
        return leaf
    twin = replace(leaf, operator=_TWINS[leaf.operator])
    return twin.bounds[0].moved(twin, leaf.bounds[0].limit(leaf))
