"""Mine rules that a person can read from multi-instance data.

The names in `__all__` are the public interface; every submodule is private. Each name is imported on first
use, so `import g3p` loads no numba, scikit-learn or matplotlib.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from g3p.data.bags import Bags
    from g3p.errors import DataError, G3PError, G3PWarning, GrammarError, ModelError, RuleError
    from g3p.rules.tree import Rule

_HOMES = {
    "Bags": "data.bags",
    "read": "data.reading",
    "Rule": "rules.tree",
    "parse_rule": "rules.parsing",
    "RuleClassifier": "learners.rule",
    "ConceptClassifier": "learners.concept",
    "ScorecardClassifier": "learners.scorecard",
    "load": "learners.loading",
    "DataError": "errors",
    "G3PError": "errors",
    "G3PWarning": "errors",
    "GrammarError": "errors",
    "ModelError": "errors",
    "RuleError": "errors",
}

__all__ = ["Bags", "DataError", "G3PError", "G3PWarning", "GrammarError", "ModelError", "Rule", "RuleError"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'g3p' has no attribute {name!r}")
    return getattr(importlib.import_module(f"g3p.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
