"""Mine rules that a person can read from multi-instance data.

The names in `__all__`, and those in `g3p.report.__all__`, are the public interface; all else is private.
Each name is imported on first use, so `import g3p` loads no numba, scikit-learn or matplotlib.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from g3p.data.bags import Bags
    from g3p.data.reading import read
    from g3p.data.samples import musk1
    from g3p.errors import DataError, G3PError, G3PWarning, GrammarError, ModelError, RuleError
    from g3p.evaluation.bag_summary import BagSummary
    from g3p.evaluation.comparison import Comparison
    from g3p.evaluation.splits import EntityKFold, TimeSplit
    from g3p.evaluation.study import compare
    from g3p.explaining.score import Score, score
    from g3p.learners.concept import ConceptClassifier
    from g3p.learners.rule import RuleClassifier
    from g3p.learners.saved_models import load
    from g3p.learners.scorecard import ScorecardClassifier, ScorecardRegressor
    from g3p.rules.conditions import Rule
    from g3p.rules.labels import make_cases
    from g3p.rules.parsing import parse_rule
    from g3p.search.checkpoint import Checkpoint

__all__ = [
    "BagSummary",
    "Bags",
    "Checkpoint",
    "Comparison",
    "ConceptClassifier",
    "DataError",
    "EntityKFold",
    "G3PError",
    "G3PWarning",
    "GrammarError",
    "ModelError",
    "Rule",
    "RuleClassifier",
    "RuleError",
    "Score",
    "ScorecardClassifier",
    "ScorecardRegressor",
    "TimeSplit",
    "compare",
    "load",
    "make_cases",
    "musk1",
    "parse_rule",
    "read",
    "score",
]

_HOMES = {
    "BagSummary": "evaluation.bag_summary",
    "Bags": "data.bags",
    "Checkpoint": "search.checkpoint",
    "Comparison": "evaluation.comparison",
    "ConceptClassifier": "learners.concept",
    "DataError": "errors",
    "EntityKFold": "evaluation.splits",
    "G3PError": "errors",
    "G3PWarning": "errors",
    "GrammarError": "errors",
    "ModelError": "errors",
    "Rule": "rules.conditions",
    "RuleClassifier": "learners.rule",
    "RuleError": "errors",
    "Score": "explaining.score",
    "ScorecardClassifier": "learners.scorecard",
    "ScorecardRegressor": "learners.scorecard",
    "TimeSplit": "evaluation.splits",
    "compare": "evaluation.study",
    "load": "learners.saved_models",
    "make_cases": "rules.labels",
    "musk1": "data.samples",
    "parse_rule": "rules.parsing",
    "read": "data.reading",
    "score": "explaining.score",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'g3p' has no attribute {name!r}")
    return getattr(importlib.import_module(f"g3p.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
