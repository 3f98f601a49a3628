"""The splitters for scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import g3p
from g3p.data.writing import write
from g3p.evaluation.splits import make_splits

MONTHS = pd.date_range("2024-02-01", periods=6, freq="MS")
RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"id": range(60), "time": "2024-01-01", "x": RANDOM.normal(size=60)})
CASES = pd.DataFrame({"id": range(60), "label": RANDOM.integers(0, 2, 60)}).merge(
    pd.DataFrame({"as_of": MONTHS}), how="cross"
)


def read(cases=CASES):
    return g3p.read(ROWS, bag_table=cases, time="time")


def months(bags, places):
    return sorted({each.month for each in bags.time.decoded(bags.as_of[places]).tolist()})


@pytest.mark.parametrize("suffix", [None, "csv", "arff"])
def test_random_labels_of_ids_score_at_chance_also_after_converting(suffix, tmp_path):
    bags, y = read()
    if suffix:
        write(bags, y, path := str(tmp_path / f"all.{suffix}"))
        bags, y = g3p.read(path, time="time")
    learner = make_pipeline(g3p.BagSummary(), KNeighborsClassifier(1))
    only_x = bags.only((bags.column("x"),))
    assert cross_val_score(learner, only_x, y, cv=KFold(3, shuffle=True, random_state=0)).mean() > 0.95
    assert cross_val_score(learner, only_x, y, cv=g3p.EntityKFold(3)).mean() < 0.65


def test_groups_stay_together_and_numbers_are_stratified():
    bags, _ = read()
    for train, test in g3p.EntityKFold(3).split(bags, bags.ids * 1.5, groups=bags.ids // 4):
        assert not set(bags.ids[train] // 4) & set(bags.ids[test] // 4)
    for _, test in g3p.EntityKFold(3).split(bags, bags.ids * 1.5):
        assert np.bincount(bags.ids[test] // 12).tolist() == [24] * 5


def test_each_period_is_tested_on_a_model_of_the_past():
    bags, _ = read()
    found = [(months(bags, train), months(bags, test)) for train, test in g3p.TimeSplit(2).split(bags)]
    assert found == [([2, 3], [4, 5]), ([2, 3, 4, 5], [6, 7])]
    assert len(list(g3p.TimeSplit(5).split(bags))) == 5
    with pytest.raises(g3p.DataError, match="7 different times, and these have only 6"):
        list(g3p.TimeSplit(6).split(bags))


@pytest.mark.parametrize("written", [lambda ends: ends, lambda ends: ends.astype(str)])
def test_a_label_that_reaches_into_the_test_period_is_not_trained_on(written):
    bags, y = read(CASES.assign(label_end=written(CASES["as_of"] + pd.Timedelta(days=45))))
    assert [column.name for column in bags.columns] == ["time", "x"]
    assert [months(bags, train) for train, _ in g3p.TimeSplit(2).split(bags)] == [[2], [2, 3, 4]]
    split, *_ = make_splits(y, folds=2, repeats=1, seed=0, bags=bags, by_time=True)
    assert (months(bags, split.train), months(bags, split.test)) == ([2, 3, 4, 5], [7])
    with pytest.raises(g3p.DataError, match="No label is known by 2024-03-01"):
        list(g3p.TimeSplit(5).split(bags))


def test_scoring_on_other_cases_of_the_training_ids_draws_a_warning(recwarn):
    bags, y = read()
    learner = g3p.RuleClassifier(population=10, archive=4, generations=1, random_state=0)
    for cv in g3p.EntityKFold(2), g3p.TimeSplit(1):
        cross_val_score(learner, bags, y, cv=cv)
    learner.fit(bags, y).score(bags, y)
    assert not [each for each in recwarn if "training" in str(each.message)]
    with pytest.warns(g3p.G3PWarning, match="ids that were in training.*EntityKFold"):
        cross_val_score(learner, bags, y, cv=KFold(2, shuffle=True, random_state=0))
    with pytest.warns(g3p.G3PWarning, match="ids that were in training"):
        g3p.score(learner.fit(bags[::2], y[::2]), bags[1::2], y[1::2])


def test_what_is_indexed_by_id_is_never_taken_by_position():
    bags, y = read(CASES.drop_duplicates("id").assign(as_of=np.resize(MONTHS, 60)))
    by_id = pd.DataFrame({"y": y, "site": bags.ids // 10}, pd.Index(bags.ids, name="id"))
    shuffled = by_id.sample(frac=1, random_state=0)
    for train, test in g3p.EntityKFold(3).split(bags, by_id.y, shuffled.site):
        assert not set(bags.ids[train] // 10) & set(bags.ids[test] // 10)
    for splitter in g3p.EntityKFold(3), g3p.TimeSplit(2):
        with pytest.raises(g3p.DataError, match="takes labels by position"):
            list(splitter.split(bags, shuffled.y))
