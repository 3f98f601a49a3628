"""Cards for a numeric label."""

import json

import jsonschema
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.metrics import mean_absolute_error, r2_score

from g3p.cli.main import main
from g3p.errors import DataError, RuleError
from g3p.explaining.explanations import explain
from g3p.explaining.score import score
from g3p.export.formats import export
from g3p.metrics.tallies import HeldOutErrors
from g3p.models.front import front_table, pick
from g3p.models.predictions import prediction_table
from g3p.models.storage import load_model, model_json, model_schema, save_model
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.parsing import parse_rule
from tests.models.cards import BAGS, COST, FRAME, numeric_card

FITTED = numeric_card()
MODEL = FITTED.with_candidates(
    tuple(
        replace(card, held_out=HeldOutErrors(5, 200, 0.6, 0.7, 1.1, 0.05, (-1.0, 0.5 * card.size)))
        for card in FITTED.front
    )
).at(2)


def test_the_prediction_is_the_sum_on_paper():
    items = tuple(
        Variable.rule(parse_rule(text).condition, amount)
        for text, amount in [("dose >= 0", 0.2), ("age > 60", -0.3)]
    )
    predicted = replace(MODEL, base=0.1, variables=items).predict(BAGS)
    assert predicted.tolist() == np.where(FRAME.age > 60, 0, 0.3).tolist()


def test_training_figures_and_the_front():
    table = front_table(MODEL)
    for index, figures in table.iterrows():
        predicted = pick(MODEL, index).predict(BAGS)
        assert figures["r2"] == pytest.approx(r2_score(COST, predicted))
        assert figures["mae"] == pytest.approx(mean_absolute_error(COST, predicted))
    assert table["size"].tolist() == [1, 3, 5]
    assert table.columns[-3:].tolist() == ["held_out_r2", "held_out_mae", "held_out_baseline_mae"]


def test_a_picked_card_has_its_own_interval():
    table = prediction_table(pick(MODEL, max_size=4), BAGS)
    assert table["high"].tolist() == [round(each + 1.5, 1) for each in table["prediction"]]
    assert (table["prediction"] - table["low"]).tolist() == pytest.approx([1] * 200)
    assert prediction_table(FITTED, BAGS).columns.tolist() == ["bag", "prediction"]
    with pytest.raises(RuleError, match="Pick by size"):
        pick(MODEL, min_sensitivity=0.9)


def test_it_is_stored(tmp_path):
    save_model(MODEL, tmp_path)
    assert load_model(tmp_path) == MODEL
    jsonschema.validate(json.loads(model_json(MODEL)), model_schema())


@pytest.mark.parametrize("form", ["text", "markdown", "latex"])
def test_its_documents_give_the_amounts_the_base_and_the_interval(form):
    document = export(MODEL, form).replace("\n# ", " ")
    assert all(each in document for each in ["+1.3", "-1.0", "0.6", "from -1.00 to +2.50"])


def test_a_reason_is_what_raises_the_number_most():
    row = np.flatnonzero((FRAME.dose == 6) & (FRAME.age <= 60) & (FRAME.arm == "b"))[0]
    found = explain(MODEL, BAGS).iloc[row]
    assert found["reason"] == "dose >= 5 (+1.3)"
    assert found["values"] == f"row {row + 1}: dose = 6"


def test_scoring():
    weights, predicted = np.arange(200) % 3, MODEL.predict(BAGS)
    result = score(MODEL, FRAME, COST, sample_weight=weights)
    assert result.r2 == pytest.approx(r2_score(COST, predicted, sample_weight=weights))
    within = (predicted - 1 <= COST) & (predicted + 2.5 >= COST)
    assert result.coverage == pytest.approx(np.average(within, weights=weights))
    assert max(result.contributions, key=lambda each: each.gain).part == "dose >= 5"
    with pytest.raises(DataError, match="is high, not a finite number"):
        score(MODEL, FRAME, ["high"] * 200)


def test_the_command_scores_its_text(tmp_path):
    (tmp_path / "card.txt").write_text(export(MODEL), "utf-8")
    FRAME.assign(label=COST).to_csv(tmp_path / "data.csv", index=False)
    result = CliRunner().invoke(
        main, ["score", str(tmp_path / "card.txt"), str(tmp_path / "data.csv"), "--json"]
    )
    assert json.loads(result.stdout)["mae"] == pytest.approx(MODEL.training.mae)
