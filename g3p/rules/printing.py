"""Rules as text, on one line or on several, which `parsing` reads back to an equal rule."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from g3p.data.bags import Label
from g3p.data.columns import Column
from g3p.rules.conditions import And, Condition, Followed, Or, Quantified, Rule
from g3p.rules.editing import Path, alternatives, as_written
from g3p.rules.predicates import Between, CategoricalTerm, Compare, Contains, In, IsMissing, Near, NumericTerm
from g3p.rules.values import Aggregate, Call, Constant, Field, Value, may_be_categorical
from g3p.rules.windows import Horizon, Span

WHOLE_NUMBER = re.compile(r"-?[0-9]+")
NUMERAL = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_JOINING_WORDS = "if|then|else|and|or"
_KEYWORDS = "some|every|no|at|least|of|rows?|has|have|is|are|count|mean|sum|near|in|between|missing|contains"
_PLAIN_NAME = re.compile(rf"(?!(?i:{_JOINING_WORDS}|{_KEYWORDS})$)[^\W\d]\w*(\.\w+)*")
_PLAIN_CATEGORY = re.compile(rf"(?!(?i:{_JOINING_WORDS})$)[^\W\d]\w*([.-]\w+)*")
_ENCLOSED = (And, Or, Quantified)  # in parentheses beside AND or OR
_DEEPEST_INDENT = 6  # a long chain would otherwise walk off the page
_NOTED = "\0"  # marks a line that gets a note, while a rule is laid out


def rule_text(rule: Rule) -> str:
    return f"IF {condition_text(rule.condition)}{_outcome_text(rule)}"


def _outcome_text(rule: Rule) -> str:
    labels = {"THEN": rule.then, "ELSE": rule.otherwise}
    return "".join(f" {word} {label_text(label)}" for word, label in labels.items() if label is not None)


def condition_text(condition: Condition) -> str:
    match condition:
        case And(operands) | Or(operands):
            return (" AND " if isinstance(condition, And) else " OR ").join(map(_operand_text, operands))
        case Followed(first, then):
            last = condition_text(then) if isinstance(then, Followed) else _operand_text(then)
            return f"{_operand_text(first)} {followed_text(condition)} {last}"
        case Quantified():
            parts = as_written(condition.parts, condition.table)
            return " ".join([quantifier_text(condition), *map(condition_text, parts)])
        case Compare(value, operator):
            return f"{value_text(value)} {operator} {_constant_text(condition)}"
        case Between(value, low, high):
            ends = " AND ".join(threshold_text(value, end) for end in (low, high))
            return f"{value_text(value)} BETWEEN {ends}"
        case In(value, categories):
            return f"{value_text(value)} IN {{{', '.join(map(category_text, categories))}}}"
        case IsMissing(value):
            return f"{value_text(value)} IS MISSING"
        case Contains(value, text):
            return f"{value_text(value)} CONTAINS {quoted(text)}"
        case Near(terms):
            return f"NEAR ({', '.join(map(term_text, terms))})"


def value_text(value: Value) -> str:
    match value:
        case Field(name):
            return name_text(name)
        case Constant(number):
            return number_text(number)
        case Call(_, (left, right)):
            level = value.record.precedence
            return f"{_argument_text(left, level)} {value.record.words} {_argument_text(right, level + 1)}"
        case Call(_, arguments):
            return f"{_words(value)} {_argument_text(arguments[0])}"
        case Aggregate():
            rows = "row" if value.record.gives == "date" else "rows"
            subject = _table_text(value.table, rows) if value.value is None else _argument_text(value.value)
            filters = [_window_text(value.window)] if value.window else []
            if value.where:
                filters.append(f"WHERE {condition_text(as_written(value.where, value.table))}")
            return f"{_words(value)} {subject}" + f" ({', '.join(filters)})" * bool(filters)


def threshold_text(value: Value, number: float) -> str:
    """A number on the scale of a value."""
    if isinstance(value, Aggregate) and value.record.percent and abs(number) <= 1:
        return f"{Decimal(repr(float(number) + 0.0)).scaleb(2).normalize():f}%"
    return number_text(number)


def term_text(term: NumericTerm | CategoricalTerm) -> str:
    name = name_text(term.column)
    if isinstance(term, CategoricalTerm):
        return f"{name} = {category_text(term.category)} (else +{number_text(term.penalty)})"
    return f"{name} = {number_text(term.centre)} ± {number_text(term.width)}"


def quantifier_text(clause: Quantified) -> str:
    """All of a clause that comes before its condition."""
    amount = number_text(clause.amount or 0)
    counts = {"count": f"AT LEAST {amount}", "most": f"AT MOST {amount}", "percent": f"AT LEAST {amount}% OF"}
    plural = clause.kind == "percent" or clause.amount not in (None, 1)
    rows = _table_text(clause.table, "rows" if plural else "row")
    words = [counts.get(clause.kind, clause.kind.upper()), rows]
    words += [f"WITHIN {span_text(clause.within)}"] if clause.within else []
    words += [_window_text(clause.window)] if clause.window else []
    for inner in clause.parts:
        verbs = ("IS", "ARE") if isinstance((inner.parts or [inner])[0], Near) else ("HAS", "HAVE")
        words.append(verbs[plural])
    return " ".join(words)


def followed_text(order: Followed) -> str:
    return f"FOLLOWED WITHIN {span_text(order.within)} BY" if order.within else "FOLLOWED BY"


def span_text(span: Span) -> str:
    unit = (span.unit or "").upper()
    return f"{number_text(span.length)} {unit[:-1] if span.length == 1 else unit}".rstrip()


def result_text(column: Column, result: Any) -> str:
    """One entry of what a column or a value holds."""
    if column.is_missing(result):
        return "missing"
    if column.categories is not None:
        return category_text(column.categories[result])
    return number_text(result) if column.kind == "number" else column.clock.shown(int(result))


def number_text(number: float) -> str:
    """The fewest digits that read back as the same float."""
    text = repr(float(number) + 0.0)
    if 1e-7 <= abs(number) < 1e-4:
        return format(Decimal(text), "f")
    return text.removesuffix(".0")


def name_text(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else quoted(name)


def category_text(category: str) -> str:
    plain = WHOLE_NUMBER.fullmatch(category) or _PLAIN_CATEGORY.fullmatch(category)
    return category if plain else quoted(category)


def label_text(label: Label) -> str:
    if not isinstance(label, str):
        return str(label)
    plain = label not in ("True", "False") and _PLAIN_CATEGORY.fullmatch(label)
    return label if plain else quoted(label)


def quoted(text: str) -> str:
    """A JSON string on one line, with every character visible."""
    return '"' + visible(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def visible(text: str) -> str:
    """The text with line breaks, terminal codes and the like spelt out as escapes."""
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def rule_lines(rule: Rule, width: int = 44, notes: Sequence[str] = ()) -> list[str]:
    """Parts longer than `width` are broken up. `notes` go as comments beside the rule's `alternatives`."""
    noted = list(alternatives(rule.condition))[: len(notes)]
    text = f"IF {_laid_out(rule.condition, (), width, noted)}\n{_outcome_text(rule).strip()}"
    lines, remaining = text.rstrip("\n").split("\n"), iter(notes)
    margin = max((len(line) for line in lines if _NOTED in line), default=0)
    padded = (f"{line:{margin}}  # {next(remaining)}" if _NOTED in line else line for line in lines)
    return [line.replace(_NOTED, "", 1) for line in padded]


