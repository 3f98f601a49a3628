"""What one alternative says: its words, read as tests, connectives and quantifiers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from g3p.errors import GrammarError, suggestion
from g3p.grammar.expansion import KEYWORDS, Item
from g3p.grammar.notation import MAX_NESTING
from g3p.grammar.productions import COLUMN_PLACEHOLDERS, Form, Pattern, Reference, Verb, Word, is_exact_amount
from g3p.grammar.source import Source

INEQUALITIES = ("<=", "<", ">", ">=")
EQUALITIES = ("=", "!=")
_AFTER_A_COLUMN = (*INEQUALITIES, *EQUALITIES, "BETWEEN", "IN", "IS MISSING")
_QUANTIFIERS: dict[str | None, Verb] = {"SOME": "some", "EVERY": "every", "NO": "no"}
_SUMMARIES: dict[str | None, Form] = {"COUNT": "count", "MEAN": "mean", "SUM": "sum"}


@dataclass(frozen=True)
class Applied:
    verb: Verb
    operands: "tuple[Phrase, ...]"


Phrase = Applied | Pattern | Reference


def read_phrase(source: Source, items: tuple[Item, ...], line: int) -> Phrase:
    """AND binds tighter than OR, and a quantifier reaches to the next clause or closing bracket."""
    reader = _Reader(source, items, line)
    phrase = reader.condition()
    if reader.peek() is not None:
        raise reader.expected('"AND", "OR" or the end of the alternative')
    return phrase


class _Reader:
    def __init__(self, source: Source, items: tuple[Item, ...], line: int) -> None:
        self._source, self._items, self._line = source, items, line
        self._place = self._depth = 0

    def condition(self, quantified: bool = False) -> Phrase:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self._source.error(self._line, f"conditions may nest at most {MAX_NESTING} deep.")
        phrase = self._joined("or", lambda: self._joined("and", self._operand, quantified), quantified)
        self._depth -= 1
        return phrase

    def peek(self, ahead: int = 0) -> Item | None:
        place = self._place + ahead
        return self._items[place] if place < len(self._items) else None

    def expected(self, what: str) -> GrammarError:
        found = self.peek()
        if found is None:
            line = self._items[-1].line if self._items else self._line
            return self._source.error(line, f"expected {what}, but the alternative ends.")
        hint = suggestion(text, KEYWORDS) if (text := self._text()) and text not in KEYWORDS else ""
        return self._source.error(found.line, f"expected {what}, but found {found}.{hint}")

    def _joined(self, verb: Verb, operand: Callable[[], Phrase], quantified: bool) -> Phrase:
        operands = [operand()]
        while self._text() == verb.upper() and not (quantified and self._starts_clause(1)):
            self._place += 1
            operands.append(operand())
        return operands[0] if len(operands) == 1 else Applied(verb, tuple(operands))

    def _operand(self) -> Phrase:
        item, text = self.peek(), self._text()
        if isinstance(item, Reference):
            self._place += 1
            return item
        if self._starts_test(0):
            return self._test()
        if self._skip("("):
            inner = self.condition()
            self._need(")")
            return inner
        if self._skip("NEAR"):
            return Pattern("near", values=(self._word("CONCEPT", _is("CONCEPT")),))
        if self._skip("AT LEAST"):
            return self._at_least()
        if text in _QUANTIFIERS:
            self._place += 1
            return Applied(_QUANTIFIERS[text], (self.condition(quantified=True),))
        if text in _SUMMARIES:
            self._place += 1
            column = None if text == "COUNT" else self._column("NUMERIC")
            return Pattern(_SUMMARIES[text], column, self._operators(INEQUALITIES), (self._number(),))
        if item is not None and (item.placeholders or item.regexes):
            self._column(*COLUMN_PLACEHOLDERS)
            raise self.expected(f"one of {' '.join(_AFTER_A_COLUMN)} after the column")
        raise self.expected("a test, a quantifier or a symbol that stands for one")

    def _test(self) -> Pattern:
        if self._text(1) == "IS MISSING":
            column = self._column(*COLUMN_PLACEHOLDERS)
            self._need("IS MISSING")
            return Pattern("missing", column)
        if self._text(1) == "IN":
            column = self._column("NOMINAL")
            self._need("IN")
            return Pattern("in", column, values=self._level_set())
        if self._text(1) == "BETWEEN":
            return self._between()
        if self._text(1) not in EQUALITIES:
            return Pattern(
                "threshold", self._column("NUMERIC"), self._operators(INEQUALITIES), (self._number(),)
            )
        column, operators = self._column("NUMERIC", "NOMINAL"), self._operators(EQUALITIES)
        if "NUMERIC" in column.placeholders:
            value = self._word('a fixed number such as "0" (NUMBER goes with <=, <, > or >=)', _is_numeral)
        else:
            value = self._word("LEVEL or a quoted level", lambda word: word.placeholders in ((), ("LEVEL",)))
        return Pattern("equality", column, operators, (value,))

    def _between(self) -> Pattern:
        column = self._column("NUMERIC")
        self._need("BETWEEN")
        low = self._number()
        self._need("AND")
        high = (
            self._word("NUMBER", _is("NUMBER")) if low.placeholders else self._word("a number", _is_numeral)
        )
        return Pattern("between", column, values=(low, high))

    def _level_set(self) -> tuple[Word, ...]:
        if not self._skip("{"):
            return (self._word('LEVELS or "{"', _is("LEVELS")),)
        levels = [self._word("a quoted level", lambda word: word.text is not None)]
        while self._skip(","):
            levels.append(self._word("a quoted level", lambda word: word.text is not None))
        self._need("}")
        return tuple(levels)

    def _at_least(self) -> Applied:
        amount = self._number()
        percent = self._skip("%")
        for value in map(float, amount.literals):
            if not (is_exact_amount(value) and (value <= 100 if percent else value.is_integer())):
                allowed = (
                    "above 0 and up to 100, to 4 decimals" if percent else "a whole number from 1 to 10⁹"
                )
                raise self._source.error(amount.line, f"the amount of AT LEAST must be {allowed}.")
        pattern = Pattern("p" if percent else "k", values=(amount,))
        return Applied("percent" if percent else "count", (pattern, self.condition(quantified=True)))

    def _column(self, *kinds: str) -> Word:
        allowed = {*kinds, "COLUMN"}
        return self._word(f"a {' or '.join(kinds)} column", lambda word: set(word.placeholders) <= allowed)

    def _operators(self, allowed: tuple[str, ...]) -> tuple[str, ...]:
        word = self._word(f"one of {' '.join(allowed)}", lambda word: _only(word, allowed.__contains__))
        return word.literals

    def _number(self) -> Word:
        return self._word("NUMBER or a quoted number", lambda word: _is("NUMBER")(word) or _is_numeral(word))

    def _word(self, what: str, fits: Callable[[Word], bool]) -> Word:
        item = self.peek()
        if not isinstance(item, Word) or not fits(item):
            raise self.expected(what)
        self._place += 1
        return item

    def _text(self, ahead: int = 0) -> str | None:
        item = self.peek(ahead)
        return item.text if isinstance(item, Word) else None

    def _skip(self, text: str) -> bool:
        found = self._text() == text
        self._place += found
        return found

    def _need(self, text: str) -> None:
        if not self._skip(text):
            raise self.expected(f'"{text}"')

    def _starts_test(self, ahead: int) -> bool:
        """Told by what follows, since a column may be called NO or SUM."""
        after = self.peek(ahead + 1)
        follows = isinstance(after, Word) and any(text in _AFTER_A_COLUMN for text in after.literals)
        return follows and self._text(ahead) != "COUNT"

    def _starts_clause(self, ahead: int) -> bool:
        return self._text(ahead) in (*_QUANTIFIERS, *_SUMMARIES, "AT LEAST") and not self._starts_test(ahead)


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _is(placeholder: str) -> Callable[[Word], bool]:
    return lambda word: word.placeholders == (placeholder,)


def _only(word: Word, fits: Callable[[str], bool]) -> bool:
    return not word.regexes and not word.placeholders and all(map(fits, word.literals))


def _is_numeral(word: Word) -> bool:
    return _only(word, is_number)
