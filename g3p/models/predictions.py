"""Predictions as tables, per bag and per row."""

from functools import partial
from typing import Any, assert_never

import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.models.concept import ConceptModel
from g3p.models.known import Known
from g3p.models.model import Model
from g3p.models.numeric_card import NumericCardModel
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.records import replace
from g3p.rules.conditions import Condition, Quantified
from g3p.rules.tree import Summary
from g3p.rules.windows import in_window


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
            return model.ends(predicted)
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

    AT LEAST k reads as SOME here and AT MOST k as NO, so a row is marked if it counts towards the k. Windows,
    and what follows a row, are those of its real bag. The rows come in the order of their bags, with their
    set-aside columns.
    """
    table = prediction_table(model.with_conditions(partial(_for_one_row, bags)), bags.single_rows())
    table.insert(table.columns.get_loc("prediction") + 1, "row", bags.source_rows + 1)
    return with_aside(
        with_aside(table, bags.excluded), bags.excluded_features.iloc[bags.owners].reset_index(drop=True)
    )


def with_aside(table: pd.DataFrame, aside: pd.DataFrame) -> pd.DataFrame:
    """The set-aside columns after the table's own, renamed where a name is taken."""
    return table.join(aside.rename(columns=lambda name: f"{name} (data)" if name in table else name))


def _for_one_row(bags: Bags, condition: Condition) -> Condition:
    counted: Any
    match condition:
        case Quantified(kind):
            spared = kind == "every" and ~in_window(condition.window, bags)
            counted = Known(condition.counted(bags) | spared)
            return Quantified("no" if condition.forbids else "some", counted)
        case Summary() if condition.filtered:
            counted = Known(condition.counted(bags))
            return replace(condition, where=counted, window=None)
    return condition.with_parts([_for_one_row(bags, part) for part in condition.parts])
