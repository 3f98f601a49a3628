"""The options that `evolve`, `dd` and `scorecard` share."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from g3p.cli.budget_options import budget_options
from g3p.cli.data_options import Reading, data_options
from g3p.cli.split_options import Splitting, split_options
from g3p.large.budget import Budget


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
    figures: str | None
    as_json: bool

    @property
    def leaves_the_estimate_open(self) -> bool:
        return self.cv is None and not any(self.splitting.aside) and not self.splitting.by_time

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
    type=click.Path(exists=True, dir_okay=False),
    help="The rows of the second bag table, if they are not in DATA.",
)
figures_option = click.option(
    "--figures",
    type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
    help="Also save each of the report's figures in this format.",
)
_OPTIONS = (
    click.argument("data", required=False),
    click.option(
        "--class-weight",
        metavar="WEIGHTS",
        callback=_class_weight,
        help="'balanced', for classes of unequal size; or a weight for each, as in 'fail=5,ok=1'.",
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), metavar="N", default=0, help="One seed, one result."
    ),
    budget_options,
    click.option(
        "--cv",
        type=click.IntRange(min=0),
        metavar="K",
        show_default="5, or on large data the bags outside a sample",
        callback=_folds,
        help="Folds of the held-out estimate, each a further fit; 0 skips it.",
    ),
    split_options,
    click.option(
        "--test",
        type=click.Path(exists=True, dir_okay=False),
        help="Labelled data to score the result on, with no part in the fit. With --bag-table, a second one.",
    ),
    test_rows_option,
    click.option(
        "--out", type=click.Path(path_type=Path), metavar="DIR", default="g3p-run", help="The run's folder."
    ),
    figures_option,
    click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables."),
    data_options,
)


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add DATA and the shared options, which arrive together as the first argument."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        command(RunOptions(**{field.name: given.pop(field.name) for field in fields(RunOptions)}), **given)

    decorated: Callable[..., None] = gathered
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
