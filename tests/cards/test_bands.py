"""The kernels of bands, each beside a plain twin."""

from fractions import Fraction
from itertools import combinations, pairwise
from math import ceil

import numpy as np
import pytest

from g3p.cards.bands import BINS, MISSING_BIN, MOST_STEPS, Limits, best_bands, histograms, round_edges
from g3p.search.index import binned

LIMITS = Limits(ridge=2.0, price=1.0, turn=1e9, digit=0.0, category=0.0, support=10.0, evidence=0.0, cuts=4)


def roundest(low, high):
    units = (lead * Fraction(10) ** power for power in range(9, -16, -1) for lead in (5, 1))
    return next(edge for unit in units if (edge := float(ceil(Fraction(repr(low)) / unit) * unit)) < high)


@pytest.mark.parametrize("scale", [1e-4, 1, 3e5])
def test_an_edge_is_the_roundest_number_before_the_next_bin(scale):
    rising, places = np.sort(np.random.default_rng(0).normal(size=200)) * scale, np.arange(0, 199, 11)
    highs = rising[np.append(places[1:], places[-1] + 1)]
    assert round_edges(rising, places)[0].tolist() == list(map(roundest, rising[places].tolist(), highs))


def test_a_bin_counts_the_edges_below_a_value():
    edges, values = np.arange(57.0), np.append(np.arange(-1, 58, 0.5), [np.inf, -np.inf])
    assert binned(values, edges, MISSING_BIN).tolist() == np.searchsorted(edges, values).tolist()
    assert binned(np.array([np.nan]), edges, MISSING_BIN).tolist() == [MISSING_BIN]
    many = np.tile(values, 20)  # several of the kernel's stretches
    assert binned(many, edges, MISSING_BIN).tolist() == np.searchsorted(edges, many).tolist()


@pytest.mark.parametrize("count", range(7))
def test_histograms_are_sums_by_bin(count):
    random = np.random.default_rng(0)
    codes, pairs = random.integers(BINS, size=(8, 300), dtype=np.uint8), random.random((300, 2)) @ [1, 1j]
    chosen = random.permutation(8)[:count]
    np.testing.assert_allclose(histograms(codes, chosen, pairs), pairs @ np.eye(BINS)[codes[chosen]])


def cut(codes, y, limits=LIMITS, *, categorical=False, sign=0):
    """The merit, and each bin's level: the sum of its steps."""
    ordered, ones = codes[codes != MISSING_BIN].max() + 1, np.ones(len(y))
    sums = np.eye(BINS)[codes].T @ np.column_stack([ones, ones, y, y**2, y - y.mean(), ones / 4])
    shapes, steps = np.array([[ordered, categorical, sign]]), np.zeros((BINS, MOST_STEPS))
    pulls, labels = sums[None, :, 4:].copy(), sums[None, :, :4].copy()
    first, digits, most = np.array([0]), np.zeros((1, BINS)), np.array([MOST_STEPS])
    return best_bands(first, pulls, labels, shapes, digits, most, limits, steps).item(), steps.sum(axis=1)


def plain_merit(codes, y, most):
    def merit(cuts):
        bands = [y[(low <= codes) & (codes < high)] for low, high in pairwise([0, *cuts, BINS])]
        ways = {np.sign(high.mean() - low.mean()) for low, high in pairwise(bands)}
        saved = sum((each - y.mean()).sum() ** 2 / (len(each) / 4 + LIMITS.ridge) / 2 for each in bands)
        return saved - LIMITS.price * len(cuts) if len(ways) == 1 else -np.inf

    return max(merit(cuts) for count in range(1, most + 1) for cuts in combinations(range(1, 8), count))


def drawn(rates, seed=0):
    random = np.random.default_rng(seed)
    codes = random.integers(len(rates), size=2000)
    return codes, (random.random(2000) < np.array(rates)[codes]).astype(float)


@pytest.mark.parametrize("seed", range(5))
def test_the_bands_save_about_as_much_as_the_best_monotonic_ones(seed):
    codes, y = drawn(np.sort(np.random.default_rng(seed).random(8)), seed)
    assert cut(codes, y, LIMITS._replace(cuts=1))[0] == pytest.approx(plain_merit(codes, y, 1))
    assert 0.98 <= cut(codes, y)[0] / plain_merit(codes, y, 4) <= 1 + 1e-9


def test_bands_turn_only_if_that_pays_and_is_allowed():
    codes, y, cheap = *drawn([0.1, 0.8, 0.8, 0.3]), LIMITS._replace(price=5.0, turn=5.0)
    assert cut(codes, y, cheap)[1][:4].tolist() == [0, 1, 1, 0]
    assert cut(codes, y, cheap._replace(turn=500.0))[1][:4].tolist() == [0, 1, 1, 1]
    assert cut(codes, y, cheap, sign=-1)[1][:4].tolist() == [0, 0, 0, -1]


def test_neighbouring_bands_differ_by_so_many_standard_errors():
    codes, y = drawn([0.3, 0.36])
    counts, rates = np.bincount(codes), np.bincount(codes, y) / np.bincount(codes)
    z = (rates[1] - rates[0]) / np.sqrt(y.var() * (1 / counts).sum())
    assert [cut(codes, y, LIMITS._replace(evidence=z * each))[1][1] for each in (0.99, 1.01)] == [1, 0]


def test_categories_of_one_rate_are_grouped():
    levels = cut(*drawn([0.8, 0.1, 0.8, 0.5, 0.1]), LIMITS._replace(price=5.0), categorical=True)[1]
    assert levels[:5].tolist() == [2, 0, 2, 1, 0]


@pytest.mark.parametrize(("rate", "levels"), [(0.2, [0, 1, 0]), (0.5, [0, 1, 1]), (0.9, [0, 1, 2])])
def test_missing_values_join_a_range_or_pay_for_a_band(rate, levels):
    codes, y = drawn([0.2, 0.5, rate])
    found = cut(np.where(codes == 2, MISSING_BIN, codes), y, LIMITS._replace(price=5.0))[1]
    assert found[[0, 1, MISSING_BIN]].tolist() == levels