def _laid_out(condition: Condition, path: Path, width: int, noted: list[Path]) -> str:
    def operand(place: int) -> str:
        text = _laid_out(part := condition.parts[place], (*path, place), width, noted)
        if isinstance(part, _ENCLOSED):
            flush = len(path) >= _DEEPEST_INDENT or isinstance(part, Quantified)
            text = f"({text if flush else _indented(text)})"
        return _NOTED * ((*path, place) in noted) + text

    text = condition_text(condition)
    if len(text) <= width and not any(path == each[: len(path)] != each for each in noted):
        return text
    match condition:
        case And(operands) | Or(operands):
            word = "AND" if isinstance(condition, And) else "OR"
            return f"\n{word} ".join(map(operand, range(len(operands))))
        case Followed():
            return f"{operand(0)}\n{followed_text(condition)} {operand(1)}"
        case Quantified(condition=part) if part:
            inner = _laid_out(as_written(part, condition.table), (*path, 0), width, noted)
            rest = f" {inner}" if isinstance(part, Near) else _indented(f"\n{inner}")
            return quantifier_text(condition) + rest
        case Near(terms):
            return _indented("NEAR (\n" + ",\n".join(map(term_text, terms)) + ")")
    return text


def _indented(text: str) -> str:
    """All lines but the first."""
    return text.replace("\n", "\n  ")


def _words(value: Call | Aggregate) -> str:
    return value.record.words.format(unit=(value.unit or "time").upper())


def _window_text(window: Span) -> str:
    return f"IN THE {'NEXT' if isinstance(window, Horizon) else 'LAST'} {span_text(window)}"


def _table_text(table: str | None, otherwise: str) -> str:
    return otherwise if table is None else name_text(table)


def _argument_text(value: Value, precedence: int = 3) -> str:
    loose = isinstance(value, Call) and value.record.precedence < precedence
    return f"({value_text(value)})" if loose else value_text(value)


def _operand_text(operand: Condition) -> str:
    text = condition_text(operand)
    return f"({text})" if isinstance(operand, _ENCLOSED) else text


def _constant_text(compare: Compare) -> str:
    if isinstance(compare.constant, str):
        return category_text(compare.constant)
    text = threshold_text(compare.value, compare.constant)
    # A whole number would read back as a category.
    ambiguous = not compare.thresholds and may_be_categorical(compare.value)
    return f"{text}.0" if ambiguous and WHOLE_NUMBER.fullmatch(text) else text
