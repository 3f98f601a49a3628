"""`g3p cases`: make a bag table from raw rows."""

import logging
from pathlib import Path
from typing import Any

import click

from g3p.cli.data_options import data_option
from g3p.cli.shared_options import write_out
from g3p.data.options import LAYOUT

log = logging.getLogger(__name__)

_READING = ("bag", "time", "time_unit", "schema", "date_order", "nominal", "numeric", "text", "missing")


@click.command("cases")
@click.argument("data")
@click.option(
    "--label",
    metavar="RULE",
    help="A condition or a value about the future, such as 'NO row IN THE NEXT 60 DAYS'. "
    "Without it, the cases are for predict.",
)
@click.option(
    "--as-of",
    metavar="TIMES",
    multiple=True,
    help="When each case is judged: a,b,c.  [default: the latest that the data allows]",
)
@click.option(
    "--every",
    metavar="LENGTH",
    help="An interval such as '30 DAYS' or '1 MONTH', from one --as-of to any second, or over the data.",
)
@click.option("--where", metavar="RULE", help="Who is eligible, such as 'SOME row IN THE LAST 90 DAYS'.")
@click.option("--until", metavar="TIME", help="Up to when the data is complete.  [default: its last row]")
@click.option("-o", "--output", metavar="FILE", help="A CSV, TSV or Parquet file.  [default: CSV on stdout]")
def command(data: str, as_of: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Make a bag table from raw rows: a case for each id and as-of, with a label from its future."""
    from g3p.data.writing import format_of, write_frame
    from g3p.export.spreadsheet import verbatim_csv
    from g3p.rules.labels import make_cases

    format = output and format_of(output)
    if format == "arff":
        raise click.UsageError("A bag table is written as CSV, TSV or Parquet, not as ARFF.")
    if output and Path(output).resolve() == Path(data).resolve():
        raise click.UsageError(f"{output} is DATA itself, which would be lost. Choose another file.")
    cases = make_cases(data, as_of=[each for given in as_of for each in given.split(",")] or None, **options)
    for time, group in cases.groupby("as_of"):
        numeric = "label" in cases and cases["label"].dtype.kind in "if"
        mean = f", with a mean label of {group['label'].mean():.4g}" if numeric else ""
        log.info("%s: %s cases%s", str(time).removesuffix(" 00:00:00"), f"{len(group):,}", mean)
    if not (output and format):
        return write_out(verbatim_csv(cases))
    write_frame(cases, output, format)
    return log.info("Wrote %s. Give it as the --bag-table, with --as-of as_of.", output)


for _name in (*_READING, *LAYOUT):
    data_option(_name)(command)
