"""A rule set over several lines, for reading. Joined again, the lines parse back to the same rule."""

import re
from collections.abc import Sequence

from g3p.rules.editing import Path
from g3p.rules.logic import alternatives
from g3p.rules.parsing import keywords
from g3p.rules.printing import (
    condition_text,
    followed_text,
    is_enclosed,
    outcome_text,
    quantifier_text,
    term_text,
)
from g3p.rules.row_tests import Near
from g3p.rules.tree import And, Condition, Followed, Or, Quantified, Rule

_INDENT = "  "
_DEEPEST = 6  # a long chain would otherwise walk off the page
_QUOTED_OR_CAPITALS = re.compile(r'"(?:\\.|[^"\\])*"|#.*|(?<![^\s(])([A-Z]+)(?!\S)')
_Line = tuple[str, str]  # the text, and the note beside it


def rule_lines(rule: Rule, width: int = 44, notes: Sequence[str] = ()) -> list[str]:
    """Parts longer than `width` are broken up. `notes` go as comments beside the rule's `alternatives`."""
    layout = _Layout(width, dict(zip(alternatives(rule.condition), notes, strict=False)))
    lines = _opened("IF ", layout.lines(rule.condition, ()))
    if outcome := outcome_text(rule).strip():
        lines.append((outcome, ""))
    margin = max((len(text) for text, note in lines if note), default=0)
    return [f"{text:{margin}}  # {note}" if note else text for text, note in lines]


def keyword_runs(text: str) -> list[tuple[str, bool]]:
    """Rule text cut into pieces, each with whether it is a keyword."""
    runs, start = [], 0
    for found in _QUOTED_OR_CAPITALS.finditer(text):
        if found[1] in keywords():
            runs += [(text[start : found.start()], False), (found[1], True)]
            start = found.end()
    return [*runs, (text[start:], False)]


class _Layout:
    def __init__(self, width: int, notes: dict[Path, str]) -> None:
        self._width, self._notes = width, notes
        self._noted_within = {path[:end] for path in notes for end in range(len(path))}

    def lines(self, condition: Condition, path: Path) -> list[_Line]:
        text = condition_text(condition)
        if len(text) <= self._width and path not in self._noted_within:
            return [(text, "")]
        if isinstance(condition, And | Or):
            word = "AND " if isinstance(condition, And) else "OR "
            first, *rest = (self._operand(part, (*path, n)) for n, part in enumerate(condition.operands))
            return [*first, *(line for lines in rest for line in _opened(word, lines))]
        if isinstance(condition, Followed):
            first, then = (self._operand(part, (*path, n)) for n, part in enumerate(condition.parts))
            return [*first, *_opened(f"{followed_text(condition)} ", then)]
        if isinstance(condition, Quantified) and condition.condition:
            opening, inner = quantifier_text(condition), self.lines(condition.condition, (*path, 0))
            if isinstance(condition.condition, Near):
                return _opened(f"{opening} ", inner)
            return [(opening, ""), *_indented(inner)]
        if isinstance(condition, Near):
            terms = ",\n".join(map(term_text, condition.terms)) + ")"
            return [("NEAR (", ""), *_indented([(term, "") for term in terms.split("\n")])]
        return [(text, "")]

    def _operand(self, operand: Condition, path: Path) -> list[_Line]:
        lines = self.lines(operand, path)
        if is_enclosed(operand):
            flush = len(path) > _DEEPEST or isinstance(operand, Quantified)
            *most, (last, note) = _opened("(", [lines[0], *(lines[1:] if flush else _indented(lines[1:]))])
            lines = [*most, (f"{last})", note)]
        return [(lines[0][0], self._notes[path]), *lines[1:]] if path in self._notes else lines


def _opened(opening: str, lines: list[_Line]) -> list[_Line]:
    (text, note), *rest = lines
    return [(opening + text, note), *rest]


def _indented(lines: list[_Line]) -> list[_Line]:
    return [(_INDENT + text, note) for text, note in lines]
