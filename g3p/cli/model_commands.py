"""The commands that use a saved model: `predict`, `explain`, `score`, `report` and `export`."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from g3p.cli import options as shared
from g3p.cli.options import Reading, budget_options, data_options, open_model, option, write_out
from g3p.errors import DataError, notice
from g3p.files import check_replaceable, write_text
from g3p.large.budget import Budget

# Of text that names no file, these tell a rule from a mistyped path, so that each gets the right error.
_LIKE_A_RULE = re.compile(r"[<>=≤≥≠]|\S\s+\S+\s+\S")
_LIKE_A_PATH = re.compile(r"[^\s\"']*[/\\]\S*|[^<>=]*\.(json|txt)")


def _top(text: str) -> int | float:
    with suppress(ValueError):
        return int(text) if text.isdecimal() else float(text.replace("%", "e-2"))
    raise click.BadParameter(f"{text!r} is neither a count such as 500 nor a share such as 10%.")


@click.command("predict", short_help="Predict each case's label with a saved model.")
@click.argument("model")
@click.argument("data")
@option("--top N|SHARE", "List only so many of the highest cases, or a share such as 10%, ranked.", type=_top)
@option("--reasons N", "Add a card's top N reasons for each case.", 0)
@option("--points", "Add the value and the points of each of a card's variables.")
@option("--rows", "Predict each row on its own instead.")
@shared.pick_option
@shared.scale_option
@budget_options
@data_options
def predict(model: str, top: Any, rows: bool, reasons: int, points: bool, **given: Any) -> None:
    """Write MODEL's prediction for each case of DATA to stdout, as CSV. DATA needs no labels."""
    from g3p.arrays import pd
    from g3p.models.predictions import predict_rows, predictions, top_of

    if rows and (reasons or points):
        raise click.UsageError("--reasons and --points are for cases, so they cannot go with --rows.")
    opened = open_model(model, given.pop("pick"), given.pop("scale"))
    answer = predict_rows if rows else partial(predictions, reasons=reasons, points=points)
    tables: Any = _answers(opened, answer, **given)
    if top is not None:
        first, *others = tables
        tables = [top_of(opened, pd.concat([first, *others]) if others else first, top)]
    _write_csv(tables)


@click.command("explain", short_help="Show the rows behind each prediction.")
@click.argument("model")
@click.argument("data")
@option("--detail", "One line for each row and each rule that it counts for.")
@shared.pick_option
@budget_options
@data_options
def explain(model: str, data: str, detail: bool, pick: str | None, budget: Budget, reading: Reading) -> None:
    """Write to stdout, as CSV, why MODEL predicts what it does for each case of DATA.

    Each line has the rows that caused the prediction and their values; for a negative, the nearest miss and
    the comparison that it failed.
    """
    from g3p.explaining.explanations import explain

    opened = open_model(model, pick)
    jobs = 1 if reading.is_large(data, budget, opened) else budget.jobs
    _write_csv(_answers(opened, partial(explain, detail=detail, jobs=jobs), data, reading, budget))


def _answers(model: Any, answer: Any, data: str, reading: Reading, budget: Budget) -> Iterator[Any]:
    """Consecutive tables, each of which `answer` makes from the model and some cases."""
    if not reading.is_large(data, budget, model):
        yield answer(model, reading.for_model(data, model).bags)
        return
    from g3p.large.passes import answer_parts

    with reading.in_parts(data, budget, model) as found:
        with reading.watching():  # all parts are answered before the first line is written
            first = list(islice(tables := answer_parts(*found, model, answer), 1))
        yield from chain(first, tables)


def _write_csv(tables: Iterable[Any]) -> None:
    from g3p.export.spreadsheet import safe_csv

    for place, table in enumerate(tables):
        write_out(safe_csv(table, header=not place))


