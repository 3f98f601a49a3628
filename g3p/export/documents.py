"""A model as a document for people to read: plain text, Markdown or LaTeX."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, assert_never

from g3p.models import card_text
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.description import describe, estimate_sentences, front_listing, how_to_read, warnings_of
from g3p.models.model import Model, OneVsRestModel, RuleModel, members_of
from g3p.models.wording import Table, aligned, alone_notes
from g3p.records import replace
from g3p.rules.conditions import Rule
from g3p.rules.printing import rule_lines, visible

_WIDTH = 100
_LATEX_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=25mm]{geometry}
\usepackage{longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\begin{document}"""
_LATEX_SECTIONS = {1: "section", 2: "subsection", 3: "subsubsection"}
_LATEX_COMMANDS = {char: f"\\{char}" for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",  # after a line break, these two would be read as its options
    "*": "{*}",
    "±": r"\ensuremath{\pm}",
    "×": r"\ensuremath{\times}",
    "−": r"\ensuremath{-}",
    "≤": r"\ensuremath{\le}",
    "≥": r"\ensuremath{\ge}",
}
_IN_T1 = "łŁœŒıđĐ–—‘’“”€"
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


Block = Heading | Table | Rule | str  # a str is a paragraph
_Paragraph = list[str]
_Rows = Iterable[Sequence[str]]


def outline(model: Model) -> Iterator[Block]:
    """The model's description and figures, as blocks that each kind of document formats in its own way."""
    yield from filter(None, [*warnings_of(model), *_described(model, 1), *estimate_sentences(model)])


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
    table = front_listing(model)
    return replace(table, rows=[("* " * (n == table.marked) + a, *b) for n, (a, *b) in enumerate(table.rows)])


def to_text(model: Model) -> str:
    """The model as in rules.txt. The text of a rule or a card parses back to the same model."""
    first = members_of(model)[0]
    match first:
        case ScorecardModel() | NumericCardModel():
            paragraphs = _card_paragraphs(model)
        case RuleModel():
            paragraphs = _rule_paragraphs(model)
        case ConceptModel():
            return "\n".join(line for block in outline(model) for line in _text_block(block)).lstrip() + "\n"
        case _:
            assert_never(first)
    warning = _comment(*warnings_of(model))
    return "\n\n".join("\n".join(lines) for lines in (warning, *paragraphs) if lines) + "\n"


def _rule_paragraphs(model: Model) -> Iterator[_Paragraph]:
    if isinstance(model, OneVsRestModel):
        yield _classes_comment(model)
    for member in _members(model):
        rule, notes = member.rule, alone_notes(member)
        yield rule_lines(rule, notes=notes) if notes or len(str(rule)) > _WIDTH else [str(rule)]
    yield _comment(*estimate_sentences(model))


def _card_paragraphs(model: Model) -> Iterator[_Paragraph]:
    """The card comes first, then its performance, and last the line that only g3p reads."""
    member = isinstance(model, OneVsRestModel)
    if isinstance(model, OneVsRestModel):
        yield _classes_comment(model)
    for card in _members(model):
        title, *statements = card_text.paragraphs(card, member)
        yield from (title + _comment(*card_text.introduction(card, member)), *statements)
        yield _text_table(card_text.totals_table(card)) if card.classes else []
        yield _comment(
            *how_to_read(card), card_text.bands_table(card).note, card_text.training_sentence(card)
        )
    yield _comment(*estimate_sentences(model))
    yield [
        f"# Comments describe the card as written (check {card_text.check(model)}). Edits make them stale.",
        "# `g3p score` tests an edited card, and `g3p refit` fits it again. They read data by this line:",
        card_text.data_line(model),
    ]


def _members(model: Model) -> Iterable[Any]:
    return model.standing_alone if isinstance(model, OneVsRestModel) else [model]


def _classes_comment(model: OneVsRestModel) -> _Paragraph:
    said = describe(model)
    return _comment(f"{said.title}.", *said.sentences)


def _text_block(block: Block) -> _Paragraph:
    match block:
        case Rule():
            return [str(block)]
        case Heading(text):
            return ["", *_comment(text)]
        case Table():
            return _text_table(block)
    return _comment(block)


def _text_table(table: Table) -> _Paragraph:
    return [f"# {line}" for line in aligned([table.header, *table.rows], ragged=False)]


def _comment(*sentences: str | None) -> _Paragraph:
    text = visible(" ".join(filter(None, sentences)))
    return textwrap.wrap(text, _WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)


