"""Models that earlier releases saved must open and predict as they did. Never regenerate these files."""

from pathlib import Path

import pandas as pd
import pytest

import g3p
from g3p.data.reading import read_for
from g3p.models.predictions import prediction_table

FOLDER = Path(__file__).parent / "models_v1"
NAMES = [
    *["rule", "table_rule", "every_node", "rules_vs_rest"],
    *["concept", "concept_as_rule", "boosted", "concepts_vs_rest"],
    *["scorecard", "scorecards_vs_rest"],
]


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_model_predicts_as_it_did(name):
    estimator = g3p.load(FOLDER / f"{name}.json")
    bags, _ = read_for(estimator.model_, FOLDER / "data.csv")
    expected = pd.read_csv(FOLDER / f"{name}.csv").drop(columns="bag")
    assert estimator.predict(bags).tolist() == expected["prediction"].tolist()
    found = prediction_table(estimator.model_, bags).drop(columns="bag")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-8)
