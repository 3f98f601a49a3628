"""g3p score"""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from g3p.cli.budget_options import budget_options, in_parts, is_large
from g3p.cli.data_options import Reading, data_options, load_for_model, load_labelled
from g3p.cli.model_options import open_model, pick_option, write_out
from g3p.large.budget import Budget

if TYPE_CHECKING:
    from g3p.rules.conditions import Rule

# Of text that names no file, these tell a rule from a mistyped path, so that each gets the right error.
_LIKE_A_RULE = re.compile(r"[<>=≤≥≠]|\S\s+\S+\s+\S")
_LIKE_A_PATH = re.compile(r"[^\s\"']*[/\\]\S*|[^<>=]*\.(json|txt)")


@click.command("score", short_help="Score a saved model, or a rule typed by hand, on labelled data.")
@click.argument("model_or_rule")
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@pick_option
@budget_options
@data_options
def command(
    model_or_rule: str, data: str, as_json: bool, pick: str | None, budget: Budget, reading: Reading
) -> None:
    """Show the confusion counts on DATA, their confidence intervals, and what each comparison contributes.

    MODEL_OR_RULE is a run's folder, its model.json, a .txt file that holds a card or one rule, or a
    rule in quotes:

        g3p score 'SOME row HAS f36 <= -94 AND f163 > 150' musk1.csv
    """
    rule = _typed_rule(model_or_rule)
    if rule is not None and pick is not None:
        raise click.UsageError(
            "--pick chooses among a saved model's rules, so it cannot go with a typed rule."
        )
    result = _score(rule, None if rule else open_model(model_or_rule, pick), data, reading, budget)
    write_out(f"{json.dumps(result.to_dict(), indent=1) if as_json else result}\n")


def _score(rule: "Rule | None", model: Any, data: str, reading: Reading, budget: Budget) -> Any:
    from g3p.explaining.scoring import score
    from g3p.rules.binding import coded_columns

    implied: dict[str, Any] = {}
    if rule:
        implied = {"nominal": (*reading.options.nominal, *coded_columns(rule)), "preferred": rule.then}
    if is_large(data, reading, budget):
        from g3p.large.scoring import score_parts

        with reading.watching(), in_parts(data, reading, budget, model, **implied) as found:
            return score_parts(*found, rule or model, weighted=reading.weights)
    given = (
        load_labelled(data, reading, **implied)
        if rule
        else load_for_model(data, model, reading, need_labels=True)
    )
    return score(
        rule or model, given.bags, given.y, positive=reading.options.positive, sample_weight=given.weights
    )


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
