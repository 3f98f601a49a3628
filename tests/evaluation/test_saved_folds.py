import importlib
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

from g3p.data.reading import as_bags
from g3p.errors import G3PError, G3PWarning, ModelError
from g3p.evaluation.learner_names import parse_learner
from g3p.evaluation.saved_folds import digest, read_fold
from g3p.evaluation.study import compare
from g3p.grammar.notation import read_source
from tests.evaluation.toys import Spy, planted, without_times

X, Y = planted()


@pytest.fixture
def study(tmp_path):
    def run(**changes):
        settings = {"learners": [Spy()], "X": X, "y": Y, "folds": 4, "repeats": 1, "store": tmp_path}
        return compare(**settings | changes).folds

    return run


def test_a_stopped_study_resumes_to_the_result_of_an_unbroken_one(study, fits):
    assert len(study(progress=lambda done, planned: done == 3)) == len(fits) == 3
    resumed = study()
    assert len(fits) == 4
    pd.testing.assert_frame_equal(study(), resumed)
    pd.testing.assert_frame_equal(without_times(study(store=None)), without_times(resumed))


def test_more_repeats_or_learners_run_only_what_is_new(study, fits):
    study()
    study(repeats=2, learners={"renamed": Spy(), "new": Spy("new")}, name="renamed")
    assert [spy.tag for spy in fits].count(None) == 8


@pytest.mark.parametrize(
    "change",
    [
        {"X": [*X[:-1], X[-1] + 1e-9]},
        {"X": [X[0][:2], np.vstack([X[0][2:], X[1]]), *X[2:]]},
        {"y": np.where(Y == "yes", "no", "yes")},
        {"positive": "no"},
        {"sample_weight": np.arange(40) + 1},
        {"seed": 1},
        {"groups": np.arange(40) // 2},
        {"fold_ids": np.arange(40) // 10},
        {"learners": [Spy(tag=1)]},
        {"learners": [Spy(random_state=0)]},
        {"scoring": {"bags": lambda _, bags, y: len(bags)}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_nothing_changed_is_served_from_old_results(change, study, fits):
    study()
    study(**change)
    assert len(fits) == 8


def test_a_grammar_counts_by_its_contents(tmp_path):
    path = tmp_path / "mine.lark"

    def keys(text):
        path.write_text(text)
        learner = parse_learner(f"rule:grammar='{path}'")
        return {
            digest(learner),
            digest(GridSearchCV(parse_learner("rule"), {"grammar": [path]})),
        }

    text = read_source("mi").text
    assert keys(text) == keys(text)
    assert keys(text).isdisjoint(keys(read_source("conjunctive").text))


def test_a_grammar_edited_during_a_study_stops_it(study, tmp_path):
    path = tmp_path / "mine.lark"
    path.write_text(read_source("mi").text)

    def edit(done, planned):
        if done == 1:
            path.write_text(read_source("conjunctive").text)

    with pytest.raises(G3PError, match="changed during the study"):
        study(learners=[f"rule:population=20,generations=1,grammar='{path}'"], progress=edit)
    assert len(list(tmp_path.glob("*.json"))) == 1


def test_code_with_no_file_is_never_saved(study, tmp_path):
    typed_in = type("Typed", (Spy,), {"__module__": "a_notebook"})
    assert len(study(learners=[typed_in()])) == 4
    assert not list(tmp_path.iterdir())


def test_a_users_own_code_counts_by_its_text(tmp_path, monkeypatch):
    source = tmp_path / "my_scorers.py"
    source.write_text("LIMIT = 1\ndef scorer(*_): return LIMIT\n")
    monkeypatch.syspath_prepend(tmp_path)
    scoring = {"mine": importlib.import_module("my_scorers").scorer}
    before = digest(scoring)
    assert digest(scoring) == before
    source.write_text("LIMIT = 22\ndef scorer(*_): return LIMIT\n")
    assert digest(scoring) != before


def test_settings_that_print_alike_have_different_keys():
    def above(limit):
        return lambda x: x > limit

    long, closures = np.zeros(5000), [above(1), above(2)]
    tags = [long, np.where(np.arange(5000) == 2500, 1.0, long), *closures, lambda x: x + 1, lambda x: x + 2]
    assert len({digest(Spy(tag)) for tag in tags}) == len(tags)


def test_a_failed_fold_is_tried_again(study, fits):
    for _ in range(2):
        with pytest.warns(G3PWarning, match="failed on 1 of 4"):
            study(learners=[Spy(needs=as_bags(X).ids[0])])
    assert len(fits) == 5


@pytest.mark.parametrize("damage", [b"", b'{"format": "g3p-fo', b"[]", b'{"version": 1}', b"\xff\xfe\x00"])
def test_a_damaged_file_is_run_again(damage, study, fits, tmp_path):
    before = study()
    next(tmp_path.iterdir()).write_bytes(damage)
    pd.testing.assert_frame_equal(without_times(study()), without_times(before))
    assert len(fits) == 5


def test_a_later_format_is_refused(study, tmp_path):
    study()
    path = next(tmp_path.iterdir())
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(ModelError, match="format version 2"):
        study()


def test_a_fold_of_format_1_is_read():
    outcome = read_fold(Path(__file__).parent / "folds_v1" / "0123456789abcdef0123456789abcdef.json", [])
    assert (outcome.result["accuracy"], outcome.result["size"]) == (0.8, 9)
    assert math.isnan(outcome.result["auc"])
    assert outcome.warnings == ("A warning from the fit.",)


@pytest.mark.parametrize(
    ("key", "metric", "value"),
    [
        ("2aa1e7661ba58053073e78929b692399", "accuracy", 2 / 3),
        ("3cf5fb2f16c65174d0631e6889546eea", "mae", 5.6125),
    ],
)
def test_the_folds_of_a_released_scorecard_are_read(key, metric, value):
    outcome = read_fold(Path(__file__).parents[1] / "stored" / "folds_v1" / f"{key}.json", [metric])
    assert (outcome.result[metric], outcome.result["size"]) == (value, 2)


def test_a_store_that_cannot_be_written_is_found_before_any_fit(study, fits, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(G3PError, match="Cannot write to"):
        study(store=tmp_path / "file" / "below")
    assert not fits
