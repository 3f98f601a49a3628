"""`g3p schema`: draft the file that links a database's tables."""

import click

from g3p.cli.data_options import data_option
from g3p.cli.shared_options import write_out
from g3p.data.options import Options


@click.command("schema", short_help="Draft a schema for a database.")
@click.argument("data")
@data_option("bag_table")
@data_option("encoding")
def command(data: str, bag_table: str | None, encoding: str | None) -> None:
    """Write a draft of DATA's schema to stdout, from its declared foreign keys, its names and its values.

    DATA is a folder with a file or folder for each table, a workbook, a SQLite or DuckDB file, or a
    PostgreSQL URL. Read the draft before you give it to --schema.
    """
    from g3p.data.database.draft import draft_schema

    write_out(draft_schema(data, Options(bag_table=bag_table, encoding=encoding)))
