"""Mine rules that a person can read from multi-instance data.

The names in `__all__`, and those in `g3p.report.__all__`, are the public interface; all else is private.
Each name is imported on first use, so `import g3p` loads no numba, scikit-learn or matplotlib.
"""

# ruff: noqa: F401  # the imports are for type checkers and editors
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from g3p.data.bags import Bags
    from g3p.data.reading import musk1, read
    from g3p.errors import DataError, G3PError, G3PWarning, GrammarError, ModelError, RuleError
    from g3p.evaluation.bag_summary import BagSummary
    from g3p.evaluation.comparison import Comparison
    from g3p.evaluation.splits import EntityKFold, TimeSplit
    from g3p.evaluation.study import compare
    from g3p.explaining.score import Score, score
    from g3p.learners.estimators import (
        ConceptClassifier,
        RuleClassifier,
        ScorecardClassifier,
        ScorecardRegressor,
        load,
    )
    from g3p.rules.conditions import Rule
    from g3p.rules.labels import make_cases
    from g3p.rules.parsing import parse_rule
    from g3p.search.checkpoint import Checkpoint

_NAMES = {
    "data.bags": ["Bags"],
    "data.reading": ["musk1", "read"],
    "errors": ["DataError", "G3PError", "G3PWarning", "GrammarError", "ModelError", "RuleError"],
    "evaluation.bag_summary": ["BagSummary"],
    "evaluation.comparison": ["Comparison"],
    "evaluation.splits": ["EntityKFold", "TimeSplit"],
    "evaluation.study": ["compare"],
    "explaining.score": ["Score", "score"],
    "learners.estimators": [
        "ConceptClassifier",
        "RuleClassifier",
        "ScorecardClassifier",
        "ScorecardRegressor",
        "load",
    ],
    "rules.conditions": ["Rule"],
    "rules.labels": ["make_cases"],
    "rules.parsing": ["parse_rule"],
    "search.checkpoint": ["Checkpoint"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'g3p' has no attribute {name!r}")
    return getattr(importlib.import_module(f"g3p.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
