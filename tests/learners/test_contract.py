"""What every estimator promises."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import dd
import g3p
from tests.generated import planted, quick

LEARNERS = {
    "rule": quick(),
    "concept": g3p.ConceptClassifier(random_state=0),
    "scorecard": g3p.ScorecardClassifier(max_rules=4, random_state=0),
}
CHECKED = [
    quick(population=40, generations=4),
    g3p.ConceptClassifier(random_state=0),
    g3p.ScorecardClassifier(max_size=2, grammar="conjunctive", random_state=0),
    g3p.ScorecardRegressor(max_size=3, grammar="conjunctive", random_state=0),
    g3p.BagSummary(),
    dd.QuickDD(initial_scale="auto"),
    dd.PWDD(initial_scale="auto"),
    dd.MaxDD(2, initial_scale="auto", max_steps=20),
    dd.EMDD(initial_scale="auto", max_steps=20),
    dd.BoostedDD(5),
]
_WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]


def expected_failures(estimator):
    wanders = "a repeated bag and a doubled weight lead the random search along different paths"
    counts = "weights are relative, so a repeated bag adds evidence where a doubled weight does not"
    match estimator:
        case g3p.RuleClassifier():
            never = "it wants a rule that never fires, and none is offered"
            return dict.fromkeys(_WEIGHT_CHECKS, wanders) | {"check_class_weight_classifiers": never}
        case g3p.ScorecardClassifier() | g3p.ScorecardRegressor() | dd.BoostedDD():
            return dict.fromkeys(_WEIGHT_CHECKS, counts)
        case g3p.ConceptClassifier() | dd.DiverseDensity():
            return dict.fromkeys(_WEIGHT_CHECKS, "the automatic scale is read off the rows, unweighted")
    return {}


@pytest.fixture(params=LEARNERS)
def learner(request):
    return clone(LEARNERS[request.param])


@parametrize_with_checks(CHECKED, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_public_estimator_is_checked():
    public = [getattr(package, name) for package in (g3p, dd) for name in package.__all__]
    estimators = {each for each in public if hasattr(each, "fit") and not inspect.isabstract(each)}
    assert estimators == set(map(type, CHECKED))


def test_it_predicts_alike_after_pickling_saving_and_refitting(learner, tmp_path):
    bags, y = planted("SOME row HAS a > 0.85")
    with pytest.raises(NotFittedError):
        learner.predict(bags)
    learner.fit(bags, y).save(tmp_path / "model.json")
    loaded = g3p.load(tmp_path / "model.json")
    assert learner.score(bags, y) > 0.8
    assert type(loaded) is type(learner)
    for twin in pickle.loads(pickle.dumps(learner)), loaded, clone(loaded).fit(bags, y):
        assert twin.export() == learner.export()
        assert np.array_equal(twin.predict(bags), learner.predict(bags))


@pytest.mark.parametrize("positive", [None, "ant"])
def test_labels_and_probabilities_follow_classes_whichever_is_positive(learner, positive):
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = np.where(x[:, 0] > 0.3, "zebra", "ant")
    learner.set_params(positive=positive).fit(x, y)
    assert learner.classes_.tolist() == ["ant", "zebra"]
    assert learner.model_.classes[1] == (positive or "zebra")
    if hasattr(learner, "predict_proba"):
        assert np.array_equal(learner.classes_[learner.predict_proba(x).argmax(axis=1)], learner.predict(x))


def test_three_classes_are_told_apart(learner):
    y = np.array(["b", "c", "a"] * 30)
    centres = {"a": (0, 0), "b": (6, 0), "c": (0, 6)}
    frame = pd.DataFrame(
        [centres[label] for label in y] + np.random.default_rng(0).normal(size=(90, 2)), columns=["u", "v"]
    )
    assert learner.fit(frame[:60], y[:60]).score(frame[60:][["v", "u"]], y[60:]) > 0.85


def test_a_bag_of_no_weight_has_no_influence(learner):
    bags, y = planted("SOME row HAS a > 0.85")
    weighed = clone(learner).fit(bags, np.append(y[:100], 1 - y[100:]), np.arange(120) < 100)
    assert weighed.export() == learner.fit(bags[:100], y[:100]).export()


@pytest.mark.parametrize("learner", ["rule", "scorecard"], indirect=True)
def test_constant_columns_give_the_commoner_class(learner):
    assert set(learner.fit(np.ones((12, 2)), [0] * 9 + [1] * 3).predict(np.ones((3, 2)))) == {0}


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([1, 1, 1, 1], None, "only one class"),
        ([0, 1, 0], None, "each of the 4 cases, but got 3"),
        ([0, 1, np.nan, 1], None, "position 2 is missing"),
        ([0.5, 1.5, 0.1, 1], None, "this learner needs classes"),
        ([0, 1, 0, 1], [1, -1, 1, 1], "not negative"),
    ],
)
def test_bad_labels_and_weights_are_named(learner, y, weights, message):
    with pytest.raises(g3p.DataError, match=message):
        learner.fit(np.eye(4), y, weights)


def test_free_text_is_not_taken_for_classes(learner):
    with pytest.raises(g3p.DataError, match=r"100 classes, most of them with fewer than 5 cases.*--label"):
        learner.fit(np.ones((300, 2)), [f"note {n % 100}" for n in range(300)])
