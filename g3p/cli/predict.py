"""g3p predict"""

from functools import partial

import click

from g3p.cli.answers import write_answers
from g3p.cli.budget_options import budget_options
from g3p.cli.data_options import Reading, data_options
from g3p.cli.model_options import open_model, pick_option
from g3p.large.budget import Budget


@click.command("predict", short_help="Predict each bag's class with a saved model.")
@click.argument("model")
@click.argument("data")
@click.option("--rows", is_flag=True, help="Predict each row on its own instead.")
@pick_option
@budget_options
@data_options
def command(model: str, data: str, rows: bool, pick: str | None, budget: Budget, reading: Reading) -> None:
    """Write MODEL's prediction for each bag of DATA to stdout, as CSV. DATA needs no labels."""
    from g3p.export.spreadsheet import safe_csv, verbatim_csv
    from g3p.models.predictions import predict_rows, prediction_table

    by_row = predict_rows, partial(safe_csv, verbatim=("bag", "prediction"))
    answer, csv = by_row if rows else (prediction_table, verbatim_csv)
    write_answers(open_model(model, pick), data, reading, budget, answer, csv)
