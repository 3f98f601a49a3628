"""Rule text to a rule, or to an error that points at the fault. The syntax is in syntax.lark."""

import json
import math
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from lark import Lark, Token, Transformer_NonRecursive, Tree, UnexpectedInput, UnexpectedToken, v_args
from lark.exceptions import VisitError

from g3p.data.bags import Label
from g3p.errors import RuleError, suggestion
from g3p.records import Record, replace
from g3p.rules.conditions import (
    And,
    Between,
    CategoricalTerm,
    Compare,
    Condition,
    Contains,
    Followed,
    In,
    IsMissing,
    Near,
    NumericTerm,
    Or,
    Quantified,
    Rule,
    join,
)
from g3p.rules.functions import AGGREGATORS, FUNCTIONS, Aggregator, Function
from g3p.rules.names import as_meant
from g3p.rules.printing import WHOLE_NUMBER, visible
from g3p.rules.values import (
    MAX_NESTING,
    TOO_DEEP,
    Aggregate,
    Call,
    Constant,
    Field,
    Value,
    may_be_categorical,
)
from g3p.rules.windows import BY_ROWS, SECONDS, Horizon, Span

MAX_CHARACTERS = 500_000
_RULING_OUT = 2.0  # the penalty of a categorical NEAR term typed without one: any above 1 rules a row out
_SPELLINGS = {"≤": "<=", "≥": ">=", "==": "=", "<>": "!=", "≠": "!=", "−": "-", "×": "*", "÷": "/"}
_GLUED = re.compile(r"\w\w")
# A function's words count only before an argument, so that a column may be called max or last.
_WORD_ENDS = r"(?![\w.-])"
_VERB = rf"(?:BETWEEN|IN|IS){_WORD_ENDS}|CONTAINS{_WORD_ENDS}\s*[\w\"'“‘]"
_BEFORE_NAME = rf"(?=\s+(?!{_VERB})[\w\"'“‘⟦])"
_BEFORE_PARENTHESIS = rf"(?=\s*\((?!\s*(?:IN|WHERE){_WORD_ENDS}\s*[\w\"'“‘⟦(]))"

_CONTEXT = 60  # characters shown on each side of the caret
_DESCRIPTIONS = {
    "WORD": "a name",
    "STRING": "a name",
    "NUMBER": "a number",
    "CALL": "a function",
    "AGGREGATE": "an aggregate",
    "INEQUALITY": "<=, <, >, >=",
    "EQUALS": "=",
    "DIFFERS": "!=",
    "MINUS": "-",
    "TIMES": "*",
    "OVER": "/",
    "_PLUS_MINUS": "±",
    "_IN_THE_LAST": "IN THE LAST",
    "$END": "the end",
}
_HABITS = {  # what people bring from other languages, and what it is here
    "&": "AND",
    "|": "OR",
    "any": "SOME",
    "exists": "SOME",
    "all": "EVERY",
    "each": "EVERY",
    "none": "NO",
    "avg": "MEAN OF",
    "average": "MEAN OF",
    "null": "MISSING",
    "with": "HAS",
    "fi": "IF",
}
_RECORDS: tuple[Function | Aggregator, ...] = (*FUNCTIONS.values(), *AGGREGATORS.values())
_FUNCTION_WORDS = [each.words.format(unit="DAYS") for each in _RECORDS if " " in each.words]
_OPENERS = ["IF", "SOME", "EVERY", "NO", "AT", "NEAR", *_FUNCTION_WORDS]
_Node = TypeVar("_Node", bound=Record)


def parse_rule(text: str, *, future: bool = False) -> Rule:
    """Read a rule such as `IF SOME row HAS f36 <= -94 THEN musk ELSE non-musk`.

    IF, THEN and ELSE may be left out. Text that is no rule raises a `RuleError` that points at the fault.
    `future` allows IN THE NEXT, as a label needs.
    """
    if len(text) > MAX_CHARACTERS:
        raise RuleError(f"The rule is longer than {MAX_CHARACTERS:,} characters.")
    return Builder(text, future).build(_parser())


def read_rule(path: str | os.PathLike[str]) -> Rule:
    """The rule in a UTF-8 text file."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return parse_rule(file.read(MAX_CHARACTERS + 1))
    except UnicodeDecodeError:
        raise RuleError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except RuleError as error:
        raise RuleError(f"{path} must hold one rule; for more, give the model's folder. {error}") from None


def make_parser(additions: str = "") -> Lark:
    """A parser of the rule syntax, with any more that is written in lark's notation."""
    syntax = Path(__file__).with_name("syntax.lark").read_text("utf-8")
    for name, records in (("CALL", FUNCTIONS), ("AGGREGATE", AGGREGATORS)):
        syntax += f"{name}.4: /{'|'.join(_spelling(each) for each in _worded(records.values()))}/i\n"
    return Lark(syntax + additions, start="rule", parser="lalr", propagate_positions=True)


_parser = cache(make_parser)


@cache
def keywords() -> frozenset[str]:
    """The words that printed rules have in capitals."""
    terminals = (each.pattern.value for each in _parser().terminals)
    functions = (word for each in _RECORDS for word in each.words.split())
    units = (word.upper() for unit in (*SECONDS, BY_ROWS) for word in (unit, unit[:-1]))
    return frozenset(word for word in (*terminals, *functions, *units, "THE", "TIME") if word.isalpha())


def pointing_at(text: str, position: int, message: str) -> RuleError:
    """An error that shows the line with a caret under `position`."""
    before = re.split(r"[\r\n]", text[:position])[-1]
    after = re.split(r"[\r\n]", text[position:])[0]
    before = "..." + before[-_CONTEXT:] if len(before) > _CONTEXT else before
    after = after[:_CONTEXT] + "..." if len(after) > _CONTEXT else after
    before, after = (visible(part.replace("\t", " ")) for part in (before, after))
    return RuleError(f"{message}\n  {before}{after}\n  {' ' * len(before)}^")


def _worded(records: Collection[Any]) -> list[Any]:
    """Those that are written in words. The longest come first, so that COUNT OF DISTINCT beats COUNT OF."""
    return sorted((each for each in records if each.words[-1].isalpha()), key=lambda each: -len(each.words))


def _spelling(record: Function | Aggregator) -> str:
    """A regular expression for its words. A closing OF may be left out."""
    words = record.words.replace(" ", r"\s+").replace("{unit}", r"(TIME|[^\W\d_]+S)")
    before_argument = f"{_BEFORE_NAME}|{_BEFORE_PARENTHESIS}"
    if not record.words.endswith(" OF"):
        return f"{words}(?:{before_argument})"
    if any(each.words == record.words.removesuffix(" OF") for each in _RECORDS):
        before_argument = _BEFORE_PARENTHESIS  # LAST row is another aggregate than LAST OF x
    return words.removesuffix(r"\s+OF") + rf"(?:\s+OF{_WORD_ENDS}|{before_argument})"


class _Percentage(float):
    """A threshold that was written with %."""

    position: int | None


@dataclass
class _Link:
    """One step of a chain, with the quantifier that opens there, if any."""

    position: int
    quantifier: partial[Quantified] | None
    condition: Condition


