"""The commands that work on data alone: `inspect`, `schema`, `cases` and `convert`."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import click

from g3p.cli.options import DATA_OPTIONS, Reading, budget_options, data_options, option, stacked, write_out
from g3p.data.options import LAYOUT, Options
from g3p.errors import listing, notice
from g3p.large.budget import Budget

SHOWN_CATEGORIES = 6
SHOWN_CHARACTERS = 50
_FORMATS = click.Choice(["csv", "tsv", "parquet", "arff"])
_FOR_CASES = ("bag", "time", "time_unit", "schema", "date_order", "nominal", "numeric", "text", "missing")

_FACTS = {  # by the key in `inspect`'s JSON: its title, and how its value is written
    "bag_column": ("Bag column", "{}"),
    "label_column": ("Label column", "{}"),
    "time_column": ("Time column", "{}"),
    "as_of": ("As of", "{0[min]} to {0[max]}"),
    "bags": ("Cases", "{:,}"),
    "ids": ("Ids", "{:,}"),
    "empty_bags": ("Cases with no rows", "{:,}"),
    "weighted": ("Weights", "yes"),
    "instances": ("Rows", "{:,}"),
    "bag_sizes": ("Rows per case", "{0[min]:,} to {0[max]:,}, median {0[median]:,g}"),
    "numeric_label": ("Numeric label", "{0[min]:g} to {0[max]:g}, median {0[median]:g}"),
}

Line = tuple[str, ...]


@click.command()
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@budget_options
@data_options
def inspect(data: str, as_json: bool, budget: Budget, reading: Reading) -> None:
    """Show how DATA is read: its layout, cases, classes and columns.

    DATA is a file in any format that g3p reads, a folder or a glob of them, or - for standard input. With
    --schema it is a database, and each link's match rate and what each table contributes are shown too.
    """
    from g3p.data.inspection import describe

    if reading.is_large(data, budget):
        from g3p.large.passes import describe_parts

        with reading.watching(), reading.in_parts(data, budget) as found:
            about = describe_parts(*found)
    else:
        about = describe(reading.understand(data))
    sections = (list(section(about)) for section in (_facts, _links, _paths, _columns))
    tables = (_aligned(lines) for lines in sections if lines[1:])
    click.echo(json.dumps(about, indent=2) if as_json else "\n\n".join(tables))


def _facts(about: dict[str, Any]) -> Iterator[Line]:
    from g3p.data.ids import REASONS

    for choice, value in about["layout"].items():
        shown = value if choice in ("format", "encoding") else repr(value)
        yield choice.capitalize(), (f"line {value}" if value else "none") if choice == "header" else shown
    for key, (title, form) in _FACTS.items():
        yield title, form.format(about[key]) if about[key] else "none"
    for reason, count in about["rows_left_out"].items():
        yield "Rows left out", f"{count:,} {REASONS[reason]}"
    for label, count in about["classes"].items():
        yield "Class", f"{label}: {count:,}{' (positive)' * (label == about['positive'])}"


def _links(about: dict[str, Any]) -> Iterator[Line]:
    yield "Link", "Rows with a key", "Matched"
    for link in about.get("links", ()):
        yield link["link"], f"{link['rows']:,}", _share(link["matched"], link["rows"])


def _paths(about: dict[str, Any]) -> Iterator[Line]:
    yield "Path", "Time", "Cases reached", "Rows", "Mean per case", "Left out as too late"
    for path in about.get("tables", ()):
        rows = ["a lookup", "", ""]
        if "rows" in path:
            rows = [f"{path['rows']:,}", f"{path['mean']:,.1f}", f"{path['from_as_of']:,}"]
        yield path["name"], path["time"] or "none", _share(path["cases"], about["bags"]), *rows


def _share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{part * 1000 // whole / 10:g}%" if whole else ""


def _columns(about: dict[str, Any]) -> Iterator[Line]:
    yield "Column", "Type", "Missing", "Values"
    for column in about["columns"]:
        kind, values = column["type"], ""
        if kind == "nominal":
            kind = "identifier" if column.get("identifier") else "categorical"
            values = listing(column["levels"], SHOWN_CATEGORIES)
        elif kind == "text":
            values = listing(textwrap.shorten(each, SHOWN_CHARACTERS) for each in column["examples"][:1])
        elif column["min"] is not None:
            form = "{min:.6g} to {max:.6g}" if kind == "numeric" else "{min} to {max}"
            values = f"{form.format(**column)} {column.get('unit', '')}"
        kind += ", feature" if column["name"] in about["own_columns"] else ""
        yield column["name"], kind, f"{column['missing']:,}", values
    for name, reason in about["set_aside"].items():
        yield name, "excluded", "", reason


def _aligned(lines: Sequence[Line]) -> str:
    # A name with a line break or an escape code must not move the terminal's cursor.
    values = [[value if value.isprintable() else repr(value) for value in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*values, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in values)


@click.command(short_help="Draft a schema for a database.")
@click.argument("data")
@stacked(DATA_OPTIONS["bag_table"], DATA_OPTIONS["encoding"])
def schema(data: str, **options: Any) -> None:
    """Write a draft of DATA's schema to stdout, from its declared foreign keys, its names and its values.

    DATA is a folder with a file or folder for each table, a workbook, a SQLite or DuckDB file, or a
    PostgreSQL URL. Read the draft before you give it to --schema.
    """
    from g3p.data.database.draft import draft_schema

    write_out(draft_schema(data, Options(**options)))


@click.command()
@click.argument("data")
@option("--label RULE", "A condition or a value, such as 'NO row IN THE NEXT 60 DAYS'. Omit it for predict.")
@option("--as-of TIMES", "When each case is judged: a,b,c. By default, as late as possible.", multiple=True)
@option("--every LENGTH", "An interval such as '30 DAYS', from one --as-of to any second, or over the data.")
@option("--where RULE", "Who is eligible, such as 'SOME row IN THE LAST 90 DAYS'.")
@option("--until TIME", "Up to when the data is complete. By default, its last row.")
@click.option("-o", "--output", metavar="FILE", help="A CSV, TSV or Parquet file.  [default: CSV on stdout]")
@stacked(*(DATA_OPTIONS[name] for name in (*_FOR_CASES, *LAYOUT)))
def cases(data: str, as_of: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Make a bag table from raw rows: a case for each id and as-of, with a label from its future."""
    from g3p.data.writing import format_of, write_frame
    from g3p.rules.labels import make_cases

    if (format := format_of(output or "-")) == "arff":
        raise click.UsageError("A bag table is written as CSV, TSV or Parquet, not as ARFF.")
    _refuse_losses([output] if output else [], {"DATA": data})
    made = make_cases(data, as_of=[each for given in as_of for each in given.split(",")] or None, **options)
    for time, group in made.groupby("as_of"):
        numeric = "label" in made and made["label"].dtype.kind in "if"
        mean = f", with a mean label of {group['label'].mean():.4g}" if numeric else ""
        notice(f"{str(time).removesuffix(' 00:00:00')}: {len(group):,} cases{mean}")
    write_frame(made, output or "-", format)
    if output:
        notice(f"Wrote {output}. Give it as the --bag-table, with --as-of as_of.")


