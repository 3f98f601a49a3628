"""The kernels that bin a value, sum statistics by bin, and find the best bands for those sums."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dd import kernel
from g3p.arrays import Floats, Integers

Bytes = NDArray[np.uint8]
Pairs = NDArray[np.complex128]  # two numbers that are added in one instruction

BINS = 64
ORDERED = 58  # the bins of ranges or categories. Special values follow, and the last is for missing values
MISSING_BIN = BINS - 1
MOST_STEPS = 16
# A bin's sums: of the labels and their squares, and of the loss's derivatives.
CASES, WEIGHT, LABELS, SQUARES, PULL, CURVATURE = range(SUMS := 6)


class Limits(NamedTuple):
    """What bands must keep to. Costs are in nats."""

    ridge: float
    price: float  # of a cut
    turn: float  # the cost of a change of direction
    digit: float  # of an edge that is ten times less round
    category: float  # for each beyond two, since sorting them by their labels gains by chance
    support: float  # the fewest cases in a band
    evidence: float  # the standard errors by which neighbouring bands' own rates must differ
    cuts: int  # the most between ranges


@kernel()
def round_edges(rising: Floats, places: Integers) -> tuple[Floats, Floats]:
    """The roundest number from each of some places in the sorted values up to the next, and its power of ten.

    The places lie below the greatest value. No two edges part the values alike.
    """
    edges, powers, count = np.empty(len(places)), np.empty(len(places)), 0
    for number, place in enumerate(places):
        low = rising[place]
        if count and low <= edges[count - 1]:
            continue
        above = place
        while rising[above] == low:
            above += 1
        high = rising[max(above, places[number + 1] if number + 1 < len(places) else 0)]
        edges[count], top = low, int(np.floor(np.log10(max(abs(low), abs(high))))) + 1
        powers[count] = top - 16
        for step in range(30):  # multiples of 100, 50, 10, 5, 1...
            power, lead = top - (step + 1) // 2, 5 if step % 2 else 1
            if abs(power) > 22:  # beyond which a power of ten is not exact
                break
            up, down = float(10.0 ** max(power, 0)), float(10.0 ** max(-power, 0))
            edge = np.ceil(low * down / up / lead - 1e-9) * lead * up / down + 0.0
            if low <= edge < high:
                edges[count], powers[count] = edge, power + np.log10(lead)
                break
        count += 1
    return edges[:count], powers[:count]


@kernel()
def histograms(codes: Bytes, chosen: Integers, pairs: Pairs) -> Pairs:
    """Chosen candidates × bins, from candidates × cases and two statistics of each case.

    Four candidates go together, since in one alone each addition would wait for the last to the same bin.
    """
    sums, last = np.zeros((len(chosen) + 3, BINS), np.complex128), len(chosen) - 1
    for place in range(0, len(chosen), 4):
        a, b = codes[chosen[place]], codes[chosen[min(place + 1, last)]]
        c, d = codes[chosen[min(place + 2, last)]], codes[chosen[min(place + 3, last)]]
        own = sums[place : place + 4]
        for case in range(np.uint64(len(pairs))):
            pair = pairs[case]
            for lane, code in enumerate((a[case], b[case], c[case], d[case])):
                own[lane, code] += pair
    return sums[: len(chosen)]


@kernel()
def _saving(pull: float, curvature: float, ridge: float) -> float:
    return pull * pull / (curvature + ridge) / 2


@kernel()
def _variance(sums: Floats, low: int, middle: int, high: int) -> float:
    """That of the difference between two neighbouring bands' rates, if they were really alike."""
    weight = sums[high, WEIGHT] - sums[low, WEIGHT]
    mean = (sums[high, LABELS] - sums[low, LABELS]) / weight
    spread = (sums[high, SQUARES] - sums[low, SQUARES]) / weight - mean**2
    return spread * (
        1 / (sums[middle, CASES] - sums[low, CASES]) + 1 / (sums[high, CASES] - sums[middle, CASES])
    )


