"""Rule text to a rule. The syntax is in rule_text.lark."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, assert_never, get_args

from lark import Lark, Token, Transformer_NonRecursive, Tree, UnexpectedInput, UnexpectedToken, v_args
from lark.exceptions import VisitError

from g3p.data.bags import Label
from g3p.errors import RuleError
from g3p.records import Record
from g3p.rules.node import MAX_NESTING, TOO_DEEP
from g3p.rules.printing import WHOLE_NUMBER
from g3p.rules.row_tests import (
    Between,
    Comparison,
    Contains,
    IsMissing,
    Near,
    NominalTerm,
    NumericTerm,
    OneOf,
    Test,
)
from g3p.rules.syntax_errors import pointing_at, unexpected
from g3p.rules.timing import Span
from g3p.rules.tree import And, Condition, Followed, Or, Quantified, Rule, Summary, join

MAX_CHARACTERS = 500_000
_RULING_OUT = 2.0  # the penalty of a nominal NEAR term typed without one: anything above 1 rules a row out
_SPELLINGS = {"≤": "<=", "≥": ">=", "==": "=", "<>": "!=", "≠": "!="}
_GLUED = re.compile(r"\w\w")
# The tests of one row, each named as its tag is. They stand here, beside `_Builder._test`, which mypy checks.
_TEST_SYNTAX = """
test: tagged
tagged: name INEQUALITY NUMBER                         -> comparison
      | name (EQUALS | DIFFERS) value                  -> comparison
      | name "BETWEEN"i NUMBER AND NUMBER              -> between
      | name _IN "{" value ("," value)* "}"            -> one_of
      | name _IS "MISSING"i                            -> is_missing
      | name CONTAINS value                            -> contains
      | _IS? NEAR "(" term ("," term)* ")"             -> near

term: name EQUALS value _PLUS_MINUS NUMBER             -> numeric_term
    | name EQUALS value ["(" _ELSE NUMBER ")"]         -> nominal_term

NEAR: "NEAR"i
CONTAINS: "CONTAINS"i
%extend name: CONTAINS
"""
_TESTS = {kind.__struct_config__.tag: kind for kind in get_args(Test)}
_Node = TypeVar("_Node", bound=Record)


def parse_rule(text: str) -> Rule:
    """Read a rule such as `IF SOME row HAS f36 <= -94 THEN musk ELSE non-musk`.

    IF, THEN and ELSE may be left out. Text that is no rule raises a `RuleError` that points at the fault.
    """
    if len(text) > MAX_CHARACTERS:
        raise RuleError(f"The rule is longer than {MAX_CHARACTERS:,} characters.")
    try:
        return _Builder(text).transform(_syntax_tree(text))
    except VisitError as error:
        raise error.orig_exc from None


def read_rule(path: str | os.PathLike[str]) -> Rule:
    """The rule in a UTF-8 text file."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return parse_rule(file.read(MAX_CHARACTERS + 1))
    except UnicodeDecodeError:
        raise RuleError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except RuleError as error:
        raise RuleError(f"{path} must hold one rule; for more, give the model's folder. {error}") from None


@cache
def _parser() -> Lark:
    syntax = Path(__file__).with_name("rule_text.lark").read_text("utf-8") + _TEST_SYNTAX
    return Lark(syntax, start="rule", parser="lalr", propagate_positions=True)


@cache
def keywords() -> frozenset[str]:
    return frozenset(word for each in _parser().terminals if (word := each.pattern.value).isalpha())


def _syntax_tree(text: str) -> Tree[Token]:
    progress = _parser().parse_interactive(text)
    previous, depth = None, 0
    try:
        for token in progress.lexer_thread.lex(progress.parser_state):
            depth += (token.type == "LPAR") - (token.type == "RPAR")
            if depth > MAX_NESTING + 3:  # a WHERE, a NEAR and a penalty in it have parentheses too
                raise pointing_at(text, token.start_pos, TOO_DEEP)
            if _GLUED.match(text, token.end_pos - 1):  # or `orange` would pass for `OR ange`
                raise UnexpectedToken(token, set())
            progress.feed_token(token)
            previous = token
        return progress.feed_eof(previous)
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text.rstrip()) if ended else error.pos_in_stream or 0
        raise unexpected(text, position, previous, _accepted(text[:position]), _parser()) from None


def _accepted(opening: str) -> set[str]:
    """The terminals that may follow this much text."""
    progress = _parser().parse_interactive(opening)
    progress.exhaust_lexer()
    return progress.accepts()


@dataclass
class _Link:
    """One step of a chain, with the quantifier that opens there, if any."""

    position: int
    quantifier: partial[Quantified] | None
    condition: Condition


