"""Profiles of training columns, and the checks that notice when new data is unlike them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.clock import NO_TIME, Clock, Ticks
from g3p.data.columns import Column, Phrase, Profile, Spelling
from g3p.data.findings import Findings, tell
from g3p.data.meaning import read_level
from g3p.data.stored import factorize
from g3p.data.table import listing, warn
from g3p.records import replace

LISTED_CATEGORIES = 30  # up to this many are all listed in a spelling
MOST_SEEN = 300
SAMPLED_ROWS = 50_000
UNLIKELY = 1e-3
WILD = 20  # so many training ranges beyond its end, even one value is a fault
NEW_WORDS = 0.2  # names and paths come and go in ordinary text
ENOUGH_BAGS = 10

_WORD = re.compile(r"[^\W\d_]{2,}")


def described(column: Column, bags: Bags, categories: Collection[str], phrases: Collection[str]) -> Column:
    """A column as a schema holds it, for a model that names these `categories` and `phrases` in it."""
    values, owners = cells_of(column, bags)
    if not len(values):
        return column.bare()
    present, ids = ~column.is_missing(values), factorize(bags.ids)[0][owners]
    profile, spelling = (
        Profile(int(np.count_nonzero(np.bincount(ids))), _rounded(1 - present.mean())),
        column.spelling,
    )
    values, ids = values[present], ids[present]
    if column.kind == "number" and len(values):
        profile = replace(profile, low=float(values.min()), high=float(values.max()))
    if column.kind == "level" or (column.kind == "text" and categories):
        spelling = _with_categories(spelling, list(_counted(column, values)), categories)
    if column.kind == "level":
        some_id = np.zeros(len(column.codes), ids.dtype)
        some_id[values] = ids
        in_several_bags = _counted(column, values[some_id[values] != ids])
        profile = _with_seen(profile, _counted(column, values), in_several_bags)
    if phrases or column.kind == "text":
        found = _texts(column, bags, phrases, set())
        if words := found.counts["words"]:
            profile = _with_seen(profile, words, {word for word in words if words[word] > 1})
        shares = (Phrase(each, *map(_rounded, _shares(found, each))) for each in sorted(phrases))
        profile = replace(profile, phrases=tuple(shares))
    return replace(column.bare(), spelling=spelling, profile=profile)


def cells_of(column: Column, bags: Bags) -> tuple[NDArray[Any], NDArray[Any]]:
    """A column's values, each with a case that has it. A row that cases share is there once."""
    if column.scope == "bag":
        return bags.feature(column.name), np.arange(len(bags))
    return bags.values(column.name), bags.on(column.table).holders


def checksum(text: str | int) -> int:
    """Enough to know a word or a category again, and too short to give it back."""
    return text if isinstance(text, int) else crc32(text.encode(errors="replace")) % 2**16


