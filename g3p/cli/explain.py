"""g3p explain"""

from functools import partial

import click

from g3p.cli.answers import write_answers
from g3p.cli.budget_options import budget_options, is_large
from g3p.cli.data_options import Reading, data_options
from g3p.cli.model_options import open_model, pick_option
from g3p.large.budget import Budget


@click.command("explain", short_help="Show the rows behind each prediction.")
@click.argument("model")
@click.argument("data")
@click.option("--detail", is_flag=True, help="One line for each row and each rule that it counts for.")
@pick_option
@budget_options
@data_options
def command(model: str, data: str, detail: bool, pick: str | None, budget: Budget, reading: Reading) -> None:
    """Write to stdout, as CSV, why MODEL predicts what it does for each bag of DATA.

    Each line has the rows that caused the prediction and their values; for a negative, the nearest miss and
    the comparison that it failed.
    """
    from g3p.explaining.explanations import explain
    from g3p.export.spreadsheet import safe_csv

    answer = partial(explain, detail=detail, jobs=1 if is_large(data, reading, budget) else budget.jobs)
    write_answers(open_model(model, pick), data, reading, budget, answer, safe_csv)
