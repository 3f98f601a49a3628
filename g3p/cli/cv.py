"""`g3p cv`: compare learners on the same folds."""

import difflib
import logging
import os
import re
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from g3p.cli.data_options import Reading, data_options, load_training
from g3p.cli.shared_options import Splitting, split_options
from g3p.errors import DataError
from g3p.files import check_replaceable, is_ours, keep_earlier

if TYPE_CHECKING:
    from g3p.evaluation.comparison import Comparison

logger = logging.getLogger(__name__)

_METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc", "r2", "mae")
_FLAG = "--learner"
_LEARNER = re.compile(r"(rule|rich|dd|boosted-dd|scorecard|forest)([:(].*)?")
_OPTION = re.compile(r"--[\w-]+(=.*)?|[\w-]+=.*")
_TYPO = 0.85  # how like one of the command's own options a word must be, to be left for click to correct


class _LearnersWithOptions(click.Command):
    """Lets a learner's options, and further learners, follow `--learner NAME` without quotes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = [name for param in self.get_params(ctx) for name in param.opts]
        words: list[str] = []
        for word in args:
            if word.startswith(f"{_FLAG}="):
                words += word.split("=", 1)
            elif words[-2:-1] == [_FLAG]:
                words[-1:] = _continued(words[-1], word, own)
            else:
                words.append(word)
        return super().parse_args(ctx, words)


def _continued(learner: str, word: str, own: list[str]) -> list[str]:
    """What takes the place of a learner's text and of the word after it."""
    key, equals, value = word.partition("=")
    open_option = re.search(r" (--[\w-]+)$", learner)
    if open_option and open_option[1] == "--grammar":  # the one value that can be a file
        return [f"{learner} {_quoted(word)}"]
    if open_option and open_option[1] in ("--increasing", "--decreasing"):  # its commas part no options
        return [f'{learner} "{word}"']
    if os.path.isfile(word):  # noqa: PTH113 (Path raises on a long word, such as a seed rule)
        return [learner, word]
    if word.startswith("-") and difflib.get_close_matches(key, own, cutoff=_TYPO):
        return [learner, word]
    if _LEARNER.fullmatch(word):
        return [learner, _FLAG, word]
    if _OPTION.fullmatch(word):
        return [f"{learner} {key}{equals}{_quoted(value)}"]
    return [f"{learner} {_quoted(word)}"] if open_option else [learner, word]


def _quoted(value: str) -> str:
    mark = "'" if '"' in value else '"'
    return f"{mark}{value}{mark}" if " " in value else value


@click.command("cv", cls=_LearnersWithOptions)
@click.argument("data", nargs=-1)
@click.option(
    "--learner",
    "learners",
    metavar="NAME",
    multiple=True,
    required=True,
    help="rule, rich, dd, boosted-dd, scorecard or forest, with any options after it. Repeat it for each "
    "learner; the first is the baseline.",
)
@click.option("--folds", type=click.IntRange(min=2), default=10, help="Folds in each repeat.")
@click.option(
    "--repeats", type=click.IntRange(min=1), default=5, help="How often to shuffle the cases into folds."
)
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="Decides the folds and the learners' seeds."
)
@split_options
@click.option(
    "--metric",
    type=click.Choice(_METRICS),
    show_default="accuracy, or r2 for numbers",
    help="The metric on which wins are counted.",
)
@click.option("--jobs", type=int, default=-1, help="Processes that run folds; -1 for one per core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the folds on this Dask cluster instead.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="g3p-cv",
    help="The folder for the tables, the figure and the saved folds.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the table.")
