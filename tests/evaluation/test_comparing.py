import logging
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import dd
from g3p.data.reading import as_bags, read
from g3p.errors import G3PError, G3PWarning
from g3p.evaluation.study import compare
from tests.evaluation.toys import Spy, planted, planted_table, without_times

X, Y = planted()
SMALL = {"folds": 4, "repeats": 1}
FAMILIES = [
    "rule:population=60,generations=6",
    "rich:population=60,generations=6",
    "dd",
    "dd:as_rule",
    "boosted-dd:rounds=10",
    "scorecard:max_rules=3",
    "forest:trees=15",
]


@pytest.mark.parametrize("learner", FAMILIES)
def test_shuffled_labels_score_at_chance_and_true_ones_do_not(learner):
    # With so many columns each family fits the noise, so a leak of the test bags would show.
    rng = np.random.default_rng(0)
    signal, y = planted(140)
    bags = [np.hstack([bag, rng.normal(size=(3, 20))]) for bag in signal]
    true = compare([learner], bags, y, folds=2, repeats=1).summary().iloc[0]
    shuffled = pd.concat(
        compare([learner], bags, rng.permutation(y), folds=2, repeats=1).folds for _ in range(2)
    )
    assert true["accuracy"] > 0.85
    assert shuffled["train_accuracy"].mean() > 0.62 or "scorecard" in learner  # a card declines to fit noise
    assert abs(shuffled["accuracy"].mean() - 0.5) < 0.09  # three standard errors of 280 guesses


def test_learners_share_folds_seeds_weights_and_the_positive_class(fits):
    bags, weights = as_bags(X), np.arange(40) + 1.0
    weight_of = dict(zip(bags.ids, weights, strict=True))
    compare([Spy("a"), Spy("b")], bags, Y, folds=4, repeats=2, sample_weight=weights, positive="no")
    first, second = ([(spy.ids_, spy.random_state) for spy in fits if spy.tag == tag] for tag in "ab")
    assert first == second
    assert len({(tuple(ids), seed) for ids, seed in first}) == len({seed for _, seed in first}) == 8
    assert all(len(spy.ids_) == 30 and spy.positive == "no" for spy in fits)
    assert all(spy.weights_.tolist() == [weight_of[bag] for bag in spy.ids_] for spy in fits)


def test_a_learners_own_seed_is_kept_and_the_learner_is_left_unfitted(fits):
    spy = Spy(random_state=7)
    compare([spy], X, Y, **SMALL)
    assert [each.random_state for each in fits] == [7] * 4
    assert vars(spy) == Spy(random_state=7).get_params()


@pytest.mark.parametrize(("positive", "rates"), [(None, [1, 0]), ("no", [0, 1])])
def test_sensitivity_is_that_of_the_positive_class(positive, rates):
    always_yes = DummyClassifier(strategy="constant", constant="yes")
    summary = compare([always_yes, LogisticRegression()], X, Y, positive=positive, **SMALL).summary()
    assert summary.loc[0, ["sensitivity", "specificity"]].tolist() == rates
    assert summary["auc"].tolist() == [0.5, 1]


def test_any_scikit_learn_classifier_and_its_size():
    learners = {
        "stump": DecisionTreeClassifier(max_depth=1),
        "boosted": GradientBoostingClassifier(n_estimators=3, max_depth=1),
        "grid": GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, cv=2),
        "svm": make_pipeline(StandardScaler(), LinearSVC()),
        "concept": dd.QuickDD(),
    }
    summary = compare(learners, X, Y, sample_weight=np.ones(40), **SMALL).summary()
    assert summary["learner"].tolist() == list(learners)
    assert (summary[["accuracy", "auc"]] > 0.85).all(axis=None)
    assert summary["size"].tolist() == pytest.approx([1, 3, 1, np.nan, np.nan], nan_ok=True)