@click.command()
@click.argument("data")
@click.argument("output")
@option("--format", "If OUTPUT's suffix does not tell it.", type=_FORMATS)
@option("--typed", "Write a table for a database: every row once, with its own names and real types.")
@option("--bag-table-output FILE", "Write the bag table here, in the same way. Implies --typed.")
@option("--like MODEL", "Read the data as this saved model does. Implies --typed.")
@data_options
def convert(data: str, output: str, format: str | None, reading: Reading, **typed: Any) -> None:
    """Write DATA as CSV, TSV, Parquet or Weka's relational ARFF.

    OUTPUT may end in .gz, .bz2 or .xz, or be - for standard output. Columns named by --ignore are left out.
    """
    from g3p.data.inspection import announce
    from g3p.data.writing import format_of, typed_tables, write, write_frame
    from g3p.models.storage import load_model

    options, outputs = reading.options, [output, *filter(None, [typed["bag_table_output"]])]
    if options.schema is not None:
        raise click.UsageError("convert writes one table. Name it in place of --schema, as in bank.db#trans.")
    formats = [format_of(each, format) for each in outputs]
    _refuse_losses(outputs, {"DATA": data, "the bag table": options.bag_table})
    if not any(typed.values()):
        bags, y, _ = reading.understand(data)
        announce(data, bags, y)
        write(bags, y, output, formats[0])
    elif "arff" in formats:
        raise click.UsageError("A typed table is written as Parquet, CSV or TSV, not as ARFF.")
    elif (len(outputs) == 1) != (options.bag_table is None):
        raise click.UsageError("For typed tables, give --bag-table and --bag-table-output together.")
    else:
        with reading.watching():
            frames = typed_tables(data, options, typed["like"] and load_model(typed["like"]))
        for frame, target, chosen in zip(frames, outputs, formats, strict=True):
            write_frame(frame, target, chosen)
    if files := [each for each in outputs if each != "-"]:
        notice(f"Wrote {' and '.join(files)}.")


def _refuse_losses(outputs: list[str], inputs: dict[str, str | None]) -> None:
    if len({Path(each).resolve() for each in outputs}) < len(outputs):
        raise click.UsageError("The rows and the bag table need a file each. Choose another OUTPUT.")
    for output, (role, source) in product(map(Path, outputs), inputs.items()):
        if source and output.exists() and Path(source).exists() and output.samefile(source):
            raise click.UsageError(f"{output} is {role} itself, which would be lost. Choose another file.")
