"""Predictions as tables, per bag and per row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from g3p.data.bags import Bags, Store
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.tree import And, Condition, Or, Quantified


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
    columns = tuple(map(bags.column, model.columns))
    cells = {name: bags.values(name) for name in model.columns}
    rows = Bags(Store(columns, cells, np.arange(bags.n_rows + 1), np.repeat(bags.ids, bags.sizes)))
    table = prediction_table(_for_one_row(model), rows)
    table.insert(2, "row", bags.source_rows + 1)
    return with_aside(table, bags.aside)


def with_aside(table: pd.DataFrame, aside: pd.DataFrame) -> pd.DataFrame:
    """The set-aside columns after the table's own, renamed where a name is taken."""
    return table.join(aside.rename(columns=lambda name: f"{name} (data)" if name in table else name))


def _for_one_row(model: Model) -> Model:
    match model:
        case RuleModel(rule=rule):
            return replace(model, rule=replace(rule, condition=_uncounted(rule.condition)))
        case ScorecardModel():
            rules = (replace(item.rule, condition=_uncounted(item.rule.condition)) for item in model.items)
            return replace(
                model, items=tuple(replace(i, rule=r) for i, r in zip(model.items, rules, strict=True))
            )
        case OneVsRestModel():
            return replace(model, members=tuple(map(_for_one_row, model.members)))
    return model


def _uncounted(condition: Condition) -> Condition:
    match condition:
        case And(operands) | Or(operands):
            return type(condition)(tuple(map(_uncounted, operands)))
        case Quantified("count", inner):
            return Quantified("some", inner)
    return condition
