"""Rule text to a rule, or to an error that points at the fault. The syntax is in syntax.lark."""

import json
import math
import os
import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lark import Lark, Token, Transformer_NonRecursive, Tree, UnexpectedInput, UnexpectedToken, v_args
from lark.exceptions import VisitError

from g3p.data.bags import Label
from g3p.errors import RuleError, suggestion
from g3p.files import cache_file
from g3p.records import Record, replace
from g3p.rules.conditions import And, Condition, Followed, Or, Quantified, Rule, join
from g3p.rules.editing import as_meant
from g3p.rules.functions import AGGREGATORS, FUNCTIONS, Aggregator, Function
from g3p.rules.predicates import Between, CategoricalTerm, Compare, Contains, In, IsMissing, Near, NumericTerm
from g3p.rules.printing import WHOLE_NUMBER, visible
from g3p.rules.values import Aggregate, Call, Constant, Field, Value, may_be_categorical
from g3p.rules.windows import BY_ROWS, SECONDS, Horizon, Span

MAX_CHARACTERS = 500_000
_RULING_OUT = 2.0  # the penalty of a categorical NEAR term typed without one: any above 1 rules a row out
_SIGNS = {"≤": "<=", "≥": ">=", "==": "=", "<>": "!=", "≠": "!=", "−": "-", "×": "*", "÷": "/"}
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
# What people bring from other languages, and what it is here.
_HABITS = {"&": "AND", "|": "OR", "any": "SOME", "all": "EVERY", "avg": "MEAN OF", "null": "MISSING"}
_HINTS = (  # by the type of the last token and the text that follows it
    (r"EQUALS <", "Did you mean '<='?"),
    (r"EQUALS >", "Did you mean '>='?"),
    (r"INEQUALITY [^\W\d]", "To compare two values, compare their difference or their ratio with a number."),
    (r"\w+ \d{4}-\d\d-\d\d", "A date is compared by its age, as in DAYS SINCE joined > 30."),
    (r"NUMBER ,", "Numbers take a decimal point and no thousands separator."),
)
_RECORDS: tuple[Function | Aggregator, ...] = (*FUNCTIONS.values(), *AGGREGATORS.values())
_FUNCTION_WORDS = [each.words.format(unit="DAYS") for each in _RECORDS if " " in each.words]
_OPENERS = ["IF", "SOME", "EVERY", "NO", "AT", "NEAR", *_FUNCTION_WORDS]
_Fields = dict[str, Any]  # of a node that is still to be made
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
        alike: dict[tuple[int, str], list[str]] = {}  # each ending is slow to compile, so it stands once
        for key, (words, ending) in _spellings(records).items():
            alike.setdefault((records[key].words.count(" "), ending), []).append(words)
        options = (f"(?:{'|'.join(words)}){ending}" for (_, ending), words in alike.items())
        syntax += f"{name}.4: /{'|'.join(options)}/i\n"
    saved = cache_file(__file__, "templates" if additions else "rules")
    return Lark(syntax + additions, start="rule", parser="lalr", propagate_positions=True, cache=saved)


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


