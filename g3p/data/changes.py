"""Noticing that new data is unlike a model's training data."""

import math
from collections.abc import Iterator
from typing import Any, assert_never

import numpy as np
import scipy
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.data.profiling import Messages, cells_of, letters_of
from g3p.data.spelling import Phrase, Profile
from g3p.data.table import listing

UNLIKELY = 1e-3
WILD = 20  # so many training ranges beyond its end, even one cell is a fault
NEW_WORDS = 0.2  # names and paths come and go in ordinary text
ENOUGH_BAGS = 10


def changes(known: Column, bags: Bags) -> Iterator[str]:
    """What is new in a column that has the name and kind of one in a schema, in sentences."""
    column = bags.column(known.name)
    cells, owners = cells_of(column, bags)
    if len(cells):
        count = len(set(bags.ids[np.unique(owners)].tolist()))
        found = (
            _against(known, known.profile, bags, count)
            if known.profile
            else _unprofiled(known, column, cells, count)
        )
        yield from (f"Column {known.name!r} has changed since training: {each}." for each in found)


def _against(known: Column, profile: Profile, bags: Bags, count: int) -> Iterator[str]:
    column = bags.column(known.name)
    cells, owners = cells_of(column, bags)
    blank = column.is_missing(cells)
    if _surprising(blank.mean(), count, profile.blank, profile):
        where = f"{'row' if bags.tabular else 'bag'} {bags.ids[owners[blank.argmax()]]}"
        before = _percent(profile.blank) if profile.blank else "none"
        yield f"{_percent(blank.mean())} of its cells are blank, as in {where}, and in training {before} were"
    if blank.all():
        return
    sample = Messages(column, bags) if profile.phrases or column.kind == "text" else None
    match column.kind:
        case "number":
            yield from _numbers(known, profile, column, cells[~blank], count)
        case "level":
            yield from _levels(known, profile, column, cells[~blank], count)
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
    known: Column, profile: Profile, column: Column, cells: NDArray[Any], count: int
) -> Iterator[str]:
    if profile.low is None or profile.high is None:
        return
    before, now = known.spelling.unit, column.spelling.unit
    if now and before and now != before:
        yield f"its numbers are in {now!r}, and in training they were in {before!r}"
    elif before == "%" and not now and np.abs(cells).max() <= 1 < profile.high and (cells % 1).any():
        yield f"it holds fractions such as {cells.max():g}, and in training it held percentages"
    span = profile.high - profile.low or abs(profile.high) or 1
    beyond = np.maximum(profile.low - cells, cells - profile.high) / span
    chance = 2 / (profile.bags + 1)  # that an ordinary bag sets a new record
    far = beyond > 1
    wild = (beyond > WILD) | (far & (cells < 0) & (profile.low >= 0))
    if not (wild.any() or far.mean() >= 0.2 or _improbable(far.mean(), count, chance)):
        far = beyond > 0
        if far.mean() <= 0.5 or count < ENOUGH_BAGS or not _improbable(far.mean(), count, 3 * chance):
            return
    yield (
        f"{_percent(far.mean())} of its numbers lie far outside the training range of {profile.low:g} to "
        f"{profile.high:g}, such as {cells[beyond.argmax()]:g}"
    )


def _levels(
    known: Column, profile: Profile, column: Column, codes: NDArray[Any], count: int
) -> Iterator[str]:
    levels, seen = column.categories or (), {*profile.seen, *known.spelling.categories}
    unseen = np.bincount(codes, minlength=len(levels)) * [level not in seen for level in levels]
    if _surprising(share := unseen.sum() / len(codes), count, profile.novel, profile):
        yield (
            f"{_percent(share)} of its cells hold levels that were unseen{' or rare' * bool(profile.novel)} "
            f"in training, such as {levels[unseen.argmax()]!r}; training had {listing(profile.seen, 4)}"
        )
        return
    # However rare, a level that a rule names must not give way to its like. In formulas, punctuation counts.
    gone = set(known.spelling.categories).difference(levels[code] for code in np.unique(codes))
    likes = {letters_of(level).lower(): level for level in gone if " " in level or not profile.novel}
    for code in np.flatnonzero(unseen):
        if like := likes.get(letters_of(levels[code]).lower()):
            some = _percent(unseen[code] / len(codes))
            yield f"{some} of its cells hold {levels[code]!r}, where training had {like!r}"


def _words(profile: Profile, sample: Messages) -> Iterator[str]:
    seen = set(profile.seen)
    new = {word: count for word, count in sample.words.items() if word not in seen}
    share = sum(new.values()) / max(1, sum(sample.words.values()))
    if _surprising(share, sample.bags, profile.novel, profile, NEW_WORDS):
        yield f"{_percent(share)} of its words were unseen or rare in training, such as {listing([*new][:3])}"


def _lost(phrase: Phrase, profile: Profile, sample: Messages, *, worded: bool) -> str | None:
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


def _unprofiled(known: Column, column: Column, cells: NDArray[Any], count: int) -> Iterator[str]:
    """Without a profile, all that is known is the levels that the model names."""
    named = known.spelling.categories
    if column.is_missing(cells).all():
        if count >= ENOUGH_BAGS:
            yield "100% of its cells are blank"
    elif named:
        held = [(column.categories or ())[code] for code in np.unique(cells[cells >= 0])]
        resembling = {level.casefold() for level in named} & {level.casefold() for level in held}
        if not set(named) & set(held) and (resembling or count >= ENOUGH_BAGS):
            yield f"it has {listing(held, 4)}, and none of the model's levels, {listing(named, 4)}"


def _surprising(share: float, count: int, usual: float, profile: Profile, margin: float = 0) -> bool:
    """Whether a share among `count` bags is more than sampling explains. The rows of a bag count as one."""
    if usual == 0:  # the rule of three: what n bags never showed is rarer than 3 in n
        return share > max(margin, min(3 / profile.bags, 0.2))
    most = usual + 3 * math.sqrt(usual * (1 - usual) / profile.bags) + max(margin, 0.05)
    return _improbable(share, count, most)


def _improbable(share: float, count: int, chance: float) -> bool:
    return share > chance and scipy.special.bdtrc(round(share * count) - 1, count, chance) < UNLIKELY


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.995 else "100%" if share == 1 else "over 99%"
