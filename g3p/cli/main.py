"""The `g3p` command. Each command imports its heavy libraries only when it runs."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
import warnings
from contextlib import suppress
from typing import Any

import click

from g3p.data.passwords import without_password
from g3p.errors import G3PError

# Each command's module, in the order of the help.
COMMANDS = {
    **dict.fromkeys(["evolve", "dd", "scorecard", "refit", "grammar"], "learner_commands"),
    **dict.fromkeys(["inspect", "schema", "cases", "convert"], "data_commands"),
    **dict.fromkeys(["predict", "explain", "score", "report", "export"], "model_commands"),
    "cv": "cv",
}


class _Commands(click.Group):
    def main(self, *arguments: Any, **settings: Any) -> Any:
        # On Windows click expands even a quoted glob into several arguments, which only `cv` takes.
        return super().main(*arguments, windows_expand_args=sys.argv[1:2] == ["cv"], **settings)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        return super().resolve_command(ctx, list(map(without_password, args)))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"g3p.cli.{COMMANDS[cmd_name]}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except (G3PError, OSError) as error:
            raise click.ClickException(str(error)) from error


class _Notices(logging.Handler):
    """Prints each notice once, however many parts of a fit give it."""

    def __init__(self) -> None:
        super().__init__()
        self._said = set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            with suppress(OSError):  # a reader that has gone is no reason to lose the work
                print(message, file=sys.stderr)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="g3p")
@click.pass_context
def main(context: click.Context) -> None:
    """Mine rules that a person can read from bags of rows, or from a plain table."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's code page may lack a letter of some name
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and exit would each spend a tenth of a second or more on looking for cycles among the libraries.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and we have our own
    for logger in map(logging.getLogger, ("g3p", "dd")):
        logger.setLevel(logging.INFO)
        logger.handlers = [_Notices()]
    context.with_resource(warnings.catch_warnings())
    warnings.showwarning = lambda message, *_, **__: logging.getLogger("g3p").warning("Warning: %s", message)