def _spellings(records: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """Of those that are written in words. The longest come first, so COUNT OF DISTINCT beats COUNT OF."""
    names = sorted(records, key=lambda name: -len(records[name].words))
    return {name: _spelling(records[name]) for name in names if records[name].words[-1].isalpha()}


def _spelling(record: Function | Aggregator) -> tuple[str, str]:
    """Regular expressions for its words and for what must follow them. A closing OF may be left out."""
    words = record.words.replace(" ", r"\s+").replace("{unit}", r"(TIME|[^\W\d_]+S)")
    before_argument = f"{_BEFORE_NAME}|{_BEFORE_PARENTHESIS}"
    if not record.words.endswith(" OF"):
        return words, f"(?:{before_argument})"
    if any(each.words == record.words.removesuffix(" OF") for each in _RECORDS):
        before_argument = _BEFORE_PARENTHESIS  # LAST row is another aggregate than LAST OF x
    return words.removesuffix(r"\s+OF"), rf"(?:\s+OF{_WORD_ENDS}|{before_argument})"


class _Link(NamedTuple):
    """The start of a clause: the fields of any quantifier, and conditions with the words between them."""

    position: int
    quantifier: _Fields | None
    parts: list[Any]


@v_args(inline=True)
class Builder(Transformer_NonRecursive[Token, Rule]):
    """Makes the nodes of one text. Its methods are named after the rules in syntax.lark."""

    def __init__(self, text: str, future: bool = False) -> None:
        super().__init__()
        self.text, self._future = text, future

    def build(self, parser: Lark) -> Rule:
        tree = self._syntax_tree(parser)
        # Outside arithmetic, a bare number in a value's place is the name of a column, as a frame's may be.
        for parent in (each for each in tree.iter_subtrees() if each.data != "infix"):
            for child in (each for each in parent.children if getattr(each, "data", None) == "constant"):
                child.data = "field"  # type: ignore[union-attr]
        try:
            return self.transform(tree)
        except VisitError as error:
            raise error.orig_exc from None

    def rule(self, condition: Condition, then: Token | None, otherwise: Token | None) -> Rule:
        if isinstance(condition, Followed):
            condition = Quantified("some", condition)
        return Rule(condition, then and self._label(then), otherwise and self._label(otherwise))

    def chain(self, first: _Link, *rest: Any) -> Condition:
        """A quantifier reaches to the next statement about the bag, or to the end of its parentheses."""
        clauses: list[Any] = [first]
        for word, link in zip(rest[::2], rest[1::2], strict=True):
            if link.quantifier or link.parts[0].aggregated or not clauses[-1].quantifier:
                clauses += [word, link]
            else:
                clauses[-1].parts.extend([word, *link.parts])
        clauses[::2] = map(self._clause, clauses[::2])
        return self._combined(clauses, first.position)

    @v_args(meta=True)
    def link(self, meta: Any, parts: list[Any]) -> _Link:
        return _Link(meta.start_pos, parts[0], parts[1:])

    @v_args(meta=True)
    def any_rows(self, meta: Any, parts: list[Any]) -> _Link:
        clause = self._sound(Quantified(condition=None, **parts[0]), meta.start_pos)
        return _Link(meta.start_pos, None, [clause])

    def filters(self, *parts: _Fields | None) -> _Fields:
        given = [pair for part in parts if part for pair in part.items()]
        if len(dict(given)) < len(given):
            raise self.error(0, "A quantifier takes one window and one WITHIN.")
        return dict(given)

    quantifier = followed = filters

    def how_many(self, word: Token, amount: Token | None = None, percent: Token | None = None) -> _Fields:
        kind = "percent" if percent else "count" if word.type == "LEAST" else word.type.lower()
        return {"kind": kind, "amount": amount and self._number(amount)}

    def table(self, name: Token) -> _Fields:
        return {"table": _table(self._word(name))}

    def within(self, span: Span) -> _Fields:
        return {"within": span}

    def window(self, span: Span) -> _Fields:
        return {"window": span}

    def horizon(self, words: Token, span: Span) -> _Fields:
        if not self._future:
            raise self.error(words.start_pos, "A rule cannot see the future. Only a label can.")
        return {"window": self._sound(Horizon(span.length, span.unit), words.start_pos)}

    def where(self, condition: Condition) -> _Fields:
        return {"where": condition}

    def span(self, length: Token, unit: Token | None) -> Span:
        plural = unit and unit.casefold().removesuffix("s") + "s"
        return self._sound(Span(self._number(length), plural), length.start_pos)

    def threshold(self, number: Token, percent: Token | None) -> float | Decimal:
        """A percentage is a `Decimal`, until it is known what it is compared with."""
        return Decimal(repr(self._number(number))).scaleb(-2) if percent else self._number(number)

    def compare(self, value: Value, sign: Token, threshold: Any) -> Compare:
        return Compare(value, self._sign(sign), self._on_scale(value, threshold, sign))

    def equal(self, value: Value, sign: Token, literal: Token, percent: Token | None) -> Compare:
        """A whole number stays text, as `007` must, unless what it is compared with can only be a number."""
        may_be_text = may_be_categorical(value) and WHOLE_NUMBER.fullmatch(literal)
        if percent or (literal.type == "NUMBER" and not may_be_text):
            return self.compare(value, sign, self.threshold(literal, percent))
        return Compare(value, self._sign(sign), self._word(literal))

    def between(self, value: Value, word: Token, low: Any, _: Token, high: Any) -> Between:
        ends = (self._on_scale(value, end, word) for end in (low, high))
        return self._sound(Between(value, *ends), (word.end_pos or 0) + 1)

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
        name = next(name for name, each in FUNCTIONS.items() if each.words == self._sign(sign))
        return self._sound(Call(name, (left, right)), sign.start_pos)

    def call(self, words: Token, argument: Value) -> Call:
        name, unit = self._named(words, FUNCTIONS)
        return self._sound(Call(name, (argument,), unit), words.start_pos)

    def aggregate(self, words: Token, argument: Value, filters: _Fields | None) -> Aggregate:
        name, unit = self._named(words, AGGREGATORS)
        if AGGREGATORS[name].takes not in ("rows", "times"):
            made = Aggregate(name, argument, unit=unit, **filters or {})
        elif isinstance(argument, Field):
            made = Aggregate(name, table=_table(argument.name), unit=unit, **filters or {})
            made = replace(made, where=as_meant(made.where, made.table))
        else:
            raise self.error(words.start_pos, f"{words} takes the name of a table, such as rows.")
        return self._sound(made, words.start_pos)

    def error(self, position: int | None, message: str) -> Exception:
        return pointing_at(self.text, position or 0, message)

    def unexpected(self, position: int, previous: Any, accepted: set[str], parser: Lark) -> Exception:
        """The error for text that cannot go on at `position`, where the terminals `accepted` could."""
        found = match.group() if (match := re.match(r"[\w.-]{1,40}|\S", self.text[position:])) else ""
        wanted = expected(accepted, parser)
        hint = _keyword_hint(found, [word for word in wanted if word.isupper()])
        if found.upper() == "THE" or (found.upper() == "WHERE" and "INEQUALITY" in accepted):
            hint = " An aggregate's window and WHERE go in parentheses, as in SUM OF x (IN THE LAST 3 DAYS)."
        after = previous and previous.type
        if "INEQUALITY" in accepted and after == "WORD" and not hint:  # it passed for a column's name
            if found.upper() in ("OF", "SINCE"):
                words, known = f"{previous} {found}", ", ".join(_FUNCTION_WORDS)
                return self.error(previous.start_pos, f"There is no function {words!r}. There are: {known}.")
            if misspelt := _keyword_hint(previous, _OPENERS):
                return self.error(previous.start_pos, f"Unknown word {str(previous)!r}.{misspelt}")
            hint = " Put a name with spaces in double quotes." if found[:1].isalnum() else ""
        if found in ('"', "'") and "STRING" in accepted:
            return self.error(position, "This quote is never closed.")
        hint = next((f" {text}" for pattern, text in _HINTS if re.match(pattern, f"{after} {found}")), hint)
        options = wanted[0] if len(wanted) == 1 else f"one of: {', '.join(wanted)}"
        problem = f"Unexpected {found!r}" if found else "The rule ends too soon"
        return self.error(position, f"{problem}; expected {options}.{hint}")

    def _syntax_tree(self, parser: Lark) -> Tree[Token]:
        progress, previous = parser.parse_interactive(self.text), None
        try:
            for token in progress.lexer_thread.lex(progress.parser_state):
                if _GLUED.match(self.text, token.end_pos - 1):  # or `orange` would pass for `OR ange`
                    raise UnexpectedToken(token, set())
                progress.feed_token(token)
                previous = token
            return progress.feed_eof(previous)
        except UnexpectedInput as error:
            ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
            position = len(self.text.rstrip()) if ended else error.pos_in_stream or 0
            raise self.unexpected(position, previous, progress.accepts(), parser) from None

    def _clause(self, link: _Link) -> Condition:
        condition = self._combined(link.parts, link.position)
        if link.quantifier is None:
            return condition
        condition = as_meant(condition, link.quantifier.get("table"))
        return self._sound(Quantified(condition=condition, **link.quantifier), link.position)

    def _combined(self, parts: list[Any], position: int) -> Condition:
        """Join conditions by the words between them. FOLLOWED BY binds least tightly, and then OR."""
        words = [getattr(word, "type", "FOLLOWED") for word in parts[1::2]]
        if not (loosest := next((word for word in ("FOLLOWED", "OR", "AND") if word in words), None)):
            return parts[0]
        places = [2 * place + 1 for place, word in enumerate(words) if word == loosest]
        bounds = pairwise([-1, *places, len(parts)])
        operands = [self._combined(parts[before + 1 : after], position) for before, after in bounds]
        if loosest != "FOLLOWED":
            return self._join(Or if loosest == "OR" else And, operands, position)
        then = operands.pop()
        for place in reversed(places):
            then = self._sound(Followed(operands.pop(), then, **parts[place]), position)
        return then

    def _join(self, connective: type[And] | type[Or], operands: list[Condition], position: int) -> Condition:
        return self._sound(join(connective, operands), position)

    def _on_scale(self, value: Value, threshold: Any, sign: Token) -> Any:
        """A column may well be in percent itself, so `humidity > 80%` must not pass for `humidity > 0.8`."""
        if not isinstance(threshold, Decimal):
            return threshold
        if isinstance(value, Field) or (isinstance(value, Aggregate) and not value.record.percent):
            position = self.text.find("%", sign.start_pos)
            raise self.error(position, "Only a share or a ratio takes %. Write a plain number.")
        return float(threshold)

    def _sound(self, node: _Node, position: int | None) -> _Node:
        if fault := node.fault():
            raise self.error(position, fault)
        return node

    def _named(self, words: Token, records: Mapping[str, Any]) -> tuple[str, str | None]:
        """The name of the function or aggregate that is written here, and the unit among its words."""
        patterns = ((name, re.compile("".join(each), re.I)) for name, each in _spellings(records).items())
        tried = ((name, each.match(self.text, words.start_pos or 0)) for name, each in patterns)
        name, found = next((name, found) for name, found in tried if found)
        unit = found[1].lower() if found.groups() else "time"
        return name, None if unit == "time" else unit

    def _sign(self, token: Token) -> Any:
        return _SIGNS.get(token, str(token))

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
            position = (token.start_pos or 0) + error.pos
        raise self.error(position, r"Write a backslash in quotes as \\.")

    def _label(self, token: Token) -> Label:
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
