"""What a model keeps of its training columns."""

from collections import defaultdict

from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.data.drift import described
from g3p.models.model import Model
from g3p.models.one_vs_rest import members_of


def schema_of(model: Model, bags: Bags) -> tuple[Column, ...]:
    """Every attribute, with a description of those that the model, or any pick from it, uses."""
    conditions = [rule.condition for member in members_of(model) for rule in member.kept_rules]
    levels, phrases = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for use in (*model.uses, *(use for condition in conditions for use in condition.uses)):
        levels[use.column].update(use.categories)
        phrases[use.column].update(use.phrases)
    return tuple(
        described(each, bags, levels[each.name], phrases[each.name]) if each.name in levels else each.bare()
        for each in bags.columns
    )
