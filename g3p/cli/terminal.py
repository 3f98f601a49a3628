"""A run's result on stdout: as tables and words, or as JSON."""

import json
import math
import shutil
import textwrap
from pathlib import Path
from typing import Any

import click
import numpy as np
import rich.table
from rich.console import Console
from rich.text import Text

from g3p.metrics.counts import Metrics
from g3p.models.card_model import NumericCardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.description import describe, front_listing, warnings_of
from g3p.models.model import members_of
from g3p.models.wording import Table, alone_notes
from g3p.records import replace
from g3p.report.results import Results
from g3p.report.tables import headline, performance_table
from g3p.report.validation import leaks
from g3p.rules.printing import rule_lines
from g3p.tasks import task_of

_FRONT_ROWS, _SHORT_RULES, _MOST_CONCEPTS, _MOST_LEAKS = 7, 2, 5, 3
_WIDTH = 100  # of prose, and of tables in a file or a pipe


def print_result(results: Results) -> None:
    """The model, its results and a short front. The report has the rest."""
    model, said = results.model, describe(results.model)
    for warning in warnings_of(model):
        _prose(warning, bold=True)
    _prose(said.title, bold=True, gap=True)
    if said.rule:
        notes, width = alone_notes(model), _width()
        fits = not notes and len(str(said.rule)) + 2 <= width
        room = width - 20 - max(map(len, notes), default=0)  # beside the indents and the comments
        for line in [str(said.rule)] if fits else rule_lines(said.rule, room, notes):
            wrapped = textwrap.fill(f"  {line}", width, subsequent_indent=" " * 8, break_on_hyphens=False)
            click.secho(wrapped, fg="cyan")
    if table := said.table:
        if isinstance(model, ConceptModel):
            header, *rows = ((*row[:3], row[-1]) for row in (table.header, *table.rows[:_MOST_CONCEPTS]))
            table = replace(table, header=header, rows=rows, note="rules.txt has them all, in full.")
        _table(table)
    _prose(" ".join(said.sentences))
    if performance := performance_table(results):
        _prose(headline(results), bold=True, gap=True)
        _table(performance)
    if len(model.candidates) > 1:
        front = front_listing(model)
        _prose(front.title, bold=True, gap=True)
        _table(_thinned(front, model), cut=True)
    for leak in leaks(results)[:_MOST_LEAKS]:
        _prose(f"Possible leakage: {leak}", gap=True)


def print_json(results: Results, folder: Path) -> None:
    model, found = results.model, {kind: _figures(each) for kind, each in results.metrics.items()}
    rules = [str(rule) for member in members_of(model) for rule in member.rules]
    for notice in *warnings_of(model), *leaks(results):
        click.echo(notice, err=True)
    if estimate := model.origin.held_out:
        found["held-out"] |= {name: getattr(estimate, name) for name in ("folds", "p_value", "columns")}
    document = {
        "better_than_guessing": estimate and estimate.better_than_guessing,
        "rule": "\n".join(rules),
        "rules": rules,
        "size": model.size,
        "classes": model.classes,
        "positive": model.classes[1] if len(model.classes) == 2 else None,
        **{
            f"{kind.replace('-', '_')}_{name}": found.get(kind, {}).get(name)
            for name in ("accuracy", *task_of(model).HEADLINE)
            for kind in ("training", "held-out")
        },
        "training": found["training"],
        "held_out": found.get("held-out"),
        "test": found.get("test"),
        **({"interval": model.interval} if isinstance(model, NumericCardModel) else {}),
        "seed": model.origin.seed,
        "interrupted": model.origin.interrupted,
        "out": str(folder),
    }
    click.echo(json.dumps(document, indent=1))


def _figures(result: Metrics) -> dict[str, Any]:
    known = {name: None if math.isnan(figure) else figure for name, figure in result.figures.items()}
    confusion = {"confusion": result.confusion.cells} if result.confusion else {}
    return {"bags": result.cases, **known, **confusion}


def _thinned(table: Table, model: Any) -> Table:
    """The chosen one, others from all along the front, and the best of the shortest rules."""
    along = np.linspace(0, len(model.front) - 1, _FRONT_ROWS).round().astype(int).tolist()
    wanted = {model.chosen, *along, *getattr(model, "best_by_size", ())[:_SHORT_RULES]}
    kept = [place for place, row in enumerate(table.rows) if int(row[0]) in wanted]
    note = "--pick INDEX takes another, and report.html lists them all."
    marked = None if table.marked is None else kept.index(table.marked)
    return replace(table, rows=[table.rows[place] for place in kept], marked=marked, note=note)


def _table(table: Table, *, cut: bool = False) -> None:
    """Words wrap to the terminal's width, but a rule may be `cut` short instead."""
    grid = rich.table.Table(box=None, header_style="dim", padding=(0, 0, 0, 2), expand=table.has_rules)
    for place, name in enumerate(table.header):
        if table.has_rules and place == len(table.header) - 1:
            grid.add_column(Text(name), ratio=1, no_wrap=cut, overflow="ellipsis" if cut else "fold")
        elif place < table.texts:
            grid.add_column(Text(name), overflow="fold")
        else:  # a long heading takes two lines
            width = max(map(len, [*name.split(), *(row[place] for row in table.rows)]))
            grid.add_column(Text(name), justify="right", width=width + 2 * (not place))
    for place, (first, *rest) in enumerate(table.rows):
        chosen = place == table.marked
        grid.add_row(*map(Text, ("* " * chosen + first, *rest)), style="bold" if chosen else None)
    console = Console(width=shutil.get_terminal_size((_WIDTH, 0)).columns)
    with console.capture() as captured:
        console.print(grid)
    click.echo("\n".join(map(str.rstrip, captured.get().splitlines())))
    if table.texts < 2:  # a card's columns speak for themselves
        _prose(table.note)


def _prose(text: str, *, bold: bool | None = None, gap: bool = False) -> None:
    if text:
        click.secho("\n" * gap + textwrap.fill(text, _width(), break_on_hyphens=False), bold=bold)


def _width() -> int:
    return min(shutil.get_terminal_size((_WIDTH, 0)).columns, _WIDTH)