@kernel()
def _merit(sums: Floats, bounds: Integers, count: int, digits: Floats, sign: int, limits: Limits) -> float:
    """What the ranges between `count` cuts and the two ends gain, less their costs. `sums` are cumulative.

    Points must move as the labels' own rates do, in the way that `sign` asks, and turn at most once.
    """
    merit, way, turns, level, rate, before = 0.0, 0, 0, 0.0, 0.0, 0
    for band in range(count + 1):
        low, high = bounds[band], bounds[band + 1]
        if sums[high, CASES] - sums[low, CASES] < limits.support:
            return -np.inf
        pull = sums[high, PULL] - sums[low, PULL]
        height = pull / (sums[high, CURVATURE] - sums[low, CURVATURE] + limits.ridge)
        own = (sums[high, LABELS] - sums[low, LABELS]) / (sums[high, WEIGHT] - sums[low, WEIGHT])
        merit += pull * height / 2
        if band:
            step = 1 if height > level else -1
            turns += step == -way
            if step * (own - rate) <= 1e-12 or step == -sign or turns > 1:
                return -np.inf
            if (own - rate) ** 2 < limits.evidence**2 * _variance(sums, before, low, high):
                return -np.inf
            merit, way = merit - limits.price - limits.digit * digits[low - 1], step
        level, rate, before = height, own, low
    return merit - limits.turn * turns


@kernel()
def _best_cuts(sums: Floats, bounds: Integers, digits: Floats, sign: int, most: int, limits: Limits) -> int:
    """Fill `bounds`, and count the cuts. Each is added at its best place, and then the others may move.

    The first cut need not pay.
    """
    trial, others, best = np.zeros(len(bounds), np.int64), np.zeros(len(bounds), np.int64), -np.inf
    for count in range(1, most + 1):
        before = best
        for moved in range(count + 1 if count > 1 else 1):  # 0 moves none, but adds one
            for each in range(count + 1):
                others[each] = bounds[each + (0 < moved <= each)]
            for place in range(1, count + 1):
                for each in range(count + 1):
                    trial[each + (each >= place)] = others[each]
                for cut in range(others[place - 1] + 1, others[place]):
                    trial[place] = cut
                    merit = _merit(sums, trial, count, digits, sign, limits)
                    if merit > best:
                        best = merit
                        for each in range(count + 2):
                            bounds[each] = trial[each]
            if best == before:
                return count - 1
    return most


