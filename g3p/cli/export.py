"""g3p export"""

from typing import Any

import click

from g3p.cli.shared_options import open_model, pick_option, scale_option, write_out


@click.command("export", short_help="Write a model as text, JSON, Python, SQL, LaTeX or Markdown.")
@click.argument("model")
@click.option(
    "--format", default="text", metavar="FORMAT", help="text, json, schema, python, sql, latex or markdown."
)
@click.option(
    "--dialect",
    metavar="NAME",
    help="For SQL: postgres, duckdb, sqlite, mysql, spark, bigquery or snowflake.  "
    "[default: SQL for both DuckDB and PostgreSQL]",
)
@click.option("--table", metavar="NAME", help="For SQL: the table of rows.  [default: data]")
@click.option(
    "--bag-table", metavar="NAME", help="For SQL: the table of cases.  [default: cases, if training had one]"
)
@click.option("--bag", metavar="COLUMN", help="The column of ids.  [default: as in training]")
@click.option(
    "--as-of",
    metavar="COLUMN|TIME",
    help="Where each case's history ends. In SQL, ? makes it a parameter.  "
    "[default: the column of training, or else today]",
)
@click.option(
    "--order", metavar="COLUMN", help="For SQL: a column that orders the rows of one time, or none."
)
@click.option(
    "--float32",
    metavar="COLUMN",
    multiple=True,
    help="For SQL: a column that is a 32-bit float, though it was none in training. Repeat it for others.",
)
@click.option("--scores", is_flag=True, help="For SQL: add a card's total, and any probabilities.")
@click.option("--reasons", type=int, default=0, metavar="N", help="For SQL: add a card's top N reasons.")
@pick_option
@scale_option
def command(model: str, format: str, pick: str | None, scale: tuple[float, ...], **options: Any) -> None:
    """Write MODEL, a run's folder or its model.json, to stdout in another form."""
    from g3p.export.formats import export

    write_out(export(open_model(model, pick, scale), format.lower(), **options))
