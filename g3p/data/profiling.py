"""Describing a training column for a model's schema."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.data.meaning import read_level
from g3p.data.spelling import Phrase, Profile, Spelling
from g3p.records import replace
from g3p.runtime import pd

LISTED_LEVELS = 30  # up to this many are all listed in a spelling
MOST_SEEN = 300
SAMPLED_ROWS = 50_000

_WORD = re.compile(r"[^\W\d_]{2,}")


def described(column: Column, bags: Bags, levels: Collection[str], phrases: Collection[str]) -> Column:
    """A column as a schema holds it, for a model that names these `levels` and `phrases` in it."""
    cells, owners = cells_of(column, bags)
    present = ~column.is_missing(cells)
    ids = pd.factorize(bags.ids)[0][owners]
    if not len(cells):
        return column.bare()
    profile, spelling = Profile(len(pd.unique(ids)), _rounded(1 - present.mean())), column.spelling
    match column.kind:
        case "number" if present.any():
            profile = replace(profile, low=float(np.nanmin(cells)), high=float(np.nanmax(cells)))
        case "number" | "time" | "date":
            pass
        case "level":
            held = _by_frequency(column, cells[present])
            spelling = _with_levels(spelling, list(held), levels)
            profile = _with_seen(profile, held, _in_one_bag(column, cells[present], ids[present]))
        case "text":
            if levels:
                spelling = _with_levels(spelling, list(_by_frequency(column, cells[present])), levels)
            words = Messages(column, bags).words
            profile = _with_seen(profile, words, {word for word in words if words[word] == 1})
        case _:
            assert_never(column.kind)
    if phrases:
        sample = Messages(column, bags)
        shares = ((text, sample.with_phrase(text), sample.nearly_with(text)) for text in sorted(phrases))
        found = (Phrase(text, *(_rounded(sample.share(each)) for each in masks)) for text, *masks in shares)
        profile = replace(profile, phrases=tuple(found))
    return replace(column.bare(), spelling=spelling, profile=profile)


def cells_of(column: Column, bags: Bags) -> tuple[NDArray[Any], NDArray[Any]]:
    """A column's values, each with a case that has it. A row that cases share is there once."""
    if column.scope == "bag":
        return bags.feature(column.name), np.arange(len(bags))
    return bags.values(column.name), bags.on(column.table).holders


class Messages:
    """An even sample of a column's texts. Without their digits and capitals, a log has few distinct ones."""

    def __init__(self, column: Column, bags: Bags) -> None:
        sample = bags[:: bags.on(column.table).n_rows // SAMPLED_ROWS + 1]
        cells, _ = cells_of(column, sample)
        self.bags, self._present = len(sample), cells >= 0
        self._rows = sample.on(column.table) if column.scope == "row" else None
        places, codes = pd.factorize(cells[cells >= 0])
        texts = [(column.categories or ())[code] for code in codes]
        shape_of_text, self.shapes = pd.factorize(np.array(list(map(_shape, texts)), dtype=object))
        self._shape_of_cell = shape_of_text[places]
        self._examples = dict(zip(shape_of_text.tolist(), texts, strict=True))
        self._counts = np.bincount(self._shape_of_cell, minlength=len(self.shapes))

    @cached_property
    def words(self) -> dict[str, int]:
        """The cells that hold each word, commonest first."""
        counts = Counter[str]()
        for words, count in zip(self._words, self._counts.tolist(), strict=True):
            counts.update(dict.fromkeys(words, count))
        return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))

    def with_phrase(self, phrase: str) -> NDArray[np.bool_]:
        """Per shape, like the other masks."""
        wanted = _shape(phrase)
        return np.array([wanted in shape for shape in self.shapes], bool)

    def nearly_with(self, phrase: str) -> NDArray[np.bool_]:
        wanted = letters_of(_shape(phrase))
        return np.array(
            [bool(wanted) and wanted in each for each in self._letters], bool
        ) & ~self.with_phrase(phrase)

    def with_other_words(self, known: set[str]) -> NDArray[np.bool_]:
        return np.array([not words <= known for words in self._words], bool)

    def share(self, shapes: NDArray[np.bool_]) -> float:
        """Of the bags, those that have a cell of one of these shapes."""
        found = self._present.copy()
        found[self._present] = shapes[self._shape_of_cell]
        return float((self._rows.reduce(np.logical_or, found, empty=False) if self._rows else found).mean())

    def example(self, shapes: NDArray[np.bool_]) -> str:
        return self._examples[int((self._counts * shapes).argmax())]

    @cached_property
    def _words(self) -> list[set[str]]:
        return [set(_WORD.findall(shape)) for shape in self.shapes]

    @cached_property
    def _letters(self) -> list[str]:
        return list(map(letters_of, self.shapes))


def _shape(text: str) -> str:
    return text.lower().encode(errors="replace").translate(None, b"0123456789").decode()


def letters_of(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _by_frequency(column: Column, codes: NDArray[Any]) -> dict[str, int]:
    counts, levels = np.bincount(codes), column.categories or ()
    return {levels[code]: int(counts[code]) for code in np.argsort(-counts, kind="stable") if counts[code]}


def _in_one_bag(column: Column, codes: NDArray[Any], ids: NDArray[Any]) -> set[str]:
    some = np.zeros(len(column.categories or ()), ids.dtype)
    some[codes] = ids
    shared = set(np.unique(codes[some[codes] != ids]).tolist())
    return {level for level, code in column.codes.items() if code not in shared}


def _with_seen(profile: Profile, counts: dict[str, int], rare: set[str]) -> Profile:
    """What was met only once is as much as new data will bring that is new: Good and Turing's estimate."""
    seen = list(counts)[:MOST_SEEN]
    familiar = sum(counts[each] for each in seen if each not in rare)
    return replace(
        profile, seen=tuple(seen), novel=_rounded(1 - familiar / sum(counts.values())) if counts else 0
    )


def _with_levels(spelling: Spelling, held: list[str], named: Collection[str]) -> Spelling:
    """List levels until every one that training had stands for itself."""
    listed, more = set[str](), {*named, *(held if len(held) <= LISTED_LEVELS else ())}
    while more:
        listed |= more
        spelling = replace(spelling, categories=tuple(sorted(listed)), complete=True)
        more = {level for level in held if read_level(level, spelling.description) != level} - listed
    return spelling


def _rounded(share: float) -> float:
    return float(f"{share:.3g}")
