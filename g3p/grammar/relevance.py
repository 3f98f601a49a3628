"""What tells the classes apart on its own, on one scale for numbers, categories and the words of a text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from dd import kernel
from g3p.arrays import Floats, Integers, Mask, pd
from g3p.data.bags import Bags
from g3p.data.columns import MISSING_CATEGORY, Column
from g3p.rules.predicates import Contains, folded, shapes_of
from g3p.rules.values import Field
from g3p.settings import SearchSettings

FAINT = 1e-9  # the relevance of what varies, but alike in both classes
_SHORTEST_WORD = 3  # letters
_ROWS_FOR_CODES = 20_000
_ID = re.compile(r"(?<![\w-])[\w-]*?\d[\w-]*")
_WORD = r"[^\W\d_]+(?:['’][^\W\d_]+)?"
_RUN = re.compile(rf"{_WORD}(?: {_WORD})*")
_CODE = re.compile(r"(?<![\w./-])(?:[a-z]+[ =-]?\d{1,5}|(?<!:)\d{3})(?![\w/-]|[.:]\d)")


@kernel()
def separation(values: Floats, target: Mask) -> float:
    """The distance between the classes' means, in standard deviations of an even mixture of the two."""
    counts, means, squares = np.zeros(2), np.zeros(2), np.zeros(2)
    for bag in range(len(values)):
        if not np.isnan(values[bag]):
            side, step = int(target[bag]), values[bag] - means[int(target[bag])]
            counts[side] += 1
            means[side] += step / counts[side]
            squares[side] += step * (values[bag] - means[side])
    if counts[0] == 0 or counts[1] == 0:
        return 0.0
    gap = abs(means[1] - means[0])
    variance = (squares[0] / counts[0] + squares[1] / counts[1]) / 2 + gap * gap / 4
    return gap / np.sqrt(variance) if 0 < variance < np.inf else 0.0


class Presence:
    """Counts the cases of each class that have a category or a word, in any row or else in a feature.

    Cases that share a history are each taken to have all of it, which is near enough for a ranking.
    """

    def __init__(self, bags: Bags, target: Mask, *, of_rows: bool) -> None:
        self.rarer = min(target.sum(), (~target).sum())
        self.entries = bags.values if of_rows else bags.feature
        lengths = np.diff(bags.histories) if of_rows else np.ones(len(bags), np.int64)
        self._owners = np.repeat(np.arange(len(lengths)), lengths)
        cases = np.flatnonzero(bags.sizes) if of_rows else self._owners
        histories = self._owners[bags.starts[cases]] if of_rows else cases
        sides = target[cases], ~target[cases]
        self._cases = np.array([np.bincount(histories, side, len(lengths)) for side in sides])
        self._classes = np.array([[target.sum()], [(~target).sum()]])

    def leanings(self, codes: Integers, count: int, parts: Any = None) -> tuple[Floats, Floats]:
        """Per code, its `separation` with a sign, and the cases that have it. A code of -1 is none.

        With `parts`, which is codes × parts, the same for each part.
        """
        held = incidence(self._owners[codes >= 0], codes[codes >= 0], (self._cases.shape[1], count))
        counts = self._cases @ (held if parts is None else held @ parts)
        positive, negative = counts / self._classes
        share = (positive + negative) / 2
        return (positive - negative) / np.sqrt(share * (1 - share) + FAINT), counts.sum(axis=0)


