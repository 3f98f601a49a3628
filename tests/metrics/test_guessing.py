import numpy as np
import pytest

from g3p.metrics.answers import Amounts, Decisions
from g3p.metrics.counts import Counts
from g3p.metrics.estimates import GUESSING_LEVEL
from g3p.metrics.guessing import chance_of_guessing
from g3p.metrics.intervals import auc_interval, mixed_interval, wilson


def decisions(tp, fp, tn, fn):
    return Decisions(np.repeat([1, 0, 0, 1], [tp, fp, tn, fn]), np.repeat([1, 1, 0, 0], [tp, fp, tn, fn]), 2)


def chance(answers, ids=None):
    return chance_of_guessing([answers], np.arange(len(answers.actual)) if ids is None else ids)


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
    assert (chance(decisions(*counts)) < GUESSING_LEVEL) == beats


def test_probabilities_that_rank_a_rare_class_count_though_none_reaches_a_half():
    found = decisions(8, 150, 840, 2)
    probability = 0.01 + 0.1 * found.predicted
    assert (
        chance(Decisions(found.actual, 0 * found.actual, 2, np.column_stack([1 - probability, probability])))
        < 1e-4
    )


def test_copies_of_a_case_are_no_further_evidence():
    copied = decisions(120, 80, 120, 80)
    assert chance(copied) < GUESSING_LEVEL < chance(copied, np.arange(400) // 20)
    assert chance(copied, np.arange(400) // 20) == chance(decisions(6, 4, 6, 4))


def test_numbers_beat_guessing_only_if_they_follow_the_labels():
    actual, noise = np.random.default_rng(0).lognormal(size=(2, 200))
    found = [chance(Amounts(actual, each, actual)) for each in (actual + noise, noise, 0 * noise)]
    assert found[0] < GUESSING_LEVEL < min(found[1:])


def test_intervals_of_mixed_rates_and_of_the_auc():
    counts = Counts(tp=30, fp=5, tn=53, fn=21)
    assert mixed_interval(counts, 1) == pytest.approx(wilson(30, 51))
    assert auc_interval(0.893, counts) == pytest.approx((0.893 - 0.065, 0.893 + 0.065), abs=0.002)