@v_args(inline=True)
class _Builder(Transformer_NonRecursive[Token, Rule]):
    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text

    def rule(self, condition: Condition, then: Token | None, otherwise: Token | None) -> Rule:
        if isinstance(condition, Followed):
            condition = Quantified("some", condition)
        return Rule(condition, self._label(then), self._label(otherwise))

    def chain(self, *parts: Any) -> Condition:
        """A quantifier reaches to the next statement about the bag, or to the end of its parentheses."""
        links: tuple[_Link, ...] = parts[::2]
        words, starts = parts[1::2], [0]
        for place, link in enumerate(links[1:], 1):
            if link.quantifier or link.condition.speaks_of_bags or not links[starts[-1]].quantifier:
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

    def followed(self, within: Span | None) -> partial[Followed]:
        return partial(Followed, within=within)

    def quantifier(self, how_many: Any, within: Span | None, window: Span | None) -> partial[Quantified]:
        return partial(how_many, within=within, window=window)

    def how_many(self, word: Any) -> partial[Quantified]:
        return partial(Quantified, word.type.lower())

    def at_least(self, amount: Token) -> partial[Quantified]:
        return partial(Quantified, "count", amount=self._number(amount))

    def at_least_percent(self, amount: Token) -> partial[Quantified]:
        return partial(Quantified, "percent", amount=self._number(amount))

    def at_most(self, amount: Token) -> partial[Quantified]:
        return partial(Quantified, "most", amount=self._number(amount))

    def window(self, _: Token, span: Span) -> Span:
        return span

    def span(self, length: Token, unit: Any) -> Span:
        plural = unit and unit.casefold().removesuffix("s") + "s"
        return self._sound(Span(self._number(length), plural), length.start_pos)

    def test(self, tree: Tree[Any]) -> Test:
        kind, (name, *rest) = _TESTS[tree.data.replace("_", "-")], tree.children
        return self._sound(self._test(kind, name, *rest), getattr(rest[0], "start_pos", 0) if rest else 0)

    def _test(self, kind: type[Test], name: Any, *rest: Any) -> Test:
        if issubclass(kind, Comparison):
            return Comparison(self._word(name), _sign(rest[0]), self._value(*rest))
        if issubclass(kind, Between):
            return Between(self._word(name), self._number(rest[0]), self._number(rest[-1]))
        if issubclass(kind, OneOf):
            return OneOf(self._word(name), tuple(map(self._word, rest)))
        if issubclass(kind, IsMissing):
            return IsMissing(self._word(name))
        if issubclass(kind, Contains):
            return Contains(self._word(name), self._word(rest[-1]))
        if issubclass(kind, Near):
            return Near(rest)
        assert_never(kind)

    def _value(self, sign: Token, value: Token) -> float | str:
        """After = and !=, a whole number stays text, as `007` must, until its column proves numeric."""
        numeric = sign.type == "INEQUALITY" or (value.type == "NUMBER" and not WHOLE_NUMBER.fullmatch(value))
        return self._number(value) if numeric else self._word(value)

    def numeric_term(self, name: Token, _: Token, centre: Token, width: Token) -> NumericTerm:
        term = NumericTerm(self._word(name), self._number(centre), self._number(width))
        return self._sound(term, width.start_pos)

    def nominal_term(self, name: Token, _: Token, level: Token, penalty: Token | None) -> NominalTerm:
        cost = _RULING_OUT if penalty is None else self._number(penalty)
        return self._sound(
            NominalTerm(self._word(name), self._word(level), cost), (penalty or level).start_pos
        )

    def row_count(self, word: Token, *rest: Any) -> Summary:
        return self.summary(word, None, *rest)

    def summary(self, word: Any, name: Token | None, filters: Any, sign: Token, value: Token) -> Summary:
        column = None if name is None else self._word(name)
        summary = Summary(word.type.lower(), column, _sign(sign), self._value(sign, value), **filters or {})
        return self._sound(summary, word.start_pos)

    def filters(self, *parts: Span | Condition | None) -> dict[str, Any]:
        return {"window" if isinstance(part, Span) else "where": part for part in parts if part}

    def _clause(self, links: tuple[_Link, ...], words: Sequence[Any]) -> Condition:
        first = links[0]
        if first.quantifier is None:
            return first.condition
        tests = self._ordered([link.condition for link in links], words, first.position)
        return self._sound(first.quantifier(tests), first.position)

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
        return self._sound(join(Or, [self._sound(join(And, group), position) for group in groups]), position)

    def _sound(self, node: _Node, position: int | None) -> _Node:
        if fault := node.fault():
            raise pointing_at(self._text, position or 0, fault)
        return node

    def _number(self, token: Token) -> float:
        if token.type != "NUMBER":
            raise pointing_at(self._text, token.start_pos or 0, "Expected a number.")
        if not math.isfinite(number := float(token.replace("−", "-"))):
            raise pointing_at(self._text, token.start_pos or 0, "This number is too large.")
        return number

    def _word(self, token: Token) -> str:
        if token.type != "STRING":
            return str(token)
        if not token.startswith('"'):
            return token[1:-1]
        try:
            return json.loads(token, strict=False)
        except json.JSONDecodeError as error:
            position = (token.start_pos or 0) + error.pos
            raise pointing_at(self._text, position, r"Write a backslash in quotes as \\.") from None

    def _label(self, token: Token | None) -> Label | None:
        if token is None:
            return None
        if token.type == "NUMBER":
            number = self._number(token)
            if not WHOLE_NUMBER.fullmatch(token):
                return number
            return str(token) if re.match(r"-?0.", token) else int(token)  # 007 is not 7
        return {"True": True, "False": False}.get(token, self._word(token))


def _sign(token: Token) -> Any:
    return _SPELLINGS.get(token, str(token))
