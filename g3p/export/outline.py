"""A model's description and figures, as the blocks that the Markdown and LaTeX exports each set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from g3p.metrics.estimates import amount
from g3p.models.concept import ConceptModel
from g3p.models.description import describe
from g3p.models.front_table import front_table
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.rule import RuleModel
from g3p.models.wording import Table, fraction, percent
from g3p.rules.tree import Rule
from g3p.tasks.lookup import estimate_sentences, estimate_warning

_FRONT_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "size": ("Size", str),
    "sensitivity": ("Sens.", percent),
    "specificity": ("Spec.", percent),
    "held_out_sensitivity": ("Held-out sens.", percent),
    "held_out_specificity": ("Held-out spec.", percent),
    "r2": ("R²", fraction),
    "mae": ("Error", amount),
    "held_out_r2": ("Held-out R²", fraction),
    "held_out_mae": ("Held-out error", amount),
}


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


Block = Heading | Table | Rule | str  # a str is a paragraph


def outline(model: Model) -> Iterator[Block]:
    yield from filter(None, [estimate_warning(model.origin.held_out), *_described(model, 1), *closing(model)])


def closing(model: Model) -> Iterator[str]:
    yield from estimate_sentences(model.origin.held_out)
    if model.origin.interrupted:
        yield "The run was stopped early. This is the best that it had found."


def _described(model: Model, level: int) -> Iterator[Block | None]:
    said = describe(model, member=level > 1)
    yield from (Heading(said.title, level), said.rule, " ".join(said.sentences))
    if isinstance(model, OneVsRestModel):
        yield from (block for member in model.standing_alone for block in _described(member, level + 1))
    elif isinstance(model, ConceptModel) and (table := said.table):  # a summary is too long for a cell
        yield from (Table("", table.header[:-1], [row[:-1] for row in table.rows]), table.note)
        for number, rule in enumerate(model.rules, 1):
            yield from (Heading(f"Concept {number}", level + 1), rule)
    else:
        for table in filter(None, [said.table, said.totals, _front(model)]):
            yield from (f"{table.title}:", table, table.note)


def _front(model: Model) -> Table | None:
    if not model.candidates:
        return None
    front, noun = front_table(model), "rule" if isinstance(model, RuleModel) else "card"
    shown = {name: column for name, column in _FRONT_COLUMNS.items() if name in front}
    columns = [front[name].map(form, na_action="ignore").fillna("n/a") for name, (_, form) in shown.items()]
    marks = [f"{'* ' * chosen}{index}" for index, chosen in front["chosen"].items()]
    header, rows = ("Index", *(title for title, _ in shown.values())), list(zip(marks, *columns, strict=True))
    note = f"A star marks the {noun} above. Figures that are not held out are from training, and flatter it."
    if isinstance(model, RuleModel):
        rows = [(*row, rule) for row, rule in zip(rows, front["rule"], strict=True)]
        return Table("The front", (*header, "Rule"), rows, note, True)
    return Table("The front", header, rows, note)
