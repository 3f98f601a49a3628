"""The options that several commands share, other than those for reading data."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from g3p.cli.data_options import Reading, data_options
from g3p.errors import notice
from g3p.large.budget import Budget, Workers, parse_size
from g3p.records import replace

if TYPE_CHECKING:
    from g3p.data.bags import Bags
    from g3p.large.parts import Parts
    from g3p.models.model import Model

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_TYPES = {"N": int, "K": int, "X": float, "SECONDS": float, "DIR": Path, "PATH": Path}


def option(spelling: str, text: str, default: Any = None, **more: Any) -> Decorator:
    """An option as its help spells it. In "--seed N", the placeholder gives the type; a switch has none."""
    flag, _, placeholder = spelling.partition(" ")
    if placeholder:
        more = {"metavar": placeholder, "type": _TYPES.get(placeholder)} | more
    elif "type" not in more:
        more["is_flag"] = True
    return click.option(flag, help=text, **more, **({} if default is None else {"default": default}))


def stacked(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda done, each: each(done), reversed(decorators), command)


def gathered(name: str, build: Callable[..., Any], *decorators: Decorator) -> Decorator:
    """Options that the command receives as one argument, which `build` makes of them."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**given: Any) -> Any:
            own = {key: given.pop(key) for key in inspect.signature(build).parameters}
            return command(**{name: build(**own)}, **given)

        return stacked(*decorators)(gathering)

    return decorate


pick_option = option(
    "--pick INDEX|CONSTRAINT",
    "Use another of the model's rules or cards: by its index, or by a constraint such as 'top<=10%', "
    "'sensitivity>=0.95', 'total>=3', 'probability>=0.5', 'cost_fn=5,cost_fp=1' or 'size<=3'.",
)


def _scale(text: str) -> tuple[float, ...]:
    try:
        score, odds, double = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not three numbers, such as 600,50,20.") from None
    return score, odds, double


scale_option = option(
    "--scale SCORE,ODDS,DOUBLE",
    "Put a card on a lender's scale. 600,50,20 is a score of 600 at odds of 50 to 1 against the positive "
    "class, and 20 points to double them.",
    type=_scale,
)


def open_model(path: str, pick: str | None, scale: tuple[float, ...] | None = None) -> "Model":
    """The model in a file or a run's folder, as `--pick` and `--scale` ask for it."""
    from g3p.models.front import pick_by_text, scaled
    from g3p.models.model import RuleModel
    from g3p.models.storage import load_model

    model = load_model(path)
    if pick is not None:
        model = pick_by_text(model, pick)
        if isinstance(model, RuleModel):
            notice(f"Picked: {model.rule}")
    return scaled(model, *scale) if scale else model


def write_out(text: str) -> None:
    """Write to stdout in UTF-8 whatever the locale, with nothing stripped or translated."""
    click.echo(text.encode(), nl=False)


def _budget(jobs: int, memory: str | None, scheduler: str | None) -> Budget:
    if jobs == 0:
        raise click.BadParameter("give the number of cores, or -1 for all.", param_hint="'--jobs'")
    return Budget(None if memory is None else parse_size(memory), jobs, scheduler)


budget_options = gathered(
    "budget",
    _budget,
    option("--jobs N", "Cores to use; -1 for all. The result is the same.", -1),
    option("--memory SIZE", "A limit such as 2GB, or else half the machine's. More data is read in parts."),
    option("--scheduler ADDRESS", "A Dask cluster, for large data and for restarts."),
)


def is_large(data: str | None, reading: Reading, budget: Budget, model: Any = None) -> bool:
    options = replace(reading.options, remembered=model.origin.reading if model else {})
    if data is None or not options.is_database:
        return data is not None and budget.is_exceeded_by(data, options.bag_table)
    from g3p.data.database.sources import sources_read

    return budget.is_exceeded_by(*sources_read(data, options))


