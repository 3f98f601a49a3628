"""The commands on a numeric label."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import PredefinedSplit, cross_val_score

import g3p
from tests.cli.runs import RESULT, invoke, names, summary
from tests.models.cards import COST, FRAME


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("costs"), FRAME.assign(label=COST.round(2))
    table[:140].to_csv(folder / "train.csv", index=False)
    table[140:].to_csv(folder / "test.csv", index=False)
    return folder / "train.csv", folder / "test.csv"


def test_a_run_reports_its_errors_at_each_size_and_stores_its_interval(files, tmp_path):
    found = summary("scorecard", files[0], "--max-size", 3, "--cv", 2, "--test", files[1], "--out", tmp_path)
    card, (bags, y) = g3p.load(tmp_path), g3p.read(files[1])
    errors, (low, high) = y - card.predict(bags), found["interval"]
    assert found["better_than_guessing"] and card.model_.interval == (low, high)
    assert found["test"]["mae"] == pytest.approx(mean_absolute_error(y, card.predict(bags)))
    assert found["test"]["baseline_mae"] == pytest.approx(np.abs(y - COST[:140].round(2).mean()).mean())
    assert found["test"]["coverage"] == np.mean((low <= errors.round(9)) & (errors.round(9) <= high)) > 0.75
    front = pd.read_csv(tmp_path / "front.csv")
    assert front["held_out_r2"].notna().all() and names(tmp_path) == RESULT | {"front.csv", "size.png"}
    assert front["held_out_mae"][front["chosen"]].item() == pytest.approx(found["held_out_mae"])
    invoke("report", tmp_path, files[1], "--pick", "size<=1", "--out", tmp_path)
    assert "test rows, it is off by" in (tmp_path / "report.html").read_text("utf-8")


def test_cv_counts_a_lower_error_as_a_win(files, tmp_path):
    learners = ["--learner", "forest:trees=2,min_samples_leaf=100", "--learner", "forest:trees=5"]
    flags = ["--folds", 4, "--repeats", 1, "--metric", "mae", "--out", tmp_path]
    blind, forest = summary("cv", files[0], *learners, *flags)
    assert forest["verdict"] == "win" and forest["r2"] > 0.3 > blind["r2"]


def test_compare_measures_a_regressor_as_scikit_learn_does():
    table, folds = FRAME[["dose", "age"]], np.arange(200) % 4
    study = g3p.compare([LinearRegression()], table, COST, fold_ids=folds)
    expected = cross_val_score(LinearRegression(), table, COST, cv=PredefinedSplit(folds))
    np.testing.assert_allclose(study.folds["r2"], expected)
    assert "R²" in repr(study)