@click.command("score", short_help="Score a saved model, or a rule typed by hand, on labelled data.")
@click.argument("model_or_rule")
@click.argument("data")
@option("--json", "Print the figures as JSON.")
@shared.pick_option
@budget_options
@data_options
def score(model_or_rule: str, data: str, pick: Any, budget: Budget, reading: Reading, **form: bool) -> None:
    """Show the confusion counts on DATA, their confidence intervals, and what each comparison contributes.

    MODEL_OR_RULE is a run's folder, its model.json, a .txt file that holds a card or one rule, or a
    rule in quotes:

        g3p score 'SOME row HAS f36 <= -94 AND f163 > 150' musk1.csv
    """
    from g3p.explaining.score import score
    from g3p.rules.binding import coded_columns

    if (rule := _typed_rule(model_or_rule)) and pick is not None:
        raise click.UsageError("--pick chooses among a model's rules, so it cannot go with a typed rule.")
    model: Any = None if rule else open_model(model_or_rule, pick)
    if rule:
        reading = reading.but(nominal=(*reading.options.nominal, *coded_columns(rule)), preferred=rule.then)
    if reading.is_large(data, budget, model):
        from g3p.large.passes import score_parts

        with reading.watching(), reading.in_parts(data, budget, model) as found:
            result = score_parts(*found, rule or model)
    else:
        given = reading.labelled(data) if rule else reading.for_model(data, model, need_labels=True)
        result = score(rule or model, given.bags, given.y, positive=reading.options.positive)
    write_out(f"{json.dumps(result.to_dict(), indent=1) if form['json'] else result}\n")


def _typed_rule(argument: str) -> Any:
    """The rule that the argument spells or whose file it names; None if it names a model."""
    from g3p.models.card_text import is_card

    path, exists = Path(argument), os.path.exists(argument)  # noqa: PTH110  # pathlib raises on a long rule
    if exists and (path.suffix.lower() != ".txt" or is_card(path.read_text("utf-8", errors="replace"))):
        return None
    if not exists and (_LIKE_A_PATH.fullmatch(argument) or not _LIKE_A_RULE.search(argument)):
        return None
    from g3p.rules.parsing import parse_rule, read_rule

    return read_rule(path) if exists else parse_rule(argument)


@click.command("report")
@click.argument("model_path", metavar="MODEL")
@click.argument("data", required=False)
@option("--test FILE", "Unseen labelled data, when DATA is the training data; or a second bag table.")
@shared.test_rows_option
@shared.pick_option
@option("--out PATH", "The page to write, or a folder for report.html.", "report.html")
@shared.report_options
@data_options
def report(model_path: str, data: Any, test: Any, out: Path, reading: Reading, **more: Any) -> None:
    """Write one HTML page on how MODEL does on DATA, or on its drift if it has no labels.

    MODEL is a run's folder or its model.json. Without DATA, the page shows what the model itself holds.
    """
    from g3p.report.figures import Painter
    from g3p.report.page import page_html
    from g3p.report.results import results_on
    from g3p.rules.printing import visible

    model, by = open_model(model_path, more["pick"]), more["by"]
    page = out if out.suffix.lower() in (".html", ".htm") and not out.is_dir() else out / "report.html"
    check_replaceable(page)

    def load(rows: str, bag_table: Any) -> tuple[object, object]:
        extra = [name for name in by if name not in {each.name for each in model.schema}]
        read = partial(reading.but(extra, bag_table=bag_table).for_model, rows, model)
        dataset = read()
        if dataset.y is None and dataset.bags.reading.get("label"):  # some cases lack one, and are left out
            with suppress(DataError):
                dataset = read(need_labels=True)
        if dataset.y is None:
            notice(f"{bag_table or rows} has no labels that the model knows, so this reports on drift.")
        return dataset.bags, dataset.y

    source = reading.test_source(data, test, more["test_rows"])
    first = None if data is None else load(data, reading.options.bag_table)
    results = results_on(model, first, source and load(*source), by, more["question"])
    if results.training and test is None:
        notice("The data gives exactly the stored training counts, so it is shown as training data.")
    page.parent.mkdir(parents=True, exist_ok=True)
    named = {"Model": model_path, "Data": data, "Test data": test}
    facts = {name: visible(source) for name, source in named.items() if source}
    painter = Painter(folder=page.with_name(f"{page.stem}-figures"), suffix=more["figures"])
    write_text(page, page_html(results, facts, painter))
    click.echo(page)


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
@shared.pick_option
@shared.scale_option
def export(model: str, format: str, pick: str | None, scale: tuple[float, ...], **options: Any) -> None:
    """Write MODEL, a run's folder or its model.json, to stdout in another form."""
    from g3p.export import formats

    write_out(formats.export(open_model(model, pick, scale), format.lower(), **options))
