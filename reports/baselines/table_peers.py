"""Other people's short models of a plain table. It needs no g3p, so it can run in their environment.

Usage: python table_peers.py LEARNER TABLE.csv, with JSON on stdin: the sizes, the positive label and each
fold's test rows. Prints, for each fold and size, the test rows' probabilities and the model's comparisons.
"""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier


def cart(train: Any, y: Any, test: Any, size: int) -> tuple[Any, int]:
    tree = DecisionTreeClassifier(max_leaf_nodes=size + 1, min_samples_leaf=5, random_state=0).fit(train, y)
    return tree.predict_proba(test)[:, 1], tree.tree_.node_count // 2


def figs(train: Any, y: Any, test: Any, size: int) -> tuple[Any, int]:
    from imodels import FIGSClassifier

    def splits(node: Any) -> int:
        return 0 if node.left is None else 1 + splits(node.left) + splits(node.right)

    model = FIGSClassifier(max_rules=size, random_state=0).fit(train, y)
    return model.predict_proba(test)[:, 1], sum(map(splits, model.trees_))


def binned(train: pd.DataFrame, y: Any, test: pd.DataFrame) -> tuple[Any, int]:
    from optbinning import BinningProcess

    categorical = list(train.columns.difference(train.select_dtypes("number").columns))
    process = BinningProcess(list(train), categorical_variables=categorical)
    model = LogisticRegression().fit(process.fit_transform(train, y), y)
    return model.predict_proba(process.transform(test))[:, 1], int((process.summary()["n_bins"] - 1).sum())


def ebm(train: pd.DataFrame, y: Any, test: pd.DataFrame) -> tuple[Any, int]:
    from interpret.glassbox import ExplainableBoostingClassifier

    model = ExplainableBoostingClassifier(outer_bags=1, n_jobs=1, random_state=0).fit(train, y)
    return model.predict_proba(test)[:, 1], sum(len(np.unique(each)) - 1 for each in model.term_scores_)


def encoded(table: pd.DataFrame, train: Any) -> Any:
    """An indicator for each level and for each column's gaps, which take the training median."""
    gaps = table.isna().loc[:, table[train].isna().any()]
    numbers = table.select_dtypes("number")
    parts = [numbers.fillna(numbers[train].median()).fillna(0), gaps]
    for name in table.columns.difference(numbers.columns):
        levels = sorted(table[name][train].dropna().unique())
        parts += [table[name] == level for level in levels[len(levels) == 2 :]]
    return pd.concat(parts, axis=1).to_numpy(float)


def main(learner: str, path: str) -> None:
    job, table, folds = json.load(sys.stdin), pd.read_csv(path), []
    y = (table.pop("label").astype(str) == job["positive"]).to_numpy(int)
    for test in job["tests"]:
        train = ~np.isin(np.arange(len(y)), test)
        with redirect_stdout(sys.stderr):
            if whole := {"optbinning": binned, "EBM": ebm}.get(learner):
                found = {"default": whole(table[train], y[train], table.iloc[test])}
            else:
                fit, X = {"CART": cart, "FIGS": figs}[learner], encoded(table, train)
                found = {size: fit(X[train], y[train], X[test], size) for size in job["sizes"]}
        folds.append({size: {"chances": p.tolist(), "size": int(n)} for size, (p, n) in found.items()})
    print(json.dumps(folds))


if __name__ == "__main__":
    main(*sys.argv[1:])
