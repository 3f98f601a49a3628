"""What one alternative says: its words, read as tests, connectives and quantifiers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

from g3p.grammar.cursor import EQUALITIES, INEQUALITIES, Cursor
from g3p.grammar.notation import MAX_NESTING
from g3p.grammar.productions import (
    COLUMN_PLACEHOLDERS,
    Item,
    Pattern,
    Reference,
    Setting,
    Verb,
    Word,
    is_exact_amount,
)
from g3p.grammar.row_tests import FAMILIES, SIGNS, Concepts, Levels, Thresholds
from g3p.grammar.source import Source
from g3p.grammar.spans import span_of
from g3p.records import replace
from g3p.rules.tree import Statistic

_QUANTIFIERS: dict[str, Verb] = {
    "SOME": "some",
    "EVERY": "every",
    "NO": "no",
    "AT LEAST": "count",
    "AT MOST": "most",
}
_SUMMARIES: dict[str, Statistic] = {statistic.upper(): statistic for statistic in get_args(Statistic)}
_CLAUSES = (*_QUANTIFIERS, *_SUMMARIES, "OWN")
KEYWORDS = (
    *(
        "AND",
        "OR",
        "(",
        ")",
        "NEAR",
        "ROWS",
        "WHERE",
        "IN THE LAST",
        "WITHIN",
        "FOLLOWED BY",
        "FOLLOWED WITHIN",
    ),
    *_CLAUSES,
    *(sign for sign in SIGNS if sign not in INEQUALITIES),
)
PLACEHOLDERS = (
    *COLUMN_PLACEHOLDERS,
    "SPAN",
    *(name for each in FAMILIES.values() for name in each.placeholders),
)


@dataclass(frozen=True)
class Applied:
    verb: Verb
    operands: "tuple[Phrase, ...]"


Phrase = Applied | Pattern | Reference


def read_phrase(source: Source, items: tuple[Item, ...], line: int) -> Phrase:
    """AND binds tighter than OR, and a quantifier reaches to the next clause or closing bracket."""
    reader = _Reader(source, items, line, KEYWORDS)
    phrase = reader.condition()
    if reader.peek() is not None:
        raise reader.expected('"AND", "OR" or the end of the alternative')
    return phrase


class _Reader(Cursor):
    _depth = 0

    def condition(self, quantified: bool = False) -> Phrase:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self.source.error(self.line, f"conditions may nest at most {MAX_NESTING} deep.")
        phrase = self._joined("or", lambda: self._joined("and", self._operand, quantified), quantified)
        self._depth -= 1
        return phrase

    def _joined(self, verb: Verb, operand: Callable[[], Phrase], quantified: bool) -> Phrase:
        operands = [operand()]
        while not (quantified and self._starts_clause(1)) and self.skip(verb.upper()):
            operands.append(operand())
        return operands[0] if len(operands) == 1 else Applied(verb, tuple(operands))

    def _operand(self) -> Phrase:
        item, text = self.peek(), self.text() or ""
        if isinstance(item, Reference):
            self.place += 1
            return item
        if self._starts_test(0):
            return self._test()
        if text == "NEAR":
            return Concepts.read(self)
        if self.skip("("):
            inner = self.condition()
            self.need(")")
            return inner
        if text in _QUANTIFIERS and self.skip(text):
            return self._quantified(_QUANTIFIERS[text])
        if text in _SUMMARIES and self.skip(text):
            return self._summary(_SUMMARIES[text])
        if self.skip("OWN"):
            if not self._starts_test(0):
                raise self.expected("a test that begins with its column")
            return replace(self._test(), role="clause")
        if item is not None and (item.placeholders or item.regexes):
            self.column(*COLUMN_PLACEHOLDERS)
            raise self.expected(f"one of {' '.join(SIGNS)} after the column")
        raise self.expected("a test, a quantifier or a symbol that stands for one")

    def _test(self) -> Pattern:
        return SIGNS.get(self.text(1) or "", Thresholds).read(self)

    def _quantified(self, verb: Verb) -> Applied:
        settings = []
        if verb in ("count", "most"):
            amount = self.number()
            verb = "percent" if verb == "count" and self.skip("%") else verb
            settings.append(self._amount(verb, amount))
        any_row = verb not in ("every", "percent") and self._keyword("ROWS")
        if self._keyword("IN THE LAST"):
            settings.append(self._span("window"))
        if verb in ("count", "most") and self._keyword("WITHIN"):
            settings.append(self._span("within"))
        if any_row:
            return Applied(verb, (*settings, Pattern("rows")))
        return Applied(
            verb, (*settings, self.condition(quantified=True) if verb == "every" else self._series())
        )

    def _amount(self, verb: Verb, amount: Word) -> Pattern:
        least = int(verb != "most")
        for value in amount.numbers:
            fits = 0 < value <= 100 if verb == "percent" else value >= least and value.is_integer()
            if not (fits and is_exact_amount(value)):
                whole = f"a whole number from {least} to 10⁹"
                allowed = "above 0 and up to 100, to 4 decimals" if verb == "percent" else whole
                words = "AT LEAST" if least else "AT MOST"
                raise self.source.error(amount.line, f"the amount of {words} must be {allowed}.")
        return Pattern(verb, values=(amount,), role="amount")

    def _series(self, depth: int = 0) -> Phrase:
        first, settings = self.condition(quantified=True), []
        if self.skip("FOLLOWED WITHIN"):
            settings.append(self._span("within"))
            self.need("BY")
        elif not self.skip("FOLLOWED BY"):
            return first
        if depth == MAX_NESTING:
            raise self.source.error(self.line, f"conditions may nest at most {MAX_NESTING} deep.")
        return Applied("followed", (*settings, first, self._series(depth + 1)))

    def _span(self, role: Setting) -> Pattern:
        what = 'SPAN or a quoted length such as "30 DAYS"'
        length = self.word(what, lambda word: word.placeholders == ("SPAN",) or word.only(span_of))
        return Pattern(role, values=(length,), role=role)

    def _summary(self, statistic: Statistic) -> Pattern:
        kinds = ("NUMERIC", "NOMINAL") if statistic == "last" else ("NUMERIC",)
        column = None if statistic == "count" else self.column(*kinds)
        window = self._span("window") if self.skip("IN THE LAST") else None
        where: list[tuple[Phrase]] = []
        while self.skip("AND" if where else "WHERE"):
            if self._starts_clause(0):
                raise self.expected("a test of a row")
            where.append((self._operand(),))
        if column and statistic == "last" and self.text() in EQUALITIES:
            test = Levels.after(column, self)
        else:
            test = Thresholds.after(column, self)
        return replace(test, role="clause", statistic=statistic, window=window, where=tuple(where))

    def _keyword(self, text: str) -> bool:
        return not self._starts_test(0) and self.skip(text)

    def _starts_test(self, ahead: int) -> bool:
        """Told by what follows, since a column may be called NO or SUM."""
        after = self.peek(ahead + 1)
        follows = isinstance(after, Word) and any(text in SIGNS for text in after.literals)
        named = self.text(ahead + 1) == "CONTAINS" and self._starts_test(ahead + 1)  # a column so called
        return follows and not named and self.text(ahead) != "COUNT"

    def _starts_clause(self, ahead: int) -> bool:
        return self.text(ahead) in _CLAUSES and not self._starts_test(ahead)
