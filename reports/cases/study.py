"""Learn from a table of cases and its raw rows, beside what an analyst and other tools get from them."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.metrics import mean_absolute_error, r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

import g3p
from g3p.data.bags import Examples
from g3p.evaluation.cross_validation import FoldFits
from g3p.files import write_text
from g3p.models.card_text import variable_lines
from g3p.rules.printing import condition_text
from reports import planted
from reports.baselines import aggregates, relational
from reports.cases import timing
from reports.cases.jobs import CASES, JOBS, folder_of, read
from reports.harness import HERE, Study, calibration_slope

PEERS = ("Khiops", "getML")
NAMES = ("cards", "scripts", *PEERS, "intervals", "rules", "planted", "time")
SCORES, CARDS = "Accuracy", "The default cards"

_SEEDS = 3
_PEER_SECONDS = 300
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
        for seeds in range(1, (study.repeats or _SEEDS) + 1) if name == "cards" else ():
            _fill_cards(study, seeds)
        for job in JOBS if name == "scripts" else ():
            *scores, seconds = study.saved(name, job, partial(_script, folder_of(study, job)))
            study.fill(SCORES, job, {"Tree": f"{scores[0]:.3f}", "Boosting": f"{scores[1]:.3f}"})
            study.fill(CARDS, job, {"Script, seconds": f"{seconds:.0f}"})
        for job in JOBS if name in PEERS else ():
            found = study.saved(name, job, partial(_peer, study, name, job))
            study.fill(SCORES, job, {name: f"{found[0]:.3f} ({found[1]:,})" if found else "stopped"})
        for job in ("turbofan", "factor_xa") if name == "intervals" else ():
            study.fill("Intervals", job, study.saved(name, job, partial(_interval, folder_of(study, job))))
        for row, settings in _RULES.items() if name == "rules" else ():
            study.fill(
                "Alerts", row, study.saved(name, row, partial(_rule, folder_of(study, "hdfs"), settings))
            )
        for row, make in _PLANTED.items() if name == "planted" else ():
            study.fill("Planted order and bursts", row, study.saved(name, row, partial(_planted, make)))
        if name == "time":
            timing.run(study)


def _fill_cards(study: Study, seeds: int) -> None:
    printed = ["# The default cards\n\nThese are those of seed 0 in [the study](README.md).\n"]
    for job in JOBS:
        fit = partial(_card, folder_of(study, job))
        found = [study.saved("cards", f"{job} {seed}", partial(fit, seed)) for seed in range(seeds)]
        scores, variables, sizes, slopes, seconds = np.transpose([each[1:] for each in found])
        study.fill(SCORES, job, {"g3p's card": f"{scores.mean():.3f} ({variables.mean():.1f})"})
        figures = f"{scores.min():.3f} to {scores.max():.3f}", f"{sizes.mean():.0f}", f"{slopes.mean():.2f}"
        columns = "Seeds", "Range", "Comparisons", "Slope", "Card, seconds"
        study.fill(
            CARDS, job, dict(zip(columns, [str(seeds), *figures, f"{np.median(seconds):.0f}"], strict=True))
        )
        printed.append(f"## {job}\n\n```text\n{found[0][0]}\n```\n")
    write_text(HERE / "cases" / "cards.md", "\n".join(printed))


def _card(folder: Path, seed: int) -> list[Any]:
    """Its text, score, variables, comparisons and calibration slope, and the CPU seconds to read and fit."""
    began = time.process_time()
    bags, y = read(folder)
    learner = g3p.ScorecardRegressor if bags.numeric_label else g3p.ScorecardClassifier
    card: Any = learner(random_state=seed).fit(bags, y)
    seconds, model, (new, truth) = time.process_time() - began, card.model_, read(folder, card)
    if bags.numeric_label:
        metric, found = r2_score if folder.name in CASES else mean_absolute_error, card.predict(new)
        score, slope = metric(truth, found), np.polyfit(found, truth, 1)[0]
    else:
        chances, truth = card.predict_proba(new)[:, 1], truth == card.classes_[1]
        score, slope = roc_auc_score(truth, chances), calibration_slope(truth, chances)
    return ["\n".join(variable_lines(model)), score, len(model.variables), model.size, slope, seconds]


def _script(folder: Path) -> list[float]:
    began = time.process_time()
    with threadpool_limits(1), np.errstate(all="ignore"):
        if folder.name in CASES:
            found = aggregates.scores(folder)
        else:
            base = relational.Database(*([folder] if folder.name in JOBS else [folder.parent, folder.name]))
            found = relational.scores(relational.features(base).to_numpy(), base.cases.label, base.train)
    return [*found.values(), time.process_time() - began]


def _interval(folder: Path) -> list[str]:
    bags, y = read(folder)
    regressor = g3p.ScorecardRegressor(random_state=0).fit(bags, y)
    new, truth = read(folder, regressor)
    folds: Any = FoldFits(regressor, Examples(bags, y)).wait(regressor.model_)
    model, _ = folds.assess(regressor.model_)
    errors, (low, high) = truth - regressor.predict(new), model.interval
    return [f"{low:+.3g} to {high:+.3g}", f"{100 * np.mean((low <= errors) & (errors <= high)):.1f}"]


def _rule(folder: Path, settings: dict[str, Any]) -> list[str]:
    model = g3p.RuleClassifier(**settings, random_state=0).fit(*read(folder))
    bags, y = read(folder, model)
    positive, condition = y == model.rule_.then, model.rule_.condition
    counts = [(fired & side).sum() for fired in _verdicts(condition, bags) for side in (positive, ~positive)]
    return [str(condition.size), *(f"{count:,}" for count in counts), f"`{condition_text(condition)}`"]


def _verdicts(condition: Any, bags: Any) -> tuple[Any, Any]:
    """Per bag, whether the condition holds at its end, and whether it held after any one of its rows."""
    ever = bags.reduce(np.logical_or, condition.holds(bags.prefixes()), empty=False)
    return condition.holds(bags), ever


def _planted(make: Any) -> list[str]:
    train, test = (
        g3p.read(rows, bag="id", bag_table=cases, time="time") for rows, cases in (make(seed=0), make(seed=1))
    )
    model = g3p.RuleClassifier("rich", random_state=0).fit(*train)
    return [f"{100 * model.score(*test):.1f}", f"`{model.rule_}`"]


def _peer(study: Study, name: str, job: str) -> list[Any]:
    python, folder = study.peers or sys.executable, folder_of(study, job)
    command = [str(python), "-m", "reports.baselines.case_peers", name, str(folder)]
    with psutil.Popen(command, cwd=HERE.parent, stdout=subprocess.PIPE) as peer:
        try:
            return json.loads(peer.communicate(timeout=_PEER_SECONDS)[0])
        except subprocess.TimeoutExpired:
            for each in [*peer.children(recursive=True), peer]:  # an engine may have left its process group
                each.kill()
            return []
