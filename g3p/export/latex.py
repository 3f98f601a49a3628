"""The model as a LaTeX document, whose body can be pasted into a paper."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from g3p.export.outline import Block, Heading, outline
from g3p.models.model import Model
from g3p.models.wording import Table
from g3p.rules.conditions import Rule
from g3p.rules.printing import visible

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
    return "\n\n".join([_PREAMBLE, *map(_block, outline(model)), "\\end{document}\n"])


def escape(text: str) -> str:
    """Text that stays plain, and that any engine compiles."""
    escaped = "".join(map(_character, visible(text)))
    return re.sub(r"([-, ])(?=\1)", r"\1{}", escaped)  # no ligatures, and no spaces run together


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[str]],
    align: str,
    environment: str = "tabular",
    *,
    rules: bool = False,
) -> str:
    """A table of unescaped cells. `align` is LaTeX's column specification. `rules` end the rows."""
    cells = ([*map(escape, most), (_code if rules else escape)(last)] for *most, last in rows)
    first, *rest = (" & ".join(row) + r" \\" for row in [list(map(escape, header)), *cells])
    head = [r"\hline", first, r"\hline\endhead" if environment == "longtable" else r"\hline"]
    return "\n".join(
        [rf"\begin{{{environment}}}{{{align}}}", *head, *rest, r"\hline", rf"\end{{{environment}}}"]
    )


def _block(block: Block) -> str:
    match block:
        case Rule():
            return f"\\begin{{quote}}\n{_code(str(block))}\n\\end{{quote}}"
        case Heading(text, level):
            return rf"\{_SECTIONS[level]}*{{{escape(text)}}}"
        case Table(_, header, rows, has_rules=rules):
            narrow = len(header) - 1
            last = rf"p{{{max(0.96 - 0.12 * narrow, 0.3):.2f}\linewidth}}" if rules else "r"
            return table(header, rows, "r" * narrow + last, "longtable", rules=rules)
    return escape(block)


def _code(rule: str) -> str:
    return rf"{{\raggedright\ttfamily\small\frenchspacing {escape(rule)}\par}}"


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
