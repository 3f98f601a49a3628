"""`g3p report`: the HTML page for a saved model on new data."""

import logging
from pathlib import Path
from typing import Any

import click

from g3p.cli.data_options import Reading, data_options
from g3p.cli.model_options import open_model, pick_option
from g3p.cli.own_files import check_replaceable
from g3p.cli.run_options import figures_option, test_rows_option, test_source
from g3p.records import replace

logger = logging.getLogger(__name__)


@click.command("report")
@click.argument("model_path", metavar="MODEL")
@click.argument("data", required=False)
@click.option(
    "--test",
    type=click.Path(exists=True, dir_okay=False),
    help="Labelled data that the model has not seen, when DATA is its training data. With --bag-table, "
    "a second bag table.",
)
@test_rows_option
@pick_option
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="report.html",
    help="The page to write, or a folder for report.html.",
)
@figures_option
@data_options
def command(
    model_path: str,
    data: str | None,
    test: str | None,
    test_rows: str | None,
    pick: str | None,
    out: Path,
    figures: str | None,
    reading: Reading,
) -> None:
    """Write one HTML page on how MODEL does on the labelled DATA.

    MODEL is a run's folder or its model.json. Without DATA, the page shows what the model itself holds.
    """
    from g3p.cli.data_options import load_for_model
    from g3p.files import write_text
    from g3p.report.page import evidence_from, page_html
    from g3p.report.saving import save_marked
    from g3p.report.subject import columns_shown
    from g3p.rules.printing import visible

    model = open_model(model_path, pick)
    page = out if out.suffix.lower() in (".html", ".htm") and not out.is_dir() else out / "report.html"
    check_replaceable(page)

    def keep(name: str, figure: Any) -> None:
        file = page.with_name(f"{page.stem}-figures") / f"{name}.{figures}"
        check_replaceable(file)
        save_marked(figure, file)

    def load(rows: str, bag_table: Any) -> tuple[object, object]:
        given = replace(reading, keywords={**reading.keywords, "bag_table": bag_table})
        dataset = load_for_model(rows, model, given, need_labels=True, needed=columns_shown(model))
        return dataset.bags, dataset.y

    source = test_source(data, test, test_rows, reading)
    first = None if data is None else load(data, reading.options.bag_table)
    evidence = evidence_from(model, first, source and load(*source))
    if evidence.training and test is None:
        logger.info(
            "%s gives exactly the model's training counts, so it is shown as training data.",
            reading.options.bag_table or data,
        )
    page.parent.mkdir(parents=True, exist_ok=True)
    named = {"Model": model_path, "Data": data, "Test data": test}
    facts = {name: visible(source) for name, source in named.items() if source}
    write_text(page, page_html(evidence, facts, keep if figures else None))
    click.echo(page)
