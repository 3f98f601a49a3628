"""A run's result on stdout: as tables and words, or as JSON."""

import json
import math
import shutil
import sys
import textwrap
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from g3p.models.concept import ConceptModel
from g3p.models.description import Description, describe
from g3p.models.one_vs_rest import members_of
from g3p.models.rule import RuleModel
from g3p.models.wording import Table, aligned
from g3p.report.scoring import Evidence
from g3p.report.subject import best_by_size
from g3p.report.tables import Result, front_table, performance_table, results
from g3p.rules.printing import label_text

_MOST_FRONT_ROWS = 25
_MOST_SHORT_RULES = 4
_MOST_CONCEPTS = 10
_PROSE_WIDTH = 100
_TOTAL_WIDTH = 13


def print_result(evidence: Evidence) -> None:
    """The answer comes last, where it stays on the screen."""
    model, said = evidence.model, describe(evidence.model)
    if isinstance(model, RuleModel) and model.front:
        _table(_thinned(front_table(model, evidence.tested(model)), model), wrap=False)
    if isinstance(model, ConceptModel) and said.table and len(said.table.rows) > _MOST_CONCEPTS:
        note = f"These are the {_MOST_CONCEPTS} weightiest; rules.txt has them all. {said.table.note}"
        said = replace(said, table=replace(said.table, rows=said.table.rows[:_MOST_CONCEPTS], note=note))
    _statement(said)
    if said.table and not said.table.has_rules:
        _prose("rules.txt has each class's list.")
    if performance := performance_table(model, results(evidence)):
        if len(model.classes) == 2:
            title = f"{performance.title} (the positive class is {label_text(model.classes[1])})"
            performance = replace(performance, title=title)
        _table(performance)
    if model.origin.interrupted:
        _prose("The run was stopped early. This is the best that it had found.")


def print_json(evidence: Evidence, folder: Path) -> None:
    model, found = evidence.model, {each.kind: each for each in results(evidence)}
    rules = [str(rule) for member in members_of(model) for rule in member.rules]
    estimate = model.origin.held_out
    document = {
        "rule": "\n".join(rules),
        "rules": rules,
        "size": model.size,
        "classes": model.classes,
        "positive": model.classes[1] if len(model.classes) == 2 else None,
        "training_accuracy": found["training"].confusion.accuracy,
        "held_out_accuracy": estimate and estimate.accuracy,
        "training": _figures(found["training"]),
        "held_out": estimate and _figures(found["held-out"]) | asdict(estimate),
        "test": _figures(found["test"]) if "test" in found else None,
        "seed": model.origin.seed,
        "interrupted": model.origin.interrupted,
        "out": str(folder),
    }
    click.echo(json.dumps(document, indent=1))


def _figures(result: Result) -> dict[str, Any]:
    rates = {name.lower().replace(" ", "_"): rate for name, rate in result.rates.items()}
    known = {name: None if math.isnan(rate) else rate for name, rate in rates.items()}
    return {"bags": result.confusion.cases, **known, "confusion": result.confusion.cells}


def _thinned(table: Table, model: RuleModel) -> Table:
    """The chosen rule, rules from all along the front, and the best of the shortest."""
    along = np.linspace(0, len(model.front) - 1, _MOST_FRONT_ROWS).round().astype(int).tolist()
    chosen = [] if table.marked is None else [table.marked]
    kept = sorted({*chosen, *along, *best_by_size(model)[:_MOST_SHORT_RULES]})
    note = table.note
    if len(kept) < len(table.rows):
        note += f" Shown here: {len(kept)} of the {len(table.rows)} rules in report.html."
    marked = kept.index(chosen[0]) if chosen else None
    return replace(table, rows=[table.rows[place] for place in kept], marked=marked, note=note)


def _statement(said: Description) -> None:
    _heading(said.title)
    if said.rule:
        click.secho(f"\n  {said.rule}\n", fg="cyan")  # on one line, so that it can be copied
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
    if not table.has_rules:
        first = max(len(row[0]) for row in rows)
        rows = [(row[0].ljust(first), *row[1:]) for row in rows]
    for place, (line, row) in enumerate(zip(aligned(rows, ragged=table.has_rules), rows, strict=True), -1):
        chosen = place == table.marked
        line = ("* " if chosen else "  ") + line
        if table.has_rules and sys.stdout.isatty():
            line = _fitted(line, len(line) - len(row[-1]), wrap)
        click.secho(line, bold=chosen or None, dim=place < 0 or None)
    _prose(table.note)


def _fitted(line: str, rule_start: int, wrap: bool) -> str:
    width = shutil.get_terminal_size().columns
    if not wrap:
        return line if len(line) <= width else line[: width - 3] + "..."
    figures, beside = line[:rule_start], rule_start < width // 2
    indent = " " * (rule_start if beside else 7)
    rule = textwrap.fill(
        line[rule_start:], width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )
    return figures + rule.lstrip() if beside else f"{figures.rstrip()}\n{rule}"


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _prose(text: str) -> None:
    if text:
        click.echo(textwrap.fill(text, _prose_width(), break_on_hyphens=False))


def _prose_width() -> int:
    return min(shutil.get_terminal_size((_PROSE_WIDTH, 0)).columns, _PROSE_WIDTH)
