"""The model as plain text, which is also rules.txt. A rule's text and a card's parse back."""

import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, assert_never

from g3p.export.outline import Block, Heading, closing, outline
from g3p.models import card_description as cards
from g3p.models import card_text
from g3p.models.concept import ConceptModel
from g3p.models.description import describe, how_to_read
from g3p.models.model import Model
from g3p.models.numeric_card import NumericCardModel
from g3p.models.one_vs_rest import OneVsRestModel, members_of
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.models.wording import Table, aligned, alone_notes
from g3p.rules.layout import rule_lines
from g3p.rules.printing import visible
from g3p.rules.tree import Rule
from g3p.tasks.lookup import estimate_warning

_WIDTH = 100
_Paragraph = list[str]


def to_text(model: Model) -> str:
    first = members_of(model)[0]
    match first:
        case ScorecardModel() | NumericCardModel():
            paragraphs = _cards(model)
        case RuleModel():
            paragraphs = _rules(model)
        case ConceptModel():
            return "\n".join(line for block in outline(model) for line in _block(block)).lstrip() + "\n"
        case _:
            assert_never(first)
    warning = _comment(estimate_warning(model.origin.held_out))
    return "\n\n".join("\n".join(lines) for lines in (warning, *paragraphs) if lines) + "\n"


def _rules(model: Model) -> Iterator[_Paragraph]:
    if isinstance(model, OneVsRestModel):
        yield _contest(model)
    for member in _members(model):
        rule, notes = member.rule, alone_notes(member)
        yield rule_lines(rule, notes=notes) if notes or len(str(rule)) > _WIDTH else [str(rule)]
    yield _comment(*closing(model))


def _cards(model: Model) -> Iterator[_Paragraph]:
    """First what a person works the card by, then how well it did, and last what only g3p needs."""
    member = isinstance(model, OneVsRestModel)
    if isinstance(model, OneVsRestModel):
        yield _contest(model)
    for card in _members(model):
        advice = _comment(
            None if member else cards.one_answer(card), cards.working(card) if card.items else None
        )
        yield [card_text.title_line(card, member=member), *advice]
        listed, link = card_text.item_lines(card), card_text.link_lines(card, member=member)
        if isinstance(card, ScorecardModel):
            yield from (listed, link, _table(cards.totals_table(card)))
        else:
            yield from (link, listed)
        if card.items:
            yield _comment(cards.size_sentence(card), *how_to_read(card), cards.training_sentence(card))
        if card.items and (lines := cards.lines_table(card)).note:
            yield _comment(lines.note) + _rows([row[:1] + row[2:-1] for row in [lines.header, *lines.rows]])
    yield _comment(*closing(model))
    yield [
        f"# Comments describe the card as written (check {card_text.check(model)}). Edits make them stale.",
        "# `g3p score` tests an edited card, and `g3p refit` fits it again. They read data by this line:",
        card_text.data_line(model),
    ]


def _members(model: Model) -> Iterable[Any]:
    return model.standing_alone if isinstance(model, OneVsRestModel) else [model]


def _contest(model: OneVsRestModel) -> _Paragraph:
    said = describe(model)
    return _comment(f"{said.title}.", *said.sentences)


def _block(block: Block) -> _Paragraph:
    match block:
        case Rule():
            return [str(block)]
        case Heading(text):
            return ["", *_comment(text)]
        case Table():
            return _table(block)
    return _comment(block)


def _table(table: Table) -> _Paragraph:
    return _rows([table.header, *table.rows])


def _rows(rows: list[tuple[str, ...]]) -> _Paragraph:
    return [f"# {line}" for line in aligned(rows, ragged=False)]


def _comment(*sentences: str | None) -> _Paragraph:
    text = visible(" ".join(filter(None, sentences)))
    return textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)
