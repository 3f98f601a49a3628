"""What a typed rule shows of the columns that it is for."""

from g3p.rules.printing import NUMERAL
from g3p.rules.row_tests import Comparison
from g3p.rules.tree import Rule


def coded_columns(rule: Rule) -> list[str]:
    """The columns whose numbers a rule can only mean as levels, as in `bondtype IN {1, 7}`."""
    listing = (leaf for leaf in rule.condition.leaves() if not isinstance(leaf, Comparison))
    uses = [use for leaf in listing for use in leaf.uses if use.kind == "level"]
    coded = [use.column for use in uses if use.categories and all(map(NUMERAL.fullmatch, use.categories))]
    counted = {use.column for use in rule.condition.uses if use.kind == "number"}
    return [name for name in dict.fromkeys(coded) if name not in counted]