@v_args(inline=True)
class Builder(Transformer_NonRecursive[Token, Rule]):
    """Makes the nodes of one text. Its methods are named after the rules in syntax.lark."""

    def __init__(self, text: str, future: bool = False) -> None:
        super().__init__()
        self.text, self._future = text, future

    def build(self, parser: Lark) -> Rule:
        try:
            return self.transform(_with_numbered_columns(self._syntax_tree(parser)))
        except VisitError as error:
            raise error.orig_exc from None

    def rule(self, condition: Condition, then: Token | None, otherwise: Token | None) -> Rule:
        if isinstance(condition, Followed):
            condition = Quantified("some", condition)
        return Rule(condition, self._label(then), self._label(otherwise))

    def chain(self, *parts: Any) -> Condition:
        """A quantifier reaches to the next statement about the bag, or to the end of its parentheses."""
        links: tuple[_Link, ...] = parts[::2]
        words, starts = parts[1::2], [0]
        for place, link in enumerate(links[1:], 1):
            if link.quantifier or link.condition.aggregated or not links[starts[-1]].quantifier:
                starts.append(place)
        spans = zip(starts, [*starts[1:], len(links)], strict=True)
        clauses = [self._clause(links[start:end], words[start : end - 1]) for start, end in spans]
        return self._ordered(clauses, [words[start - 1] for start in starts[1:]], links[0].position)

    @v_args(meta=True)
    def link(self, meta: Any, parts: list[Any]) -> _Link:
        return _Link(meta.start_pos, *parts)

    @v_args(meta=True)
    def any_rows(self, meta: Any, parts: list[Any]) -> _Link:
        return _Link(meta.start_pos, None, self._sound(parts[0](None), meta.start_pos))

    def followed(self, within: dict[str, Any] | None) -> partial[Followed]:
        return partial(Followed, **within or {})

    def quantifier(self, how_many: Any, *settings: dict[str, Any]) -> partial[Quantified]:
        return partial(how_many, **self.filters(*settings))

    def how_many(self, word: Any) -> partial[Quantified]:
        return partial(Quantified, word.type.lower())

    def at_least(self, amount: Token) -> partial[Quantified]:
        return partial(Quantified, "count", amount=self._number(amount))

    def at_least_percent(self, amount: Token, _: Token) -> partial[Quantified]:
        return partial(Quantified, "percent", amount=self._number(amount))

    def at_most(self, amount: Token) -> partial[Quantified]:
        return partial(Quantified, "most", amount=self._number(amount))

    def table(self, name: Token) -> dict[str, Any]:
        return {"table": _table(self._word(name))}

    def within(self, span: Span) -> dict[str, Any]:
        return {"within": span}

    def window(self, span: Span) -> dict[str, Any]:
        return {"window": span}

    def horizon(self, words: Token, span: Span) -> dict[str, Any]:
        if not self._future:
            raise self.error(
                words.start_pos, "A rule cannot see the future. Only a label in `g3p cases` can."
            )
        return {"window": self._sound(Horizon(span.length, span.unit), words.start_pos)}

    def where(self, condition: Condition) -> dict[str, Any]:
        return {"where": condition}

    def filters(self, *parts: dict[str, Any] | None) -> dict[str, Any]:
        given = [pair for part in parts if part for pair in part.items()]
        if len(dict(given)) < len(given):
            raise self.error(0, "A quantifier takes one window and one WITHIN.")
        return dict(given)

    def span(self, length: Token, unit: Token | None) -> Span:
        plural = unit and unit.casefold().removesuffix("s") + "s"
        return self._sound(Span(self._number(length), plural), length.start_pos)

    def threshold(self, number: Token, percent: Token | None) -> float:
        value = self._number(number)
        if percent is None:
            return value
        share = _Percentage(Decimal(repr(value)).scaleb(-2))
        share.position = percent.start_pos
        return share

    def compare(self, value: Value, sign: Token, threshold: float) -> Compare:
        return Compare(value, self._sign(sign), self._on_scale(value, threshold))

    def equal(self, value: Value, sign: Token, literal: Token, percent: Token | None) -> Compare:
        """A whole number stays text, as `007` must, unless what it is compared with can only be a number."""
        numeric = literal.type == "NUMBER" and not (
            may_be_categorical(value) and WHOLE_NUMBER.fullmatch(literal)
        )
        constant = self.threshold(literal, percent) if numeric or percent else self._word(literal)
        return Compare(value, self._sign(sign), self._on_scale(value, constant))

    def between(self, value: Value, word: Token, low: float, _: Token, high: float) -> Between:
        low, high = self._on_scale(value, low), self._on_scale(value, high)
        return self._sound(Between(value, low, high), (word.end_pos or 0) + 1)

    def among(self, value: Value, *categories: Token) -> In:
        return In(value, tuple(map(self._word, categories)))

    def is_missing(self, value: Value) -> IsMissing:
        return IsMissing(value)

    def contains(self, value: Value, _: Token, text: Token) -> Contains:
        return self._sound(Contains(value, self._word(text)), text.start_pos)

    def near(self, _: Token, *terms: Any) -> Near:
        return Near(terms)

    def numeric_term(self, name: Token, _: Token, centre: Token, width: Token) -> NumericTerm:
        term = NumericTerm(self._word(name), self._number(centre), self._number(width))
        return self._sound(term, width.start_pos)

    def categorical_term(self, name: Token, _: Token, category: Token, cost: Token | None) -> CategoricalTerm:
        penalty = _RULING_OUT if cost is None else self._number(cost)
        term = CategoricalTerm(self._word(name), self._word(category), penalty)
        return self._sound(term, (cost or category).start_pos)

    def field(self, name: Token) -> Field:
        return Field(self._word(name))

    def constant(self, number: Token) -> Constant:
        return Constant(self._number(number))

    def infix(self, left: Value, sign: Token, right: Value) -> Call:
        name = next(each.name for each in FUNCTIONS.values() if each.words == self._sign(sign))
        return self._sound(Call(name, (left, right)), sign.start_pos)

    def call(self, words: Token, argument: Value) -> Call:
        record, unit = self._record(words, FUNCTIONS.values())
        return self._sound(Call(record.name, (argument,), unit), words.start_pos)

    def aggregate(self, words: Token, argument: Value, filters: dict[str, Any] | None) -> Aggregate:
        record, unit = self._record(words, AGGREGATORS.values())
        if record.takes not in ("rows", "times"):
            made = Aggregate(record.name, argument, unit=unit, **filters or {})
        elif isinstance(argument, Field):
            made = Aggregate(record.name, table=_table(argument.name), unit=unit, **filters or {})
            made = replace(made, where=as_meant(made.where, made.table))
        else:
            raise self.error(words.start_pos, f"{words} takes the name of a table, such as rows.")
        return self._sound(made, words.start_pos)

    def error(self, position: int | None, message: str) -> Exception:
        return pointing_at(self.text, position or 0, message)

    def unexpected(
        self, position: int, previous: Token | None, accepted: set[str], parser: Lark
    ) -> Exception:
        """The error for text that cannot go on at `position`, where the terminals `accepted` could."""
        found = match.group() if (match := re.match(r"[\w.-]{1,40}|\S", self.text[position:])) else ""
        wanted = expected(accepted, parser)
        hint = _keyword_hint(found, [word for word in wanted if word.isupper()])
        if found.upper() == "THE" or (found.upper() == "WHERE" and "INEQUALITY" in accepted):
            hint = " An aggregate's window and WHERE go in parentheses, as in SUM OF x (IN THE LAST 3 DAYS)."
        if "INEQUALITY" in accepted and previous is not None and previous.type == "WORD" and not hint:
            if found.upper() in ("OF", "SINCE"):
                words, known = f"{previous} {found}", ", ".join(_FUNCTION_WORDS)
                return self.error(previous.start_pos, f"There is no function {words!r}. There are: {known}.")
            if misspelt := _keyword_hint(previous, _OPENERS):  # it passed for a column's name
                return self.error(previous.start_pos, f"Unknown word {str(previous)!r}.{misspelt}")
            hint = " Put a name with spaces in double quotes." if found[:1].isalnum() else ""
        if found in ('"', "'") and "STRING" in accepted:
            return self.error(position, "This quote is never closed.")
        if found in ("<", ">") and previous == "=":
            hint = f" Did you mean '{found}='?"
        if previous is not None and previous.type == "INEQUALITY" and found[:1].isalpha():
            hint = " To compare two values, compare their difference or their ratio with a number."
        if re.fullmatch(r"\d{4}-\d\d-\d\d", found):
            hint = " A date is compared by its age, as in DAYS SINCE joined > 30."
        if found == "," and previous is not None and previous.type == "NUMBER":
            hint = " Numbers take a decimal point and no thousands separator."
        options = wanted[0] if len(wanted) == 1 else f"one of: {', '.join(wanted)}"
        problem = f"Unexpected {found!r}" if found else "The rule ends too soon"
        return self.error(position, f"{problem}; expected {options}.{hint}")

    def _syntax_tree(self, parser: Lark) -> Tree[Token]:
        progress = parser.parse_interactive(self.text)
        previous, depth = None, 0
        try:
            for token in progress.lexer_thread.lex(progress.parser_state):
                depth += (token.type == "LPAR") - (token.type == "RPAR")
                if depth > MAX_NESTING + 3:  # a WHERE, a NEAR and a penalty in it have parentheses too
                    raise self.error(token.start_pos, TOO_DEEP)
                if _GLUED.match(self.text, token.end_pos - 1):  # or `orange` would pass for `OR ange`
                    raise UnexpectedToken(token, set())
                progress.feed_token(token)
                previous = token
            return progress.feed_eof(previous)
        except UnexpectedInput as error:
            ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
            position = len(self.text.rstrip()) if ended else error.pos_in_stream or 0
        # The lexer looks ahead, so the tokens up to the fault are taken from the whole text again.
        progress = parser.parse_interactive(self.text)
        for token in progress.lexer_thread.lex(progress.parser_state) if previous is not None else ():
            progress.feed_token(token)
            if previous is not None and token.start_pos == previous.start_pos:
                break
        raise self.unexpected(position, previous, progress.accepts(), parser)

    def _clause(self, links: tuple[_Link, ...], words: Sequence[Any]) -> Condition:
        first = links[0]
        if first.quantifier is None:
            return first.condition
        tests = self._ordered([link.condition for link in links], words, first.position)
        table = first.quantifier.keywords.get("table")
        return self._sound(first.quantifier(as_meant(tests, table)), first.position)

    def _ordered(self, conditions: list[Condition], words: Sequence[Any], position: int) -> Condition:
        """FOLLOWED BY binds least tightly, and from the right."""
        starts = [0, *(place for place, word in enumerate(words, 1) if not isinstance(word, Token))]
        spans = zip(starts, [*starts[1:], len(conditions)], strict=True)
        *events, ordered = (self._joined(conditions[a:b], words[a : b - 1], position) for a, b in spans)
        for event, start in reversed(list(zip(events, starts[1:], strict=True))):
            ordered = self._sound(words[start - 1](event, ordered), position)
        return ordered

    def _joined(self, conditions: list[Condition], words: Sequence[Any], position: int) -> Condition:
        """AND binds more tightly than OR."""
        groups = [[conditions[0]]]
        for word, condition in zip(words, conditions[1:], strict=True):
            if word.type == "OR":
                groups.append([])
            groups[-1].append(condition)
        return self._join(Or, [self._join(And, group, position) for group in groups], position)

    def _join(self, connective: type[And] | type[Or], operands: list[Condition], position: int) -> Condition:
        return self._sound(join(connective, operands), position)

    def _on_scale(self, value: Value, threshold: Any) -> Any:
        """A column may well be in percent itself, so `humidity > 80%` must not pass for `humidity > 0.8`."""
        if not isinstance(threshold, _Percentage):
            return threshold
        if isinstance(value, Field) or (isinstance(value, Aggregate) and not value.record.percent):
            raise self.error(threshold.position, "Only a share or a ratio takes %. Write a plain number.")
        return float(threshold)

    def _sound(self, node: _Node, position: int | None) -> _Node:
        if fault := node.fault():
            raise self.error(position, fault)
        return node

    def _record(self, words: Token, records: Collection[Any]) -> tuple[Any, str | None]:
        """The function or aggregate that is written here, and the unit among its words."""
        tried = (
            (each, re.compile(_spelling(each), re.I).match(self.text, words.start_pos or 0))
            for each in _worded(records)
        )
        record, found = next((each, found) for each, found in tried if found)
        unit = found[1].lower() if found.groups() else "time"
        return record, None if unit == "time" else unit

    def _sign(self, token: Token) -> Any:
        return _SPELLINGS.get(token, str(token))

    def _number(self, token: Token) -> float:
        if token.type != "NUMBER":
            raise self.error(token.start_pos, "Expected a number.")
        if not math.isfinite(number := float(token.replace("−", "-"))):
            raise self.error(token.start_pos, "This number is too large.")
        return number

    def _word(self, token: Token) -> str:
        if token.type != "STRING":
            return str(token)
        if not token.startswith('"'):
            return token[1:-1]
        try:
            return json.loads(token, strict=False)
        except json.JSONDecodeError as error:
            raise self.error(
                (token.start_pos or 0) + error.pos, r"Write a backslash in quotes as \\."
            ) from None

    def _label(self, token: Token | None) -> Label | None:
        if token is None:
            return None
        if token.type == "NUMBER":
            number = self._number(token)
            if not WHOLE_NUMBER.fullmatch(token):
                return number
            return str(token) if re.match(r"-?0.", token) else int(token)  # 007 is not 7
        return {"True": True, "False": False}.get(token, self._word(token))


def expected(accepted: Collection[str], parser: Lark) -> list[str]:
    """What some terminals stand for, in a few words each."""
    if "AGGREGATE" in accepted:
        return ["a condition" if "NEAR" in accepted else "a value"]
    accepted = set(accepted) - {"IN_THE_NEXT"}
    if "WORD" in accepted and "NUMBER" not in accepted and len(accepted) > 2:
        accepted -= {"WORD"}  # a unit of time
    return sorted({_DESCRIPTIONS.get(name) or parser.get_terminal(name).pattern.value for name in accepted})


def _keyword_hint(word: str, keywords: Collection[str]) -> str:
    return suggestion(_HABITS.get(word.lower(), word), keywords)


def _table(name: str) -> str | None:
    return None if name.lower() in ("row", "rows") else name


def _with_numbered_columns(tree: Tree[Token]) -> Tree[Token]:
    """Outside arithmetic, a bare number in a value's place is the name of a column, as a frame's may be."""
    for parent in (each for each in tree.iter_subtrees() if each.data != "infix"):
        for child in parent.children:
            if isinstance(child, Tree) and child.data == "constant":
                child.data = "field"
    return tree
