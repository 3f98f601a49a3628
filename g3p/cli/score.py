"""g3p score"""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from g3p.cli.data_options import Reading, data_options, load_for_model, load_labelled
from g3p.cli.model_options import open_model, pick_option, write_out

if TYPE_CHECKING:
    from g3p.rules.tree import Rule

# Of text that names no file, these tell a rule from a mistyped path, so that each gets the right error.
_LIKE_A_RULE = re.compile(r"[<>=≤≥≠]|\S\s+\S+\s+\S")
_LIKE_A_PATH = re.compile(r"[^\s\"']*[/\\]\S*|[^<>=]*\.(json|txt)")


@click.command("score", short_help="Score a saved model, or a rule typed by hand, on labelled data.")
@click.argument("model_or_rule")
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@pick_option
@data_options
def command(model_or_rule: str, data: str, as_json: bool, pick: str | None, reading: Reading) -> None:
    """Show the confusion counts on DATA, their confidence intervals, and what each comparison contributes.

    MODEL_OR_RULE is a run's folder, its model.json, a .txt file that holds a card or one rule, or a
    rule in quotes:

        g3p score 'SOME row HAS f36 <= -94 AND f163 > 150' musk1.csv
    """
    from g3p.explaining.scoring import score
    from g3p.models.usage import coded_columns

    subject: Any = _typed_rule(model_or_rule)
    if subject is None:
        subject = open_model(model_or_rule, pick)
        dataset = load_for_model(data, subject, reading, need_labels=True)
    elif pick is not None:
        raise click.UsageError(
            "--pick chooses among a saved model's rules, so it cannot go with a typed rule."
        )
    else:
        dataset = load_labelled(data, reading, nominal=coded_columns(subject), positive=subject.then)
    result = score(
        subject, dataset.bags, dataset.y, positive=reading.options.positive, sample_weight=dataset.weights
    )
    write_out(f"{json.dumps(result.to_dict(), indent=1) if as_json else result}\n")


def _typed_rule(argument: str) -> "Rule | None":
    """The rule that the argument spells or whose file it names; None if it names a model."""
    from g3p.models.card_text import is_card
    from g3p.rules.parsing import parse_rule, read_rule

    if os.path.exists(argument):  # noqa: PTH110  # Path.exists raises on a rule too long to be a file's name
        path = Path(argument)
        typed = path.suffix.lower() == ".txt" and not is_card(path.read_text("utf-8", errors="replace"))
        return read_rule(path) if typed else None
    return (
        parse_rule(argument)
        if _LIKE_A_RULE.search(argument) and not _LIKE_A_PATH.fullmatch(argument)
        else None
    )
