"""Diverse Density: the algorithms of Foulds & Frank (2010), as scikit-learn classifiers of bags.

The names in `__all__` are the public interface; every submodule is private. Each name is imported on first
use, so the rule for the positive class costs no numba or scikit-learn.
"""

import importlib
from typing import TYPE_CHECKING, Any

from dd.labels import label_key, positive_class

if TYPE_CHECKING:
    from dd.base import DiverseDensity
    from dd.boosting import BoostedDD
    from dd.estimators import EMDD, PWDD, MaxDD, QuickDD
    from dd.finder import ConceptFinder, ShortConcept
    from dd.jit import kernel
    from dd.maron import make_maron

__all__ = [
    "EMDD",
    "PWDD",
    "BoostedDD",
    "ConceptFinder",
    "DiverseDensity",
    "MaxDD",
    "QuickDD",
    "ShortConcept",
    "kernel",
    "label_key",
    "make_maron",
    "positive_class",
]


def __getattr__(name: str) -> Any:
    for home in ("jit", "estimators", "boosting", "finder", "maron") if name in __all__ else ():
        if hasattr(module := importlib.import_module(f"dd.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'dd' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
