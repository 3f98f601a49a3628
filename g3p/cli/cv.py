"""`g3p cv`: compare learners on the same folds."""

import logging
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from g3p.cli.data_options import Reading, data_options, load_training
from g3p.cli.learner_words import LearnersWithOptions
from g3p.cli.own_files import check_replaceable
from g3p.cli.signals import interruptible
from g3p.cli.split_options import Splitting, split_options
from g3p.errors import DataError

if TYPE_CHECKING:
    from g3p.evaluation.comparison import Comparison

logger = logging.getLogger(__name__)

_METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc", "r2", "mae")


@click.command("cv", cls=LearnersWithOptions)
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
@click.option("--repeats", type=click.IntRange(min=1), default=5, help="Times to deal the folds anew.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="Decides the folds and the learners' seeds."
)
@split_options
@click.option(
    "--metric",
    type=click.Choice(_METRICS),
    show_default="accuracy, or r2 for numbers",
    help="What counts as a win.",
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
    from g3p.cli.progress import progress_bar
    from g3p.data.labels import is_numeric
    from g3p.evaluation.comparing import compare
    from g3p.evaluation.comparison import FIGURES, TABLES, Comparison
    from g3p.evaluation.learner_names import named_learners
    from g3p.evaluation.objectives import Numbers

    check_replaceable(*filter(Path.exists, (out / name for name in (*TABLES, *FIGURES))))
    studies = _load(data, reading, splitting, design)
    kinds = {is_numeric(study["y"]) for study in studies.values()}
    if len(kinds) > 1:
        raise DataError("Some of the data sets have classes, and some a numeric label. Compare them apart.")
    numeric = kinds.pop()
    if metric and (metric in Numbers.MEASURES) != numeric:
        raise click.UsageError(f"--metric {metric} is not for {'a numeric label' if numeric else 'classes'}.")
    estimators = named_learners(learners, numeric=numeric)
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
    _present(Comparison.concat(results), metric, out, as_json)


def _load(
    data: tuple[str, ...],
    reading: Reading,
    splitting: Splitting,
    design: dict[str, Any],
) -> dict[str, dict[str, Any]]:
    """Each data set's arguments for `compare`. A fault in the last is found before the first is run."""
    from g3p.data.table import counted
    from g3p.evaluation.objectives import Numbers
    from g3p.evaluation.splits import make_splits

    if len(set(data)) < len(data):
        raise click.UsageError(f"{max(data, key=data.count)} is given twice.")
    sources = data or (None,)
    datasets = [load_training(source, reading, aside=splitting.aside) for source in sources]
    names = [dataset.name for dataset in datasets]
    studies = {}
    for source, dataset in zip(sources, datasets, strict=True):
        name = dataset.name if names.count(dataset.name) == 1 else str(source)
        given = splitting.of(dataset.bags)
        try:
            strata = Numbers().strata(dataset.y) if dataset.numeric else dataset.y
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


def _present(comparison: "Comparison", metric: str | None, out: Path, as_json: bool) -> None:
    summary = comparison.summary(metric)
    if not summary["folds"].any():
        raise click.ClickException("Every fold failed, so no results were written.")
    if as_json:
        click.echo(summary.to_json(orient="records", indent=2, double_precision=15))
    else:
        click.echo(
            comparison.to_text(metric, shutil.get_terminal_size().columns if sys.stdout.isatty() else None)
        )
    comparison.save(out, metric)
    logger.info("Wrote folds.csv, summary.md, summary.tex and comparison.png and .pdf to %s.", out)
    if not summary["folds"].all():
        raise click.ClickException(f"{summary.set_index('learner')['folds'].idxmin()} failed on every fold.")
