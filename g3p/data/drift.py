"""Profiles of training columns, and the checks that notice when new data is unlike them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.columns import Column, Phrase, Profile, Spelling
from g3p.data.meaning import read_level
from g3p.data.table import listing
from g3p.records import replace
from g3p.runtime import pd

LISTED_CATEGORIES = 30  # up to this many are all listed in a spelling
MOST_SEEN = 300
SAMPLED_ROWS = 50_000

_WORD = re.compile(r"[^\W\d_]{2,}")
UNLIKELY = 1e-3
WILD = 20  # so many training ranges beyond its end, even one value is a fault
NEW_WORDS = 0.2  # names and paths come and go in ordinary text
ENOUGH_BAGS = 10


def described(column: Column, bags: Bags, categories: Collection[str], phrases: Collection[str]) -> Column:
    """A column as a schema holds it, for a model that names these `categories` and `phrases` in it."""
    values, owners = cells_of(column, bags)
    present = ~column.is_missing(values)
    ids = pd.factorize(bags.ids)[0][owners]
    if not len(values):
        return column.bare()
    profile, spelling = Profile(len(pd.unique(ids)), _rounded(1 - present.mean())), column.spelling
    match column.kind:
        case "number" if present.any():
            profile = replace(profile, low=float(np.nanmin(values)), high=float(np.nanmax(values)))
        case "number" | "time" | "date":
            pass
        case "level":
            held = _by_frequency(column, values[present])
            spelling = _with_categories(spelling, list(held), categories)
            profile = _with_seen(profile, held, _in_one_bag(column, values[present], ids[present]))
        case "text":
            if categories:
                spelling = _with_categories(
                    spelling, list(_by_frequency(column, values[present])), categories
                )
            words = TextSample(column, bags).words
            profile = _with_seen(profile, words, {word for word in words if words[word] == 1})
        case _:
            assert_never(column.kind)
    if phrases:
        sample = TextSample(column, bags)
        shares = ((text, sample.with_phrase(text), sample.nearly_with(text)) for text in sorted(phrases))
        found = (Phrase(text, *(_rounded(sample.share(each)) for each in masks)) for text, *masks in shares)
        profile = replace(profile, phrases=tuple(found))
    return replace(column.bare(), spelling=spelling, profile=profile)


def cells_of(column: Column, bags: Bags) -> tuple[NDArray[Any], NDArray[Any]]:
    """A column's values, each with a case that has it. A row that cases share is there once."""
    if column.scope == "bag":
        return bags.feature(column.name), np.arange(len(bags))
    return bags.values(column.name), bags.on(column.table).holders