@contextmanager
def in_parts(
    data: str, reading: Reading, budget: Budget, model: Any = None, **changes: Any
) -> Iterator[tuple["Parts", "Workers"]]:
    """DATA in parts, for learning or for a model. `changes` are to the reading options."""
    from g3p.cli.progress import exiting_on_sigterm, progress_bar
    from g3p.data.training import Training
    from g3p.large.parts import partitioned

    options, training = replace(reading.options, **changes), model and Training.needed_by(model)
    with exiting_on_sigterm(), partitioned(data, options, budget, progress_bar, training) as found:
        yield found


@dataclass(frozen=True)
class Splitting:
    group: str | None
    fold_column: str | None
    split_by_time: bool

    @property
    def excluded(self) -> list[str | None]:
        return [self.group, self.fold_column]

    def of(self, bags: "Bags") -> dict[str, Any]:
        """The keywords of `compare` and `make_splits`."""
        groups, fold_ids = (None if column is None else bags.per_bag(column) for column in self.excluded)
        return {"groups": groups, "fold_ids": fold_ids, "by_time": self.split_by_time}


split_options = gathered(
    "splitting",
    Splitting,
    option("--group COLUMN", "Keep the cases that share this column's value in one fold. It is no feature."),
    option("--fold-column COLUMN", "Your own split: each of its values is a test fold. It is no feature."),
    option("--split-by-time", "Test on the latest fifth of the cases, after the earlier ones. Needs --time."),
)


def test_source(data: Any, test: Any, test_rows: str | None, reading: Reading) -> tuple[str, Any] | None:
    """The files of the test set, if there is one: its rows, and any bag table."""
    if test_rows is not None and (test is None or reading.options.bag_table is None):
        raise click.UsageError("--test-rows goes with --bag-table, and with --test for a second bag table.")
    if test is None or reading.options.bag_table is None:
        return None if test is None else (test, None)
    if (rows := test_rows or data) in (None, "-"):
        raise click.UsageError("The second bag table needs its rows in a file. Name it with --test-rows.")
    return str(rows), test


test_rows_option = option("--test-rows FILE", "The rows of the second bag table, if they are not in DATA.")
_FORMATS = click.Choice(["png", "svg", "pdf"], case_sensitive=False)
report_options = stacked(
    option("--question TEXT", "What the label means, in your words. It heads the report."),
    option("--by COLUMN", "Also report the results by this column. Repeatable.", multiple=True),
    option("--figures", "Also save each of the report's figures in this format.", type=_FORMATS),
)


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
    json: bool

    def __post_init__(self) -> None:
        if self.cv is not None and (self.cv < 0 or self.cv == 1):
            raise click.BadParameter("give 2 folds or more, or 0 for no estimate.", param_hint="'--cv'")

    @property
    def may_sample(self) -> bool:
        """Whether no option asks for folds, so that the cases outside a sample can give the estimate."""
        return self.cv is None and self.splitting == Splitting(None, None, False)

    @property
    def parameters(self) -> dict[str, Any]:
        """Those that every learner takes."""
        return {"class_weight": self.class_weight, "random_state": self.seed, "n_jobs": self.budget.jobs}


def _class_weight(text: str) -> Any:
    try:
        pairs = [] if text == "balanced" else [part.rsplit("=", 1) for part in text.split(",")]
        return {label.strip(): float(weight) for label, weight in pairs} or text
    except ValueError:
        raise click.BadParameter(f"{text!r} is neither 'balanced' nor like 'fail=5,ok=1'.") from None


run_options = gathered(
    "options",
    RunOptions,
    click.argument("data", required=False),
    option("--class-weight WEIGHTS", "'balanced', or each class's, as in 'fail=5,ok=1'.", type=_class_weight),
    option("--seed N", "The random seed, which fixes the result.", 0, type=click.IntRange(0, 2**32 - 1)),
    budget_options,
    option("--cv K", "Folds for the held-out estimate; 0 skips it. By default 5, but large data needs none."),
    split_options,
    option("--test FILE", "Labelled data that has no part in the fit. With --bag-table, a second bag table."),
    test_rows_option,
    option("--out DIR", "The run's folder.", "g3p-run"),
    report_options,
    option("--json", "Print JSON instead of tables."),
    data_options,
)
