"""The words and short phrases of a text column that are worth testing.

Whatever holds a digit is taken for an id or a measure, and is cut out. What is left of a log line is its
template, so a million distinct lines are mostly read as a few hundred.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from g3p.data.bags import Bags
from g3p.data.columns import MISSING_CATEGORY
from g3p.data.ranges import Integers
from g3p.grammar.relevance import leaning
from g3p.rules.conditions import Contains, folded, shapes_of
from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask

_TELLING, _COMMON, _CODES = 80, 40, 20  # how many of each sort are kept
_FEWEST_BAGS, _FEWEST_LETTERS, _LONGEST_PHRASE = 3, 3, 3
_MOST_TEMPLATES = 50_000  # beyond which an even sample of them is read
_ROWS_FOR_CODES, _CODES_OF_A_KIND = 20_000, 30

_ID = re.compile(r"(?<![\w-])[\w-]*?\d[\w-]*")
_WORD = r"[^\W\d_]+(?:['’][^\W\d_]+)?"
_RUN = re.compile(rf"{_WORD}(?: {_WORD})*")
_CODE = re.compile(r"(?<![\w./-])(?:[a-z]+[ =-]?\d{1,5}|(?<!:)\d{3})(?![\w/-]|[.:]\d)")


def vocabulary(bags: Bags, name: str, target: Mask) -> dict[str, float]:
    """Each word's `leaning`. The commonest words come first, then the most telling, then codes.

    A common word may say nothing by its presence, and much by its count or its place in the order.
    """
    templates, of_row = _templates(bags, name)
    phrases, within = _phrases_in(templates)
    read = of_row >= 0
    held = _incidence(bags.owners[read], of_row[read], (len(bags), len(templates))) @ within
    positive, negative = (
        np.bincount(held[side].indices, minlength=len(phrases)) for side in (target, ~target)
    )
    scores, seen = leaning(positive, negative, target), positive + negative
    fit = _distinct(phrases, within, scores, seen >= min(_FEWEST_BAGS, target.sum(), (~target).sum()))
    common = sorted((each for each in fit if " " not in phrases[each]), key=lambda each: -seen[each])
    telling = sorted(fit, key=lambda each: -abs(scores[each]))
    words = {phrases[each]: float(scores[each]) for each in common[:_COMMON] + telling[:_TELLING]}
    for code in _codes(bags, name):
        holding = Contains(name, code).holds(bags)
        words[code] = float(leaning(holding[target].sum(), holding[~target].sum(), target))
    return words


def _templates(bags: Bags, name: str) -> tuple[list[str], Integers]:
    """The texts without their ids, in order of first use, and each row's place among them or -1."""
    (places, shapes), codes = shapes_of(bags.column(name)), bags.values(name)
    of_row, used = pd.factorize(places[codes])
    texts = (_ID.sub("\n", shapes[each].decode(errors="replace")) if each >= 0 else "" for each in used)
    of_shape, templates = pd.factorize(np.fromiter(texts, object, len(used)))
    stride = len(templates) // _MOST_TEMPLATES + 1
    return templates[::stride].tolist(), np.where(of_shape % stride, -1, of_shape // stride)[of_row]


def _phrases_in(templates: list[str]) -> tuple[list[str], Any]:
    """The phrases, and templates × phrases: whether each holds each."""
    numbers: dict[str, int] = {}
    found = [[numbers.setdefault(each, len(numbers)) for each in _phrases(text)] for text in templates]
    owners = np.repeat(np.arange(len(found)), [len(each) for each in found])
    held = np.array([number for each in found for number in each], np.int64)
    return list(numbers), _incidence(owners, held, (len(templates), len(numbers)))


def _phrases(text: str) -> Iterator[str]:
    for run in _RUN.findall(text):
        words = run.split(" ")
        yield from (word for word in words if len(word.encode()) >= _FEWEST_LETTERS)
        for length in range(2, _LONGEST_PHRASE + 1):
            yield from (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))


def _incidence(rows: Integers, columns: Integers, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def _distinct(phrases: list[str], within: Any, scores: Floats, frequent: Mask) -> list[int]:
    """The frequent phrases that tell more than any part of them, and one for each set of templates.

    That is the one of fewest words and then the longest, which is least apt to turn up inside another word.
    """
    strength = {phrases[each]: abs(scores[each]) for each in np.flatnonzero(frequent).tolist()}
    signatures = np.random.default_rng(0).integers(2**40, size=within.shape[0]) @ within
    best: dict[int, int] = {}
    for each in sorted(np.flatnonzero(frequent).tolist(), key=lambda each: _plainness(phrases[each])):
        phrase = phrases[each]
        if all(strength.get(part, 0) < strength[phrase] for part in _phrases(phrase) if part != phrase):
            best.setdefault(signatures[each], each)
    return list(best.values())


def _plainness(phrase: str) -> tuple[int, int, str]:
    return phrase.count(" "), -len(phrase), phrase


def _codes(bags: Bags, name: str) -> list[str]:
    """The commonest such as `status 503`. Unlike an id or a measure, a code takes few values."""
    texts, codes = bags.column(name).categories or (), bags.values(name)
    sample = codes[codes != MISSING_CATEGORY][:: len(codes) // _ROWS_FOR_CODES + 1].tolist()
    counts = Counter(each for code in sample for each in _CODE.findall(folded(texts[code]).decode("latin-1")))
    kinds = defaultdict(list)
    for code in counts:
        kinds[code.rstrip("0123456789")].append(code)
    few = [code for kind in kinds.values() if 1 < len(kind) <= _CODES_OF_A_KIND for code in kind]
    recurring = [code for code in few if counts[code] >= _FEWEST_BAGS and code.isascii()]
    return sorted(recurring, key=lambda code: -counts[code])[:_CODES]