@data_options
def command(
    data: tuple[str, ...],
    learners: tuple[str, ...],
    splitting: Splitting,
    metric: str | None,
    out: Path,
    as_json: bool,
    reading: Reading,
    **design: Any,
) -> None:
    """Compare learners by repeated cross-validation, on the same folds of each DATA file.

    Finished folds are saved, so the same command resumes an interrupted study.

    \b
    g3p cv musk1.csv --learner rule --learner forest
    g3p cv a.csv b.csv --learner dd --learner dd:method=emdd --learner boosted-dd:rounds=10
    g3p cv a.csv --learner scorecard:max_size=8 --learner scorecard --increasing age,dose
    """
    from g3p.cli.progress import interruptible, progress_bar
    from g3p.evaluation.comparison import FIGURES, TABLES, Comparison
    from g3p.evaluation.learner_names import named_learners
    from g3p.evaluation.study import compare
    from g3p.tasks.lookup import task_of_labels

    files = [out / name for name in (*TABLES, *FIGURES)]
    if out.is_dir():
        check_replaceable(*files)
    studies = _load(data, reading, splitting, design)
    task, *others = (task_of_labels(study["y"]) for study in studies.values())
    if other := next((each for each in others if each.NAME != task.NAME), None):
        raise DataError(f"Some of the data sets have {task.NAME}, and some {other.NAME}. Compare them apart.")
    if metric and metric not in task.COMPARED:
        raise click.UsageError(f"--metric {metric} is not for {task.NAME}.")
    estimators = named_learners(learners, task)
    results = []
    with interruptible() as interruption, interruption.abandoning():
        for name, study in studies.items():
            with progress_bar(name, interruption) as progress:
                results.append(
                    compare(estimators, **study, **design, name=name, store=out / "saved", progress=progress)
                )
    if interruption:
        logger.info("The finished folds are saved in %s. The same command resumes the study.", out / "saved")
        interruption.exit_if_signalled()
    _present(Comparison.concat(results), metric, out, files, as_json)


def _load(
    data: tuple[str, ...], reading: Reading, splitting: Splitting, design: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Each data set's arguments for `compare`. A fault in the last is found before the first is run."""
    from g3p.data.table import counted
    from g3p.evaluation.splits import make_splits
    from g3p.tasks.lookup import task_of_labels

    if len(set(data)) < len(data):
        raise click.UsageError(f"{max(data, key=data.count)} is given twice.")
    sources = data or (None,)
    datasets = [load_training(source, reading, aside=splitting.excluded) for source in sources]
    names = [dataset.name for dataset in datasets]
    studies = {}
    for source, dataset in zip(sources, datasets, strict=True):
        name = dataset.name if names.count(dataset.name) == 1 else str(source)
        given = splitting.of(dataset.bags)
        task = task_of_labels(dataset.y)
        strata = task.strata(task.encode(dataset.y))
        try:
            splits = make_splits(
                strata, folds=design["folds"], repeats=1, seed=design["seed"], bags=dataset.bags, **given
            )
        except DataError as error:
            raise DataError(f"{name}: {error}") from error
        if splitting.fold_column is not None or splitting.by_time:
            source = (
                "of the latest cases" if splitting.by_time else f"from the column {splitting.fold_column!r}"
            )
            logger.info("%s: %s %s, run once.", name, counted(len(splits), "test fold"), source)
        studies[name] = {"X": dataset.bags, "y": dataset.y, "sample_weight": dataset.weights, **given}
    return studies


def _present(
    comparison: "Comparison", metric: str | None, out: Path, files: list[Path], as_json: bool
) -> None:
    summary = comparison.summary(metric)
    if not summary["folds"].any():
        raise click.ClickException("Every fold failed, so no results were written.")
    if as_json:
        click.echo(summary.to_json(orient="records", indent=2, double_precision=15))
    else:
        click.echo(
            comparison.to_text(metric, shutil.get_terminal_size().columns if sys.stdout.isatty() else None)
        )
    for stranger in (file for file in files if file.exists() and not is_ours(file)):
        keep_earlier(stranger)
    comparison.save(out, metric)
    logger.info("Wrote folds.csv, summary.md, summary.tex and comparison.png and .pdf to %s.", out)
    if not summary["folds"].all():
        raise click.ClickException(f"{summary.set_index('learner')['folds'].idxmin()} failed on every fold.")
