"""Predictions as tables, per bag and per row."""

import pandas as pd

from g3p.data.bags import Bags
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.tree import Condition, Quantified


def prediction_table(model: Model, bags: Bags) -> pd.DataFrame:
    """Per bag: `bag`, `prediction`, then any probabilities, and a scorecard's `total`."""
    table = pd.DataFrame({"bag": bags.ids, "prediction": model.predict(bags)})
    probabilities = model.probabilities(bags)
    if probabilities is not None and isinstance(model, OneVsRestModel):
        table[[f"probability_{label}" for label in model.classes]] = probabilities
    elif probabilities is not None:
        table["probability"] = probabilities[:, 1]
    if isinstance(model, ScorecardModel):
        table["total"] = model.totals(bags)
    return table


def predict_rows(model: Model, bags: Bags) -> pd.DataFrame:
    """The prediction for each row as a bag of its own, with `row`, its number in the source from 1.

    AT LEAST k reads as SOME here, so a row is marked if it counts towards the k. The rows come in the
    order of their bags, with their set-aside columns.
    """
    table = prediction_table(model.with_conditions(_uncounted), bags.single_rows())
    table.insert(2, "row", bags.source_rows + 1)
    return with_aside(table, bags.aside)


def with_aside(table: pd.DataFrame, aside: pd.DataFrame) -> pd.DataFrame:
    """The set-aside columns after the table's own, renamed where a name is taken."""
    return table.join(aside.rename(columns=lambda name: f"{name} (data)" if name in table else name))


def _uncounted(condition: Condition) -> Condition:
    if isinstance(condition, Quantified) and condition.kind == "count":
        return Quantified("some", condition.condition)
    return condition.with_parts([_uncounted(part) for part in condition.parts])
