"""Profiles of training columns, and the checks that notice when new data is unlike them."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.columns import Column, Phrase, Profile, Spelling
from g3p.data.findings import Findings, tell
from g3p.data.meaning import read_level
from g3p.data.table import listing, warn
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
    if column.kind == "number" and present.any():
        profile = replace(profile, low=float(np.nanmin(values)), high=float(np.nanmax(values)))
    if column.kind == "level" or (column.kind == "text" and categories):
        held = _counted(column, values[present])
        spelling = _with_categories(spelling, list(held), categories)
    if column.kind == "level":
        profile = _with_seen(profile, held, _in_one_bag(column, values[present], ids[present]))
    if phrases or column.kind == "text":
        texts = _texts(column, bags, phrases, set())
        if column.kind == "text":
            words = texts.counts["words"]
            profile = _with_seen(profile, words, {word for word in words if words[word] == 1})
        shares = ((each, _share(texts, each), _share(texts, each, "near")) for each in sorted(phrases))
        profile = replace(
            profile, phrases=tuple(Phrase(text, *map(_rounded, both)) for text, *both in shares)
        )
    return replace(column.bare(), spelling=spelling, profile=profile)


def cells_of(column: Column, bags: Bags) -> tuple[NDArray[Any], NDArray[Any]]:
    """A column's values, each with a case that has it. A row that cases share is there once."""
    if column.scope == "bag":
        return bags.feature(column.name), np.arange(len(bags))
    return bags.values(column.name), bags.on(column.table).holders


