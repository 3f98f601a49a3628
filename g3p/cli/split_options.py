"""The options that say which bags are held out together."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from g3p.data.bags import Bags

_OPTIONS = (
    click.option(
        "--group",
        metavar="COLUMN",
        help="In cross-validation, keep bags that share this column's value in one fold. It is no attribute.",
    ),
    click.option(
        "--fold-column",
        metavar="COLUMN",
        help="Use your own split: each value of this column is a test fold. It is no attribute.",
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
    def aside(self) -> list[str | None]:
        return [self.group, self.fold_column]

    def of(self, bags: "Bags") -> dict[str, Any]:
        """The keywords of `compare` and `make_splits`."""
        columns = {"groups": self.group, "fold_ids": self.fold_column}
        given = {key: bags.per_bag(column) for key, column in columns.items() if column is not None}
        return given | {"by_time": self.by_time}


def split_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, which receives them all as `splitting`."""

    @functools.wraps(command)
    def gathered(group: str | None, fold_column: str | None, split_by_time: bool, **given: Any) -> Any:
        if fold_column is not None and (group is not None or split_by_time):
            other = "--split-by-time" if split_by_time else "--group"
            raise click.UsageError(f"Give {other} or --fold-column, not both: a fold column fixes the split.")
        return command(splitting=Splitting(group, fold_column, split_by_time), **given)

    for option in reversed(_OPTIONS):
        option(gathered)
    return gathered
