"""g3p export"""

from typing import Any

import click

from g3p.cli.shared_options import open_model, pick_option, write_out


@click.command("export", short_help="Write a model as text, JSON, Python, SQL, LaTeX or Markdown.")
@click.argument("model")
@click.option(
    "--format", default="text", metavar="FORMAT", help="text, json, schema, python, sql, latex or markdown."
)
@click.option("--table", metavar="NAME", help="For SQL: the table of rows.  [default: data]")
@click.option(
    "--bag-table", metavar="NAME", help="For SQL: the table of cases.  [default: cases, if training had one]"
)
@click.option("--bag", metavar="COLUMN", help="The column of ids.  [default: as in training]")
@click.option("--as-of", metavar="COLUMN|TIME", help="Where each bag ends.  [default: as in training]")
@click.option("--order", metavar="COLUMN", help="For SQL: a column that orders the rows of one time.")
@click.option("--scores", is_flag=True, help="For SQL: add a card's total, and any probabilities.")
@pick_option
def command(model: str, format: str, pick: str | None, **options: Any) -> None:
    """Write MODEL, a run's folder or its model.json, to stdout in another form."""
    from g3p.export.formats import export

    write_out(export(open_model(model, pick), format.lower(), **options))
