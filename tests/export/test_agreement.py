"""Every form of a model predicts what the model does, on every bag."""

import pytest

from g3p.export.formats import export
from g3p.models.storage import load_model
from g3p.records import replace
from g3p.rules.parsing import parse_rule
from tests.export.engines import by_python, by_sql, python_module
from tests.rules.awkward import KINDS, cases, records


def many(kind):
    return cases(kind, 60 if kind == "rule" else 8)


@pytest.mark.parametrize("kind", KINDS)
def test_the_cases_are_not_one_sided(kind):
    mixed = [len(set(model.decide(bags))) > 1 for model, bags in many(kind)]
    assert sum(mixed) > len(mixed) / 2


def test_reparsed_text_agrees():
    for model, bags in many("rule"):
        reparsed = replace(model, rule=parse_rule(export(model, "text")))
        assert reparsed == model
        assert reparsed.predict(bags).tolist() == model.predict(bags).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_reloaded_json_agrees(kind, tmp_path):
    for model, bags in many(kind):
        (tmp_path / "model.json").write_text(export(model, "json"), encoding="utf-8")
        reloaded = load_model(tmp_path)
        assert reloaded == model
        assert list(map(repr, reloaded.predict(bags))) == list(map(repr, model.predict(bags)))


@pytest.mark.parametrize("kind", KINDS)
def test_python_agrees(kind):
    for model, bags in many(kind):
        assert by_python(model, bags) == model.predict(bags).tolist()


@pytest.mark.parametrize("kind", ["concept", "boosted", "scorecard"])
def test_python_gives_the_same_probabilities(kind):
    for model, bags in many(kind):
        probability = python_module(model)["probability"]
        found = [probability(records(bags[[bag]])) for bag in range(5)]
        assert found == pytest.approx(model.probability(bags[:5]), abs=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_sql_agrees(kind, connection):
    for model, bags in many(kind):
        assert by_sql(connection, model, bags) == model.predict(bags).tolist()
