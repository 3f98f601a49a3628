"""`g3p report`: the HTML page for a saved model on new data."""

import logging
from pathlib import Path
from typing import Any

import click

from g3p.cli.data_options import Reading, data_options
from g3p.cli.model_options import open_model, pick_option
from g3p.cli.own_files import check_replaceable
from g3p.cli.run_options import figures_option

logger = logging.getLogger(__name__)


@click.command("report")
@click.argument("model_path", metavar="MODEL")
@click.argument("data", required=False)
@click.option(
    "--test",
    type=click.Path(exists=True, dir_okay=False),
    help="Labelled data that the model has not seen, when DATA is its training data.",
)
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

    def load(source: str | None) -> tuple[object, object] | None:
        if source is None:
            return None
        dataset = load_for_model(source, model, reading, need_labels=True, needed=columns_shown(model))
        return dataset.bags, dataset.y

    evidence = evidence_from(model, load(data), load(test))
    if evidence.training and test is None:
        logger.info("%s gives exactly the model's training counts, so it is shown as training data.", data)
    page.parent.mkdir(parents=True, exist_ok=True)
    named = {"Model": model_path, "Data": data, "Test data": test}
    facts = {name: visible(source) for name, source in named.items() if source}
    write_text(page, page_html(evidence, facts, keep if figures else None))
    click.echo(page)
