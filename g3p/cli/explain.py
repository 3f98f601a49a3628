"""g3p explain"""

import click

from g3p.cli.data_options import Reading, data_options, load_for_model
from g3p.cli.model_options import open_model, pick_option, write_out


@click.command("explain", short_help="Show the rows behind each prediction.")
@click.argument("model")
@click.argument("data")
@click.option("--detail", is_flag=True, help="One line for each row and each rule that it counts for.")
@pick_option
@data_options
def command(model: str, data: str, detail: bool, pick: str | None, reading: Reading) -> None:
    """Write to stdout, as CSV, why MODEL predicts what it does for each bag of DATA.

    Each line has the rows that caused the prediction and their values; for a negative, the nearest miss and
    the comparison that it failed.
    """
    from g3p.explaining.tables import explain
    from g3p.export.spreadsheet import safe_csv

    opened = open_model(model, pick)
    write_out(safe_csv(explain(opened, load_for_model(data, opened, reading).bags, detail=detail)))
