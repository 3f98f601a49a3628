"""The round lengths of time that suit some bags."""

import re

import numpy as np

from g3p.data.bags import Bags
from g3p.data.ranges import Integers
from g3p.rules.timing import Unit
from g3p.rules.windows import SECONDS, Span

_SIXTIETHS = (1, 2, 3, 5, 10, 15, 20, 30, 45)
_FINE: dict[Unit | None, tuple[float, ...]] = {
    "seconds": _SIXTIETHS,
    "minutes": _SIXTIETHS,
    "hours": (1, 2, 3, 4, 6, 8, 12, 18),
    "days": (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 270, 365, 730, 1825, 3650),
    None: tuple(float(f"{lead}e{power}") for power in range(-6, 16) for lead in (1, 1.5, 2, 3, 4, 5, 7)),
}
_COARSE: dict[Unit | None, tuple[float, ...]] = {
    "seconds": (1, 5, 10, 30),
    "minutes": (1, 5, 10, 30),
    "hours": (1, 3, 6, 12),
    "days": (1, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1825, 3650),
    None: tuple(float(f"{lead}e{power}") for power in range(-6, 16) for lead in (1, 2, 5)),
}
_MOST_WINDOWS = 10  # each multiplies the summaries


def windows_of(bags: Bags) -> list[Span]:
    """From one in which a few bags have a row, to one that leaves out only the oldest rows."""
    ages = np.repeat(bags.ends - (bags.as_of is None), bags.sizes) - bags.times
    if not ages.any():
        return []
    youngest = bags.reduce(np.fmin, np.where(ages > 0, ages, np.nan), empty=np.nan)
    shortest, longest = np.nanquantile(youngest, 0.05), np.quantile(ages[ages > 0], 0.95)
    return _round_lengths(bags, _COARSE, shortest, longest, ages)[-_MOST_WINDOWS:]


def delays_of(bags: Bags) -> list[Span]:
    """For WITHIN: from the shorter gaps between neighbouring rows, to the length of a long bag."""
    gaps = np.diff(bags.times, prepend=0)
    gaps[bags.offsets[:-1][bags.sizes > 0]] = 0
    if not gaps.any():
        return []
    lasting = bags.reduce(np.add, gaps, empty=0)
    shortest, longest = np.quantile(gaps[gaps > 0], 0.01), np.quantile(lasting[lasting > 0], 0.75)
    return _round_lengths(bags, _FINE, shortest, longest, gaps)


def span_of(text: str) -> Span | None:
    """What a grammar spells as `30 DAYS`, or as `20` where time is a plain number."""
    units = {unit.removesuffix("s"): unit for unit in SECONDS}
    found = re.fullmatch(rf"(\d{{1,18}}(?:\.\d+)?)(?: ({'|'.join(units)})s?)?", text.lower())
    return Span(float(found[1]), units.get(found[2])) if found and float(found[1]) else None


def _round_lengths(
    bags: Bags, ladder: dict[Unit | None, tuple[float, ...]], shortest: float, longest: float, seen: Integers
) -> list[Span]:
    """Those in the range, or else the one just under it. Of any that act alike here, the first."""
    spans = (Span(float(length), unit) for unit, lengths in ladder.items() for length in lengths)
    ticks = {span: span.ticks(bags) for span in spans if not span.misfit(bags.time)}
    short = [span for span in ticks if 0 < ticks[span] <= longest]
    step, distinct = int(np.gcd.reduce(seen)), dict[int, Span]()
    for span in [span for span in short if ticks[span] >= shortest] or short[-1:]:
        distinct.setdefault(ticks[span] // step, span)
    return list(distinct.values())
