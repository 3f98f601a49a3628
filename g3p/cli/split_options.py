"""The options that say which bags must be held out together."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def split_options(command: Command) -> Command:
    """Add `--group` and `--fold-column`, which arrive as `group` and `fold_column`."""
    group = click.option(
        "--group",
        metavar="COLUMN",
        callback=_not_both,
        help="In cross-validation, keep bags that share this column's value in one fold. It is no attribute.",
    )
    fold_column = click.option(
        "--fold-column",
        metavar="COLUMN",
        callback=_not_both,
        help="Use your own split: each value of this column is a test fold. It is no attribute.",
    )
    return group(fold_column(command))


def _not_both(context: click.Context, _: click.Parameter, value: str | None) -> str | None:
    if value is not None and any(
        isinstance(context.params.get(name), str) for name in ("group", "fold_column")
    ):
        raise click.UsageError("Give --group or --fold-column, not both: a fold column fixes the split.")
    return value
