"""Cross-validate each learner on the public sets, and write reports/accuracy.md. It resumes."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from g3p.evaluation.comparison import Comparison
from reports.studies import (
    FOLDS,
    NOT_RUN,
    THE_EIGHT,
    Cell,
    argument_parser,
    machine,
    store_of,
    table,
    write_report,
)

REPEATS = 5
EASY = "mutagenesis_easy"
YARDSTICK = "forest"
LEARNERS = (
    "rule",
    "rich",
    "dd",
    "dd:as_rule",
    "boosted-dd",
    "scorecard:max_rules=10",
    "scorecard",
    YARDSTICK,
)

Results = dict[tuple[str, str], pd.DataFrame]  # the finished cells, by learner and data set


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--run", nargs="*", choices=LEARNERS, default=LEARNERS, help="with none, only write the tables"
    )
    parser.add_argument(
        "--fresh", action="store_true", help="drop their saved folds, as after a change of code"
    )
    options = parser.parse_args()
    for learner in options.run if options.fresh else ():
        shutil.rmtree(store_of(learner), ignore_errors=True)
    try:
        for cell in _cells(options.data, options.run):
            folds = cell.run(jobs=options.jobs).folds
            print(f"{cell.label}, {cell.data}: {folds['accuracy'].mean():.1%}", flush=True)
    except KeyboardInterrupt:
        print("Interrupted: the tables will hold the cells that are finished.")
    write_report("accuracy.md", _page(_finished(options.data)))


def _cells(folder: Path, learners: list[str]) -> Iterator[Cell]:
    for learner in learners:
        for data in (*THE_EIGHT, EASY) if learner in ("rule", "rich") else THE_EIGHT:
            yield Cell(folder, data, learner, learner, REPEATS)


def _finished(folder: Path) -> Results:
    begun = [learner for learner in LEARNERS if store_of(learner).exists()]
    saved = ((cell, cell.saved()) for cell in _cells(folder, begun))
    return {(cell.label, cell.data): folds for cell, folds in saved if len(folds) == cell.planned}


def _page(results: Results) -> Iterator[str]:
    yield f"""\
# Held-out accuracy

Written by `python -m reports.accuracy --data FOLDER`. Each learner is named as in `g3p cv`, has one set
of defaults for all the data, and runs on {REPEATS}×{FOLDS} stratified folds from seed 0, the same for every
learner. `atoms`, `bonds` and `chains` are the mutagenesis3 sets; [Comparing
learners](../docs/comparing.md#the-public-sets) says where the data comes from. The defaults were developed on
these eight sets, so expect a little less on others."""
    yield "## Targets"
    yield "Means over the eight sets, unless a set is named."
    yield table(["Measure", "Target", "Measured", "Met"], _targets(results))
    yield "## Accuracy"
    yield f"""\
In percent. The last column counts the sets won, tied and lost against the {YARDSTICK} by the corrected
resampled t-test."""
    rows = ([*_row(results, x, "accuracy", 100), _against_yardstick(results, x)] for x in LEARNERS)
    yield table(["", *THE_EIGHT, "Mean", "W/T/L"], rows)
    yield "## Size"
    yield "Comparisons and concept terms in the whole model. The forest has one for each split."
    yield table(["", *THE_EIGHT, "Mean"], (_row(results, learner, "size") for learner in LEARNERS))
    yield "## Fit time"
    yield f"""\
CPU seconds for one fit on one thread ({machine()}).
The two cores were shared with other work,
which inflates these somewhat."""
    yield table(["", *THE_EIGHT, "Mean"], (_row(results, x, "seconds", decimals=2) for x in LEARNERS))


def _mean(results: Results, learner: str, measure: str, sets: tuple[str, ...] = THE_EIGHT) -> float:
    """NaN unless every one of the sets is finished."""
    cells = [results.get((learner, data)) for data in sets]
    return float(np.mean([np.nan if folds is None else folds[measure].mean() for folds in cells]))


def _row(results: Results, learner: str, measure: str, scale: float = 1, decimals: int = 1) -> list[str]:
    columns = [*((data,) for data in THE_EIGHT), THE_EIGHT]
    return [learner, *(_figure(scale * _mean(results, learner, measure, sets), decimals) for sets in columns)]


def _figure(value: float, decimals: int) -> str:
    return NOT_RUN if np.isnan(value) else f"{value:.{decimals}f}"


def _against_yardstick(results: Results, learner: str) -> str:
    cells = [(each, data) for each in (YARDSTICK, learner) for data in THE_EIGHT]
    if learner == YARDSTICK or not all(cell in results for cell in cells):
        return ""
    verdicts = Comparison.concat(Comparison(results[cell]) for cell in cells).summary()["verdict"]
    return "/".join(str((verdicts == verdict).sum()) for verdict in ("win", "tie", "loss"))


def _targets(results: Results) -> Iterator[list[str]]:
    def accuracy(learner: str, sets: tuple[str, ...] = THE_EIGHT) -> float:
        return 100 * _mean(results, learner, "accuracy", sets)

    slowdown = _mean(results, "scorecard", "seconds") / _mean(results, "rule", "seconds")
    targets = [
        ("rule: accuracy", "≥", 74, accuracy("rule")),
        ("rich: accuracy", "≥", 78, accuracy("rich")),
        ("rich: size", "≤", 12, _mean(results, "rich", "size")),
        (f"rich: accuracy on {EASY}", "≥", 85, accuracy("rich", (EASY,))),
        (f"rich: size on {EASY}", "≤", 12, _mean(results, "rich", "size", (EASY,))),
        ("dd (Scaling Once): accuracy", "≥", 76.5, accuracy("dd")),
        (
            "dd:as_rule (its short NEAR rule): points below dd",
            "≤",
            2.5,
            accuracy("dd") - accuracy("dd:as_rule"),
        ),
        ("boosted-dd: accuracy", "≥", 83.5, accuracy("boosted-dd")),
        ("scorecard:max_rules=10: accuracy", "≥", 81, accuracy("scorecard:max_rules=10")),
        ("scorecard: accuracy", "≥", 84, accuracy("scorecard")),
        ("scorecard: fit time over that of rule", "≤", 10, slowdown),
    ]
    for name, side, target, measured in targets:
        met = measured >= target if side == "≥" else measured <= target
        yield [
            name,
            f"{side} {target}",
            _figure(measured, 2),
            "" if np.isnan(measured) else "yes" if met else "no",
        ]


if __name__ == "__main__":
    main()
