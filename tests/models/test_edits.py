"""A model.json that was edited keeps no figure that was measured on another model."""

import json
import warnings
from pathlib import Path

import pandas as pd
import pytest

import g3p
from g3p.errors import G3PWarning
from g3p.export.formats import export
from g3p.metrics.tallies import HeldOut
from g3p.models.card_parser import parse_card
from g3p.models.front import pick
from g3p.models.model import members_of
from g3p.models.storage import load_model, model_json
from g3p.records import encode, replace
from g3p.rules.parsing import parse_rule
from tests.models.cards import scorecard
from tests.models.test_storage import changed
from tests.rules.awkward import Awkward

STORED = Path(__file__).parents[1] / "stored"
OTHER = encode(parse_rule("COUNT OF rows > 77").condition)
OTHER_AS_RELEASED = {"type": "summary", "statistic": "count", "column": None, "operator": ">", "value": 77}


def estimated(model):
    ones = ((1,) * len(model.classes),) * len(model.classes)
    return replace(model, origin=replace(model.origin, held_out=HeldOut(5, 0.5, 0.5, ones)))


def loaded(document, folder, *, edited):
    (folder / "model.json").write_text(json.dumps(document, sort_keys=True))
    with pytest.warns(G3PWarning, match="was edited") if edited else warnings.catch_warnings(action="error"):
        return load_model(folder)


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        ("rule", ["rule", "condition"], OTHER),
        ("scorecard", ["variables", 0, "subject"], OTHER),
        ("scorecard", ["variables", 0, "points", 1], 77),
        ("scorecard", ["moved_cutoff"], 77),
        ("concept", ["concepts", 0, "axes"], []),
        ("boosted", ["concepts", 0, "summary", "condition"], OTHER),
        ("rules-vs-rest", ["members", 1, "rule", "condition"], OTHER),
        ("scorecards-vs-rest", ["members", 1, "slope"], 77),
    ],
)
def test_an_edit_drops_the_figures(tmp_path, kind, path, value):
    saved = estimated(Awkward(2).model(kind))
    model = loaded(changed(json.loads(model_json(saved)), path, value), tmp_path, edited=True)
    assert model.origin.held_out is None
    assert members_of(model)[path[1] if path[0] == "members" else 0].training is None
    for each in members_of(model):
        assert not any(part.counts for part in getattr(each, "concepts", ()))
        assert not any(part.cases or part.rates for part in getattr(each, "variables", ()))
    assert "Held-out" not in export(model, "markdown")
    assert loaded(json.loads(model_json(model)), tmp_path, edited=False) == model


def test_the_front_stays_unless_it_was_edited_too(tmp_path):
    saved = estimated(scorecard())
    document = changed(json.loads(model_json(saved)), ["variables", 0, "points", 1], 9)
    assert pick(loaded(document, tmp_path, edited=True), 2).steps == saved.steps
    everywhere = json.loads(model_json(saved).replace('"constant": 60.0', '"constant": 65.0'))
    model = loaded(everywhere, tmp_path, edited=True)
    assert (model.front, model.training, model.origin.held_out) == ((), None, None)


def test_laying_the_file_out_again_is_no_edit(tmp_path):
    saved = estimated(scorecard())
    document = json.loads(model_json(saved).replace('"constant": 60.0', '"constant": 60'))
    assert loaded(changed(document, ["origin", "seed"], 5), tmp_path, edited=False).origin.held_out


def test_an_edited_rule_of_version_1_is_noticed(tmp_path):
    document = json.loads((STORED / "models_v1/rule.json").read_text("utf-8"))
    document["origin"]["held_out"] = {
        "folds": 2,
        "accuracy": 1,
        "balanced_accuracy": 1,
        "confusion": [[1, 0], [0, 1]],
    }
    assert loaded(document, tmp_path, edited=False).origin.held_out.folds == 2
    document = changed(document, ["rule", "condition"], OTHER_AS_RELEASED)
    assert loaded(document, tmp_path, edited=True).origin.held_out is None


@pytest.mark.parametrize(
    ("name", "own", "on_front"),
    [
        ("cases_rule_rich", ["rule"], ["front", 0, "rule"]),
        ("cases_scorecard", ["items", 0, "rule"], ["front", -1, "items", 0, "rule"]),
        ("cases_rules_vs_rest", ["members", 0, "rule"], ["members", 1, "front", 0, "rule"]),
    ],
)
def test_an_edit_to_a_file_of_version_2_is_noticed_after_its_migration(tmp_path, name, own, on_front):
    document = json.loads((STORED / f"models_v2/{name}.json").read_text("utf-8"))

    def kept(path):
        text = changed(document, [*path, "condition"], OTHER_AS_RELEASED) if path else document
        model = loaded(text, tmp_path, edited=bool(path))
        return model.origin.held_out is not None, bool(members_of(model)[0].front)

    assert [kept(None), kept(own), kept(on_front)] == [(True, True), (False, True), (True, False)]


def test_an_edit_to_a_released_card_text_is_noticed():
    text = (STORED / "cards_v1/every_node_aggregates.txt").read_text("utf-8")
    with warnings.catch_warnings(action="error"):
        parse_card(text)
    with pytest.warns(G3PWarning, match="has been edited"):
        parse_card(text.replace("IF MEAN OF", "IF SUM OF", 1))


CARD = "Scorecard for ill, against well\n+2 IF x > 1\nLog-odds: -1 + 1 x total\n"


def test_a_misspelt_constraint_in_a_text_is_not_dropped():
    with pytest.raises(g3p.RuleError, match=r"Line 4: .*'increase'"):
        parse_card(CARD + 'Data: {"respected": {"increase": ["x"]}}')


def test_an_estimator_scores_labels_in_any_spelling_and_refuses_those_of_another_job(tmp_path):
    (tmp_path / "card.txt").write_text(CARD)
    card, X = g3p.load(tmp_path / "card.txt"), pd.DataFrame({"x": [0, 0, 2, 2]})
    assert card.score(X, ["WELL", "unseen", "ILL", "ILL"]) == 0.75
    with pytest.raises(g3p.DataError, match="the classes"):
        card.score(X, ["no", "no", "yes", "yes"])


def test_a_folder_opens_whose_pick_was_given_in_whole_numbers(tmp_path):
    (tmp_path / "card.txt").write_text(CARD)
    (card := g3p.load(tmp_path / "card.txt").pick(cost_fn=5)).save(tmp_path)
    (tmp_path / "rules.txt").write_text(card.export(), "utf-8")
    assert g3p.load(tmp_path).model_ == card.model_
