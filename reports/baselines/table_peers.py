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
from sklearn.tree import DecisionTreeClassifier

CUTS = 20  # quantiles of a numeric column, for FasterRisk, which takes only indicators
EFFORT = {
    "parent_size": 2,
    "maxAttempts": 5,
    "select_top_m": 10,
}  # its defaults of 10, 50, 50 take minutes a fit


def cart(train: Any, y: Any, test: Any, size: int) -> tuple[Any, int]:
    tree = DecisionTreeClassifier(max_leaf_nodes=size + 1, min_samples_leaf=5, random_state=0).fit(train, y)
    return tree.predict_proba(test)[:, 1], tree.tree_.node_count // 2


def figs(train: Any, y: Any, test: Any, size: int) -> tuple[Any, int]:
    from imodels import FIGSClassifier

    def splits(node: Any) -> int:
        return 0 if node.left is None else 1 + splits(node.left) + splits(node.right)

    model = FIGSClassifier(max_rules=size, random_state=0).fit(train, y)
    return model.predict_proba(test)[:, 1], sum(map(splits, model.trees_))


def fasterrisk(train: Any, y: Any, test: Any, size: int) -> tuple[Any, int]:
    from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

    shares = np.arange(CUTS) / CUTS
    quantiles = np.quantile(train, shares, axis=0, method="lower").T
    cuts = [
        (k, cut) for k, each in enumerate(quantiles) for cut in np.unique(each) if cut < train[:, k].max()
    ]
    seen, new = (np.column_stack([x[:, k] > cut for k, cut in cuts]).astype(float) for x in (train, test))
    optimiser = RiskScoreOptimizer(seen, np.where(y, 1.0, -1.0), k=min(size, len(cuts) - 1), **EFFORT)
    optimiser.optimize()
    multiplier, intercept, points = optimiser.get_models(0)
    return RiskScoreClassifier(multiplier, intercept, points).predict_prob(new), int(np.count_nonzero(points))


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
    fit, job = {"CART": cart, "FIGS": figs, "FasterRisk": fasterrisk}[learner], json.load(sys.stdin)
    table, folds = pd.read_csv(path), []
    y = (table.pop("label").astype(str) == job["positive"]).to_numpy(int)
    for test in job["tests"]:
        train = ~np.isin(np.arange(len(y)), test)
        X = encoded(table, train)
        with redirect_stdout(sys.stderr):
            found = {size: fit(X[train], y[train], X[test], size) for size in job["sizes"]}
        folds.append({size: {"chances": p.tolist(), "size": int(n)} for size, (p, n) in found.items()})
    print(json.dumps(folds))


if __name__ == "__main__":
    main(*sys.argv[1:])
