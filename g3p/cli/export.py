"""g3p export"""

from typing import Any

import click

from g3p.cli.options import open_model, option, pick_option, scale_option, write_out


@click.command("export", short_help="Write a model as text, JSON, Python, SQL, LaTeX or Markdown.")
@click.argument("model")
@option("--format FORMAT", "text, json, schema, python, sql, latex or markdown.", "text")
@option(
    "--dialect NAME",
    "For SQL: postgres, duckdb, sqlite, mysql, spark, bigquery or snowflake.  "
    "[default: SQL for both DuckDB and PostgreSQL]",
)
@option("--table NAME", "For SQL: the table of rows.  [default: data]")
@option("--bag-table NAME", "For SQL: the table of cases.  [default: cases, if training had one]")
@option("--bag COLUMN", "The column of ids.  [default: as in training]")
@option(
    "--as-of COLUMN|TIME",
    "Where each history ends. In SQL, ? makes it a parameter.  [default: the column of training, or today]",
)
@option("--order COLUMN", "For SQL: a column that orders the rows of one time, or none.")
@option("--float32 COLUMN", "For SQL: a 32-bit column that was none in training. Repeatable.", multiple=True)
@option("--scores", "For SQL: add a card's total, and any probabilities.")
@option("--reasons N", "For SQL: add a card's top N reasons.", 0)
@pick_option
@scale_option
def command(model: str, format: str, pick: str | None, scale: tuple[float, ...], **options: Any) -> None:
    """Write MODEL, a run's folder or its model.json, to stdout in another form."""
    from g3p.export.formats import export

    write_out(export(open_model(model, pick, scale), format.lower(), **options))
