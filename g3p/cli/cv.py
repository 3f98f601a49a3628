"""`g3p cv`: compare learners on the same folds."""

import os
import re
import shutil
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from g3p.cli.options import Reading, Splitting, data_options, option, split_options
from g3p.errors import DataError, notice
from g3p.files import check_replaceable, is_ours, keep_earlier

_METRICS = ("accuracy", "balanced_accuracy", "sensitivity", "specificity", "auc", "r2", "mae")
_TYPO = 0.85  # how like one of the command's own options a word must be, to be left for click to correct


class _LearnersWithOptions(click.Command):
    """Lets a learner's options follow `--learner NAME` without quotes."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own, words = [name for param in self.get_params(ctx) for name in param.opts], list[str]()
        for word in args:
            learner = words[-1] if words[-2:-1] == ["--learner"] else ""
            key, equals, value = word.partition("=")
            if key == "--learner" and equals:
                words += [key, value]
            elif learner and word.startswith("--") and not get_close_matches(key, own, cutoff=_TYPO):
                words[-1] += f" {key}{equals}{_quoted(value)}"
            # After a switch, a file is DATA. Path would raise on a long word, such as a seed rule.
            elif re.search(r" --[\w-]+$", learner) and not word.startswith("--"):
                is_data = os.path.exists(word) and not learner.endswith("--grammar")  # noqa: PTH110
                words[-1:] = [learner, word] if is_data else [f"{learner} {_quoted(word)}"]
            else:
                words.append(word)
        return super().parse_args(ctx, words)


def _quoted(value: str) -> str:
    mark = "'" if '"' in value else '"'
    return f"{mark}{value}{mark}" if re.fullmatch(r"[^{].*[ ,].*", value) else value


@click.command("cv", cls=_LearnersWithOptions)
@click.argument("data", nargs=-1)
@option(
    "--learner NAME",
    "rule, rich, dd, boosted-dd, scorecard or forest, with any options after it. Repeat it for each "
    "learner; the first is the baseline.",
    multiple=True,
    required=True,
)
@option("--folds N", "Folds in each repeat.", 10, type=click.IntRange(min=2))
@option("--repeats N", "How often to shuffle the cases into folds.", 5, type=click.IntRange(min=1))
@option("--seed N", "Decides the folds and the learners' seeds.", 0, type=click.IntRange(min=0))
@split_options
@option("--metric", "What wins are counted on: by default accuracy, or r2.", type=click.Choice(_METRICS))
@option("--jobs N", "Processes that run folds; -1 for one per core.", -1)
@option("--scheduler ADDRESS", "Run the folds on this Dask cluster instead.")
@option("--out DIR", "The folder for the tables, the figure and the saved folds.", "g3p-cv")
@option("--json", "Print JSON instead of the table.")
@data_options
def cv(
    data: tuple[str, ...],
    learner: tuple[str, ...],
    splitting: Splitting,
    metric: str | None,
    out: Path,
    json: bool,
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
    from g3p.evaluation.comparison import FILES, Comparison
    from g3p.evaluation.study import compare

    files, saved, parts = [out / name for name in FILES], out / "saved", []
    if out.is_dir():
        check_replaceable(*files)
    studies = _studies(data, reading, splitting, metric, design["folds"])
    with interruptible() as stop, stop.abandoning():
        for name, study in studies.items():
            with progress_bar(name, stop) as progress:
                parts.append(compare(learner, **study, **design, name=name, store=saved, progress=progress))
    if stop:
        notice(f"The finished folds are saved in {saved}. The same command resumes the study.")
        stop.exit_if_signalled()
    summary = (comparison := Comparison.concat(parts)).summary(metric)
    if not summary["folds"].any():
        raise click.ClickException("Every fold failed, so no results were written.")
    if json:
        click.echo(summary.to_json(orient="records", indent=2, double_precision=15))
    else:
        click.echo(comparison.to_text(metric, shutil.get_terminal_size((10_000, 0)).columns))
    for stranger in (file for file in files if file.exists() and not is_ours(file)):
        keep_earlier(stranger)
    comparison.save(out, metric)
    notice(f"Wrote folds.csv, summary.md, summary.tex and comparison.png and .pdf to {out}.")
    if not summary["folds"].all():
        raise click.ClickException(f"{summary.set_index('learner')['folds'].idxmin()} failed on every fold.")


def _studies(
    data: tuple[str, ...], reading: Reading, splitting: Splitting, metric: str | None, folds: int
) -> dict[str, dict[str, Any]]:
    """Each data set's arguments for `compare`. A fault in the last is found before the first is run."""
    from g3p.data.inspection import short_name
    from g3p.evaluation.splits import make_splits
    from g3p.tasks import task_of_labels

    if len(set(data)) < len(data):
        raise click.UsageError(f"{max(data, key=data.count)} is given twice.")
    names, studies, kinds = {each: short_name(each or "musk1") for each in data or [None]}, {}, set[str]()
    for source, short in names.items():
        bags, y, _ = reading.but(splitting.excluded).training(source)
        name = short if [*names.values()].count(short) == 1 else str(source)
        task, design = task_of_labels(y), splitting.of(bags)
        if len(kinds := kinds | {task.NAME}) > 1:
            raise DataError(f"Some data sets have {min(kinds)}, and some {max(kinds)}. Compare them apart.")
        if metric and metric not in task.COMPARED:
            raise click.UsageError(f"--metric {metric} is not for {task.NAME}.")
        try:
            make_splits(task.strata(task.encode(y)), folds=folds, bags=bags, **design)
        except DataError as error:
            raise DataError(f"{name}: {error}") from error
        studies[name] = {"X": bags, "y": y, **design}
    return studies