class TextSample:
    """An even sample of a column's texts. Without their digits and capitals, a log has few distinct ones."""

    def __init__(self, column: Column, bags: Bags) -> None:
        sample = bags[:: bags.on(column.table).n_rows // SAMPLED_ROWS + 1]
        values, _ = cells_of(column, sample)
        self.bags, self._present = len(sample), values >= 0
        self._rows = sample.on(column.table) if column.scope == "row" else None
        places, codes = pd.factorize(values[values >= 0])
        texts = [(column.categories or ())[code] for code in codes]
        shape_of_text, self.shapes = pd.factorize(np.array(list(map(_shape, texts)), dtype=object))
        self._shape_of_value = shape_of_text[places]
        self._examples = dict(zip(shape_of_text.tolist(), texts, strict=True))
        self._counts = np.bincount(self._shape_of_value, minlength=len(self.shapes))

    @cached_property
    def words(self) -> dict[str, int]:
        """The values that hold each word, commonest first."""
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
        """Of the bags, those that have a value of one of these shapes."""
        found = self._present.copy()
        found[self._present] = shapes[self._shape_of_value]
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
    counts, categories = np.bincount(codes), column.categories or ()
    return {
        categories[code]: int(counts[code]) for code in np.argsort(-counts, kind="stable") if counts[code]
    }


def _in_one_bag(column: Column, codes: NDArray[Any], ids: NDArray[Any]) -> set[str]:
    some = np.zeros(len(column.categories or ()), ids.dtype)
    some[codes] = ids
    shared = set(np.unique(codes[some[codes] != ids]).tolist())
    return {category for category, code in column.codes.items() if code not in shared}


def _with_seen(profile: Profile, counts: dict[str, int], rare: set[str]) -> Profile:
    """What was met only once is as much as new data will bring that is new: Good and Turing's estimate."""
    seen = list(counts)[:MOST_SEEN]
    familiar = sum(counts[each] for each in seen if each not in rare)
    return replace(
        profile, seen=tuple(seen), novel=_rounded(1 - familiar / sum(counts.values())) if counts else 0
    )


def _with_categories(spelling: Spelling, held: list[str], named: Collection[str]) -> Spelling:
    """List categories until every one that training had stands for itself."""
    listed, more = set[str](), {*named, *(held if len(held) <= LISTED_CATEGORIES else ())}
    while more:
        listed |= more
        spelling = replace(spelling, categories=tuple(sorted(listed)), complete=True)
        more = {
            category for category in held if read_level(category, spelling.description) != category
        } - listed
    return spelling


def _rounded(share: float) -> float:
    return float(f"{share:.3g}")


def changes(known: Column, bags: Bags) -> Iterator[str]:
    """What is new in a column that has the name and kind of one in a schema, in sentences."""
    column = bags.column(known.name)
    values, owners = cells_of(column, bags)
    if len(values):
        count = len(set(bags.ids[np.unique(owners)].tolist()))
        found = (
            _against(known, known.profile, bags, count)
            if known.profile
            else _unprofiled(known, column, values, count)
        )
        yield from (f"Column {known.name!r} has changed since training: {each}." for each in found)


def _against(known: Column, profile: Profile, bags: Bags, count: int) -> Iterator[str]:
    column = bags.column(known.name)
    values, owners = cells_of(column, bags)
    blank = column.is_missing(values)
    if _surprising(blank.mean(), count, profile.blank, profile):
        where = f"{'row' if bags.tabular else 'bag'} {bags.ids[owners[blank.argmax()]]}"
        before = _percent(profile.blank) if profile.blank else "none"
        share = _percent(blank.mean())
        yield f"{share} of its values are blank, as in {where}, and in training {before} were"
    if blank.all():
        return
    sample = TextSample(column, bags) if profile.phrases or column.kind == "text" else None
    match column.kind:
        case "number":
            yield from _numbers(known, profile, column, values[~blank], count)
        case "level":
            yield from _categories(known, profile, column, values[~blank], count)
        case "text":
            assert sample is not None
            yield from _words(profile, sample)
        case "time" | "date":
            pass
        case _:
            assert_never(column.kind)
    if sample is not None:
        lost = (_lost(phrase, profile, sample, worded=column.kind == "text") for phrase in profile.phrases)
        yield from list(filter(None, lost))[:3]


def _numbers(
    known: Column, profile: Profile, column: Column, values: NDArray[Any], count: int
) -> Iterator[str]:
    if profile.low is None or profile.high is None:
        return
    before, now = known.spelling.unit, column.spelling.unit
    if now and before and now != before:
        yield f"its numbers are in {now!r}, and in training they were in {before!r}"
    elif before == "%" and not now and np.abs(values).max() <= 1 < profile.high and (values % 1).any():
        yield f"it holds fractions such as {values.max():g}, and in training it held percentages"
    span = profile.high - profile.low or abs(profile.high) or 1
    beyond = np.maximum(profile.low - values, values - profile.high) / span
    chance = 2 / (profile.bags + 1)  # that an ordinary bag sets a new record
    far = beyond > 1
    wild = (beyond > WILD) | (far & (values < 0) & (profile.low >= 0))
    if not (wild.any() or far.mean() >= 0.2 or _improbable(far.mean(), count, chance)):
        far = beyond > 0
        if far.mean() <= 0.5 or count < ENOUGH_BAGS or not _improbable(far.mean(), count, 3 * chance):
            return
    yield (
        f"{_percent(far.mean())} of its numbers lie far outside the training range of {profile.low:g} to "
        f"{profile.high:g}, such as {values[beyond.argmax()]:g}"
    )


def _categories(
    known: Column, profile: Profile, column: Column, codes: NDArray[Any], count: int
) -> Iterator[str]:
    categories, seen = column.categories or (), {*profile.seen, *known.spelling.categories}
    unseen = np.bincount(codes, minlength=len(categories)) * [category not in seen for category in categories]
    if _surprising(share := unseen.sum() / len(codes), count, profile.novel, profile):
        unusual = "unseen or rare" if profile.novel else "unseen"
        yield (
            f"{_percent(share)} of its values are categories that were {unusual} "
            f"in training, such as {categories[unseen.argmax()]!r}; training had {listing(profile.seen, 4)}"
        )
        return
    # A category that a rule names may have been respelt, however rare it is. In formulas, punctuation counts.
    gone = set(known.spelling.categories).difference(categories[code] for code in np.unique(codes))
    likes = {
        letters_of(category).lower(): category for category in gone if " " in category or not profile.novel
    }
    for code in np.flatnonzero(unseen):
        if like := likes.get(letters_of(categories[code]).lower()):
            some = _percent(unseen[code] / len(codes))
            yield f"{some} of its values are {categories[code]!r}, where training had {like!r}"


def _words(profile: Profile, sample: TextSample) -> Iterator[str]:
    seen = set(profile.seen)
    new = {word: count for word, count in sample.words.items() if word not in seen}
    share = sum(new.values()) / max(1, sum(sample.words.values()))
    if _surprising(share, sample.bags, profile.novel, profile, NEW_WORDS):
        yield f"{_percent(share)} of its words were unseen or rare in training, such as {listing([*new][:3])}"


def _lost(phrase: Phrase, profile: Profile, sample: TextSample, *, worded: bool) -> str | None:
    """A phrase that is merely absent may mean a quiet day, so something else must stand in its place."""
    share, near = sample.share(sample.with_phrase(phrase.text)), sample.nearly_with(phrase.text)
    if near.any() and phrase.near < phrase.share / 4 and sample.share(near) >= share / 2:
        return (
            f"the model looks for {phrase.text!r}, which {_percent(sample.share(near))} of the bags have "
            f"with other punctuation or spacing, as in {sample.example(near)[:200]!r}"
        )
    if share > phrase.share / 10 or phrase.share * min(sample.bags, profile.bags) < ENOUGH_BAGS:
        return None
    others = sample.with_other_words(set(profile.seen)) if worded else ~near
    if sample.share(others) < phrase.share / 2:
        return None
    return (
        f"the model looks for {phrase.text!r}, which was in {_percent(phrase.share)} of the training bags "
        f"and is in {_percent(share)} of these, whose texts include {sample.example(others)[:200]!r}"
    )


def _unprofiled(known: Column, column: Column, values: NDArray[Any], count: int) -> Iterator[str]:
    """Without a profile, all that is known is the categories that the model names."""
    named = known.spelling.categories
    if column.is_missing(values).all():
        if count >= ENOUGH_BAGS:
            yield "100% of its values are blank"
    elif named:
        held = [(column.categories or ())[code] for code in np.unique(values[values >= 0])]
        resembling = {category.casefold() for category in named} & {category.casefold() for category in held}
        if not set(named) & set(held) and (resembling or count >= ENOUGH_BAGS):
            yield f"it has {listing(held, 4)}, and none of the model's categories, {listing(named, 4)}"


def _surprising(share: float, count: int, usual: float, profile: Profile, margin: float = 0) -> bool:
    """Whether a share among `count` bags is more than sampling explains. The rows of a bag count as one."""
    if usual == 0:  # the rule of three: what n bags never showed is rarer than 3 in n
        return share > max(margin, min(3 / profile.bags, 0.2))
    most = usual + 3 * math.sqrt(usual * (1 - usual) / profile.bags) + max(margin, 0.05)
    return _improbable(share, count, most)


def _improbable(share: float, count: int, chance: float) -> bool:
    from scipy.special import bdtrc

    return share > chance and bdtrc(round(share * count) - 1, count, chance) < UNLIKELY


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.995 else "100%" if share == 1 else "over 99%"
