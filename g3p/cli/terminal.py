"""A run's result on stdout: as tables and words, or as JSON."""

import json
import math
import shutil
import sys
import textwrap
from itertools import islice
from pathlib import Path
from typing import Any

import click
import numpy as np

from g3p.models.card_model import NumericCardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.description import Description, describe
from g3p.models.model import RuleModel, members_of
from g3p.models.wording import Table, aligned, alone_notes
from g3p.records import replace
from g3p.report.results import Evidence, Result
from g3p.report.tables import advice, bands, front_table, performance_table
from g3p.rules.printing import label_text, rule_lines
from g3p.tasks.lookup import estimate_warning, task_of

_MOST_FRONT_ROWS = 25
_MOST_SHORT_RULES = 4
_MOST_CONCEPTS = 10
_PROSE_WIDTH = 100
_TOTAL_WIDTH = 13
_LEAST_RULE_WIDTH = 20  # with less room beside its figures, a rule of the front goes under them


def print_result(evidence: Evidence) -> None:
    """The answer comes last, where it stays on the screen. A warning against it comes first and last."""
    model, said = evidence.model, describe(evidence.model)
    warning = estimate_warning(model.origin.held_out)
    _prose(warning or "", bold=True)
    if model.candidates:
        _table(_thinned(front_table(evidence, model), evidence), wrap=False)
    if isinstance(model, ConceptModel) and said.table and len(said.table.rows) > _MOST_CONCEPTS:
        note = (
            f"These are the {_MOST_CONCEPTS} with the most weight; rules.txt has them all. {said.table.note}"
        )
        said = replace(said, table=replace(said.table, rows=said.table.rows[:_MOST_CONCEPTS], note=note))
    _statement(said, alone_notes(model))
    if said.table and not (said.table.has_rules or said.table.texts):
        _prose("rules.txt has each class's list.")
    if performance := performance_table(evidence):
        if len(model.classes) == 2:
            title = f"{performance.title} (the positive class is {label_text(model.classes[1])})"
            performance = replace(performance, title=title)
        _table(performance)
    stopped = "The run was stopped early. This is the best that it had found." * model.origin.interrupted
    for paragraph in filter(None, [*advice(evidence), stopped, warning and warning.partition(" On ")[0]]):
        click.echo()
        _prose(paragraph)


def print_json(evidence: Evidence, folder: Path) -> None:
    model, found = evidence.model, {each.kind: _figures(each) for each in evidence.results}
    rules = [str(rule) for member in members_of(model) for rule in member.rules]
    estimate = model.origin.held_out
    if estimate:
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


def _figures(result: Result) -> dict[str, Any]:
    known = {name: None if math.isnan(figure) else figure for name, figure in result.figures.items()}
    confusion = {"confusion": result.confusion.cells} if result.confusion else {}
    return {"bags": result.cases, **known, **confusion}


def _thinned(table: Table, evidence: Evidence) -> Table:
    """The chosen one, others from all along the front, and the best of the shortest rules."""
    model: Any = evidence.model
    along = np.linspace(0, len(model.front) - 1, _MOST_FRONT_ROWS).round().astype(int).tolist()
    short = evidence.short_rules(model)[:_MOST_SHORT_RULES] if isinstance(model, RuleModel) else []
    chosen = [] if table.marked is None else [table.marked]
    kept = sorted({*chosen, *along, *short})
    note = table.note
    if len(kept) < len(table.rows):
        note += f" Shown here: {len(kept)} of the {len(table.rows)} in report.html."
    marked = kept.index(chosen[0]) if chosen else None
    return replace(table, rows=[table.rows[place] for place in kept], marked=marked, note=note)


def _statement(said: Description, notes: list[str]) -> None:
    _heading(said.title)
    if said.rule:
        fits = not notes and len(str(said.rule)) + 2 <= _prose_width()
        lines = [str(said.rule)] if fits else rule_lines(said.rule, notes=notes)
        click.secho(textwrap.indent("\n".join(["", *lines, ""]), "  "), fg="cyan")
    _prose(" ".join(said.sentences))
    if said.table:
        _table(said.table)
    if said.totals:
        _heading(said.totals.title)
        cells = [f"{total}: {probability}" for total, probability in said.totals.rows]
        across = max(1, _prose_width() // _TOTAL_WIDTH - 1)  # "or less" and "or more" make two cells wider
        for start in range(0, len(cells), across):
            click.echo("".join(f"  {cell}".rjust(_TOTAL_WIDTH) for cell in cells[start : start + across]))


def _table(table: Table, *, wrap: bool = True) -> None:
    """On a screen, a long rule is wrapped or else cut. In a file or a pipe it stays whole, on its line."""
    _heading(table.title)
    rows = [table.header, *table.rows]
    if bands(table):
        click.secho(f"  {_band_line(table)}", dim=True)
    elif not table.has_rules:
        first = max(len(row[0]) for row in rows)
        rows = [(row[0].ljust(first), *row[1:]) for row in rows]
    for place, (line, row) in enumerate(
        zip(aligned(rows, ragged=table.has_rules, texts=table.texts), rows, strict=True), -1
    ):
        chosen = place == table.marked
        line = ("* " if chosen else "  ") + line
        if table.has_rules and sys.stdout.isatty():
            line = _fitted(line, len(line) - len(row[-1]), wrap)
        click.secho(line, bold=chosen or None, dim=place < 0 or None)
    _prose(table.note)


def _band_line(table: Table) -> str:
    """Each band's name, ruled out to the width of its columns."""
    widths = (max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True))
    spans = ((band, sum(islice(widths, count)) - 2) for band, count in bands(table))
    return "  ".join(f" {band} ".center(span, "-") if band else " " * span for band, span in spans).rstrip()


def _fitted(line: str, rule_start: int, wrap: bool) -> str:
    width = shutil.get_terminal_size().columns
    if not wrap:
        if rule_start and width - rule_start < _LEAST_RULE_WIDTH:
            return f"{line[:rule_start].rstrip()}\n{_fitted(' ' * 9 + line[rule_start:], 0, False)}"
        return line if len(line) <= width else line[: width - 3] + "..."
    figures, beside = line[:rule_start], rule_start < width // 2
    indent = " " * (rule_start if beside else 7)
    rule = textwrap.fill(
        line[rule_start:], width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    return figures + rule.lstrip() if beside else f"{figures.rstrip()}\n{rule}"


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _prose(text: str, *, bold: bool | None = None) -> None:
    if text:
        click.secho(textwrap.fill(text, _prose_width(), break_on_hyphens=False), bold=bold)


def _prose_width() -> int:
    return min(shutil.get_terminal_size((_PROSE_WIDTH, 0)).columns, _PROSE_WIDTH)