def _texts(column: Column, bags: Bags, phrases: Collection[str], seen: set[int]) -> Findings:
    """In an even sample: the words, and the bags that have each phrase, nearly have it, or have new words."""
    table = column.table if column.scope == "row" else None  # a case's own text is in no table
    sample = bags[:: bags.on(table).n_rows // SAMPLED_ROWS + 1]
    values, _ = cells_of(column, sample)
    codes, repeats = np.unique(values[values >= 0], return_counts=True)
    texts = [(column.categories or ())[code] for code in codes]
    # Without their digits and capitals, a log has few distinct texts.
    shape_of_text, shapes = pd.factorize(np.array(list(map(_shape, texts)), dtype=object))
    sizes, firsts = (
        np.bincount(shape_of_text, repeats).astype(int),
        np.unique(shape_of_text, return_index=True)[1],
    )
    shape_of_value = np.where(values >= 0, np.append(shape_of_text, -1)[np.searchsorted(codes, values)], -1)
    found, words = Findings({"sampled": len(sample), "words": Counter()}), []

    def count(key: Any, marked: Any) -> None:
        held = np.append(np.array(marked, bool), False)[shape_of_value]
        rows = sample.on(table)
        found.counts[key] = (
            rows.reduce(np.logical_or, held, empty=False) if column.scope == "row" else held
        ).sum()
        common = heapq.nlargest(100, np.flatnonzero(marked), key=sizes.__getitem__)
        found.counts[key, "shapes"] = Counter({shapes[each]: sizes[each] for each in common})
        found.least |= {f"like {shapes[each]}": texts[firsts[each]] for each in common}

    for shape, size in zip(shapes, sizes.tolist(), strict=True):
        words.append(set(_WORD.findall(shape)) if column.kind == "text" else set())
        found.counts["words"].update(dict.fromkeys(words[-1], size))
    new = {word for word in found.counts["words"] if checksum(word) not in seen}
    count("new", [column.kind != "text" or not new.isdisjoint(each) for each in words])
    letters = list(map(letters_of, shapes)) if phrases else []
    for phrase in phrases:
        wanted, bare = _shape(phrase), letters_of(_shape(phrase))
        count(("with", phrase), has := [wanted in shape for shape in shapes])
        count(
            ("near", phrase),
            [bare != "" and bare in each and not own for each, own in zip(letters, has, strict=True)],
        )
    return found


def _share(found: Findings, phrase: str, how: str = "with") -> float:
    return float(found.counts[how, phrase] / found.counts["sampled"])


def _example(found: Findings, key: Any) -> str:
    return repr(found.least[f"like {_commonest(found.counts[key, 'shapes'])[0]}"][:200])


def _commonest(counts: Mapping[str, int]) -> list[str]:
    return sorted(counts, key=lambda each: (-counts[each], each))


def checksum(text: str | int) -> int:
    """Enough to know a word or a category again, and too short to give it back."""
    return text if isinstance(text, int) else crc32(text.encode(errors="replace")) % 2**16


def _shape(text: str) -> str:
    return text.lower().encode(errors="replace").translate(None, b"0123456789").decode()


def letters_of(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _counted(column: Column, codes: NDArray[Any]) -> Counter[str]:
    counts, categories = np.bincount(codes), column.categories or ()
    return Counter({categories[code]: int(counts[code]) for code in np.flatnonzero(counts)})


def _in_one_bag(column: Column, codes: NDArray[Any], ids: NDArray[Any]) -> set[str]:
    some = np.zeros(len(column.categories or ()), ids.dtype)
    some[codes] = ids
    shared = set(np.unique(codes[some[codes] != ids]).tolist())
    return {category for category, code in column.codes.items() if code not in shared}


def _with_seen(profile: Profile, counts: dict[str, int], rare: set[str]) -> Profile:
    """What was met only once is as much as new data will bring that is new: Good and Turing's estimate."""
    seen = _commonest(counts)[:MOST_SEEN]
    familiar = sum(counts[each] for each in seen if each not in rare)
    novel = _rounded(1 - familiar / sum(counts.values())) if counts else 0
    return replace(profile, seen=tuple(sorted(set(map(checksum, seen)))), novel=novel)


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


def warn_of_changes(known: Column, bags: Bags) -> None:
    """Warn of what is new in a column that has the name and kind of one in a schema."""
    column, profile = bags.column(known.name), known.profile
    values, owners = cells_of(column, bags)
    blank = column.is_missing(values)
    ids = len(set(bags.ids[np.unique(owners)].tolist()))
    example = bags.ids[np.unique(owners[blank])].min() if blank.any() else None
    found = Findings({"values": len(values), "blank": blank.sum(), "ids": ids}, blank=example)
    if column.kind == "level" or (known.spelling.categories and not profile):
        found.counts["categories"] = _counted(column, values[~blank])
    if profile and profile.low is not None and profile.high is not None and not blank.all():
        found += _numbers(values[~blank], profile.low, profile.high, column.spelling.unit)
    if profile and (profile.phrases or column.kind == "text"):
        found += _texts(
            column, bags, [each.text for each in profile.phrases], set(map(checksum, profile.seen))
        )
    tell(_say_changes, known, "row" if bags.tabular else "bag", found=found)


def _numbers(values: NDArray[Any], low: float, high: float, unit: str) -> Findings:
    beyond = np.maximum(low - values, values - high) / (high - low or abs(high) or 1)
    wild = (beyond > WILD) | ((beyond > 1) & (values < 0) & (low >= 0))
    masks = {"outside": beyond > 0, "far": beyond > 1, "wild": wild, "over 1": np.abs(values) > 1}
    return Findings(
        {name: mask.sum() for name, mask in masks.items()} | {"fractions": int((values % 1).any())},
        furthest=(-beyond.max(), values[beyond == beyond.max()].min()),
        largest=-values.max(),
        unit=unit or None,
    )


def _say_changes(known: Column, case: str, found: Findings) -> None:
    if found.counts["values"]:
        for change in (
            _against(known, known.profile, case, found) if known.profile else _unprofiled(known, found)
        ):
            warn(f"Column {known.name!r} has changed since training: {change}.")


def _against(known: Column, profile: Profile, case: str, found: Findings) -> Iterator[str]:
    blank, seen = found.counts["blank"] / found.counts["values"], set(map(checksum, profile.seen))
    if _surprising(blank, found.counts["ids"], profile.blank, profile):
        before = _percent(profile.blank) if profile.blank else "none"
        yield (
            f"{_percent(blank)} of its values are blank, as in {case} {found.least['blank']}, "
            f"and in training {before} were"
        )
    if blank == 1:
        return
    if "furthest" in found.least:
        yield from _new_numbers(known.spelling.unit, profile, found)
    if known.kind == "level":
        yield from _new_categories(known.spelling.categories, seen, profile, found)
    if words := found.counts["words"]:
        new = [word for word in _commonest(words) if checksum(word) not in seen]
        share = sum(map(words.get, new)) / words.total()
        if _surprising(share, found.counts["sampled"], profile.novel, profile, NEW_WORDS):
            some = listing(new[:3])
            yield f"{_percent(share)} of its words were unseen or rare in training, such as {some}"
    yield from list(filter(None, (_lost(phrase, profile, found) for phrase in profile.phrases)))[:3]


def _new_numbers(before: str, profile: Profile, found: Findings) -> Iterator[str]:
    counts, now = found.counts, found.least.get("unit")
    if now and before and now != before:
        yield f"its numbers are in {now!r}, and in training they were in {before!r}"
    elif before == "%" and not (now or counts["over 1"]) and counts["fractions"] and (profile.high or 0) > 1:
        yield f"it holds fractions such as {-found.least['largest']:g}, and in training it held percentages"
    far, outside = (counts[each] / (counts["values"] - counts["blank"]) for each in ("far", "outside"))
    ids, chance = counts["ids"], 2 / (profile.bags + 1)  # that an ordinary bag sets a new record
    if not (counts["wild"] or far >= 0.2 or _improbable(far, ids, chance)):
        far = outside
        if far <= 0.5 or ids < ENOUGH_BAGS or not _improbable(far, ids, 3 * chance):
            return
    yield (
        f"{_percent(far)} of its numbers lie far outside the training range of {profile.low:g} to "
        f"{profile.high:g}, such as {found.least['furthest'][1]:g}"
    )


def _new_categories(
    named: Collection[str], seen: set[int], profile: Profile, found: Findings
) -> Iterator[str]:
    held = found.counts["categories"]
    unseen = [each for each in _commonest(held) if each not in named and checksum(each) not in seen]
    if _surprising(
        share := sum(map(held.get, unseen)) / held.total(), found.counts["ids"], profile.novel, profile
    ):
        unusual = "unseen or rare" if profile.novel else "unseen"
        yield (
            f"{_percent(share)} of its values are categories that were {unusual} "
            f"in training, such as {unseen[0]!r}" + f"; training had {listing(named, 4)}" * bool(named)
        )
        return
    # A category that a rule names may have been respelt, however rare it is. In formulas, punctuation counts.
    gone = (each for each in named if each not in held and (" " in each or not profile.novel))
    likes = {letters_of(each).lower(): each for each in gone}
    for each in unseen:
        if like := likes.get(letters_of(each).lower()):
            some = _percent(held[each] / held.total())
            yield f"{some} of its values are {each!r}, where training had {like!r}"


def _lost(phrase: Phrase, profile: Profile, found: Findings) -> str | None:
    """A phrase that is merely absent may mean a quiet day, so something else must stand in its place."""
    share, near, bags = (
        _share(found, phrase.text),
        _share(found, phrase.text, "near"),
        found.counts["sampled"],
    )
    if near and phrase.near < phrase.share / 4 and near >= share / 2:
        return (
            f"the model looks for {phrase.text!r}, which {_percent(near)} of the bags have "
            f"with other punctuation or spacing, as in {_example(found, ('near', phrase.text))}"
        )
    gone = share <= phrase.share / 10 and phrase.share * min(bags, profile.bags) >= ENOUGH_BAGS
    if not gone or found.counts["new"] / bags < phrase.share / 2:
        return None
    return (
        f"the model looks for {phrase.text!r}, which was in {_percent(phrase.share)} of the training bags "
        f"and is in {_percent(share)} of these, whose texts include {_example(found, 'new')}"
    )


def _unprofiled(known: Column, found: Findings) -> Iterator[str]:
    """Without a profile, all that is known is the categories that the model names."""
    named, enough = known.spelling.categories, found.counts["ids"] >= ENOUGH_BAGS
    if found.counts["blank"] == found.counts["values"]:
        yield from ["100% of its values are blank"] * enough
    elif named and not set(named) & set(held := sorted(found.counts["categories"])):
        resembling = set(map(str.casefold, named)) & set(map(str.casefold, held))
        if enough or resembling:
            yield f"it has {listing(held, 4)}, and none of the model's categories, {listing(named, 4)}"


def _surprising(share: float, count: int, usual: float, profile: Profile, margin: float = 0) -> bool:
    """Whether a share among `count` bags is more than sampling explains. The rows of a bag count as one."""
    if usual == 0:  # the rule of three: what n bags never showed is rarer than 3 in n
        return share > max(margin, min(3 / profile.bags, 0.2))
    most = usual + 3 * math.sqrt(usual * (1 - usual) / profile.bags) + max(margin, 0.05)
    return _improbable(share, count, most)


def _improbable(share: float, count: int, chance: float) -> bool:
    if share <= chance:
        return False
    from scipy.special import bdtrc  # ordinary data does not wait for it

    return bdtrc(round(share * count) - 1, count, chance) < UNLIKELY


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.995 else "100%" if share == 1 else "over 99%"
