"""The model as plain text, which is also rules.txt. Everything but rules and their points is a comment."""

import textwrap

from g3p.export.outline import Block, Heading, Table, outline
from g3p.models.model import Model
from g3p.models.rule import RuleModel
from g3p.models.wording import aligned
from g3p.rules.printing import visible
from g3p.rules.tree import Rule

_WIDTH = 110


def to_text(model: Model) -> str:
    if isinstance(model, RuleModel):
        return f"{model.rule}\n"
    return "\n".join(map(_block, outline(model, alternatives=False))).lstrip() + "\n"


def _block(block: Block) -> str:
    match block:
        case Rule():
            return str(block)
        case Heading(text):
            return f"\n# {visible(text)}"
        case Table(header, rows):
            first, *rest = aligned([header, *([*map(str, row)] for row in rows)], ragged=block.has_rules)
            margin = "  " if block.has_rules else "# "
            return "\n".join(["", f"# {first}", *(margin + line for line in rest), ""])
    return textwrap.fill(
        visible(block), _WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )
