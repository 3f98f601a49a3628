"""Other people's learners of two tables. It needs no g3p, so it can run in their environment.

Usage: python -m reports.baselines.case_peers LEARNER FOLDER. Prints the held-out AUC or R², and the number
of features used. Each is given the rows already cut at the as-of, with their age.
"""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn import ensemble, metrics

from reports.baselines.aggregates import LARGE, histories, load


def khiops(own: pd.DataFrame, past: pd.DataFrame, y: pd.Series, train: Any) -> tuple[Any, int]:
    from khiops.sklearn import KhiopsClassifier, KhiopsRegressor

    def tables(chosen: Any) -> dict[str, Any]:
        rows = past[past["case"].isin(own["case"][chosen])].sort_values("case", kind="stable")
        return {"main_table": (own[chosen], ["case"]), "additional_data_tables": {"past": (rows, ["case"])}}

    numeric = pd.api.types.is_numeric_dtype(y)
    if "message" in past:
        past = past.astype({"message": "string"})  # which Khiops takes for text if it is long
    model = (KhiopsRegressor if numeric else KhiopsClassifier)().fit(tables(train), y[train])
    found = model.predict(tables(~train)) if numeric else model.predict_proba(tables(~train))[:, 1]
    return found, model.model_report_.modeling_report.get_snb_predictor().variable_number


def featuretools(own: pd.DataFrame, past: pd.DataFrame, y: pd.Series, train: Any) -> tuple[Any, int]:
    import featuretools as ft

    tables = {"own": (own, "case"), "past": (past.reset_index(names="row"), "row")}
    matrix, _ = ft.dfs(tables, [("own", "case", "past", "case")], target_dataframe_name="own")
    X = pd.get_dummies(matrix.loc[own["case"]]).astype(float).dropna(axis=1, how="all").to_numpy()
    if pd.api.types.is_numeric_dtype(y):
        found = ensemble.HistGradientBoostingRegressor(**LARGE).fit(X[train], y[train]).predict(X[~train])
    else:
        model = ensemble.HistGradientBoostingClassifier(**LARGE).fit(X[train], y[train])
        found = model.predict_proba(X[~train])[:, 1]
    return found, X.shape[1]


def main(learner: str, folder: str) -> None:
    rows, cases, train = load(Path(folder))
    own = cases.drop(columns=["id", "as_of", "label"], errors="ignore").reset_index(names="case")
    past, y = histories(rows, cases).reset_index(), cases["label"]
    with redirect_stdout(sys.stderr):
        found, features = {"Khiops": khiops, "Featuretools": featuretools}[learner](own, past, y, train)
    score = metrics.r2_score if pd.api.types.is_numeric_dtype(y) else metrics.roc_auc_score
    print(json.dumps([score(y[~train], found), int(features)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
