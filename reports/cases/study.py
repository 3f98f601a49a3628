"""Learn from a table of cases and its raw rows, beside what an analyst and other tools get from them."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

import g3p
from g3p.evaluation.held_out import fit_folds, held_out_splits
from g3p.rules.printing import condition_text
from reports import planted
from reports.baselines import aggregates
from reports.cases import timing
from reports.cases.jobs import JOBS, folder_of
from reports.harness import HERE, Study

PEERS = ("Featuretools", "Khiops")
NAMES = ("cards", "numbers", "rules", "planted", "aggregates", *PEERS, "time")
SCORES = "Four jobs"

_SEEDS = 5
_CARDS = {"cards": {"churn": 16, "hdfs": 16}, "numbers": {"turbofan": 16, "factor_xa": 32}}
_RULES: dict[str, Any] = {
    "`rich`, at most 8": {"grammar": "rich", "max_size": 8},
    "`alert`": {"grammar": "alert"},
}
_PLANTED: dict[str, Any] = {
    "one event before another": planted.order,
    "one event soon after another": partial(planted.order, timed=True),
    "a burst": planted.bursts,
}


def run(study: Study) -> None:
    for name in study.chosen:
        for job, size in _CARDS.get(name, {}).items():
            fit = partial(_card, folder_of(study, job), size)
            found = [study.saved(name, f"{job} {seed}", partial(fit, seed)) for seed in range(_SEEDS)]
            scores, used = np.transpose([each[:2] for each in found])
            study.fill(SCORES, "g3p's card", {job: f"{scores.mean():.3f} ({used.mean():.0f})"})
            study.fill(SCORES, "its worst and best seeds", {job: f"{min(scores):.3f}, {max(scores):.3f}"})
            if interval := found[0][2:]:
                study.fill("Intervals", job, interval)
        for row, settings in _RULES.items() if name == "rules" else ():
            study.fill(
                "Alerts", row, study.saved(name, row, partial(_rule, folder_of(study, "hdfs"), settings))
            )
        for row, make in _PLANTED.items() if name == "planted" else ():
            study.fill("Planted order and bursts", row, study.saved(name, row, partial(_planted, make)))
        for job in JOBS if name == "aggregates" else ():
            for model, score in study.saved(
                name, job, partial(aggregates.scores, folder_of(study, job))
            ).items():
                study.fill(SCORES, f"{model} on aggregates", {job: f"{score:.3f}"})
        for job in JOBS if name in PEERS else ():
            score, used = study.saved(name, job, partial(_peer, study, name, job))
            study.fill(SCORES, name, {job: f"{score:.3f} ({used:,})"})
        if name == "time":
            timing.run(study)


def _read(folder: Path, part: str) -> tuple[Any, Any]:
    return g3p.read(folder / "rows.csv.gz", bag_table=folder / f"{part}.csv", **JOBS[folder.name])


def _test_set(folder: Path, model: Any) -> tuple[Any, Any]:
    return g3p.read(folder / "rows.csv.gz", bag_table=folder / "test.csv", like=model)


def _card(folder: Path, size: int, seed: int) -> list[Any]:
    """The score and the size; for a numeric label and seed 0, also its interval's width and coverage."""
    bags, y = _read(folder, "train")
    if not bags.numeric_label:
        card = g3p.ScorecardClassifier(max_size=size, random_state=seed).fit(bags, y)
        new, truth = _test_set(folder, card)
        return [roc_auc_score(truth, card.predict_proba(new)[:, 1]), card.model_.size]
    regressor = g3p.ScorecardRegressor(max_size=size, random_state=seed).fit(bags, y)
    new, truth = _test_set(folder, regressor)
    figures = [r2_score(truth, regressor.predict(new)), regressor.model_.size]
    if seed:
        return figures
    folds: Any = fit_folds(regressor, bags, y, held_out_splits(bags, y, seed=0))
    model, _ = folds.assess(regressor.model_)
    errors, (low, high) = truth - regressor.predict(new), model.interval
    interval = [f"{low:+.3g} to {high:+.3g}", f"{100 * np.mean((low <= errors) & (errors <= high)):.1f}"]
    return figures + interval


def _rule(folder: Path, settings: dict[str, Any]) -> list[str]:
    model = g3p.RuleClassifier(**settings, random_state=0).fit(*_read(folder, "train"))
    bags, y = _test_set(folder, model)
    positive, condition = y == model.rule_.then, model.rule_.condition
    counts = [(fired & side).sum() for fired in _verdicts(condition, bags) for side in (positive, ~positive)]
    return [str(condition.size), *(f"{count:,}" for count in counts), f"`{condition_text(condition)}`"]


def _verdicts(condition: Any, bags: Any) -> tuple[Any, Any]:
    """Per bag, whether the condition holds at its end, and whether it held after any one of its rows."""
    ever = np.zeros(len(bags), bool)
    for seen in range(1, bags.sizes.max() + 1):
        going = np.flatnonzero((bags.sizes >= seen) & ~ever)
        if len(going):
            ever[going] = condition.holds(bags[going].until(np.full(len(going), seen)))
    return condition.holds(bags), ever


def _planted(make: Any) -> list[str]:
    train, test = (
        g3p.read(rows, bag="id", bag_table=cases, time="time") for rows, cases in (make(seed=0), make(seed=1))
    )
    model = g3p.RuleClassifier("rich", random_state=0).fit(*train)
    return [f"{100 * model.score(*test):.1f}", f"`{model.rule_}`"]


def _peer(study: Study, name: str, job: str) -> list[Any]:
    python, folder = study.peers or sys.executable, folder_of(study, job).resolve()
    command = [str(python), "-m", "reports.baselines.case_peers", name, str(folder)]
    return json.loads(subprocess.check_output(command, cwd=HERE.parent))
