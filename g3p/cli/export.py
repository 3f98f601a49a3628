"""g3p export"""

import click

from g3p.cli.model_options import open_model, pick_option, write_out


@click.command("export", short_help="Write a model as text, JSON, Python, SQL, LaTeX or Markdown.")
@click.argument("model")
@click.option(
    "--format", default="text", metavar="FORMAT", help="text, json, python, sql, latex or markdown."
)
@click.option("--table", metavar="NAME", help="For SQL: the table to score.  [default: data]")
@click.option("--bag", metavar="COLUMN", help="For SQL: the column of ids.  [default: as in training]")
@pick_option
def command(model: str, format: str, table: str | None, bag: str | None, pick: str | None) -> None:
    """Write MODEL, a run's folder or its model.json, to stdout in another form."""
    from g3p.export.formats import export

    write_out(export(open_model(model, pick), format.lower(), table=table, bag=bag))
