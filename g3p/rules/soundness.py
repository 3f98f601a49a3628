"""Former names, until their last callers have moved."""

from typing import Any

from g3p.rules.node import MAX_NESTING, Node  # noqa: F401
from g3p.rules.row_tests import NominalTerm, NumericTerm


def node_fault(node: Any) -> str | None:
    return node.fault() if isinstance(node, Node | NumericTerm | NominalTerm) else None
