"""What one alternative of a grammar says: a template, which is a rule with holes in it.

An alternative is written out as text and read by the parser of rules, so that a grammar can say whatever a
rule can. A hole is a `Word` in the place of a name, a number, a category or an inequality.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any

from lark import Lark, Token, v_args
from msgspec.structs import astuple

from g3p.data.columns import Kind
from g3p.errors import GrammarError, suggestion
from g3p.grammar.notation import Item, Reference, Source, Word
from g3p.records import replace
from g3p.rules import predicates
from g3p.rules.binding import is_number
from g3p.rules.conditions import And
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.parsing import Builder, expected, make_parser
from g3p.rules.predicates import INEQUALITIES, Between, Compare, Contains, In, IsMissing, Node, Predicate
from g3p.rules.values import Aggregate, Call, Constant, Field
from g3p.rules.windows import BY_ROWS, Span

COLUMN_PLACEHOLDERS: dict[str, tuple[Kind, ...]] = {
    "NUMERIC": ("number",),
    "NOMINAL": ("level",),
    "TEXT": ("text",),
    "DATE": ("date", "time"),
    "COLUMN": ("number", "level", "text"),
}
PLACEHOLDERS = (*COLUMN_PLACEHOLDERS, "NUMBER", "LEVEL", "LEVELS", "WORD", "SPAN", "CONCEPT")
_TAKEN = {"number": "NUMERIC", "date": "DATE", "any": "COLUMN"}

# A grammar may leave out "row HAS", and the parentheses around an aggregate's window and WHERE.
_SHORT_FORMS = r"""
%override ?name: HOLE
%override ?literal: HOLE
%override ?number: HOLE
%override span: HOLE [WORD]
%override ?inequality: ORDER
%extend subject: WORD -> field
%extend filters: window [short_where] | short_where
%extend link: short_quantifier test
%extend test: SYMBOL -> symbol | "OWN" test -> own | value _IN HOLE -> among | _IS? NEAR HOLE -> concept
short_quantifier: how_many (within | window)* -> quantifier
short_where: _WHERE test (AND test)*
HOLE: /⟦\d+⟧/
ORDER: /⟦\d+<⟧/
SYMBOL: /⟦\d+\*⟧/
"""
_SIGNS = ("=", "!=", "BETWEEN", "IN", "IS MISSING", "CONTAINS")
_KEYWORDS = (
    *("AND", "OR", "SOME", "EVERY", "NO", "AT LEAST", "AT MOST", "OWN", "NEAR", "HAS", "HAVE", "ROW", "ROWS"),
    *("WHERE", "IN THE LAST", "WITHIN", "FOLLOWED BY", "FOLLOWED WITHIN", "BY", *"(){},%", *_SIGNS),
    *(each.words for each in FUNCTIONS.values()),
    *(each.words for each in AGGREGATORS.values()),
    *(each.words.removesuffix(" OF") for each in AGGREGATORS.values()),
)
_KEYWORD = "|".join(re.escape(each).replace(r"\{unit\}", "[A-Z]+") for each in _KEYWORDS)
_SYNTAX = re.compile(rf"(?:{_KEYWORD})(?: (?:{_KEYWORD}|rows?))*")
_WITH_OF = {x.words.removesuffix(" OF"): x for x in AGGREGATORS.values() if x.words.endswith(" OF")}
_parser = cache(make_parser)
# A column's place, the kinds that it may have, and the aggregate or else the function that it is in.
ColumnHole = tuple[Any, tuple[Kind, ...], Call | Aggregate | None]


class Symbol(Node):
    """The place of another rule of the grammar."""

    name: str


class Own(Node):
    """A condition on the features of a case."""

    aggregated = True

    condition: Any


class AnyOf(Node):
    """The place of one condition in a WHERE, with the templates that may fill it."""

    options: tuple[Any, ...]

    @property
    def children(self) -> tuple[Any, ...]:
        return self.options


def read_template(source: Source, items: tuple[Item, ...], line: int) -> Any:
    return _TemplateBuilder(source, items, line).build(_parser(_SHORT_FORMS)).condition


def is_value(word: Word) -> bool:
    """Whether it names columns, constants or inequalities, of which a choice can stand as one word."""
    return not _SYNTAX.fullmatch(word.text or "") and set(word.placeholders) <= set(COLUMN_PLACEHOLDERS)


def is_exact_amount(amount: Any) -> bool:
    """Whether the search can hold this k or p of a quantifier without rounding it."""
    return isinstance(amount, float | int) and 0 <= amount <= 1e9 and round(amount, 4) == amount


def spans_of(template: Any) -> list[Span]:
    """The lengths that a template spells out."""
    return [span for text in template.length.literals if (span := _span(text, template.unit))]


def _span(text: str, unit: str | None = None) -> Span | None:
    """From text such as "30 DAYS", or "20" where time is a plain number."""
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?)(?: ([a-z]+?)s?)?", text.lower())
    span = found and Span(float(found[1]), f"{found[2]}s" if found[2] else unit)
    return span if span and not span.fault() else None


def filters_of(aggregate: Any) -> tuple[Any, ...]:
    """The conditions that its WHERE joins with AND."""
    where = aggregate.where
    return where.parts if isinstance(where, And) else (where,) if where else ()


def constants_of(template: Any) -> list[Word]:
    """The holes that a predicate compares its value with."""
    fields = template.categories if isinstance(template, In) else astuple(template)
    return [each for each in fields if isinstance(each, Word)]


def column_holes(value: Any, kinds: tuple[Kind, ...] = (), within: Any = None) -> Iterator[ColumnHole]:
    """Those of a predicate or a value from left to right, without those of a WHERE."""
    if isinstance(value, Predicate):
        yield from column_holes(value.value, _kinds_compared(value))
    elif isinstance(value, Field):
        yield value.name, kinds, within
    elif isinstance(value, Call):
        for argument, wanted in zip(value.arguments, value.record.takes, strict=True):
            yield from column_holes(argument, COLUMN_PLACEHOLDERS[_TAKEN[wanted]], within or value)
    elif isinstance(value, Aggregate) and value.value is not None:
        passed = kinds if value.record.gives == "any" else COLUMN_PLACEHOLDERS[_TAKEN[value.record.takes]]
        yield from column_holes(value.value, passed, value)


def _kinds_compared(template: Any) -> tuple[Kind, ...]:
    if isinstance(template, IsMissing):
        return COLUMN_PLACEHOLDERS["COLUMN"]
    if isinstance(template, Contains | In):
        return ("text", "level") if isinstance(template, Contains) else ("level",)
    if isinstance(template, Compare) and template.operator[0] in ("=", "!="):
        return ("number", "level") if constants_of(template)[0].only(is_number) else ("level", "text")
    return ("number",)


def _written(items: tuple[Item, ...]) -> list[str]:
    """Each item as rule text, or as a numbered hole."""
    words = [item if isinstance(item, Word) else Word() for item in (*items, Word(), Word())]
    written = ["", ""]
    for place, (item, word) in enumerate(zip(items, words, strict=False)):
        if isinstance(item, Reference):
            written.append(f"⟦{place}*⟧")
        elif written[-1] in ("=", "!=", "CONTAINS", "{") or _is_name(written[-2:], *words[place : place + 3]):
            written.append(f"⟦{place}⟧")
        elif word.literals and word.only(INEQUALITIES.__contains__):
            written.append(f"⟦{place}<⟧")
        elif _SYNTAX.fullmatch(word.text or ""):
            written.append(_completed(word.text or "", words[place + 1].text or ""))
        else:
            written.append(f"⟦{place}⟧")
    return written[2:]


def _is_name(before: list[str], word: Word, after: Word, next_after: Word) -> bool:
    """Whether a word that may be a keyword stands for a column or a category, as NO or SUM can."""
    if before[-1] == "," and after.text in (",", "}"):
        return True
    if word.text in ("ROW", "ROWS") and re.search(r"(OF|FIRST|LAST|BETWEEN)( ⟦\d+⟧)?$", " ".join(before)):
        return False
    sign, next_sign = ({*_SIGNS, *INEQUALITIES}.intersection(x.literals) for x in (after, next_after))
    compared = bool(sign) and not (after.text == "CONTAINS" and next_sign)
    return compared and (word.text or "").isalpha() and word.text != "COUNT"


def _completed(text: str, after: str) -> str:
    """Keywords with what a grammar may leave out at their end: "MEAN" is MEAN OF, and "COUNT" is of rows."""
    rows = after.upper() in ("ROW", "ROWS")
    last = text.removesuffix(" OF").rpartition(" ")[2]
    if last not in _WITH_OF or text.endswith("IN THE LAST") or (rows and _WITH_OF[last].takes == "any"):
        return text
    return f"{text.removesuffix(' OF')} OF" + " rows" * (_WITH_OF[last].takes == "rows" and not rows)


@v_args(inline=True)
class _TemplateBuilder(Builder):
    """Puts each item of an alternative where its hole stands, and reports faults by the items' lines."""

    def __init__(self, source: Source, items: tuple[Item, ...], line: int) -> None:
        super().__init__(" ".join(pieces := _written(items)))
        self._source, self._items, self._line = source, items, line
        self._ends = list(accumulate(len(piece) + 1 for piece in pieces))

    def symbol(self, token: Token) -> Symbol:
        return Symbol(self._word(token).symbol)

    def own(self, condition: Any) -> Own:
        if not isinstance(condition, Predicate) or condition.aggregated:
            raise self.error(0, '"OWN" takes a condition that begins with its column.')
        return Own(condition)

    def concept(self, _: Token, hole: Token) -> Any:
        return self._hole(hole, "CONCEPT") and predicates.Near(())

    def short_where(self, *parts: Any) -> dict[str, Any]:
        return self.where(self._join(And, list(parts[::2]), 0))

    def span(self, length: Token, unit: Token | None) -> Span:
        if unit is not None:
            return Span(self._hole(length, "NUMBER", str.isdecimal, "number of rows"), BY_ROWS)
        return Span(self._hole(length, "SPAN", _span, 'length such as "30 DAYS"'))

    def threshold(self, number: Token, percent: Token | None) -> Any:
        word = self._number(number)
        return replace(word, literals=tuple(f"{each}e-2" for each in word.literals)) if percent else word

    def compare(self, value: Any, sign: Token, threshold: Any) -> Compare:
        return self._sound(Compare(value, self._word(sign).literals, threshold), sign.start_pos)

    def equal(self, value: Any, sign: Token, literal: Token, percent: Token | None) -> Compare:
        if (word := self._word(literal)).placeholders not in ((), ("LEVEL",)):
            cure = 'LEVEL, a quoted category or a fixed number such as "0" (NUMBER goes with <=, <, > or >=)'
            raise self._expected(cure, literal.start_pos)
        signs: Any = (self._sign(sign),)
        return self._sound(Compare(value, signs, word), sign.start_pos)

    def among(self, value: Any, *categories: Token) -> In:
        listed = self.text[(categories[0].start_pos or 0) - 2] == "{"
        wanted: Any = ("", len, "category") if listed else ["LEVELS"]
        return self._sound(In(value, tuple(self._hole(each, *wanted) for each in categories)), 0)

    def is_missing(self, value: Any) -> IsMissing:
        return self._sound(IsMissing(value), 0)

    def contains(self, value: Any, _: Token, text: Token) -> Contains:
        return self._sound(Contains(value, self._hole(text, "WORD", len, "text")), text.start_pos)

    def infix(self, left: Any, sign: Token, right: Any) -> Call:
        def operand(value: Any) -> Any:
            text = getattr(getattr(value, "name", None), "text", None) or ""
            return Constant(float(text)) if is_number(text) else value

        return super().infix(operand(left), sign, operand(right))

    def aggregate(self, words: Token, argument: Any, filters: dict[str, Any] | None) -> Aggregate:
        of_rows = AGGREGATORS[self._named(words, AGGREGATORS)[0]].takes in ("rows", "times")
        if isinstance(argument, Field) and of_rows != isinstance(argument.name, str):
            raise self._expected('"ROWS"' if of_rows else "a column", (words.end_pos or 0) + 1)
        return super().aggregate(words, argument, filters)

    def error(self, position: int | None, message: str) -> GrammarError:
        before = self._items[: bisect_right(self._ends, position or 0) + 1]
        return self._source.error(before[-1].line if before else self._line, message)

    def unexpected(self, position: int, previous: Any, accepted: set[str], parser: Lark) -> Exception:
        if "HOLE" in accepted and "AGGREGATE" not in accepted:
            return self._expected("a placeholder or a quoted value", position)
        own = {"INEQUALITY" if each == "ORDER" else each for each in accepted - {"_THEN", "_ELSE", "WORD"}}
        wanted = expected(own, parser)
        return self._expected(wanted[0] if len(wanted) == 1 else f"one of {', '.join(wanted)}", position)

    def _expected(self, what: str, position: int | None) -> GrammarError:
        if (position or 0) >= len(self.text):
            return self.error(position, f"expected {what}, but the alternative ends.")
        text = getattr(found := self._items[bisect_right(self._ends, position or 0)], "text", None)
        hint = suggestion(text, _KEYWORDS) if text and text not in _KEYWORDS else ""
        return self.error(position, f"expected {what}, but found {found}.{hint}")

    def _hole(self, token: Token, placeholder: str, fits: Any = None, quoted: str = "") -> Any:
        """A word that is the placeholder, or else has only literals that fit."""
        if (word := self._word(token)).placeholders == (placeholder,) or (fits and word.only(fits)):
            return word
        wanted = " or ".join(filter(None, [placeholder, fits and f"a quoted {quoted}"]))
        raise self._expected(wanted, token.start_pos)

    def _number(self, token: Token) -> Any:
        return self._hole(token, "NUMBER", is_number, "number")

    def _word(self, token: Token) -> Any:
        return str(token) if token.type == "WORD" else self._items[int(token.strip("⟦⟧<*"))]

    def _join(self, connective: Any, operands: list[Any], position: int) -> Any:
        """Parentheses are kept, since the search varies what they hold as a whole."""
        return operands[0] if len(operands) == 1 else self._sound(connective(tuple(operands)), position)

    def _sound(self, node: Any, position: int | None) -> Any:
        if isinstance(node, Predicate):
            self._check_types(node, position)
        elif word := getattr(node, "amount", None):
            for amount in word.numbers or [1]:
                if not is_exact_amount(super()._sound(replace(node, amount=amount), position).amount):
                    raise self.error(position, "an amount may be up to 10⁹, with 4 decimals at most.")
        else:
            super()._sound(node, position)
        return node

    def _check_types(self, template: Any, position: int | None) -> None:
        for word, kinds, _ in column_holes(template):
            fitting = [name for name, given in COLUMN_PLACEHOLDERS.items() if set(given) & set(kinds)]
            if not set(word.placeholders) <= set(fitting):
                wanted = " or ".join(name for name in fitting if name != "COLUMN")
                raise self._source.error(word.line, f"expected a {wanted} column, but found {word}.")
        gives = template.value.record.gives if isinstance(template.value, Aggregate) else "number"
        if not isinstance(template.value, Field) and gives not in ("any", *_kinds_compared(template)):
            raise self.error(position, f"this value is a {gives}, and cannot be compared in this way.")
        if isinstance(template, Between):
            low, high = constants_of(template)
            if low.placeholders != high.placeholders or any(x > y for x in low.numbers for y in high.numbers):
                raise self.error(position, "BETWEEN takes NUMBER twice, or two quoted numbers, rising.")