@kernel()
def _best_bands(
    bins: Floats, shape: Integers, digits: Floats, most: int, limits: Limits, steps: Floats
) -> float:
    """What one candidate's best bands save, less their costs. They are written to `steps`, if it has rows.

    `bins` has the sums of each bin. `shape` has the number of ordered bins, whether those are
    categories, and the sign that it must have. There may be `most` steps.
    """
    ordered, categorical, sign = shape[0], shape[1], shape[2]
    weight, labels, pull, curvature, apart = 0.0, 0.0, 0.0, 1e-300, False
    for code in range(BINS):
        weight, labels = weight + bins[code, WEIGHT], labels + bins[code, LABELS]
        pull, curvature = pull + bins[code, PULL], curvature + bins[code, CURVATURE]
        apart |= code >= ORDERED and bins[code, CASES] >= limits.support
    for code in range(BINS):
        bins[code, PULL] -= bins[code, CURVATURE] * pull / curvature
    mean, order, rates = labels / weight, np.arange(ordered), np.zeros(ordered)
    for code in range(ordered if categorical else 0):  # an insertion sort; rare categories are near the mean
        rate = (bins[code, LABELS] + mean * limits.support) / (bins[code, WEIGHT] + limits.support)
        place, sign = code, 1
        while place and rates[place - 1] > rate:
            rates[place], order[place], place = rates[place - 1], order[place - 1], place - 1
        rates[place], order[place] = rate, code
    sums, bounds = np.zeros((ordered + 1, SUMS)), np.zeros(MOST_STEPS + 2, np.int64)
    for place in range(ordered):
        for column in range(SUMS):
            sums[place + 1, column] = sums[place, column] + bins[order[place], column]
    bounds[1] = ordered
    uncut = _merit(sums, bounds, bounds[0], digits, sign, limits)
    cuts = _best_cuts(sums, bounds, digits, sign, min(most, limits.cuts), limits)
    merit = _merit(sums, bounds, cuts, digits, sign, limits) - categorical * limits.category * max(
        ordered - 3, 0
    )
    if apart and (uncut > merit or not cuts):
        cuts, merit, bounds[1] = 0, uncut, ordered
    if merit == -np.inf or not (cuts or apart):
        return -np.inf
    bands, ways, neutral = np.zeros((cuts + 1, SUMS)), np.zeros(cuts + 1), 0
    for band in range(cuts + 1):
        for column in range(SUMS):
            bands[band, column] = sums[bounds[band + 1], column] - sums[bounds[band], column]
        rates[band] = bands[band, LABELS] / bands[band, WEIGHT]
        ways[band] = 1 if rates[band] > rates[max(band - 1, 0)] else -1
        neutral = band if abs(rates[band] - mean) < abs(rates[neutral] - mean) else neutral
        for place in range(bounds[band], ordered if band and len(steps) else 0):
            steps[order[place], band - 1] = ways[band]
    count = cuts
    for code in range(ORDERED, BINS):  # each joins a range, or pays for a step of its own
        host, gain, pull, curvature = neutral, -np.inf, bins[code, PULL], bins[code, CURVATURE]
        rate = bins[code, LABELS] / max(bins[code, WEIGHT], 1e-300)
        for band in range(cuts + 1 if bins[code, CASES] else 0):
            between = 0  # it may join only a range whose own rate is next to its own
            for other in range(cuts + 1):
                between += (rates[other] - rate) * (rates[other] - rates[band]) < 0
            joined = _saving(bands[band, PULL] + pull, bands[band, CURVATURE] + curvature, limits.ridge)
            joined -= _saving(bands[band, PULL], bands[band, CURVATURE], limits.ridge)
            if joined > gain and not between:
                host, gain = band, joined
        gain = gain if bins[code, CASES] else 0.0
        alone = _saving(pull, curvature, limits.ridge) - limits.price
        higher = pull / (curvature + limits.ridge) > bands[host, PULL] / (
            bands[host, CURVATURE] + limits.ridge
        )
        agrees = higher == (bins[code, LABELS] > rates[host] * bins[code, WEIGHT])
        if agrees and (alone > gain or not count) and bins[code, CASES] >= limits.support and count < most:
            if len(steps):
                steps[code, count] = 1 if higher else -1
            count, merit = count + 1, merit + alone
        else:
            bands[host, PULL], bands[host, CURVATURE] = (
                bands[host, PULL] + pull,
                bands[host, CURVATURE] + curvature,
            )
            merit += gain
        for band in range(host if len(steps) else 0):
            steps[code, band] = ways[band + 1]
    return merit if count else -np.inf


@kernel()
def best_bands(
    chosen: Integers,
    sums: Floats,
    labels: Floats,
    shapes: Integers,
    digits: Floats,
    most: Integers,
    limits: Limits,
    steps: Floats,
) -> Floats:
    """What the best bands of each chosen candidate save. `sums` and `most` are only for those chosen.

    For one candidate, `steps` may be zeros of bins × MOST_STEPS. A step is then left at 0 on one side, and on
    the other set to 1 if the points should be higher there, or else to -1.
    """
    found, bins = np.zeros(len(chosen)), np.zeros((BINS, SUMS))
    for place, own in enumerate(chosen):
        for code in range(BINS):
            for column in range(PULL):
                bins[code, column] = labels[own, code, column]
            bins[code, PULL], bins[code, CURVATURE] = sums[place, code, 0], sums[place, code, 1]
        found[place] = _best_bands(bins, shapes[own], digits[own], most[place], limits, steps)
    return found
