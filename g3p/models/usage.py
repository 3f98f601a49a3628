"""Which columns a model uses, and how."""

import math
from collections import defaultdict

from g3p.data.options import Options
from g3p.models.model import Model
from g3p.rules.printing import NUMERAL
from g3p.rules.tree import Comparison, Rule


def nominal_columns(model: Model) -> set[str]:
    """The columns that hold levels: by the schema, or for a typed rule by how it tests them."""
    declared = {column.name for column in model.schema if column.levels is not None}
    return declared | {use.column for use in model.uses if use.kind in ("level", "text")}


def named_levels(model: Model) -> defaultdict[str, set[str]]:
    """By column, the levels that prediction tells apart."""
    levels = defaultdict[str, set[str]](set)
    for use in model.uses:
        levels[use.column].update(use.levels)
    return levels


def missing_markers(model: Model) -> list[str]:
    """The further spellings of a missing cell that the model was trained with."""
    return list(Options(missing=model.origin.reading.get("missing", ())).missing)


def missing_numbers(model: Model) -> list[float]:
    """Those of the markers that are numbers, such as -999."""
    numbers = (marker.replace(",", ".") for marker in missing_markers(model))
    return [number for number in map(float, filter(NUMERAL.fullmatch, numbers)) if math.isfinite(number)]


def coded_columns(rule: Rule) -> list[str]:
    """The columns whose numbers a rule can only mean as levels, as in `bondtype IN {1, 7}`."""
    listing = (leaf for leaf in rule.condition.leaves() if not isinstance(leaf, Comparison))
    uses = [use for leaf in listing for use in leaf.uses if use.kind == "level"]
    coded = [use.column for use in uses if use.levels and all(map(NUMERAL.fullmatch, use.levels))]
    counted = {use.column for use in rule.condition.uses if use.kind == "number"}
    return [name for name in dict.fromkeys(coded) if name not in counted]
