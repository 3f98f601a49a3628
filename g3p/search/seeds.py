"""The user's own rules, as members of the first population."""

from typing import Any

from g3p.errors import RuleError
from g3p.evaluation.comparison import Comparison
from g3p.grammar.primitives import Tree
from g3p.records import replace
from g3p.rules.conditions import Condition, Quantified
from g3p.rules.editing import map_leaves
from g3p.rules.printing import condition_text
from g3p.rules.row_tests import Inequality
from g3p.rules.tree import Summary, stated
from g3p.search.scoring import Programs
from g3p.search.settings import Settings
from g3p.search.space import Space

_TWINS: dict[str, Inequality] = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}


def seed_tree(space: Space, settings: Settings, condition: Condition) -> Tree:
    """The tree by which the grammar derives a seed, with `<` for `<=` and the like where it must."""
    named = f"The seed rule {condition_text(condition)!r}"
    if condition.size > settings.max_size:
        raise RuleError(f"{named} has size {condition.size}, but max_size is {settings.max_size}.")
    match condition:
        case Quantified("some" | "every", test, window=None) if test and space.language.tabular:
            condition = test
    condition = map_leaves(condition, lambda leaf: _as_admitted(space, leaf))
    readings = [condition] if space.language.tabular else [stated(condition, space.values.own)]
    if not condition.speaks_of_bags:  # a grammar without OWN tests the bags' own columns in their rows
        readings.append(Quantified("some", condition))
    tree = next(filter(None, map(space.deriver.derive, readings)), None)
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
    if not isinstance(leaf, Comparison | Summary) or not leaf.bounds:
        return leaf
    if any(menu.admits(leaf) for menu in space.language.menus("test", "clause")):
        return leaf
    twin = replace(leaf, operator=_TWINS[leaf.operator])
    return twin.bounds[0].moved(twin, leaf.bounds[0].limit(leaf))
