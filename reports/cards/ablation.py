"""What each heuristic of the scorecard learner is worth, by turning it off."""

from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

import g3p
from g3p.evaluation.splits import make_splits
from g3p.settings import CardSettings
from reports.cases.jobs import folder_of, read
from reports.harness import Study
from reports.planted import two_tests
from reports.sets import examples

_OFF: dict[str, dict[str, Any]] = {
    "nothing": {},
    "evolution and local search": {"longest": 1, "set_starts": 0},
    "concepts": {"term": 1e9},
    "`set_starts`": {"set_starts": 0},
    "`main_effects`, `persistence`": {"main_effects": 0, "persistence": CardSettings.search.patience},
    "`row_starts`": {"row_starts": 0},
    "`proposals`": {"proposals": 1},
    "`latest_share`, `discount`": {"latest_share": 1e9, "discount": 1},
    "the price of a detail": {"condition": 0, "term": 0, "ornament": 0, "category": 0},
    "`ornament_share`, `operand_share`": {"ornament_share": 0, "operand_share": 0},
    "`evidence`, `likeness`": {"evidence": 0.0, "likeness": 0.999},
    "`drift`": {"drift": 0},
    "`regret`": {"regret": 0},
    "`prior`": {"prior": 1},
    "`smoothing`": {"smoothing": 1e-3},
    "`doubling`": {"doubling": 0},
}
_GROUPS = {
    "histories": ("churn", "turbofan", "berka", "f1/top3"),
    "molecules and words": ("factor_xa", "thrombin", "tweets"),
    "tables": ("german", "pima", "sick", "tictactoe"),
    "bags": ("musk1", "bonds", "tiger"),
    "planted": ("0", "1", "2", "3"),  # seeds
}
_FOLDS = 3


def run(study: Study) -> None:
    for name, changes in _OFF.items():
        cells = []
        for group, jobs in _GROUPS.items():
            measure = {"tables": _in_folds, "bags": _in_folds, "planted": _on_planted}.get(group, _on_test)
            with patch.object(
                CardSettings.__init__, "__defaults__", tuple(vars(CardSettings(**changes)).values())
            ):
                found = [
                    study.saved("ablation", f"{name} {job}", partial(measure, study, job)) for job in jobs
                ]
            score, variables, size = np.mean(found, axis=0)
            cells.append(f"{score:.3f} ({variables:.1f}, {size:.0f})")
        study.fill("What each heuristic is worth", name, cells)


@cache
def _training(folder: Path) -> Any:
    return read(folder)


def _on_test(study: Study, job: str) -> list[float]:
    bags, y = _training(folder := folder_of(study, job))
    learner = g3p.ScorecardRegressor if bags.numeric_label else g3p.ScorecardClassifier
    card = learner(random_state=0).fit(bags, y)
    return _figures(card, *read(folder, card))


def _in_folds(study: Study, data: str) -> list[float]:
    bags, y = examples(study.data, data)
    found = []
    for split in make_splits(y, folds=_FOLDS, repeats=1, seed=0):
        card = g3p.ScorecardClassifier(random_state=split.seed).fit(bags[split.train], y[split.train])
        found.append(_figures(card, bags[split.test], y[split.test]))
    return np.mean(found, axis=0).tolist()


def _on_planted(_: Study, seed: str) -> list[float]:
    card = g3p.ScorecardClassifier(random_state=0).fit(*g3p.read(two_tests(int(seed))))
    return _figures(card, *g3p.read(two_tests(999)))


def _figures(card: Any, bags: Any, y: Any) -> list[float]:
    if isinstance(card, g3p.ScorecardRegressor):
        score = r2_score(y, card.predict(bags))
    else:
        score = roc_auc_score(y == card.classes_[1], card.predict_proba(bags)[:, 1])
    return [score, len(card.model_.variables), card.model_.size]
