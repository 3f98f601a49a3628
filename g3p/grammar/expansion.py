"""Multiplying out choices, optional parts and repeats, into plain sequences of words and symbols."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

from g3p.grammar.notation import Choice, Expression, Repeat, Series
from g3p.grammar.phrases import KEYWORDS
from g3p.grammar.productions import COLUMN_PLACEHOLDERS, Item, Reference, Word
from g3p.grammar.source import Source

MAX_WORDS = 500_000  # in all the alternatives together, multiplied out


@dataclass(frozen=True)
class Alternative:
    items: tuple[Item, ...]
    share: float = 1.0


class Expander:
    def __init__(self, source: Source) -> None:
        self.inlined: dict[str, list[Alternative]] = {}  # symbols that are only parts of a condition
        self.chains: dict[str, list[Alternative]] = {}  # symbols made for `*` and `+`
        self._source = source
        self._words = 0

    def expand(self, expression: Expression, line: int) -> list[Alternative]:
        match expression:
            case Choice(options):
                return _merge_words(_either(self.expand(option, line) for option in options))
            case Series(parts):
                return self._product([self.expand(part, line) for part in parts], line)
            case Repeat(body, least, None, where):
                chain = self._chain(self.expand(body, where), where)
                return chain if least else _either([[Alternative(())], chain])
            case Repeat(body, least, int(most), where):
                once = self.expand(body, where)
                return _either(self._product([once] * times, where) for times in range(least, most + 1))
            case Reference(symbol, where) if symbol in self.inlined:
                return [Alternative(_placed(each.items, where), each.share) for each in self.inlined[symbol]]
        assert isinstance(expression, Item)
        return [Alternative((expression,))]

    def _product(self, parts: list[list[Alternative]], line: int) -> list[Alternative]:
        longest = sum(max(len(each.items) for each in part) for part in parts)
        self._words += math.prod(map(len, parts)) * max(longest, 1)
        if self._words > MAX_WORDS:
            raise self._source.error(line, f"the grammar multiplies out to more than {MAX_WORDS:,} words.")
        return [
            Alternative(
                tuple(item for each in chosen for item in each.items),
                math.prod(each.share for each in chosen),
            )
            for chosen in itertools.product(*parts)
        ]

    def _chain(self, links: list[Alternative], line: int) -> list[Alternative]:
        """`("AND" x)+` becomes `"AND" chain`, with `chain: x | x "AND" chain`."""
        leading = all(_is_connective(link.items[:1]) for link in links)
        if not leading and not all(_is_connective(link.items[-1:]) for link in links):
            raise self._source.error(line, 'what `*` or `+` repeats must begin or end with "AND" or "OR".')
        joint, rest = (slice(1), slice(1, None)) if leading else (slice(-1, None), slice(-1))
        joints = [Alternative(items) for items in dict.fromkeys(link.items[joint] for link in links)]
        joints = _either([each] for each in joints)
        bodies = [Alternative(_bracketed(link.items[rest], line), link.share) for link in links]
        name = f"repeat {len(self.chains) + 1}"
        chain = [Alternative((Reference(name, line),))]
        self.chains[name] = _either([bodies, self._product([bodies, joints, chain], line)])
        return self._product([joints, chain] if leading else [chain, joints], line)


def _either(options: Iterable[list[Alternative]]) -> list[Alternative]:
    listed = list(options)
    return [Alternative(each.items, each.share / len(listed)) for option in listed for each in option]


def _merge_words(alternatives: list[Alternative]) -> list[Alternative]:
    """A choice of single columns, operators or values is one word, so that the search moves freely in it."""
    alone = [each.items[0] for each in alternatives if len(each.items) == 1]
    words = [item for item in alone if isinstance(item, Word) and _is_plain(item)]
    if len(words) < len(alternatives):
        return alternatives
    literals, regexes, placeholders = (
        tuple(dict.fromkeys(text for word in words for text in getattr(word, part)))
        for part in ("literals", "regexes", "placeholders")
    )
    return [Alternative((Word(literals, regexes, placeholders, words[0].line),))]


def _is_plain(word: Word) -> bool:
    return word.text not in KEYWORDS and set(word.placeholders) <= set(COLUMN_PLACEHOLDERS)


def _is_connective(items: tuple[Item, ...]) -> bool:
    return any(isinstance(item, Word) and item.text in ("AND", "OR") for item in items)


def _bracketed(items: tuple[Item, ...], line: int) -> tuple[Item, ...]:
    return Word(("(",), line=line), *items, Word((")",), line=line)


def _placed(items: tuple[Item, ...], line: int) -> tuple[Item, ...]:
    """A placeholder has no line of its own, so it takes that of its use."""
    return tuple(
        Word(placeholders=item.placeholders, line=line) if isinstance(item, Word) and not item.line else item
        for item in items
    )
