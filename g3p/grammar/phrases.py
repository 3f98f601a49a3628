"""What one alternative says: its words, read as tests, connectives and quantifiers."""

from collections.abc import Callable
from dataclasses import dataclass

from g3p.grammar.cursor import INEQUALITIES, Cursor
from g3p.grammar.notation import MAX_NESTING
from g3p.grammar.productions import COLUMN_PLACEHOLDERS, Item, Pattern, Reference, Verb, Word, is_exact_amount
from g3p.grammar.row_tests import SIGNS, Concepts, Thresholds
from g3p.grammar.source import Source

_QUANTIFIERS: dict[str, Verb] = {"SOME": "some", "EVERY": "every", "NO": "no"}
_SUMMARIES = ("COUNT", "MEAN", "SUM")
_CLAUSES = (*_QUANTIFIERS, "AT LEAST", *_SUMMARIES)
KEYWORDS = ("AND", "OR", "(", ")", "NEAR", *_CLAUSES, *(sign for sign in SIGNS if sign not in INEQUALITIES))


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
            return SIGNS.get(self.text(1) or "", Thresholds).read(self)
        if text == "NEAR":
            return Concepts.read(self)
        if self.skip("("):
            inner = self.condition()
            self.need(")")
            return inner
        if self.skip("AT LEAST"):
            return self._at_least()
        if text in _QUANTIFIERS and self.skip(text):
            return Applied(_QUANTIFIERS[text], (self.condition(quantified=True),))
        if text in _SUMMARIES and self.skip(text):
            column = None if text == "COUNT" else self.column("NUMERIC")
            operators = self.operators(INEQUALITIES)
            return Pattern(text.lower(), column, ("number",), operators, (self.number(),), "clause")
        if item is not None and (item.placeholders or item.regexes):
            self.column(*COLUMN_PLACEHOLDERS)
            raise self.expected(f"one of {' '.join(SIGNS)} after the column")
        raise self.expected("a test, a quantifier or a symbol that stands for one")

    def _at_least(self) -> Applied:
        amount = self.number()
        percent = self.skip("%")
        for value in amount.numbers:
            if not (is_exact_amount(value) and (value <= 100 if percent else value.is_integer())):
                allowed = (
                    "above 0 and up to 100, to 4 decimals" if percent else "a whole number from 1 to 10⁹"
                )
                raise self.source.error(amount.line, f"the amount of AT LEAST must be {allowed}.")
        verb: Verb = "percent" if percent else "count"
        return Applied(
            verb, (Pattern(verb, values=(amount,), role="amount"), self.condition(quantified=True))
        )

    def _starts_test(self, ahead: int) -> bool:
        """Told by what follows, since a column may be called NO or SUM."""
        after = self.peek(ahead + 1)
        follows = isinstance(after, Word) and any(text in SIGNS for text in after.literals)
        return follows and self.text(ahead) != "COUNT"

    def _starts_clause(self, ahead: int) -> bool:
        return self.text(ahead) in _CLAUSES and not self._starts_test(ahead)