def _texts(column: Column, bags: Bags, phrases: Collection[str], seen: set[int]) -> Findings:
    """In an even sample: the words, and the bags that have each phrase, nearly have it, or have new words."""
    rows = bags.on(column.table if column.scope == "row" else None)
    sample = rows[:: rows.n_rows // SAMPLED_ROWS + 1]
    values = cells_of(column, sample)[0]
    texts, shapes, words = _counted(column, values[values >= 0]), Counter[str](), Counter[str]()
    shape_of = {text: _shape(text) for text in texts}
    for text, shape in shape_of.items():
        shapes[shape] += texts[text]
    words_of = {shape: set(_WORD.findall(shape) if column.kind == "text" else ()) for shape in shapes}
    for shape, count in shapes.items():
        words.update(dict.fromkeys(words_of[shape], count))
    new = {word for word in words if checksum(word) not in seen}
    marked = {
        "new": {shape for shape in shapes if column.kind != "text" or not new.isdisjoint(words_of[shape])}
    }
    letters = {shape: _letters(shape) for shape in shapes if phrases}
    for phrase in phrases:
        wanted, bare = _shape(phrase), _letters(_shape(phrase))
        marked[f"with {phrase}"] = {shape for shape in shapes if wanted in shape}
        marked[f"near {phrase}"] = {
            shape for shape in shapes if bare and bare in letters[shape] and wanted not in shape
        }
    found = Findings({"sampled": len(sample), "words": words})
    for key, chosen in marked.items():
        examples = [text for text, shape in shape_of.items() if shape in chosen]
        held = np.isin(values, [column.codes[text] for text in examples])
        count = (sample.reduce(np.logical_or, held, empty=False) if column.scope == "row" else held).sum()
        found += Findings({key: count}, **{key: min(examples, default="")[:200] or None})
    return found


def _shares(found: Findings, phrase: str) -> tuple[float, float]:
    """Of the bags: those that have a phrase, and those that nearly have it."""
    return found.counts[f"with {phrase}"] / found.counts["sampled"], found.counts[
        f"near {phrase}"
    ] / found.counts["sampled"]


def _shape(text: str) -> str:
    """Without their digits and capitals, a log has few distinct texts."""
    return text.lower().encode(errors="replace").translate(None, b"0123456789").decode()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _commonest(counts: Mapping[str, int]) -> list[str]:
    return sorted(counts, key=lambda each: (-counts[each], each))


def _counted(column: Column, codes: NDArray[Any]) -> Counter[str]:
    counts, categories = np.bincount(codes), column.categories or ()
    return Counter({categories[code]: int(counts[code]) for code in np.flatnonzero(counts)})


def _with_seen(profile: Profile, counts: Counter[str], repeated: Collection[str]) -> Profile:
    """What was met only once is as much as new data will bring that is new: Good and Turing's estimate."""
    seen = _commonest(counts)[:MOST_SEEN]
    novel = (
        _rounded(1 - sum(counts[each] for each in seen if each in repeated) / counts.total()) if counts else 0
    )
    return replace(profile, seen=tuple(sorted(set(map(checksum, seen)))), novel=novel)


def _with_categories(spelling: Spelling, held: list[str], named: Collection[str]) -> Spelling:
    """List categories until every one that training had stands for itself."""
    listed, more = set[str](), {*named, *(held if len(held) <= LISTED_CATEGORIES else ())}
    while more:
        listed |= more
        spelling = replace(spelling, categories=tuple(sorted(listed)), complete=True)
        more = {each for each in held if read_level(each, spelling.description) != each} - listed
    return spelling


def _rounded(share: float) -> float:
    return float(f"{share:.3g}")


def warn_of_changes(known: Column, bags: Bags) -> None:
    """Warn of what is new in a column that has the name and kind of one in a schema."""
    column, profile = bags.column(known.name), known.profile
    values, owners = cells_of(column, bags)
    blank = column.is_missing(values)
    ids, example = (bags.ids[np.flatnonzero(np.bincount(each))].tolist() for each in (owners, owners[blank]))
    found = Findings(
        {"values": len(values), "blank": blank.sum(), "ids": len(set(ids))}, blank=min(example, default=None)
    )
    if column.kind == "level" or (known.spelling.categories and not profile):
        found.counts["categories"] = _counted(column, values[~blank])
    if profile and profile.low is not None and profile.high is not None and not blank.all():
        found += _numbers(values[~blank], profile.low, profile.high, column.spelling.unit)
    if profile and (profile.phrases or column.kind == "text"):
        found += _texts(
            column, bags, [each.text for each in profile.phrases], set(map(checksum, profile.seen))
        )
    tell(_say_changes, known, "row" if bags.tabular else "bag", found=found)


def warn_of_stale_rows(clock: Clock, times: Ticks, ids: int, as_of: Ticks, rows: str) -> None:
    """Warn if the rows of all ids end long before the as-of, as they do when a feed has stopped."""
    if clock.dated or clock.epoch:
        known = times[times != NO_TIME]
        counts = {"rows": len(known), "ids": ids, "times": ends_of(known), "as_of": ends_of(as_of)}
        tell(_say_stale, clock, rows, found=Findings(counts))


def ends_of(values: Any) -> list[Any]:
    """The least and the greatest, if there are any. As `Findings`, those of several parts add up."""
    return [values.min().item(), values.max().item()] if values is not None and len(values) else []


def _say_stale(clock: Clock, rows: str, found: Findings) -> None:
    times, ids, as_of = (
        found.counts["times"],
        found.counts["ids"],
        max(found.counts["as_of"], default=NO_TIME),
    )
    span = max(times, default=0) - min(times, default=0)
    # Twice the time between the rows of one id, or a twentieth of all the data's.
    if (
        ids >= ENOUGH_BAGS
        and span
        and as_of - max(times) > span * max(2 * ids / found.counts["rows"], 1 / 20)
    ):
        warn(
            f"{rows} end at {clock.shown(max(times))}, long before the as-of of {clock.shown(as_of)}, so "
            "every case looks inactive. Are the latest rows missing?"
        )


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
    changes = _changes(known, known.profile, case, found) if known.profile else _unprofiled(known, found)
    for change in changes if found.counts["values"] else ():
        warn(f"Column {known.name!r} has changed since training: {change}.")


def _changes(known: Column, profile: Profile, case: str, found: Findings) -> Iterator[str]:
    blank, seen = found.counts["blank"] / found.counts["values"], set(map(checksum, profile.seen))
    if _surprising(blank, found.counts["ids"], profile.blank, profile):
        before, example = (
            _percent(profile.blank) if profile.blank else "none",
            f"{case} {found.least['blank']}",
        )
        yield f"{_percent(blank)} of its values are blank, as in {example}, and in training {before} were"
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
            yield f"{_percent(share)} of its words were unseen or rare in training, as {listing(new[:3])}"
    yield from [change for phrase in profile.phrases for change in _lost(phrase, profile, found)][:3]


def _new_numbers(before: str, profile: Profile, found: Findings) -> Iterator[str]:
    counts, now = found.counts, found.least.get("unit")
    if now and before and now != before:
        yield f"its numbers are in {now!r}, and in training they were in {before!r}"
    elif before == "%" and not (now or counts["over 1"]) and counts["fractions"] and (profile.high or 0) > 1:
        yield f"it holds fractions such as {-found.least['largest']:g}, and in training it held percentages"
    far, outside = (counts[each] / (counts["values"] - counts["blank"]) for each in ("far", "outside"))
    ids, chance = counts["ids"], 2 / (profile.bags + 1)  # that an ordinary bag sets a new record
    some_far = counts["wild"] or far >= 0.2 or _improbable(far, ids, chance)
    if some_far or (outside > 0.5 and ids >= ENOUGH_BAGS and _improbable(outside, ids, 3 * chance)):
        yield (
            f"{_percent(far if some_far else outside)} of its numbers lie far outside the training range of "
            f"{profile.low:g} to {profile.high:g}, such as {found.least['furthest'][1]:g}"
        )


def _new_categories(
    named: Collection[str], seen: set[int], profile: Profile, found: Findings
) -> Iterator[str]:
    held = found.counts["categories"]
    unseen = [each for each in _commonest(held) if each not in named and checksum(each) not in seen]
    share = sum(map(held.get, unseen)) / held.total()
    if _surprising(share, found.counts["ids"], profile.novel, profile):
        unusual = "unseen or rare" if profile.novel else "unseen"
        change = f"{_percent(share)} of its values are categories that were {unusual} in training"
        yield f"{change}, such as {unseen[0]!r}" + (f"; training had {listing(named, 4)}" if named else "")
        return
    # A category that a rule names may have been respelt, however rare it is. In formulas, punctuation counts.
    gone = {
        _letters(each).lower(): each
        for each in named
        if each not in held and (" " in each or not profile.novel)
    }
    for each in unseen:
        if like := gone.get(_letters(each).lower()):
            yield f"{_percent(held[each] / held.total())} of its values are {each!r}, and were {like!r}"


def _lost(phrase: Phrase, profile: Profile, found: Findings) -> Iterator[str]:
    """A phrase that is merely absent may mean a quiet day, so something else must stand in its place."""
    (share, near), bags = _shares(found, phrase.text), found.counts["sampled"]
    gone = share <= phrase.share / 10 and phrase.share * min(bags, profile.bags) >= ENOUGH_BAGS
    if near and phrase.near < phrase.share / 4 and near >= share / 2:
        yield (
            f"the model looks for {phrase.text!r}, which {_percent(near)} of the bags have "
            f"with other punctuation or spacing, as in {found.least[f'near {phrase.text}']!r}"
        )
    elif gone and found.counts["new"] / bags >= phrase.share / 2:
        yield (
            f"the model looks for {phrase.text!r}, which was in {_percent(phrase.share)} of the training "
            f"bags and is in {_percent(share)} of these, whose texts include {found.least['new']!r}"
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