def incidence(rows: Integers, columns: Integers, shape: tuple[int, int]) -> Any:
    return scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def vocabulary(bags: Bags, name: str, presence: Presence, settings: SearchSettings) -> dict[str, float]:
    """Each word's leaning. A third are the commonest words, then come the most telling, and then codes.

    A common word may say nothing by its presence, and much by its count or its place in the order.
    """
    column, codes = bags.column(name), presence.entries(name)
    templates, of_entry = _templates(column, codes, settings.texts)
    phrases, within = _phrases_in(templates, settings.phrase_length)
    scores, seen = presence.leanings(of_entry, len(templates), within)
    fit = _distinct(phrases, within, scores, seen >= min(settings.word_cases, presence.rarer))
    common = sorted((each for each in fit if " " not in phrases[each]), key=lambda each: -seen[each])
    telling, third = sorted(fit, key=lambda each: -abs(scores[each])), settings.words // 3
    words = {phrases[each]: float(scores[each]) for each in common[:third] + telling[: 2 * third]}
    for code in _codes(column, codes, settings)[: third // 2]:
        words[code] = presence.leanings(Contains(Field(name), code).passes(codes, column) - 1, 1)[0][0]
    return words


def _templates(column: Column, codes: Integers, most: int) -> tuple[list[str], Integers]:
    """The texts without their ids, in order of first use, and each row's place among them or -1.

    Whatever holds a digit is taken for an id or a measure. So a million log lines are mostly a few hundred.
    """
    places, shapes = shapes_of(column)
    of_row, used = pd.factorize(places[codes])
    texts = (_ID.sub("\n", shapes[each].decode(errors="replace")) if each >= 0 else "" for each in used)
    of_shape, templates = pd.factorize(np.fromiter(texts, object, len(used)))
    stride = len(templates) // most + 1
    return templates[::stride].tolist(), np.where(of_shape % stride, -1, of_shape // stride)[of_row]


def _phrases_in(templates: list[str], longest: int) -> tuple[list[str], Any]:
    """The phrases, and templates × phrases: whether each holds each."""
    numbers = dict[str, int]()
    found = [[numbers.setdefault(x, len(numbers)) for x in _phrases(text, longest)] for text in templates]
    owners = np.repeat(np.arange(len(found)), [len(each) for each in found])
    held = np.array([number for each in found for number in each], np.int64)
    return list(numbers), incidence(owners, held, (len(templates), len(numbers)))


def _phrases(text: str, longest: int) -> Iterator[str]:
    for run in _RUN.findall(text):
        words = run.split(" ")
        yield from (word for word in words if len(word.encode()) >= _SHORTEST_WORD)
        for length in range(2, longest + 1):
            yield from (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))


def _distinct(phrases: list[str], within: Any, scores: Floats, frequent: Mask) -> list[int]:
    """The frequent phrases that tell more than any part of them, and one for each set of templates.

    That is the one of fewest words and then the longest, which is least apt to turn up inside another word.
    """
    places = {phrases[each]: each for each in np.flatnonzero(frequent).tolist()}
    signatures = np.random.default_rng(0).integers(2**40, size=within.shape[0]) @ within
    strength, best = {phrase: abs(scores[place]) for phrase, place in places.items()}, dict[int, int]()
    for phrase in sorted(places, key=lambda phrase: (phrase.count(" "), -len(phrase), phrase)):
        parts = set(_phrases(phrase, phrase.count(" "))) - {phrase}
        if all(strength.get(part, 0) < strength[phrase] for part in parts):
            best.setdefault(signatures[places[phrase]], places[phrase])
    return list(best.values())


def _codes(column: Column, codes: Integers, settings: SearchSettings) -> list[str]:
    """The commonest such as `status 503`. Unlike an id or a measure, a code takes few values."""
    texts = column.categories or ()
    sample = codes[codes != MISSING_CATEGORY][:: len(codes) // _ROWS_FOR_CODES + 1].tolist()
    counts = Counter(each for code in sample for each in _CODE.findall(folded(texts[code]).decode("latin-1")))
    kinds = defaultdict(list)
    for code in counts:
        kinds[code.rstrip("0123456789")].append(code)
    few = [code for kind in kinds.values() if 1 < len(kind) <= settings.code_values for code in kind]
    recurring = [code for code in few if counts[code] >= settings.word_cases and code.isascii()]
    return sorted(recurring, key=lambda code: -counts[code])
