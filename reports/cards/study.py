"""Cross-validate scorecards by size, beside other people's short models, and time them."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import g3p
from g3p.evaluation.splits import Split, make_splits
from g3p.parallel import run_all
from reports.cards import ablation
from reports.harness import HERE, Study, calibration_slope
from reports.sets import FOLDS, TABLES, THE_EIGHT, examples, path_of

REPEATS = 5
SIZES = (16, 32)
PEERS = ("CART", "FIGS", "optbinning", "EBM")
NAMES = ("bags", "tables", *PEERS, "ablation", "time")

Fold = dict[str, Any]  # by size: the test bags' chances of the positive class, and the model's size
Repeats = list[list[Fold]]


def run(study: Study) -> None:
    """Repeat by repeat, so that a run cut short has whole repeats of every set."""
    for count in range(1, (study.repeats or REPEATS) + 1):
        for learner in study.chosen:
            if learner == "bags":
                _fill_bags(study, count)
            elif learner not in ("ablation", "time"):
                _fill_tables(study, learner, count)
            if learner in ("bags", "tables"):
                _fill_calibration(study, learner, count)
    if "ablation" in study.chosen:
        ablation.run(study)
    if "time" in study.chosen:
        _fill_times(study)


def _fill_bags(study: Study, count: int) -> None:
    found = {data: _repeats(study, "bags", data, count) for data in THE_EIGHT}
    for size, row in ("default", "the default"), ("32", "the longest"), ("16", "at most 16"):
        accuracies = [100 * _mean(found[data], size, "right") for data in THE_EIGHT]
        sizes = [_mean(found[data], size, "size") for data in THE_EIGHT]
        for heading, means in ("Accuracy", accuracies), ("Size", sizes):
            study.fill(heading, row, [*(f"{x:.1f}" for x in (*means, np.mean(means))), f"{count}×{FOLDS}"])


def _fill_calibration(study: Study, learner: str, count: int) -> None:
    for data in THE_EIGHT if learner == "bags" else TABLES:
        repeats = _repeats(study, learner, data, count)
        figures = _slope(study, data, repeats), _auc(study, data, repeats, "default")
        cells = [f"{figures[0]:.2f}", f"{figures[1]:.3f}", f"{_mean(repeats, 'default', 'size'):.1f}"]
        study.fill("Calibration", data, [*cells, f"{count}×{FOLDS}"])


def _fill_tables(study: Study, learner: str, count: int) -> None:
    found = {data: _repeats(study, learner, data, count) for data in TABLES}
    for size in found[TABLES[0]][0][0]:
        aucs = [_auc(study, data, found[data], size) for data in TABLES]
        cells = [
            f"{auc:.3f} ({_mean(found[x], size, 'size'):,.0f})" for auc, x in zip(aucs, TABLES, strict=True)
        ]
        row = [size, learner if learner in PEERS else "g3p"]
        study.fill("Plain tables", row, [*cells, f"{np.mean(aucs):.3f}", f"{count}×{FOLDS}"])


def _fill_times(study: Study) -> None:
    if study.release is None:
        raise SystemExit("The times need --release, the Python that has the release to compare with.")
    for data in (*THE_EIGHT, *TABLES):
        path, pythons = (
            path_of(study.data, data).resolve(),
            {"release": study.release, "today": sys.executable},
        )
        old, new = (study.saved("time", f"{data} {x}", partial(_seconds, pythons[x], path)) for x in pythons)
        study.fill("Time", data, [f"{old:.2f}", f"{new:.2f}", f"{new / old:.1f}"])


def _seconds(python: Any, data: Path) -> float:
    command = [str(python), str(Path(__file__).with_name("timing.py")), str(data)]
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    return float(subprocess.check_output(command, env=os.environ | one_thread))


def _splits(study: Study, data: str, repeat: int) -> list[Split]:
    return make_splits(examples(study.data, data)[1], folds=FOLDS, repeats=repeat + 1, seed=0)[-FOLDS:]


def _repeats(study: Study, learner: str, data: str, count: int) -> Repeats:
    fits = (partial(_peer if learner in PEERS else _ours, study, learner, data, n) for n in range(count))
    return [study.saved(learner, f"{data} {repeat}", fit) for repeat, fit in enumerate(fits)]


def _ours(study: Study, learner: str, data: str, repeat: int) -> list[Fold]:
    fit = partial(_card, study.data, data)
    done = dict(run_all(fit, _splits(study, data, repeat), jobs=study.jobs))
    return [done[fold] for fold in range(FOLDS)]


def _card(folder: Path, data: str, split: Split) -> Fold:
    bags, y = examples(folder, data)
    card = g3p.ScorecardClassifier(random_state=split.seed).fit(bags[split.train], y[split.train])
    picked = {"default": card} | {str(size): card.pick(max_size=size) for size in SIZES}
    place = card.classes_.tolist().index(bags.positive)
    return {
        size: {
            "chances": each.predict_proba(bags[split.test])[:, place].tolist(),
            "right": (each.predict(bags[split.test]) == y[split.test]).tolist(),
            "size": each.model_.size,
        }
        for size, each in picked.items()
    }


def _peer(study: Study, learner: str, data: str, repeat: int) -> list[Fold]:
    tests = [split.test.tolist() for split in _splits(study, data, repeat)]
    job = {"sizes": SIZES, "positive": str(examples(study.data, data)[0].positive), "tests": tests}
    script = HERE / "baselines" / "table_peers.py"
    command = [str(study.peers or sys.executable), str(script), learner, str(path_of(study.data, data))]
    return json.loads(subprocess.check_output(command, input=json.dumps(job), text=True))


def _truths(study: Study, data: str, repeat: int) -> list[Any]:
    bags, y = examples(study.data, data)
    return [y[split.test] == bags.positive for split in _splits(study, data, repeat)]


def _auc(study: Study, data: str, repeats: Repeats, size: str) -> float:
    pairs = (zip(_truths(study, data, n), folds, strict=True) for n, folds in enumerate(repeats))
    return float(np.mean([roc_auc_score(y, fold[size]["chances"]) for each in pairs for y, fold in each]))


def _mean(repeats: Repeats, size: str, figure: str) -> float:
    return float(np.mean([np.mean(fold[size][figure]) for folds in repeats for fold in folds]))


def _slope(study: Study, data: str, repeats: Repeats) -> float:
    chances = np.concatenate([fold["default"]["chances"] for folds in repeats for fold in folds])
    y = np.concatenate([each for repeat in range(len(repeats)) for each in _truths(study, data, repeat)])
    return calibration_slope(y, chances)
