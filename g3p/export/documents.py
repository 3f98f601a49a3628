"""A model as a document for people to read: plain text, Markdown or LaTeX."""

import html
import json
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from g3p.models import card_text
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
_LATEX_COMMANDS = {char: f"\\{char}" for char in "#$%&_{}"} | {
    "[": "{[}",  # after a line break, these two would be read as its options
    "*": "{*}",
    '"': r"\texttt{\char34}",
}
_LATEX_TEXT = {"\\": "backslash", "^": "asciicircum", "~": "asciitilde", "`": "asciigrave"}
_LATEX_TEXT |= {"'": "quotesingle", "<": "less", ">": "greater", "|": "bar"}
_LATEX_MATHS = {"±": r"\pm", "×": r"\times", "−": "-", "≤": r"\le", "≥": r"\ge"}
_LATEX_COMMANDS |= {char: rf"\text{name}{{}}" for char, name in _LATEX_TEXT.items()}
_LATEX_COMMANDS |= {char: rf"\ensuremath{{{sign}}}" for char, sign in _LATEX_MATHS.items()}
_IN_T1 = "łŁœŒıđĐ–—‘’“”€"
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


class Heading(NamedTuple):
    text: str
    level: int = 1


_Rows = Iterable[Sequence[str]]
Block = Heading | Table | Rule | str  # a str is a paragraph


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
        tables = [said.table, said.totals]
        if model.candidates and (front := front_listing(model)):
            rows = [("* " * (n == front.marked) + row[0], *row[1:]) for n, row in enumerate(front.rows)]
            tables.append(replace(front, rows=rows))
        for table in filter(None, tables):
            yield from (f"{table.title}:", table, table.note)


def to_text(model: Model) -> str:
    """The model as in rules.txt. The text of a rule or a card parses back to the same model."""
    if isinstance(members_of(model)[0], ConceptModel):
        return "\n".join(line for block in outline(model) for line in _text_block(block)).lstrip() + "\n"
    return "\n\n".join("\n".join(lines) for lines in _paragraphs(model) if lines) + "\n"


def _paragraphs(model: Model) -> Iterator[list[str]]:
    """The rules or cards come first, then their performance, and last the line that only g3p reads."""
    yield _comment(*warnings_of(model))
    members: Any = [model]
    if isinstance(model, OneVsRestModel):
        members, said = model.standing_alone, describe(model)
        yield _comment(f"{said.title}.", *said.sentences)
    for each in members:
        if isinstance(each, RuleModel):
            rule, notes = each.rule, alone_notes(each)
            yield rule_lines(rule, notes=notes) if notes or len(str(rule)) > _WIDTH else [str(rule)]
            continue
        title, *statements = card_text.paragraphs(each, each is not model)
        yield from (title + _comment(*card_text.introduction(each, each is not model)), *statements)
        yield _text_block(card_text.totals_table(each)) if each.classes else []
        note = card_text.bands_table(each).note
        yield _comment(*how_to_read(each), note, card_text.training_sentence(each))
    yield _comment(*estimate_sentences(model))
    if not isinstance(members[0], RuleModel):
        check = card_text.check(model)
        yield [
            f"# Comments describe the card as written (check {check}). Edits make them stale.",
            "# `g3p score` tests an edited card, and `g3p refit` fits it again. They read data by this line:",
            f"Data: {visible(json.dumps(card_text.data_of(model), ensure_ascii=False))}",
        ]


def _text_block(block: Block) -> list[str]:
    match block:
        case Rule():
            return [str(block)]
        case Heading(text):
            return ["", *_comment(text)]
        case Table():
            return [f"# {line}" for line in aligned([block.header, *block.rows], ragged=False)]
    return _comment(block)


def _comment(*sentences: str | None) -> list[str]:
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
        first, *rest = _cells(self, header, rows, rules)
        ruler = ["---:" if side == "r" else ":---" for side in align]
        return "\n".join(f"| {' | '.join(line)} |" for line in [first, ruler, *rest])

    def code(self, rule: str) -> str:
        fence = "`" * (1 + max(map(len, re.findall("`+", rule)), default=0))
        return fence + rule.replace("|", r"\|") + fence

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


class Latex:
    """A LaTeX document, whose body can be pasted into a paper."""

    def document(self, model: Model) -> str:
        return "\n\n".join([_LATEX_PREAMBLE, *map(self._block, outline(model)), "\\end{document}\n"])

    def escape(self, text: str) -> str:
        """Return text that stays plain, and that any engine compiles."""
        escaped = "".join(map(self._character, visible(text)))
        return re.sub(r"([-, ])(?=\1)", r"\1{}", escaped)  # no ligatures, and no spaces run together

    def table(
        self, header: Sequence[str], rows: _Rows, align: str, long: bool = False, rules: bool = False
    ) -> str:
        """`align` is LaTeX's column specification. With `rules`, the last column is set as code."""
        first, *rest = (" & ".join(row) + r" \\" for row in _cells(self, header, rows, rules))
        kind, rule = ("longtable", r"\hline\endhead") if long else ("tabular", r"\hline")
        lines = [r"\hline", first, rule, *rest, r"\hline"]
        return "\n".join([rf"\begin{{{kind}}}{{{align}}}", *lines, rf"\end{{{kind}}}"])

    def code(self, rule: str) -> str:
        return rf"{{\raggedright\ttfamily\small\frenchspacing {self.escape(rule)}\par}}"

    def _block(self, block: Block) -> str:
        match block:
            case Rule():
                return f"\\begin{{quote}}\n{self.code(str(block))}\n\\end{{quote}}"
            case Heading(text, level):
                return rf"\{'sub' * (level - 1)}section*{{{self.escape(text)}}}"
            case Table(_, header, rows, has_rules=rules):
                narrow = len(header) - 1
                last = rf"p{{{max(0.96 - 0.12 * narrow, 0.3):.2f}\linewidth}}" if rules else "r"
                texts = [rf"p{{{share}\linewidth}}" for share in (0.38, 0.22)[: block.texts]]
                align = "".join(texts) + "r" * (narrow - len(texts)) + last
                return self.table(header, rows, align, long=True, rules=rules)
        return self.escape(block)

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


def _cells(markup: Markdown | Latex, header: Sequence[str], rows: _Rows, rules: bool) -> list[list[str]]:
    escape, escape_last = markup.escape, markup.code if rules else markup.escape
    return [list(map(escape, header)), *([*map(escape, most), escape_last(last)] for *most, last in rows)]


markdown, latex = Markdown(), Latex()
