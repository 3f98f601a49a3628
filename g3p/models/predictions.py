"""Predictions as tables, per bag and per row."""

from typing import Any, assert_never

import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.numeric_card import NumericCardModel
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.tree import Condition, Quantified


def prediction_table(model: Model, bags: Bags) -> pd.DataFrame:
    """Per bag: `bag`, any `as_of`, `prediction`, and then probabilities, a total or an interval."""
    when = {} if bags.time is None or bags.as_of is None else {"as_of": bags.time.decoded(bags.as_of)}
    predicted = model.predict(bags)
    return pd.DataFrame({"bag": bags.ids, **when, "prediction": predicted, **_scores(model, bags, predicted)})


def _scores(model: Model, bags: Bags, predicted: NDArray[Any]) -> dict[str, NDArray[Any]]:
    match model:
        case RuleModel():
            return {}
        case ConceptModel():
            return {"probability": model.probability(bags)}
        case ScorecardModel():
            totals = model.totals(bags)
            return {"probability": model.probability_at(totals), "total": totals}
        case NumericCardModel():
            return {
                name: predicted + end
                for name, end in zip(("low", "high"), model.interval or (), strict=False)
            }
        case OneVsRestModel():
            if (probabilities := model.probabilities(bags)) is None:
                return {}
            return {
                f"probability_{label}": probabilities[:, place] for place, label in enumerate(model.classes)
            }
        case _:
            assert_never(model)


def predict_rows(model: Model, bags: Bags) -> pd.DataFrame:
    """The prediction for each row as a bag of its own, with `row`, its number in the source from 1.

    AT LEAST k reads as SOME here, so a row is marked if it counts towards the k. The rows come in the
    order of their bags, with their set-aside columns.
    """
    table = prediction_table(model.with_conditions(_uncounted), bags.single_rows())
    table.insert(table.columns.get_loc("prediction") + 1, "row", bags.source_rows + 1)
    return with_aside(table, bags.aside)


def with_aside(table: pd.DataFrame, aside: pd.DataFrame) -> pd.DataFrame:
    """The set-aside columns after the table's own, renamed where a name is taken."""
    return table.join(aside.rename(columns=lambda name: f"{name} (data)" if name in table else name))


def _uncounted(condition: Condition) -> Condition:
    if isinstance(condition, Quantified) and condition.kind == "count":
        return Quantified("some", condition.condition)
    return condition.with_parts([_uncounted(part) for part in condition.parts])
