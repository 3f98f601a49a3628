"""The tallies of some parts add up to the metrics that scikit-learn gives for the whole."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from g3p.metrics import histograms
from g3p.metrics.counts import Counts
from g3p.metrics.histograms import Histogram, Ranking
from g3p.metrics.tallies import MAX_EXAMPLES, ClassTally, NumberTally, added

N = 6000
PARTS = np.split(np.arange(N), [1, 40, 2500])


@pytest.fixture(params=[1e-12, 1e-3], ids=["exact", "binned"])
def tolerance(request, monkeypatch):
    if request.param > 1e-6:
        monkeypatch.setattr(histograms, "MAX_VALUES", 1000)
    return request.param


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_classes(n_classes, weighted, tolerance):
    random = np.random.default_rng(0)
    chances = random.dirichlet(np.ones(n_classes), N // 2).repeat(2, axis=0)  # with ties
    actual, predicted = random.multinomial(1, chances).argmax(axis=1), chances.argmax(axis=1)
    weights = random.random(N) if weighted else np.ones(N, int)
    found = added(ClassTally.of(actual[p], predicted[p], n_classes, chances[p], weights[p]) for p in PARTS)
    scores, how = chances[:, 1] if n_classes == 2 else chances, {"sample_weight": weights}
    np.testing.assert_allclose(found.confusion.cells, reference.confusion_matrix(actual, predicted, **how))
    assert found.of_probabilities == pytest.approx(
        {
            "auc": reference.roc_auc_score(actual, scores, multi_class="ovr", **how),
            "log_loss": reference.log_loss(actual, chances, **how),
        },
        rel=tolerance,
    )


def test_numbers(tolerance):
    random = np.random.default_rng(0)
    predicted = random.integers(0, 40, N) * 2.5
    actual = predicted + 5 * random.standard_t(2, N)  # with outliers
    tally = added(NumberTally.of(actual[part], predicted[part], mean=50.0) for part in PARTS)
    found, residuals = tally.estimate(1), actual - predicted
    assert (found.cases, found.r2, found.mae, found.baseline_mae) == pytest.approx(
        (N, reference.r2_score(actual, predicted), np.abs(residuals).mean(), np.abs(actual - 50).mean()),
        rel=tolerance,
    )
    margin = stats.t.ppf(0.975, N - 1) * stats.sem(np.abs(residuals))
    assert found.mae_margin == pytest.approx(margin, rel=tolerance)
    assert found.interval == pytest.approx(np.sort(residuals)[[299, -300]], rel=30 * tolerance)
    assert tally.coverage(found.interval) == pytest.approx(0.9, abs=0.005)
    assert len(tally.examples) == MAX_EXAMPLES and np.isin(tally.examples[:, 1], actual).all()


def test_an_integer_weight_counts_as_so_many_cases():
    actual, predicted = np.random.default_rng(0).normal(size=(2, 90))
    counts = np.arange(90) % 3
    weighted = NumberTally.of(actual, predicted, weights=counts)
    copied = NumberTally.of(actual.repeat(counts), predicted.repeat(counts))
    assert (weighted.metrics, weighted.interval) == (copied.metrics, copied.interval)


def test_a_histogram_does_not_grow_with_the_cases(monkeypatch):
    monkeypatch.setattr(histograms, "MAX_VALUES", 100)
    values = np.random.default_rng(0).normal(size=(50, 80))
    whole = added(Histogram.of(each, np.ones(80)) for each in values)
    assert len(whole.values) <= 100 and whole.totals.sum() == values.size
    assert whole.mean() == pytest.approx(values.mean())


def test_the_counts_at_each_cut_off():
    totals, positive = np.random.default_rng(0).integers(-3, 4, 50) * 2, np.arange(50) % 3 == 0
    expected = [Counts.of(totals >= cutoff, positive) for cutoff in range(-8, 9)]
    assert Ranking.by(totals, positive).counts_at(range(-8, 9)) == expected
