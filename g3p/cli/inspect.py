"""`g3p inspect`: show what was understood of a data set."""

import json
import logging
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import click

from g3p.cli.data_options import Reading, data_options
from g3p.cli.shared_options import budget_options, in_parts, is_large
from g3p.large.budget import Budget

SHOWN_CATEGORIES = 6
SHOWN_CHARACTERS = 50


@click.command("inspect")
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@budget_options
@data_options
def command(data: str, as_json: bool, budget: Budget, reading: Reading) -> None:
    """Show how DATA is read: its layout, cases, classes and columns.

    DATA is a file in any format that g3p reads, a folder or a glob of them, or - for standard input. With
    --schema it is a database, and each link's match rate and what each table contributes are shown too.
    """
    from g3p.data.inspection import describe

    logging.getLogger("g3p").setLevel(logging.DEBUG)  # other commands keep quiet about what is routine
    if is_large(data, reading, budget):
        from g3p.large.passes import describe_parts

        with reading.watching(), in_parts(data, reading, budget) as found:
            about = describe_parts(*found)
    else:
        about = describe(reading.understand(data))
    if as_json:
        click.echo(json.dumps(about, indent=2))
    else:
        sections = (list(section(about)) for section in (_facts, _links, _tables, _columns))
        click.echo("\n\n".join("\n".join(_aligned(rows)) for rows in sections if rows[1:]))


def _facts(about: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    from g3p.data.grouping import REASONS

    for choice, value in about["layout"].items():
        if choice == "header":
            yield "Header", f"line {value}" if value else "none"
        else:
            yield choice.capitalize(), value if choice in ("format", "encoding") else repr(value)
    yield "Bag column", about["bag_column"] or "none: each row stands alone"
    yield "Label column", about["label_column"] or "none"
    if about["time_column"]:
        yield from [("Time column", about["time_column"])] * ("tables" not in about)
        yield "As of", _as_of(about["as_of"]) if about["as_of"] else "none: every row counts"
    remarks = {
        f"of {about['ids']:,} ids": about["ids"] < about["bags"],
        f"{about['empty_bags']:,} with no rows": about["empty_bags"],
        "with weights": about["weighted"],
    }
    yield "Cases", ", ".join([f"{about['bags']:,}", *filter(remarks.get, remarks)])
    yield "Rows", f"{about['instances']:,}"
    for place, (reason, count) in enumerate(about["rows_left_out"].items()):
        yield "" if place else "Rows left out", f"{count:,} {REASONS[reason]}"
    yield "Rows per case", "{min:,} to {max:,}, median {median:,g}".format(**about["bag_sizes"])
    yield "Columns of the rows", f"{about['attributes'] - len(about['own_columns']):,}"
    if about["own_columns"]:
        yield "Features of the cases", f"{len(about['own_columns']):,}"
    if about["numeric_label"]:
        yield "Label", "a number from {min:g} to {max:g}, median {median:g}".format(**about["numeric_label"])
    for place, (label, count) in enumerate(about["classes"].items()):
        role = " (positive)" if label == about["positive"] else ""
        yield "" if place else "Cases per class", f"{label}: {count:,}{role}"
    if len(about["classes"]) == 1:
        yield "", "only one class, and learning needs two"


def _as_of(about: dict[str, Any]) -> str:
    span = " to ".join(dict.fromkeys([about["min"], about["max"]]))
    return f"{about['column']}: {span}" if about["column"] else span


def _links(about: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    yield "Link", "Rows with a key", "Matched"
    for link in about.get("links", ()):
        yield link["link"], f"{link['rows']:,}", _share(link["matched"], link["rows"])


def _tables(about: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    yield "Path", "Time", "Cases reached", "Rows", "Mean per case", "Left out as too late"
    for table in about.get("tables", ()):
        rows = ["a lookup", "", ""]
        if "rows" in table:
            rows = [f"{table['rows']:,}", f"{table['mean']:,.1f}", f"{table['from_as_of']:,}"]
        yield table["name"], table["time"] or "none", _share(table["cases"], about["bags"]), *rows


def _share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{part * 1000 // whole / 10:g}%" if whole else ""


def _columns(about: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    from g3p.data.table import listing

    yield "Column", "Type", "Missing", "Values"
    for column in about["columns"]:
        if column["type"] == "nominal":
            values = listing(column["levels"], SHOWN_CATEGORIES)
        elif column["type"] == "text":
            examples = [
                textwrap.shorten(text, SHOWN_CHARACTERS, placeholder="…") for text in column["examples"]
            ]
            more = " or more" * column.get("at_least", False)
            values = f"{column['distinct']:,}{more} distinct, such as {listing(examples[:1])}"
        elif column["min"] is None:
            values = ""
        elif column["type"] == "numeric":
            values = "{min:.6g} to {max:.6g}".format(**column)
        else:
            values = f"{column['min']} to {column['max']} {column.get('unit', '')}"
        yield (
            column["name"],
            ("identifier" if column.get("identifier") else column["type"].replace("nominal", "categorical"))
            + ", feature" * (column["name"] in about["own_columns"]),
            f"{column['missing']:,}",
            values,
        )
    for name, reason in about["set_aside"].items():
        yield name, "excluded", "", reason


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    # A name with a line break or an escape code must not move the terminal's cursor.
    values = [[value if value.isprintable() else repr(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*values, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in values)
