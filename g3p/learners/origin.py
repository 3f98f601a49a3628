"""What a model records of the run that made it."""

import math
import os
import platform
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from g3p.rules.conditions import Rule

_PACKAGES = ("g3p", "deap", "numpy", "numba", "scikit-learn", "pandas")


def settings_of(estimator: BaseEstimator) -> dict[str, Any]:
    """The parameters, ready for JSON. One that is an estimator becomes its class's name and its own."""
    return {name: _plain(value) for name, value in estimator.get_params(deep=False).items()}


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: _version(name) for name in _PACKAGES}}


_version = cache(version)


def _plain(value: Any) -> Any:
    match value:
        case BaseEstimator():
            return {"estimator": type(value).__name__, "settings": settings_of(value)}
        case dict():
            return {str(key): _plain(each) for key, each in value.items()}
        case list() | tuple() | np.ndarray():
            return [_plain(each) for each in value]
        case np.generic():
            return _plain(value.item())
        case float() if not math.isfinite(value):
            return str(value)  # JSON has no such number
        case Rule() | os.PathLike():
            return str(value)
        case str() | int() | float():
            return value
    return None  # a random generator, whose draw is kept as the seed
