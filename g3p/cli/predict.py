"""g3p predict"""

import click

from g3p.cli.data_options import Reading, data_options, load_for_model
from g3p.cli.model_options import open_model, pick_option, write_out


@click.command("predict", short_help="Predict each bag's class with a saved model.")
@click.argument("model")
@click.argument("data")
@click.option("--rows", is_flag=True, help="Predict each row on its own instead.")
@pick_option
@data_options
def command(model: str, data: str, rows: bool, pick: str | None, reading: Reading) -> None:
    """Write MODEL's prediction for each bag of DATA to stdout, as CSV. DATA needs no labels."""
    from g3p.export.spreadsheet import safe_csv, verbatim_csv
    from g3p.models.predictions import predict_rows, prediction_table

    opened = open_model(model, pick)
    bags = load_for_model(data, opened, reading).bags
    if rows:
        write_out(safe_csv(predict_rows(opened, bags), verbatim=("bag", "prediction")))
    else:
        write_out(verbatim_csv(prediction_table(opened, bags)))
