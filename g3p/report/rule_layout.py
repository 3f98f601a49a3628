"""A rule set over several lines, for reading. Joined again, the lines parse back to the same rule."""

import re

from g3p.rules.printing import condition_text, rule_text, term_text
from g3p.rules.tree import And, Condition, Near, Or, Quantified, Rule

_WIDTH = 44
_INDENT = "  "
_DEEPEST = 6  # a long chain would otherwise walk off the page
_QUOTED_OR_KEYWORD = re.compile(
    r'"(?:\\.|[^"\\])*"|(?<![^\s(])'
    r"(IF|THEN|ELSE|AND|OR|SOME|EVERY|NO|AT LEAST|(?:COUNT |MEAN |SUM )?OF"
    r"|HAS|HAVE|IS MISSING|IS|ARE|IN|NEAR|BETWEEN)(?!\S)"
)


def rule_lines(rule: Rule) -> list[str]:
    first, *rest = _lines(rule.condition, 0)
    outcome = rule_text(rule).removeprefix(f"IF {condition_text(rule.condition)}").strip()
    return [f"IF {first}", *rest, *([outcome] if outcome else [])]


def keyword_runs(text: str) -> list[tuple[str, bool]]:
    """Rule text cut into pieces, each with whether it is a keyword."""
    runs, start = [], 0
    for found in _QUOTED_OR_KEYWORD.finditer(text):
        if found[1]:
            runs += [(text[start : found.start()], False), (found[1], True)]
            start = found.end()
    return [*runs, (text[start:], False)]


def _lines(condition: Condition, depth: int) -> list[str]:
    text = condition_text(condition)
    if len(text) <= _WIDTH:
        return [text]
    match condition:
        case And(operands) | Or(operands):
            word = "AND " if isinstance(condition, And) else "OR "
            parts = [_operand_lines(operand, depth) for operand in operands]
            return [*parts[0], *(line for first, *rest in parts[1:] for line in (word + first, *rest))]
        case Quantified():
            subject = text.removesuffix(condition_text(condition.condition)).rstrip()
            first, *rest = _lines(condition.condition, depth + 1)
            if isinstance(condition.condition, Near):
                return [f"{subject} {first}", *rest]
            return [subject, *(_INDENT + line for line in (first, *rest))]
        case Near(terms):
            *most, last = (_INDENT + term_text(term) for term in terms)
            return ["NEAR (", *(line + "," for line in most), last + ")"]
    return [text]


def _operand_lines(operand: Condition, depth: int) -> list[str]:
    if not isinstance(operand, And | Or | Quantified):
        return _lines(operand, depth)
    first, *rest = _lines(operand, depth + 1)
    indent = _INDENT if depth < _DEEPEST and not isinstance(operand, Quantified) else ""
    lines = [f"({first}", *(indent + line for line in rest)]
    return [*lines[:-1], lines[-1] + ")"]
