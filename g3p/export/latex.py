"""The model as a LaTeX document, whose body can be pasted into a paper."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from g3p.export.outline import Block, Heading, Table, outline
from g3p.models.model import Model
from g3p.rules.printing import visible
from g3p.rules.tree import Rule

_PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=25mm]{geometry}
\usepackage{longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\begin{document}"""
_SECTIONS = {1: "section", 2: "subsection", 3: "subsubsection"}
_COMMANDS = {char: f"\\{char}" for char in "#$%&_{}"} | {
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


def to_latex(model: Model) -> str:
    return "\n\n".join([_PREAMBLE, *map(_block, outline(model, alternatives=True)), "\\end{document}\n"])


def escape(text: str) -> str:
    """Text that stays plain, and that any engine compiles."""
    escaped = "".join(map(_character, visible(text)))
    return re.sub(r"([-, ])(?=\1)", r"\1{}", escaped)  # no ligatures, and no spaces run together


def table(
    header: Sequence[str], rows: Iterable[Sequence[str | Rule]], align: str, environment: str = "tabular"
) -> str:
    """A table of unescaped cells. `align` is LaTeX's column specification."""
    first, *rest = (" & ".join(map(_cell, row)) + r" \\" for row in [header, *rows])
    head = [r"\hline", first, r"\hline\endhead" if environment == "longtable" else r"\hline"]
    return "\n".join(
        [rf"\begin{{{environment}}}{{{align}}}", *head, *rest, r"\hline", rf"\end{{{environment}}}"]
    )


def _block(block: Block) -> str:
    match block:
        case Rule():
            return f"\\begin{{quote}}\n{_cell(block)}\n\\end{{quote}}"
        case Heading(text, level):
            return rf"\{_SECTIONS[level]}*{{{escape(text)}}}"
        case Table(header, rows):
            narrow = len(header) - 1
            last = rf"p{{{0.96 - 0.11 * narrow:.2f}\linewidth}}" if block.has_rules else "r"
            return table(header, rows, "r" * narrow + last, "longtable")
    return escape(block)


def _cell(cell: str | Rule) -> str:
    if isinstance(cell, str):
        return escape(cell)
    return rf"{{\raggedright\ttfamily\small\frenchspacing {escape(str(cell))}\par}}"


def _character(char: str) -> str:
    if char in _COMMANDS:
        return _COMMANDS[char]
    if char in _GREEK:
        name = unicodedata.name(char).split()[-1].lower().replace("lamda", "lambda")
        return rf"\ensuremath{{\{name.capitalize() if char.isupper() else name}}}"
    accented = ord(char) < 0x180 and unicodedata.normalize("NFD", char) != char
    if ord(char) < 0x100 or accented or char in _IN_T1:
        return char
    return rf"\ifdefined\Umathchar {char}\else{{[}}U+{ord(char):04X}]\fi{{}}"  # pdfLaTeX has no such glyph
