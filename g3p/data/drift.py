"""Profiles of training columns, and the checks that notice when new data is unlike them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np

from g3p.arrays import Array, Ticks
from g3p.data.bags import Bags
from g3p.data.columns import NO_TIME, Clock, Column, Phrase, Profile, Spelling
from g3p.data.ids import letters
from g3p.data.meaning import read_level
from g3p.data.stored import factorize
from g3p.errors import DataError, Findings, listing, tell, warn
from g3p.records import replace

LISTED_CATEGORIES = 30  # up to this many are all listed in a spelling
MOST_SEEN = 300
SAMPLED_ROWS = 50_000
UNLIKELY = 1e-3
WILD = 20  # so many training ranges beyond its end, even one value is a fault
NEW_WORDS = 0.2  # names and paths come and go in ordinary text
ENOUGH_BAGS = 10


def described(column: Column, bags: Bags, categories: Collection[str], phrases: Collection[str]) -> Column:
    """A column as a schema holds it, for a model that names these `categories` and `phrases` in it."""
    found, spelling = _measured(column, bags, phrases, Profile(0)), column.spelling
    if not (counts := found.counts)["values"]:
        return column.bare()
    low, high = counts["ends"] or (None, None)
    shares = tuple(Phrase(each, *map(_rounded, _shares(found, each))) for each in sorted(phrases))
    profile = Profile(counts["ids"], _rounded(counts["blank"] / counts["values"]), low, high, phrases=shares)
    if column.kind == "level" or (column.kind == "text" and categories):
        values, owners = cells_of(column, bags), _owners(column, bags)
        held = _counted(column, values)
        spelling = _with_categories(spelling, list(held), categories)
    if column.kind == "level":
        ids, some_id = factorize(bags.ids)[0][owners], np.zeros(len(column.codes) + 1, np.int32)
        some_id[values] = ids
        profile = _with_seen(profile, held, _counted(column, values[some_id[values] != ids]))
    elif words := counts["words"]:
        profile = _with_seen(profile, words, {word for word in words if words[word] > 1})
    return replace(column.bare(), spelling=spelling, profile=profile)


def cells_of(column: Column, bags: Bags) -> Array:
    """A column's values. A row that cases share is there once."""
    return (bags.feature if column.scope == "bag" else bags.values)(column.name)


def _owners(column: Column, bags: Bags) -> Array:
    """For each of its cells, a case that has it."""
    return np.arange(len(bags)) if column.scope == "bag" else bags.on(column.table).holders


def checksum(text: str | int) -> int:
    """Enough to know a word or a category again, and too short to give it back."""
    return text if isinstance(text, int) else crc32(text.encode(errors="replace")) % 2**16


def ends_of(values: Any) -> list[Any]:
    """The least and the greatest, if there are any. As `Findings`, those of several parts add up."""
    return [values.min().item(), values.max().item()] if values is not None and len(values) else []


def _measured(column: Column, bags: Bags, phrases: Collection[str], profile: Profile | None) -> Findings:
    """What a column holds, and how much of that lies beyond a profile."""
    values, owners = cells_of(column, bags), _owners(column, bags)
    blank = column.is_missing(values)
    ids, example = (bags.ids[np.flatnonzero(np.bincount(each))].tolist() for each in (owners, owners[blank]))
    counts: dict[str, Any] = {"values": len(values), "blank": int(blank.sum()), "ids": len(set(ids))}
    if column.kind == "number":
        counts["ends"] = ends_of(values[~blank])
    elif column.kind == "level" or (column.kind == "text" and not profile):
        counts["categories"] = _counted(column, values)
    found = Findings(counts, blank=min(example, default=None), unit=column.spelling.unit or None)
    if profile and profile.low is not None and profile.high is not None and not blank.all():
        found += _numbers(values[~blank], profile.low, profile.high)
    if profile and (phrases or column.kind == "text"):
        found += _texts(column, bags, phrases, set(map(checksum, profile.seen)))
    return found


def _numbers(values: Array, low: float, high: float) -> Findings:
    beyond = np.maximum(low - values, values - high) / (high - low or abs(high) or 1)
    wild = (beyond > WILD) | ((beyond > 1) & (values < 0) & (low >= 0))
    masks = {"outside": beyond > 0, "far": beyond > 1, "wild": wild, "fractions": values > np.floor(values)}
    return Findings({name: mask.sum() for name, mask in masks.items()})


def _texts(column: Column, bags: Bags, phrases: Collection[str], seen: set[int]) -> Findings:
    """In an even sample: the words, and the bags that have each phrase, nearly have it, or have new words."""
    rows = bags.on(column.table if column.scope == "row" else None)
    sample = rows[:: rows.n_rows // SAMPLED_ROWS + 1]
    values = cells_of(column, sample)
    texts, by_shape, words, new = _counted(column, values), defaultdict(list), Counter[str](), []
    for text in texts:
        by_shape[_shape(text)].append(text)
    for shape, alike in by_shape.items():
        own = set(re.findall(r"[^\W\d_]{2,}", shape) if column.kind == "text" else ())
        words.update(dict.fromkeys(own, sum(texts[each] for each in alike)))
        new += [] if own and seen.issuperset(map(checksum, own)) else alike
    marked, squeezed = {"new": new}, {shape: letters(shape) for shape in by_shape if phrases}
    for phrase in phrases:
        wanted, bare = _shape(phrase), letters(_shape(phrase))
        near = (shape for shape in by_shape if bare and bare in squeezed[shape] and wanted not in shape)
        marked[f"with {phrase}"] = [text for shape in by_shape if wanted in shape for text in by_shape[shape]]
        marked[f"near {phrase}"] = [text for shape in near for text in by_shape[shape]]
    found = Findings({"sampled": len(sample), "words": words})
    for key, chosen in marked.items():
        held = np.isin(values, [column.codes[text] for text in chosen])
        count = (sample.reduce(np.logical_or, held, empty=False) if column.scope == "row" else held).sum()
        found += Findings({key: int(count)}, **{key: min(chosen, default="")[:200] or None})
    return found


def _shares(found: Findings, phrase: str) -> list[float]:
    """Of the bags: those that have a phrase, and those that nearly have it."""
    return [found.counts[f"{how} {phrase}"] / found.counts["sampled"] for how in ("with", "near")]


def _shape(text: str) -> str:
    """Without their digits and capitals, a log has few distinct texts."""
    return text.lower().encode(errors="replace").translate(None, b"0123456789").decode()


def _commonest(counts: Mapping[str, int]) -> list[str]:
    return sorted(counts, key=lambda each: (-counts[each], each))


def _counted(column: Column, codes: Array) -> Counter[str]:
    counts, categories = np.bincount(codes + 1)[1:], column.categories or ()
    return Counter({categories[code]: int(counts[code]) for code in np.flatnonzero(counts)})


def _with_seen(profile: Profile, counts: Counter[str], repeated: Collection[str]) -> Profile:
    """What was met only once is as much as new data will bring that is new: Good and Turing's estimate."""
    seen = _commonest(counts)[:MOST_SEEN]
    familiar = sum(counts[each] for each in seen if each in repeated)
    novel = _rounded(1 - familiar / counts.total()) if counts else 0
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
    phrases = [each.text for each in known.profile.phrases] if known.profile else []
    found = _measured(bags.column(known.name), bags, phrases, known.profile)
    tell(_say_changes, known, "row" if bags.tabular else "bag", found=found)


def warn_of_stale_rows(clock: Clock, times: Ticks, ids: int, as_of: Ticks, rows: str) -> None:
    """Warn if the rows of all ids end long before the as-of, as they do when a feed has stopped."""
    if clock.dated or clock.epoch:
        known = times[times != NO_TIME]
        counts = {"rows": len(known), "ids": ids, "times": ends_of(known), "as_of": ends_of(as_of)}
        tell(_say_stale, clock, rows, found=Findings(counts))


def _say_stale(clock: Clock, rows: str, found: Findings) -> None:
    times, ids = found.counts["times"], found.counts["ids"]
    if ids < ENOUGH_BAGS or len(set(times)) < 2 or not found.counts["as_of"]:
        return
    last, as_of = max(times), max(found.counts["as_of"])
    # Twice the time between the rows of one id, or a twentieth of all the data's.
    if as_of - last > (last - min(times)) * max(2 * ids / found.counts["rows"], 1 / 20):
        warn(
            f"{rows} end at {clock.shown(last)}, long before the as-of of {clock.shown(as_of)}, so every "
            "case looks inactive. Are the latest rows missing?"
        )


def _say_changes(known: Column, case: str, found: Findings) -> None:
    if (before := known.spelling.unit) and (now := found.least.get("unit", before)) != before:
        raise DataError(
            f"Column {known.name!r} is in {now!r}, but in training it was in {before!r}. Convert its "
            "numbers or, if the two are the same, leave out the unit."
        )
    changes = _changes(known, known.profile, case, found) if known.profile else _unprofiled(known, found)
    for change in changes if found.counts["values"] else ():
        warn(f"Column {known.name!r} has changed since training: {change}.")


def _changes(known: Column, profile: Profile, case: str, found: Findings) -> Iterator[str]:
    blank, seen = found.counts["blank"] / found.counts["values"], set(map(checksum, profile.seen))
    if _surprising(blank, found.counts["ids"], profile.blank, profile):
        example, before = f"{case} {found.least['blank']}", _percent(profile.blank)
        yield f"{_percent(blank)} of its values are blank, as in {example}, and in training {before} were"
    if blank == 1:
        return
    if profile.low is not None and profile.high is not None:
        yield from _new_numbers(known.spelling.unit, profile.low, profile.high, profile.bags, found)
    if known.kind == "level":
        yield from _new_categories(known.spelling.categories, seen, profile, found)
    if words := found.counts["words"]:
        new = [word for word in _commonest(words) if checksum(word) not in seen]
        share = sum(map(words.get, new)) / words.total()
        if _surprising(share, found.counts["sampled"], profile.novel, profile, NEW_WORDS):
            yield f"{_percent(share)} of its words were unseen or rare in training, as {listing(new[:3])}"
    yield from [change for phrase in profile.phrases for change in _lost(phrase, profile, found)][:3]


def _new_numbers(before: str, low: float, high: float, bags: int, found: Findings) -> Iterator[str]:
    counts, ends, now = found.counts, found.counts["ends"], found.least.get("unit")
    if before == "%" and not now and counts["fractions"] and max(map(abs, ends)) <= 1 < high:
        yield f"it holds fractions such as {max(ends):g}, and in training it held percentages"
    far, outside = (counts[each] / (counts["values"] - counts["blank"]) for each in ("far", "outside"))
    ids, chance = counts["ids"], 2 / (bags + 1)  # that an ordinary bag sets a new record
    some_far = counts["wild"] or far >= 0.2 or _improbable(far, ids, chance)
    if some_far or (outside > 0.5 and ids >= ENOUGH_BAGS and _improbable(outside, ids, 3 * chance)):
        yield (
            f"{_percent(far if some_far else outside)} of its numbers lie far outside the training range of "
            f"{low:g} to {high:g}, such as {max(sorted(ends), key=lambda end: max(low - end, end - high)):g}"
        )


def _new_categories(named: Sequence[str], seen: set[int], profile: Profile, found: Findings) -> Iterator[str]:
    held = found.counts["categories"]
    unseen = [each for each in _commonest(held) if each not in named and checksum(each) not in seen]
    share = sum(map(held.get, unseen)) / held.total()
    if _surprising(share, found.counts["ids"], profile.novel, profile):
        unusual = "unseen or rare" if profile.novel else "unseen"
        change = f"{_percent(share)} of its values are categories that were {unusual} in training"
        yield f"{change}, such as {unseen[0]!r}" + (f"; training had {listing(named, 4)}" if named else "")
        return
    # A category that a rule names may have been respelt, however rare it is. In formulas, punctuation counts.
    gone = (each for each in named if each not in held and (" " in each or not profile.novel))
    likes = {letters(each): each for each in gone}
    for each in unseen:
        if like := likes.get(letters(each)):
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
