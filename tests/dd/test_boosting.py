import numpy as np
import pytest
from scipy.special import expit

import dd
from tests.dd import plain


def scores_by_round(model, bags):
    """Real AdaBoost's half log-odds, from the fitted concepts."""
    n, scores = model.n_bags_, [np.full(len(bags), model.prior_)]
    for point, scale, vote in zip(model.points_, model.scales_, model.votes_, strict=True):
        p = plain.presence(bags, point, scale)
        p = (n * (1 - 0.5 * (1 - p) if model.one_sided else p) + 1) / (n + 2)
        scores.append(scores[-1] + vote * model.shrinkage * 0.5 * np.log(p / (1 - p)))
    return np.array(scores)


@pytest.mark.parametrize("one_sided", [True, False])
def test_predictions_add_up_the_prior_and_the_shrunk_votes(one_sided):
    bags, y = plain.muddled()
    bags, y = bags[:37], y[:37]
    model = dd.BoostedDD(6, 0.3, one_sided=one_sided).fit(bags, y)
    scores = scores_by_round(model, bags)
    assert model.prior_ == pytest.approx(0.5 * np.log((y.sum() + 1) / (37 - y.sum() + 1)))
    assert model.predict_proba(bags)[:, 1] == pytest.approx(expit(2 * scores[-1]))
    assert np.array_equal(list(model.staged_predict(bags)), scores > 0)
    assert model.accuracy_ == pytest.approx(((scores > 0) == y).mean(axis=1))


def test_each_round_is_the_likelier_classs_scaling_once_under_adaboosts_weights():
    bags, y = plain.muddled()
    model = dd.BoostedDD(6, initial_scale=3, one_sided=False, early_stop=False).fit(bags, y)
    for score, vote, row in zip(scores_by_round(model, bags), model.votes_, model.rows_, strict=False):
        weights = np.exp((1 - 2 * y) * score)
        fits = [dd.QuickDD(initial_scale=3, max_steps=30, positive=c).fit(bags, y, weights) for c in (0, 1)]
        best = max(fits, key=lambda fit: fit.log_likelihood_)
        assert (vote, row) == (2 * best.positive - 1, best.row_)


def test_symmetric_learning_finds_a_concept_of_the_negative_class():
    bags, y = plain.planted()
    model = dd.BoostedDD(1).fit(bags, 1 - y)
    assert model.votes_.tolist() == [-1]
    assert model.points_[0, :2] == pytest.approx([8, 2], abs=1)
    assert set(dd.BoostedDD(5, symmetric=False).fit(bags, 1 - y).votes_) == {1}


def test_only_a_one_sided_model_abstains_far_from_its_concepts():
    bags, y = plain.planted()
    far = [np.full((1, 5), 1e9)]
    assert dd.BoostedDD(3).fit(bags, y).predict_proba(far)[0, 1] == pytest.approx(0.5)
    assert dd.BoostedDD(1, one_sided=False).fit(bags, y).predict_proba(far)[0, 1] < 0.2


def test_early_stop_ends_before_the_first_round_that_raises_the_loss():
    bags, y = plain.muddled()
    settings = {"rounds": 20, "shrinkage": 1, "initial_scale": 3, "max_steps": 0, "one_sided": False}
    full = dd.BoostedDD(early_stop=False, **settings).fit(bags, y)
    losses = np.exp((1 - 2 * y) * scores_by_round(full, bags)).sum(axis=1)
    first_rise = 1 + np.flatnonzero(np.diff(losses[1:]) >= 0)[0]
    assert len(full.votes_) == 20
    assert dd.BoostedDD(**settings).fit(bags, y).rows_.tolist() == full.rows_[:first_rise].tolist()


def test_progress_can_end_boosting_with_the_rounds_so_far():
    bags, y = plain.muddled()
    stopped = dd.BoostedDD(50).fit(bags, y, progress=lambda done, planned: (done, planned) == (4, 50))
    assert np.array_equal(stopped.predict_proba(bags), dd.BoostedDD(4).fit(bags, y).predict_proba(bags))


def test_auto_follows_the_data_where_a_fixed_scale_fails():
    def squeezed(seed):
        """One far row shrinks all that matters to a hundredth of each column's range."""
        bags, y = plain.planted(seed, 80)
        return [np.vstack([bags[0], np.full(5, 1000)]), *bags[1:]], y

    both = (dd.BoostedDD(5, initial_scale=scale, max_steps=3, normalize=True) for scale in ("auto", 1))
    auto, fixed = (each.fit(*squeezed(0)) for each in both)
    assert auto.initial_scale_ > 100
    assert auto.score(*squeezed(1)) > max(0.85, fixed.score(*squeezed(1)))
