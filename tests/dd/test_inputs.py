import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import dd
import g3p
from g3p.data.labels import positive_class
from tests.dd import plain

BAGS, Y = plain.planted()
NAMES = list("abcde")


def as_frame():
    rows = pd.DataFrame(np.vstack(BAGS), columns=NAMES)
    return rows.assign(bag=np.repeat(np.arange(40), 4), label=np.repeat(Y, 4))


def test_every_form_of_bags_gives_one_model():
    expected = dd.QuickDD().fit(BAGS, Y).predict_proba(BAGS)
    frames = [pd.DataFrame(rows, columns=NAMES) for rows in BAGS]
    forms = [
        np.array(BAGS),
        np.array(BAGS).tolist(),
        [sparse.csr_array(rows) for rows in BAGS],
        [frames[0], *(frame[NAMES[::-1]] for frame in frames[1:])],
        g3p.read(as_frame())[0],
    ]
    for bags in forms:
        assert np.array_equal(dd.QuickDD().fit(bags, pd.Series(Y)).predict_proba(bags), expected)


def test_a_table_is_bags_of_one_row():
    rows, y = np.vstack(BAGS), np.repeat(Y, 4)
    expected = dd.QuickDD().fit(rows[:, None], y).predict_proba(rows[:, None])
    for table in rows, rows.tolist(), pd.DataFrame(rows, columns=NAMES), sparse.csr_array(rows):
        assert np.array_equal(dd.QuickDD().fit(table, y).predict_proba(table), expected)


def test_prediction_matches_columns_by_name_and_categories_by_text():
    frame = as_frame().assign(kind=np.where(np.vstack(BAGS)[:, 0] > 6, "high", "low"), a=0.0)
    bags, y = g3p.read(frame)
    model = dd.QuickDD().fit(bags, y)
    assert model.feature_names_in_.tolist() == [*NAMES, "kind"]
    assert bags.column("kind").categories[int(model.point_[-1])] == "high"
    assert model.scale_[-1] > 1
    other, _ = g3p.read(frame.replace({"kind": {"low": "aaa"}}).iloc[:, ::-1].assign(extra=1.0))
    assert model.predict_proba(other) == pytest.approx(model.predict_proba(bags))
    with pytest.raises(ValueError, match="lack the column 'b'"):
        model.predict(g3p.read(frame.drop(columns="b"))[0])
    with pytest.raises(ValueError, match="'kind' was categorical"):
        model.predict(g3p.read(frame.assign(kind=1.0))[0])


def test_a_missing_value_takes_the_training_mean():
    model = dd.QuickDD().fit(BAGS, Y)
    mean = np.vstack(BAGS).mean(axis=0)
    missing, filled = model.predict_proba([[[8, 2, np.nan, np.nan, np.nan]], [[8, 2, *mean[2:]]]])
    assert model.fill_ == pytest.approx(mean)
    assert missing == pytest.approx(filled)


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        *[(0, 1), (-1.0, 1.0), (False, True), (2, 1), ("0.00", "1.00"), ("0,0", "1,0")],
        *[("no", "Yes"), ("no", " yes "), ("pass", "fail"), ("non-musk", "musk")],
    ],
)
def test_the_positive_class_is_the_one_that_g3p_takes(negative, positive):
    labels = np.where(Y, positive, negative)[1:]
    model = dd.QuickDD(initial_scale=3).fit(BAGS[1:], labels)
    assert model.positive_ == positive == positive_class(labels)
    assert model.score(BAGS[1:], labels) > 0.9
    assert np.array_equal(model.classes_[model.predict_proba(BAGS).argmax(axis=1)], model.predict(BAGS))


def test_without_a_convention_the_positive_class_is_given_or_the_datas_or_the_rarer():
    labels = np.where(Y, "cat", "dog")
    assert dd.QuickDD().fit(BAGS[:39], labels[:39]).positive_ == "cat"
    assert dd.QuickDD(positive="dog").fit(BAGS[:39], labels[:39]).positive_ == "dog"
    assert dd.QuickDD(positive="Dog").fit(BAGS[:39], labels[:39]).positive_ == "dog"
    assert dd.QuickDD().fit(*g3p.read(as_frame(), positive=0)).positive_ == 0


@pytest.mark.parametrize(
    ("bags", "y", "weights", "message"),
    [
        (np.ones(40), Y, None, "Expected 2D array"),
        ([], [], None, "no bags"),
        ([*BAGS[1:], np.ones((0, 5))], Y, None, r"Bag 39 has shape \(0, 5\)"),
        ([*BAGS[1:], np.ones((2, 4))], Y, None, "Bag 39 has 4 columns, but bag 0 has 5"),
        ([*BAGS[1:], [[1, 2, np.inf, 4, 5]]], Y, None, "Bag 39 is infinite in column 2"),
        ([*BAGS[1:], [list("vwxyz")]], Y, None, "Bag 39 is not a table of numbers"),
        (BAGS, Y[1:], None, "40 bags but 39 labels"),
        (BAGS, np.where(Y, 1, np.nan), None, "label is missing"),
        (BAGS, np.ones(40), None, "two classes, but got 1"),
        (BAGS, np.arange(40) % 3, None, "ConceptClassifier takes more"),
        (BAGS, Y, Y, "two classes, but got 1"),
        (BAGS, Y, -Y, "not negative"),
        (BAGS, Y, [1, 2], "one number for each"),
    ],
)
def test_bad_input_is_named(bags, y, weights, message):
    with pytest.raises(ValueError, match=message):
        dd.QuickDD().fit(bags, y, weights)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (dd.QuickDD("last"), "scaling must be one of 'none', 'once'"),
        (dd.PWDD("once"), "scaling must be one of 'none', 'last'"),
        (dd.EMDD(start_bags=0), "start_bags"),
        (dd.MaxDD(model="or"), "model must be"),
        (dd.QuickDD(initial_scale=float("nan")), "initial_scale"),
        (dd.QuickDD(max_steps=2.5), "max_steps"),
        (dd.QuickDD(positive="x"), "'x' is not among the labels"),
        (dd.BoostedDD(0), "rounds"),
        (dd.BoostedDD(shrinkage=1.5), "shrinkage"),
    ],
)
def test_a_bad_parameter_is_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(BAGS, Y)


def test_prediction_needs_a_fit_and_the_same_width():
    with pytest.raises(NotFittedError):
        dd.BoostedDD().predict(BAGS)
    with pytest.raises(ValueError, match="has 2 features, but QuickDD is expecting 5"):
        dd.QuickDD().fit(BAGS, Y).predict([np.ones((1, 2))])
