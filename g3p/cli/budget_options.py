"""The options for the cores, the memory and the cluster that a command may use."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from g3p.cli.data_options import Reading
from g3p.cli.signals import exiting_on_sigterm
from g3p.large.budget import Budget, parse_size
from g3p.records import replace

if TYPE_CHECKING:
    from g3p.large.parts import Parts
    from g3p.large.workers import Workers

_OPTIONS = (
    click.option(
        "--jobs", type=int, metavar="N", default=-1, help="Cores to use; -1 for all. The result is the same."
    ),
    click.option(
        "--memory",
        metavar="SIZE",
        show_default="half of the machine's",
        help="The most to use, such as 2GB. Dask reads larger data part by part.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster, for such data and for restarts."),
)


def budget_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which receives them all as `budget`."""

    @functools.wraps(command)
    def gathered(jobs: int, memory: str | None, scheduler: str | None, **given: Any) -> Any:
        if jobs == 0:
            raise click.BadParameter("give the number of cores, or -1 for all.", param_hint="'--jobs'")
        return command(
            budget=Budget(None if memory is None else parse_size(memory), jobs, scheduler), **given
        )

    for option in reversed(_OPTIONS):
        option(gathered)
    return gathered


def is_large(data: str | None, reading: Reading, budget: Budget) -> bool:
    return data is not None and budget.is_exceeded_by(data, reading.keywords.get("bag_table"))


@contextmanager
def in_parts(
    data: str, reading: Reading, budget: Budget, model: Any = None, **changes: Any
) -> Iterator[tuple["Parts", "Workers"]]:
    """DATA in parts, for learning or for a model. `changes` are to the reading options."""
    from g3p.cli.progress import progress_bar
    from g3p.data.reading import Training
    from g3p.large.parts import dealt

    options = replace(reading.options, **changes)
    with (
        exiting_on_sigterm(),
        dealt(data, options, budget, progress_bar, model and Training.behind(model)) as found,
    ):
        yield found
