"""The options that several commands share, other than those for reading data."""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from g3p.cli.data_options import Reading, data_options
from g3p.large.budget import Budget, parse_size
from g3p.records import replace

if TYPE_CHECKING:
    from g3p.data.bags import Bags
    from g3p.large.parts import Parts, Workers
    from g3p.models.model import Model

Command = Callable[..., Any]


def _with(command: Command, *options: Callable[[Command], Command]) -> Command:
    for option in reversed(options):
        command = option(command)
    return command


pick_option = click.option(
    "--pick",
    metavar="INDEX|CONSTRAINT",
    help="Use another of the model's rules or cards: by its index, or by a constraint such as 'top<=10%', "
    "'sensitivity>=0.95', 'total>=3', 'probability>=0.5', 'cost_fn=5,cost_fp=1' or 'size<=3'.",
)


def _scale(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[float, ...]:
    try:
        score, odds, double = map(float, (text or "0,0,0").split(","))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not three numbers, such as 600,50,20.") from None
    return (score, odds, double) if text else ()


scale_option = click.option(
    "--scale",
    metavar="SCORE,ODDS,DOUBLE",
    callback=_scale,
    help="Put a card on a lender's scale. 600,50,20 is a score of 600 at odds of 50 to 1 against the "
    "positive class, and 20 points to double them.",
)


def open_model(path: str, pick: str | None, scale: tuple[float, ...] = ()) -> "Model":
    """The model in a file or a run's folder, as `--pick` and `--scale` ask for it."""
    from g3p.models.front import pick_by_text, scaled
    from g3p.models.model import RuleModel
    from g3p.models.storage import load_model

    model = load_model(path)
    if pick is not None:
        model = pick_by_text(model, pick)
        if isinstance(model, RuleModel):
            logging.getLogger(__name__).info("Picked: %s", model.rule)
    return scaled(model, *scale) if scale else model


def write_out(text: str) -> None:
    """Write to stdout in UTF-8 whatever the locale, with nothing stripped or translated."""
    click.echo(text.encode(), nl=False)


_BUDGET_OPTIONS = (
    click.option(
        "--jobs", type=int, metavar="N", default=-1, help="Cores to use; -1 for all. The result is the same."
    ),
    click.option(
        "--memory",
        metavar="SIZE",
        show_default="half of the machine's",
        help="The most memory to use, such as 2GB. Larger data is read in parts, with Dask.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster, for large data and for restarts."),
)


def budget_options(command: Command) -> Command:
    """Add the options for cores, memory and a cluster, which the command receives as `budget`."""

    @functools.wraps(command)
    def gathered(jobs: int, memory: str | None, scheduler: str | None, **given: Any) -> Any:
        if jobs == 0:
            raise click.BadParameter("give the number of cores, or -1 for all.", param_hint="'--jobs'")
        return command(
            budget=Budget(None if memory is None else parse_size(memory), jobs, scheduler), **given
        )

    return _with(gathered, *_BUDGET_OPTIONS)


def is_large(data: str | None, reading: Reading, budget: Budget, model: Any = None) -> bool:
    options = replace(reading.options, remembered=model.origin.reading if model else {})
    if data is None or not options.is_database:
        return data is not None and budget.is_exceeded_by(data, options.bag_table)
    from g3p.data.database.cases import sources_read

    return budget.is_exceeded_by(*sources_read(data, options))


@contextmanager
def in_parts(
    data: str, reading: Reading, budget: Budget, model: Any = None, **changes: Any
) -> Iterator[tuple["Parts", "Workers"]]:
    """DATA in parts, for learning or for a model. `changes` are to the reading options."""
    from g3p.cli.progress import exiting_on_sigterm, progress_bar
    from g3p.data.reading import Training
    from g3p.large.database import database_parts
    from g3p.large.parts import partitioned, table_parts

    options, training = (
        replace(reading.options, **changes),
        model and Training.needed_by(model),
    )
    linked = replace(options, remembered=training.reading if training else {}).is_database
    divide = database_parts if linked else table_parts
    with exiting_on_sigterm(), partitioned(divide, data, options, budget, progress_bar, training) as found:
        yield found


_SPLIT_OPTIONS = (
    click.option(
        "--group",
        metavar="COLUMN",
        help="Keep the cases that share this column's value in one fold. It is not used as a feature.",
    ),
    click.option(
        "--fold-column",
        metavar="COLUMN",
        help="Use your own split: each value of this column is a test fold. It is not used as a feature.",
    ),
    click.option(
        "--split-by-time",
        is_flag=True,
        help="Hold out the latest fifth of the cases, and train on earlier ones. Needs --time.",
    ),
)


@dataclass(frozen=True)
class Splitting:
    group: str | None
    fold_column: str | None
    by_time: bool

    @property
    def excluded(self) -> list[str | None]:
        return [self.group, self.fold_column]

    def of(self, bags: "Bags") -> dict[str, Any]:
        """The keywords of `compare` and `make_splits`."""
        columns = {"groups": self.group, "fold_ids": self.fold_column}
        given = {key: bags.per_bag(column) for key, column in columns.items() if column is not None}
        return given | {"by_time": self.by_time}


def split_options(command: Command) -> Command:
    """Add the options that decide the folds, which the command receives as `splitting`."""

    @functools.wraps(command)
    def gathered(group: str | None, fold_column: str | None, split_by_time: bool, **given: Any) -> Any:
        if fold_column is not None and (group is not None or split_by_time):
            other = "--split-by-time" if split_by_time else "--group"
            raise click.UsageError(f"Give {other} or --fold-column, not both: a fold column fixes the split.")
        return command(splitting=Splitting(group, fold_column, split_by_time), **given)

    return _with(gathered, *_SPLIT_OPTIONS)


@dataclass(frozen=True)
class RunOptions:
    data: str | None
    reading: Reading
    class_weight: str | dict[str, float] | None
    seed: int
    budget: Budget
    cv: int | None
    splitting: Splitting
    test: str | None
    test_rows: str | None
    out: Path
    question: str | None
    by: tuple[str, ...]
    figures: str | None
    as_json: bool

    @property
    def may_sample(self) -> bool:
        """Whether no option asks for folds, so that the cases outside a sample can give the estimate."""
        return self.cv is None and not any(self.splitting.excluded) and not self.splitting.by_time

    @property
    def parameters(self) -> dict[str, Any]:
        """Those that every estimator takes."""
        return {"class_weight": self.class_weight, "random_state": self.seed, "n_jobs": self.budget.jobs}


def _class_weight(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    if text is None or text == "balanced":
        return text
    try:
        return {
            label.strip(): float(weight)
            for label, weight in (part.rsplit("=", 1) for part in text.split(","))
        }
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither 'balanced' nor like 'fail=5,ok=1'.") from None


def _folds(_context: click.Context, _option: click.Parameter, given: int | None) -> int | None:
    if given == 1:
        raise click.BadParameter("give 2 folds or more, or 0 for no estimate.")
    return given


def test_source(
    data: str | None, test: str | None, test_rows: str | None, reading: Reading
) -> tuple[str, str | None] | None:
    """The files of the test set, if there is one: its rows, and any bag table."""
    if test_rows is not None and (test is None or reading.options.bag_table is None):
        raise click.UsageError("--test-rows goes with --bag-table, and with --test for a second bag table.")
    if test is None or reading.options.bag_table is None:
        return None if test is None else (test, None)
    if (rows := test_rows or data) in (None, "-"):
        raise click.UsageError("The second bag table needs its rows in a file. Name it with --test-rows.")
    return str(rows), test


test_rows_option = click.option(
    "--test-rows",
    metavar="FILE",
    help="The rows of the second bag table, if they are not in DATA.",
)


def report_options(command: Command) -> Command:
    return _with(
        command,
        click.option(
            "--question", metavar="TEXT", help="What the label means, in your words. It heads the report."
        ),
        click.option(
            "--by",
            metavar="COLUMN",
            multiple=True,
            help="Also report the results by this column. Repeatable.",
        ),
        click.option(
            "--figures",
            type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
            help="Also save each of the report's figures in this format.",
        ),
    )


_RUN_OPTIONS = (
    click.argument("data", required=False),
    click.option(
        "--class-weight",
        metavar="WEIGHTS",
        callback=_class_weight,
        help="'balanced', for classes of unequal size; or a weight for each, as in 'fail=5,ok=1'.",
    ),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        metavar="N",
        default=0,
        help="The random seed, which fixes the result.",
    ),
    budget_options,
    click.option(
        "--cv",
        type=click.IntRange(min=0),
        metavar="K",
        show_default="5, or on large data the cases outside a sample",
        callback=_folds,
        help="The folds of the held-out estimate, each of which is a further fit; 0 skips it.",
    ),
    split_options,
    click.option(
        "--test",
        metavar="FILE",
        help="Labelled test data, which has no part in the fit. With --bag-table, a second bag table.",
    ),
    test_rows_option,
    click.option(
        "--out", type=click.Path(path_type=Path), metavar="DIR", default="g3p-run", help="The run's folder."
    ),
    report_options,
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables."),
    data_options,
)


def run_options(command: Command) -> Command:
    """Add DATA and the shared options, which arrive together as the first argument."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        command(RunOptions(**{field.name: given.pop(field.name) for field in fields(RunOptions)}), **given)

    return _with(gathered, *_RUN_OPTIONS)
