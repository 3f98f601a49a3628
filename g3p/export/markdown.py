"""The model as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable, Sequence

from g3p.export.outline import Block, Heading, Table, outline
from g3p.models.model import Model
from g3p.rules.printing import visible
from g3p.rules.tree import Rule

_SPECIAL = re.compile(r"[\\`*\[\]|$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def to_markdown(model: Model) -> str:
    return "\n\n".join(map(_block, outline(model, alternatives=True))) + "\n"


def escape(text: str) -> str:
    """Text that stays plain in a paragraph or a table cell."""
    return html.escape(_SPECIAL.sub(r"\\\g<0>", visible(text)), quote=False)


def table(header: Sequence[str], rows: Iterable[Sequence[str | Rule]], align: str) -> str:
    """A table of unescaped cells. `align` has an `l` or an `r` for each column."""
    ruler = ["---:" if side == "r" else ":---" for side in align]
    lines = [map(escape, header), ruler, *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _block(block: Block) -> str:
    match block:
        case Rule():
            return (
                f"```text\n{block}\n```"  # a rule is one line that starts with IF, so it cannot end the fence
            )
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Table(header, rows):
            return table(header, rows, "r" * (len(header) - 1) + ("l" if block.has_rules else "r"))
    return escape(block)


def _cell(cell: str | Rule) -> str:
    if isinstance(cell, str):
        return escape(cell)
    text = str(cell).replace("|", r"\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{text}{fence}"
