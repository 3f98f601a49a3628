"""`g3p convert`: write data in another format."""

import logging
from itertools import product
from pathlib import Path
from typing import Any

import click

from g3p.cli.data_options import Reading, data_options

log = logging.getLogger(__name__)


@click.command("convert")
@click.argument("data")
@click.argument("output")
@click.option(
    "--format",
    type=click.Choice(["csv", "tsv", "parquet", "arff"]),
    help="The format to write, if OUTPUT's suffix does not tell it.",
)
@click.option(
    "--typed",
    is_flag=True,
    help="Write a table to load in a database: every row once, under its own column names, with real types.",
)
@click.option(
    "--bag-table-output", metavar="FILE", help="Write the bag table here, in the same way. Implies --typed."
)
@click.option("--like", metavar="MODEL", help="Read the data as this saved model does. Implies --typed.")
@data_options
def command(
    data: str,
    output: str,
    format: str | None,
    typed: bool,
    bag_table_output: str | None,
    like: str | None,
    reading: Reading,
) -> None:
    """Write DATA as CSV, TSV, Parquet or Weka's relational ARFF.

    OUTPUT may end in .gz, .bz2 or .xz, or be - for standard output. Columns named by --ignore are left out.
    """
    from g3p.data.inspection import announce
    from g3p.data.writing import format_of, write, write_frame

    if reading.options.schema is not None:
        raise click.UsageError("convert writes one table. Name it in place of --schema, as in bank.db#trans.")
    outputs = [output, *filter(None, [bag_table_output])]
    formats = [format_of(each, format) for each in outputs]
    _refuse_losses(outputs, {"DATA": data, "the bag table": reading.options.bag_table})
    if not (typed or bag_table_output or like):
        understood = reading.understand(data)
        announce(data, understood.bags, understood.y)
        write(understood.bags, understood.y, output, formats[0])
    elif "arff" in formats:
        raise click.UsageError("A typed table is written as Parquet, CSV or TSV, not as ARFF.")
    elif (bag_table_output is None) != (reading.options.bag_table is None):
        raise click.UsageError("For typed tables, give --bag-table and --bag-table-output together.")
    else:
        for frame, target, chosen in zip(_typed_tables(data, reading, like), outputs, formats, strict=True):
            write_frame(frame, target, chosen)
    for each in (each for each in outputs if each != "-"):
        log.info("Wrote %s.", each)


def _typed_tables(data: str, reading: Reading, like: str | None) -> list[Any]:
    from g3p.data.writing import typed_tables
    from g3p.models.storage import load_model

    model = None if like is None else load_model(like)
    with reading.watching():
        return typed_tables(data, reading.options, model)


def _refuse_losses(outputs: list[str], inputs: dict[str, str | None]) -> None:
    if len({Path(each).resolve() for each in outputs}) < len(outputs):
        raise click.UsageError("The rows and the bag table need a file each. Choose another OUTPUT.")
    for output, (role, source) in product(map(Path, outputs), inputs.items()):
        if source and output.exists() and Path(source).exists() and output.samefile(source):
            raise click.UsageError(f"{output} is {role} itself, which would be lost. Choose another OUTPUT.")
