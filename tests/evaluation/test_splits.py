import numpy as np
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from g3p.errors import DataError, G3PError
from g3p.evaluation.splits import make_splits
from tests.cases import cases

Y = np.array(["a"] * 23 + ["b"] * 11 + ["c"] * 6)


def held(y=Y, **options):
    return [
        split.test.tolist() for split in make_splits(y, **{"folds": 5, "repeats": 1, "seed": 0} | options)
    ]


@pytest.mark.parametrize("folds", [2, 5, 10, 40])
def test_each_bag_is_tested_once_and_classes_are_spread_evenly(folds):
    splits = make_splits(Y, folds=folds, repeats=1, seed=3)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(40))
    assert all(sorted([*split.train, *split.test]) == list(range(40)) for split in splits)
    counts = np.array([[(Y[split.test] == label).sum() for label in "abc"] for split in splits])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


def test_repeats_differ_and_more_of_them_extend_a_study():
    three = held(repeats=3)
    assert three[:10] == held(repeats=2)
    assert three[:5] != three[5:10]
    assert held(seed=1) not in (three[:5], three[5:10])


def test_folds_do_not_depend_on_the_labels_spelling():
    assert held(np.array([{"a": 9, "b": 1, "c": 5}[label] for label in Y])) == held()


@pytest.mark.parametrize("seed", range(5))
def test_a_group_is_never_on_both_sides(seed):
    groups = np.random.default_rng(seed).choice(list("pqrstuvwxyz"), len(Y))
    splits = make_splits(Y, folds=4, repeats=2, seed=seed, groups=groups)
    assert sorted(np.concatenate([split.test for split in splits])) == sorted(2 * list(range(40)))
    assert all(set(groups[split.test]).isdisjoint(groups[split.train]) for split in splits)


def test_uneven_groups_fill_the_folds_about_as_evenly_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    groups = rng.geometric(0.04, 2000)
    y = rng.random(2000) < rng.uniform(0.02, 0.3, groups.max() + 1)[groups]

    def spread(tests):
        return np.ptp([(np.sum(y[each]) / y.sum(), len(each) / len(y)) for each in tests], axis=0).max()

    theirs = [test for _, test in StratifiedGroupKFold(5).split(y, y, groups)]
    assert spread(held(y, groups=groups)) <= spread(theirs) + 0.01


def test_groups_are_stratified_and_dealt_anew():
    y, groups = np.repeat([0, 1], 20), np.arange(40) // 2
    folds = held(y, groups=groups, repeats=2)
    assert [y[fold].sum() for fold in folds] == [4] * 10
    assert sorted(folds[:5]) != sorted(folds[5:])


def test_the_users_folds_keep_their_order_and_run_once():
    assert held(Y[:4], fold_ids=["10", "9", "10", "1"], repeats=5) == [[3], [1], [0, 2]]


def test_train_and_test_is_one_split():
    (split,) = make_splits(Y[:4], folds=5, repeats=2, seed=0, fold_ids=["train", "Test", "train", "train"])
    assert (split.train.tolist(), split.test.tolist()) == ([0, 2, 3], [1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2 folds"),
        ({"repeats": 0}, "1 repeat"),
        ({"seed": -1}, "seed"),
        ({"folds": 41}, "41 cases, and the data has 40"),
        ({"groups": np.arange(40) % 3}, "5 groups, and the data has 3"),
        ({"groups": [1, 2]}, "40 cases, but the groups"),
        ({"groups": [*range(39), None]}, "Case number 40 has no group"),
        ({"fold_ids": [1] * 40}, "none to train on"),
        ({"fold_ids": range(40), "groups": range(40)}, "not both"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(G3PError, match=message):
        held(**options)


@pytest.mark.parametrize("design", [{}, {"groups": np.arange(120).clip(5)}, {"by_time": True}])
def test_no_id_is_on_both_sides(design):
    bags = cases()
    splits = make_splits(np.arange(120) % 2, folds=2, repeats=2, seed=0, bags=bags, **design)
    assert all(
        len(each.test) and set(bags.ids[each.test]).isdisjoint(bags.ids[each.train]) for each in splits
    )


@pytest.mark.parametrize(("as_of", "folds"), [(True, 5), (False, 1)])
def test_a_split_by_time_tests_the_latest_fifth_once_after_training_on_earlier_cases(as_of, folds):
    bags = cases(as_of=as_of)
    splits = make_splits(np.arange(len(bags)) % 2, folds=5, repeats=3, seed=0, bags=bags, by_time=True)
    tested = np.concatenate([each.test for each in splits])
    assert len(splits) == folds and len(set(tested)) == len(tested) == pytest.approx(len(bags) / 5, abs=3)
    assert all(bags.ends[each.train].max() < bags.ends[tested].min() for each in splits)


def test_a_fold_column_that_parts_an_id_and_a_split_by_no_time_are_refused():
    design = {"y": np.arange(120) % 2, "folds": 2, "repeats": 1, "seed": 0}
    with pytest.raises(DataError, match="is in two of the folds"):
        make_splits(**design, bags=cases(), fold_ids=np.arange(120) // 60)
    with pytest.raises(DataError, match="--time"):
        make_splits(**design, by_time=True)
