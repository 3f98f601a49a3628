"""A model's description and figures, as the blocks that the Markdown and LaTeX exports each set."""

from collections.abc import Iterator
from dataclasses import dataclass

from g3p.models.assessment import estimate_sentences, estimate_warning
from g3p.models.concept import ConceptModel
from g3p.models.description import describe
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel
from g3p.models.picking import front_table
from g3p.models.rule import RuleModel
from g3p.models.wording import Table, percent, unit
from g3p.rules.tree import Rule


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


Block = Heading | Table | Rule | str  # a str is a paragraph


def outline(model: Model, *, fronts: bool = True) -> Iterator[Block]:
    heading, *rest = _described(model, fronts, level=1)
    yield from filter(None, [heading, estimate_warning(model.origin.held_out), *rest])
    yield from estimate_sentences(model.origin.held_out)
    if model.origin.interrupted:
        yield "The run was stopped early. This is the best that it had found."


def _described(model: Model, fronts: bool, level: int) -> Iterator[Block | None]:
    said = describe(model, member=level > 1)
    yield from (Heading(said.title, level), said.rule, " ".join(said.sentences))
    if isinstance(model, OneVsRestModel):
        yield from (block for member in model.members for block in _described(member, fronts, level + 1))
    elif isinstance(model, ConceptModel) and (table := said.table):  # a summary is too long for a cell
        yield from (Table("", table.header[:-1], [row[:-1] for row in table.rows]), table.note)
        for number, rule in enumerate(model.rules, 1):
            yield from (Heading(f"Concept {number}", level + 1), rule)
    else:
        for table in filter(None, [said.table, said.totals, _front(model) if fronts else None]):
            yield from (f"{table.title}:", table, table.note)


def _front(model: Model) -> Table | None:
    if not isinstance(model, RuleModel) or not model.front:
        return None
    rows = [
        (f"{'* ' * line.chosen}{line.Index}", percent(line.sensitivity), percent(line.specificity), line.rule)
        for line in front_table(model).itertuples()
    ]
    note = f"A star marks the rule above. The figures are from the training {unit(model)}s, which flatter it."
    return Table("The front", ("Index", "Sens.", "Spec.", "Rule"), rows, note, True)
