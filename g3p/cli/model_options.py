"""What the commands that take a saved model share."""

import logging
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from g3p.models.model import Model

pick_option = click.option(
    "--pick",
    metavar="INDEX|NEED",
    help="Use another of the model's rules: by index, or by a need such as 'sensitivity>=0.95' or 'size<=3'.",
)


def open_model(path: str, pick: str | None) -> "Model":
    """The model in a file or a run's folder, with the rule that `--pick` asks for."""
    from g3p.models.front import pick_by_text
    from g3p.models.model import RuleModel
    from g3p.models.storage import load_model

    model = load_model(path)
    if pick is not None:
        model = pick_by_text(model, pick)
        if isinstance(model, RuleModel):
            logging.getLogger(__name__).info("Picked: %s", model.rule)
    return model


def write_out(text: str) -> None:
    """A file's worth of text to stdout: UTF-8 whatever the locale, with nothing stripped or translated."""
    click.echo(text.encode(), nl=False)
