"""Taking the words of one alternative in turn, and saying what was expected where they go wrong."""

import math
from collections.abc import Callable, Collection

from g3p.errors import GrammarError, suggestion
from g3p.grammar.productions import Item, Word
from g3p.grammar.source import Source

INEQUALITIES = ("<=", "<", ">", ">=")
EQUALITIES = ("=", "!=")


class Cursor:
    def __init__(self, source: Source, items: tuple[Item, ...], line: int, keywords: Collection[str]) -> None:
        self.source, self.line, self.place = source, line, 0
        self._items, self._keywords = items, keywords

    def peek(self, ahead: int = 0) -> Item | None:
        place = self.place + ahead
        return self._items[place] if place < len(self._items) else None

    def text(self, ahead: int = 0) -> str | None:
        item = self.peek(ahead)
        return item.text if isinstance(item, Word) else None

    def skip(self, text: str | None) -> bool:
        found = self.text() == text
        self.place += found
        return found

    def need(self, text: str) -> None:
        if not self.skip(text):
            raise self.expected(f'"{text}"')

    def word(self, what: str, fits: Callable[[Word], bool]) -> Word:
        item = self.peek()
        if not isinstance(item, Word) or not fits(item):
            raise self.expected(what)
        self.place += 1
        return item

    def placeholder(self, name: str, what: str | None = None) -> Word:
        return self.word(what or name, lambda word: word.placeholders == (name,))

    def column(self, *kinds: str) -> Word:
        allowed = {*kinds, "COLUMN"}
        return self.word(f"a {' or '.join(kinds)} column", lambda word: set(word.placeholders) <= allowed)

    def operators(self, allowed: tuple[str, ...]) -> tuple[str, ...]:
        return self.word(f"one of {' '.join(allowed)}", lambda word: word.only(allowed.__contains__)).literals

    def number(self) -> Word:
        what = "NUMBER or a quoted number"
        return self.word(what, lambda word: word.placeholders == ("NUMBER",) or word.only(is_number))

    def expected(self, what: str) -> GrammarError:
        found, text = self.peek(), self.text()
        if found is None:
            line = self._items[-1].line if self._items else self.line
            return self.source.error(line, f"expected {what}, but the alternative ends.")
        hint = suggestion(text, self._keywords) if text and text not in self._keywords else ""
        return self.source.error(found.line, f"expected {what}, but found {found}.{hint}")


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
