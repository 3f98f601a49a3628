"""The model as plain text, which is also rules.txt. Everything but rules and their points is a comment."""

import textwrap

from g3p.export.outline import Block, Heading, outline
from g3p.models.model import Model
from g3p.models.rule import RuleModel
from g3p.models.wording import Table, aligned
from g3p.rules.printing import visible
from g3p.rules.tree import Rule

_WIDTH = 110


def to_text(model: Model) -> str:
    if isinstance(model, RuleModel):
        return f"{model.rule}\n"
    return "\n".join(map(_block, outline(model, fronts=False))).lstrip() + "\n"


def _block(block: Block) -> str:
    match block:
        case Rule():
            return str(block)
        case Heading(text):
            return f"\n# {visible(text)}"
        case Table(_, header, rows, has_rules=rules):
            if rules:
                header, rows = (*header[:2], header[-1]), [(*row[:2], f"IF {row[-1]}") for row in rows]
            first, *rest = aligned([header, *rows], ragged=rules)
            return "\n".join(["", f"# {first}", *(("  " if rules else "# ") + line for line in rest), ""])
    return textwrap.fill(
        visible(block), _WIDTH, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )
