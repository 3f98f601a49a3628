"""Diverse Density: the algorithms of Foulds & Frank (2010), as scikit-learn classifiers of bags.

The names in `__all__` are the public interface; every submodule is private.
"""

from dd.boosting import BoostedDD
from dd.estimators import EMDD, PWDD, MaxDD, QuickDD
from dd.maron import make_maron

__all__ = ["EMDD", "PWDD", "BoostedDD", "MaxDD", "QuickDD", "make_maron"]
