import numpy as np
import pytest
from scipy.stats import fisher_exact

from g3p.metrics.counts import Counts, auc_interval, fisher_p_value
from g3p.metrics.tallies import GUESSING_LEVEL, ClassTally, NumberTally


def decisions(*counts):
    return np.repeat([1, 0, 0, 1], counts), np.repeat([1, 1, 0, 0], counts)


def chance(tally):
    return tally.estimate(1).p_value


def test_the_p_value_is_that_of_fishers_exact_test():
    random = np.random.default_rng(0)
    for tp, fp, tn, fn in [
        *random.integers(0, 6, (60, 4)),
        *random.integers(9000, 10_000, (5, 4)),
        (900, 700, 900, 700),
    ]:
        expected = fisher_exact([[tn, fp], [fn, tp]], alternative="greater").pvalue
        assert fisher_p_value(Counts(tp, fp, tn, fn)) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("counts", "beats"),
    [
        ((0, 0, 990, 10), False),  # 99% right, by never saying yes
        ((1, 1, 989, 9), False),  # one lucky hit, which a normal approximation would believe
        ((8, 150, 840, 2), True),  # less accurate than always saying no, and far from guessing
        ((55, 45, 55, 45), False),
        ((10, 90, 10, 90), False),
        ((5, 0, 5, 0), True),
    ],
)
def test_rare_classes_and_small_data_are_judged_fairly(counts, beats):
    assert (chance(ClassTally.of(*decisions(*counts), 2)) < GUESSING_LEVEL) == beats


def test_probabilities_that_rank_a_rare_class_count_though_none_reaches_a_half():
    actual, predicted = decisions(8, 150, 840, 2)
    probability = 0.01 + 0.1 * predicted
    assert (
        chance(ClassTally.of(actual, 0 * actual, 2, np.column_stack([1 - probability, probability]))) < 1e-4
    )


def test_numbers_beat_guessing_only_if_they_follow_the_labels():
    actual, noise = np.random.default_rng(0).lognormal(size=(2, 200))
    found = [chance(NumberTally.of(actual, each)) for each in (actual + noise, noise, 0 * noise)]
    assert found[0] < GUESSING_LEVEL < min(found[1:])


def test_intervals_of_the_auc():
    counts = Counts(tp=30, fp=5, tn=53, fn=21)
    assert auc_interval(0.893, counts) == pytest.approx((0.893 - 0.065, 0.893 + 0.065), abs=0.002)
