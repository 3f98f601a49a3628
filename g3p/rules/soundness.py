"""What a node of a rule must satisfy beyond the types of its fields, whether it was typed or stored."""

from g3p.rules.tree import (
    And,
    Between,
    Comparison,
    Condition,
    Near,
    NominalTerm,
    NumericTerm,
    OneOf,
    Or,
    Quantified,
    Summary,
    speaks_of_bags,
)

MAX_NESTING = 64
TOO_DEEP = f"The rule is nested more than {MAX_NESTING} levels deep."
_MAX_ROWS = 2**53


def node_fault(node: object) -> str | None:
    """What is wrong with this node itself, if anything. Its children are taken to be sound."""
    match node:
        case Comparison(_, sign, str()) if sign not in ("=", "!="):
            return f"{sign} needs a number, not a level."
        case Between(_, low, high) if low > high:
            return "BETWEEN takes the lower number first."
        case OneOf(_, ()) | Near(()):
            return "The list is empty."
        case NumericTerm(_, _, width) if width <= 0:
            return "The width after ± must be above zero."
        case NominalTerm(_, _, penalty) if penalty < 0:
            return "A penalty cannot be negative."
        case Summary(statistic, column) if (statistic == "count") != (column is None):
            return "MEAN and SUM take a column, and COUNT takes none."
        case And(operands) | Or(operands) if len(operands) < 2:
            return "AND and OR join at least two conditions."
        case And(operands) | Or(operands) if len(set(map(speaks_of_bags, operands))) > 1:
            return "A test of one row is joined with a statement about the bag."
        case And() | Or() if nesting(node) > MAX_NESTING:
            return TOO_DEEP
        case Quantified():
            return _clause_fault(node)
    return None


def _clause_fault(clause: Quantified) -> str | None:
    amount = clause.amount
    if speaks_of_bags(clause.condition):
        return "A quantifier takes tests of one row, not another statement about the bag."
    if clause.kind == "count" and (amount is None or amount % 1 or not 1 <= amount <= _MAX_ROWS):
        return "AT LEAST takes a whole number of rows, 1 or more."
    if clause.kind == "percent" and (amount is None or not 0 < amount <= 100):
        return "AT LEAST takes a percentage above 0 and up to 100."
    if clause.kind not in ("count", "percent") and amount is not None:
        return f"{clause.kind.upper()} takes no amount."
    return TOO_DEEP if nesting(clause) > MAX_NESTING else None


def nesting(condition: Condition) -> int:
    """The levels of AND, OR and quantifiers."""
    if isinstance(condition, And | Or):
        return 1 + max(map(nesting, condition.operands))
    return 1 + nesting(condition.condition) if isinstance(condition, Quantified) else 0