def test_a_pipeline_that_names_columns_gets_the_plain_table():
    table = pd.DataFrame({"x": np.arange(40.0), "kind": ["p", "q"] * 20})
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), LogisticRegression())
    assert compare([pipeline, LinearSVC()], table, Y, **SMALL).folds["accuracy"].tolist() == [1] * 8


def test_three_classes():
    y = np.array(["low", "mid", "high"] * 10)
    bags = [np.eye(3)[[place % 3]] + bag / 20 for place, bag in enumerate(planted(30, seed=1)[0])]
    summary = compare([FAMILIES[0], "dd", FAMILIES[-1]], bags, y, folds=2, repeats=1).summary()
    assert (summary[["accuracy", "balanced_accuracy", "sensitivity", "specificity"]] > 0.8).all(axis=None)
    assert summary["auc"].notna().tolist() == [False, True, True]


def test_scorers_get_the_test_bags():
    scoring = {
        "seen": lambda spy, bags, y: len(set(bags.ids) & set(spy.ids_)),
        "bags": lambda _, X, y: len(y),
    }
    summary = compare([Spy()], X, Y, scoring=scoring, **SMALL).summary()
    assert summary.loc[0, ["seen", "bags"]].tolist() == [0, 10]


def test_a_failed_fold_is_reported_and_the_rest_are_kept_and_paired():
    with pytest.warns(G3PWarning, match="frail failed on 1 of 4 folds. RuntimeError: no such bag"):
        result = compare({"sound": Spy(), "frail": Spy(needs=as_bags(X).ids[0])}, X, Y, **SMALL)
    assert result.summary()[["folds", "failed"]].to_numpy().tolist() == [[4, 0], [3, 1]]
    assert result.summary().loc[1, ["accuracy_t", "verdict"]].tolist() == [0, "tie"]
    assert "frail failed on 1 of 4 folds of data." in result.to_text()


def test_a_warning_in_every_fold_is_given_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        compare({"slow": LogisticRegression(max_iter=1)}, X, Y, **SMALL)
    assert [str(each.message)[:34] for each in caught] == ["data: slow warned on 4 of 4 folds."]


def test_leaving_one_out_runs_once_and_leaves_undefined_rates_out(caplog):
    with caplog.at_level(logging.INFO, "g3p"):
        summary = compare([Spy()], X[:6], Y[:6], folds=6, repeats=2).summary()
    assert "only one is run" in caplog.text
    assert summary.loc[0, ["accuracy", "sensitivity", "balanced_accuracy"]].isna().tolist() == [
        False,
        False,
        True,
    ]


def test_two_jobs_give_the_results_of_one():
    learners = [FAMILIES[0], "dd", FAMILIES[-1], Spy()]
    one, two = (compare(learners, X, Y, jobs=jobs, **SMALL).folds for jobs in (1, 2))
    pd.testing.assert_frame_equal(without_times(one), without_times(two), check_exact=True)


@pytest.mark.parametrize(
    ("learners", "options", "message"),
    [
        ([], {}, "at least one learner"),
        ([LogisticRegression], {}, "nor an instance"),
        ([KNeighborsClassifier()], {"sample_weight": np.ones(40)}, "cannot use weights"),
        ([Spy()], {"sample_weight": -np.ones(40)}, "not negative"),
        ([Spy()], {"positive": "maybe"}, "maybe"),
        ([Spy()], {"scoring": {"auc": len}}, "already have a column 'auc'"),
        ([Spy()], {"scoring": {"f1": "f1"}}, "must be a function"),
        ([Spy()], {"jobs": 0}, "cannot be 0"),
    ],
)
def test_refusals_come_before_any_fit(learners, options, message, fits):
    with pytest.raises(G3PError, match=message):
        compare(learners, X, Y, **options)
    assert not fits


def test_the_weights_in_the_data_reach_every_learner(fits):
    bags, y = read(planted_table().assign(bag_weight=lambda table: table.groupby("bag").ngroup() + 1))
    compare([Spy()], bags, y, folds=2, repeats=1)
    assert sorted(np.concatenate([spy.weights_ for spy in fits])) == list(range(1, 41))