class Markdown:
    """GitHub-flavoured Markdown."""

    def document(self, model: Model) -> str:
        return "\n\n".join(map(self._block, outline(model))) + "\n"

    def escape(self, text: str) -> str:
        """Return text that stays plain in a paragraph or a table."""
        return html.escape(_MARKDOWN_SPECIAL.sub(r"\\\g<0>", visible(text)), quote=False)

    def table(self, header: Sequence[str], rows: _Rows, align: str, *, rules: bool = False) -> str:
        """`align` has an `l` or an `r` for each column. With `rules`, the last column is set as code."""
        first, *rest = _escaped_rows(header, rows, self.escape, self._code if rules else self.escape)
        ruler = ["---:" if side == "r" else ":---" for side in align]
        return "\n".join(f"| {' | '.join(line)} |" for line in [first, ruler, *rest])

    def _block(self, block: Block) -> str:
        match block:
            case Rule():  # it is one line that starts with IF, so it cannot end the fence
                return f"```text\n{block}\n```"
            case Heading(text, level):
                return f"{'#' * level} {self.escape(text)}"
            case Table(_, header, rows, has_rules=rules):
                align = ("l" * block.texts).ljust(len(header) - 1, "r") + ("l" if rules else "r")
                return self.table(header, rows, align, rules=rules)
        return self.escape(block)

    def _code(self, rule: str) -> str:
        text = rule.replace("|", r"\|")
        fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
        return f"{fence}{text}{fence}"


class Latex:
    """A LaTeX document, whose body can be pasted into a paper."""

    def document(self, model: Model) -> str:
        return "\n\n".join([_LATEX_PREAMBLE, *map(self._block, outline(model)), "\\end{document}\n"])

    def escape(self, text: str) -> str:
        """Return text that stays plain, and that any engine compiles."""
        escaped = "".join(map(self._character, visible(text)))
        return re.sub(r"([-, ])(?=\1)", r"\1{}", escaped)  # no ligatures, and no spaces run together

    def table(
        self, header: Sequence[str], rows: _Rows, align: str, *, long: bool = False, rules: bool = False
    ) -> str:
        """`align` is LaTeX's column specification. With `rules`, the last column is set as code."""
        escaped = _escaped_rows(header, rows, self.escape, self._code if rules else self.escape)
        first, *rest = (" & ".join(row) + r" \\" for row in escaped)
        kind, rule = ("longtable", r"\hline\endhead") if long else ("tabular", r"\hline")
        lines = [
            rf"\begin{{{kind}}}{{{align}}}",
            r"\hline",
            first,
            rule,
            *rest,
            r"\hline",
            rf"\end{{{kind}}}",
        ]
        return "\n".join(lines)

    def _block(self, block: Block) -> str:
        match block:
            case Rule():
                return f"\\begin{{quote}}\n{self._code(str(block))}\n\\end{{quote}}"
            case Heading(text, level):
                return rf"\{_LATEX_SECTIONS[level]}*{{{self.escape(text)}}}"
            case Table(_, header, rows, has_rules=rules):
                narrow = len(header) - 1
                last = rf"p{{{max(0.96 - 0.12 * narrow, 0.3):.2f}\linewidth}}" if rules else "r"
                texts = [rf"p{{{share}\linewidth}}" for share in (0.38, 0.22)[: block.texts]]
                align = "".join(texts) + "r" * (narrow - len(texts)) + last
                return self.table(header, rows, align, long=True, rules=rules)
        return self.escape(block)

    def _code(self, rule: str) -> str:
        return rf"{{\raggedright\ttfamily\small\frenchspacing {self.escape(rule)}\par}}"

    def _character(self, char: str) -> str:
        if char in _LATEX_COMMANDS:
            return _LATEX_COMMANDS[char]
        if char in _GREEK:
            name = unicodedata.name(char).split()[-1].lower().replace("lamda", "lambda")
            return rf"\ensuremath{{\{name.capitalize() if char.isupper() else name}}}"
        accented = ord(char) < 0x180 and unicodedata.normalize("NFD", char) != char
        if ord(char) < 0x100 or accented or char in _IN_T1:
            return char
        return rf"\ifdefined\Umathchar {char}\else{{[}}U+{ord(char):04X}]\fi{{}}"


def _escaped_rows(
    header: Sequence[str], rows: _Rows, escape: Callable[[str], str], escape_last: Callable[[str], str]
) -> list[list[str]]:
    return [list(map(escape, header)), *([*map(escape, most), escape_last(last)] for *most, last in rows)]


markdown, latex = Markdown(), Latex()
