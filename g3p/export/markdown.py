"""The model as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable, Sequence

from g3p.export.outline import Block, Heading, outline
from g3p.models.model import Model
from g3p.models.wording import Table
from g3p.rules.conditions import Rule
from g3p.rules.printing import visible

_SPECIAL = re.compile(r"[\\`*\[\]|$~#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def to_markdown(model: Model) -> str:
    return "\n\n".join(map(_block, outline(model))) + "\n"


def escape(text: str) -> str:
    """Text that stays plain in a paragraph or a table cell."""
    return html.escape(_SPECIAL.sub(r"\\\g<0>", visible(text)), quote=False)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str, *, rules: bool = False) -> str:
    """A table of unescaped cells. `align` has an `l` or an `r` for each column. `rules` end the rows."""
    ruler = ["---:" if side == "r" else ":---" for side in align]
    lines = [
        map(escape, header),
        ruler,
        *([*map(escape, most), (_code if rules else escape)(last)] for *most, last in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _block(block: Block) -> str:
    match block:
        case Rule():
            return (
                f"```text\n{block}\n```"  # a rule is one line that starts with IF, so it cannot end the fence
            )
        case Heading(text, level):
            return f"{'#' * level} {escape(text)}"
        case Table(_, header, rows, has_rules=rules):
            return table(header, rows, "r" * (len(header) - 1) + ("l" if rules else "r"), rules=rules)
    return escape(block)


def _code(rule: str) -> str:
    text = rule.replace("|", r"\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{text}{fence}"
