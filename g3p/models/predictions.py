"""Predictions as tables, per case and per row."""

from __future__ import annotations

import math
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from g3p.arrays import Mask, pd
from g3p.data.bags import Bags
from g3p.data.columns import Scope
from g3p.errors import DataError, G3PError, counted, listing, notice
from g3p.models.base import ScoringModel
from g3p.models.card_model import NumericCardModel
from g3p.models.model import Model
from g3p.models.reasons import card_of, ranked_reasons
from g3p.rules.conditions import Quantified, explicit, features_of
from g3p.rules.editing import rewritten
from g3p.rules.predicates import Node
from g3p.rules.values import Aggregate, KnownValue, Value, table_of, tables_in
from g3p.rules.windows import in_window, time_of


def predictions(model: Model, bags: Bags, *, reasons: int = 0, points: bool = False) -> dict[str, Any]:
    """The columns `bag`, any `as_of`, `prediction`, and then probabilities, a total or an interval.

    A card can add so many `reasons`, and each variable's value and `points`.
    """
    columns = case_keys(bags) | model.answers(bags)
    if reasons:
        texts = ranked_reasons(card_of(model, reasons), bags, reasons)[1].T
        columns |= {f"reason_{rank}": each for rank, each in enumerate(texts, 1)}
    for variable in card_of(model).variables if points else ():
        name, values = variable.name + " (data)" * (variable.name in columns), variable.values(bags)
        columns[name] = values if variable.is_rule else variable.subject.result(bags.column).decoded(values)
        columns[f"{name}: points"] = np.take(variable.points, variable.bands(bags, values))
    return columns


def case_keys(bags: Bags) -> dict[str, Any]:
    """The columns that tell the cases apart."""
    when = {} if bags.as_of is None or not (time := time_of(bags)) else {"as_of": time.decoded(bags.as_of)}
    return {"bag": bags.ids} | when


def prediction_table(model: Model, bags: Bags, **added: Any) -> pd.DataFrame:
    return pd.DataFrame(predictions(model, bags, **added))


def top_of(model: Model, columns: Any, top: int | float) -> dict[str, Any]:
    """The cases that rank highest: a count of them, or a share, rounded down. Ties keep the data's order."""
    if not isinstance(model, ScoringModel | NumericCardModel):
        raise G3PError("Only one probability or number can rank cases. For a rule, use --pick 'top<=10%'.")
    if isinstance(top, bool) or not (top >= 1 if isinstance(top, Integral) else 0 < top <= 1):
        raise G3PError(f"The top is a number of cases, such as 500, or a share, such as 10%; not {top}.")
    scores = np.asarray(columns.get("total", columns.get("probability", columns["prediction"])))
    count = int(top) if isinstance(top, Integral) else math.floor(round(top * len(scores), 6))
    listed, others = np.split(np.argsort(-scores, kind="stable"), [count])
    if tied := int(np.isin(scores[others], scores[listed[-1:]]).sum()):
        notice(f"The list ends in a tie with {counted(tied, 'other case')}. Earlier cases go first.")
    ranked = {name: column.take(listed) for name, column in columns.items()}
    return {"rank": np.arange(1, len(listed) + 1)} | ranked


def predict_rows(model: Model, bags: Bags) -> pd.DataFrame:
    """The prediction for each row as a case of its own, with `row`, its number in the source from 1.

    AT LEAST k reads as SOME here and AT MOST k as NO, so a row is marked if it counts towards the k. Windows,
    and what follows a row, are those of its real case. The rows come in the order of their cases, with their
    excluded columns and dates.
    """
    tables = dict.fromkeys(name for rule in model.rules for name in tables_in(rule.condition, bags))
    if len(tables) > 1:
        raise DataError(f"The model looks at {listing(tables)}, so no row can be judged alone. Use explain.")
    batches = bags.on(next(iter(tables), None)).batches()
    return pd.concat([_row_predictions(model, batch) for batch in batches], ignore_index=True)


def _row_predictions(model: Model, bags: Bags) -> pd.DataFrame:
    rows, features = bags.single_rows(), features_of(bags.columns)

    def for_one_row(subject: Any) -> Any:
        meant = subject if isinstance(subject, Value) else explicit(subject, features)
        return rewritten(meant, partial(_for_one_row, bags, rows))

    table = prediction_table(model.with_conditions(for_one_row), rows)
    table.insert(table.columns.get_loc("prediction") + 1, "row", bags.source_rows + 1)
    return beside(beside(table, context(bags, "row")), context(rows, "bag"))


def context(bags: Bags, scope: Scope) -> pd.DataFrame:
    """The columns that help a reader to place a row or a case: the excluded ones, and the dates."""
    read, count = (bags.values, bags.n_rows) if scope == "row" else (bags.feature, len(bags))
    shown = (each for each in (*bags.exclusions, *bags.of_kind("date")) if each.scope == scope)
    own = (each for each in shown if scope == "bag" or each.table == bags.table)
    return pd.DataFrame({each.name: each.decoded(read(each.name)) for each in own}, pd.RangeIndex(count))


def beside(table: pd.DataFrame, data: pd.DataFrame) -> pd.DataFrame:
    """Columns of the data after the table's own, renamed where a name is taken."""
    return table.join(data.rename(columns=lambda name: f"{name} (data)" if name in table else name))


class Known(Node):
    """A condition whose outcome for each row, or for each case, has been worked out already."""

    outcomes: Mask

    def truth(self, bags: Bags, per_row: bool) -> Mask:
        return self.outcomes


def _for_one_row(bags: Bags, rows: Bags, node: Any) -> Any:
    """A quantifier or an aggregate as it applies to `rows`, which are the single rows of `bags`."""
    match node:
        case Quantified() | Aggregate() if table_of(node, bags).table != bags.table:
            return node
        case Quantified(kind):
            spared = kind == "every" and ~in_window(node.window, bags)
            return Known((node.counted(bags) | spared) != node.forbids)
        case Aggregate():
            firsts = rows.starts + ~in_window(node.window, bags)
            return KnownValue(node.reduce(*node.selected(bags), firsts, rows), node.result(bags.column))
