"""`g3p convert`: write data in another format."""

import logging
from contextlib import nullcontext
from pathlib import Path

import click

from g3p.cli.data_options import Reading, announce, data_options
from g3p.cli.own_files import sparing

log = logging.getLogger(__name__)


@click.command("convert")
@click.argument("data")
@click.argument("output")
@click.option(
    "--format",
    type=click.Choice(["csv", "tsv", "parquet", "arff"]),
    help="The format to write, if OUTPUT's suffix does not tell it.",
)
@data_options
def command(data: str, output: str, format: str | None, reading: Reading) -> None:
    """Write DATA as CSV, TSV, Parquet or Weka's relational ARFF.

    OUTPUT may end in .gz, .bz2 or .xz, or be - for standard output. Columns named by --ignore are left out.
    """
    from g3p.data.writing import format_of, write

    format = format_of(output, format)
    target = Path(output)
    if output != "-" and target.exists() and Path(data).exists() and target.samefile(data):
        raise click.UsageError(f"{output} is DATA itself, which would be lost. Choose another OUTPUT.")
    understood = reading.understand(data)
    announce(data, understood.bags, understood.y)
    with nullcontext() if output == "-" else sparing(target):
        write(understood.bags, understood.y, output, format)
    if output != "-":
        log.info("Wrote %s.", output)
