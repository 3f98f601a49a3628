"""Models that are too long to read, but that can teach a card."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from g3p.cards.boosting import MOST_ROUNDS, boosted
from g3p.cards.kernel import Singles
from g3p.cards.scout import Scout, has_concept
from g3p.records import replace
from g3p.rules.editing import map_leaves
from g3p.rules.node import Floats
from g3p.rules.tree import Condition
from g3p.tasks.task import Objective

Teacher = Callable[[Floats], Floats]
"""From a weight for each bag, which is 0 where it may not learn, to a score for each on any scale."""

_TREES = 50
_MOST_CELLS, _FEWEST_RANKS = 1_000_000, 300
_RIDGES = np.geomspace(0.03, 100, 8)  # times the total variance of the features
_LEAST_SAVING = 3  # nats


def ranks(scout: Scout, objective: Objective) -> Singles:
    """Bags × features. The simplest rules that differ only in their threshold add up to one feature.

    So a teacher sees whatever the grammar can measure. If that is too much, the most telling stay.
    """
    ladders: dict[Condition, list[int]] = {}
    for number, place in enumerate(scout.simplest.tolist()):
        if not has_concept(condition := scout.pool.conditions[place]):
            ladders.setdefault(map_leaves(condition, _without_threshold), []).append(number)
    gains = scout.simplest_gains(objective, np.full(scout.pool.n_bags, objective.start))
    room = max(_MOST_CELLS // int(np.count_nonzero(objective.weights)), _FEWEST_RANKS)
    kept = sorted(ladders.values(), key=lambda ladder: -gains[ladder].max())[:room]
    features = np.zeros((scout.pool.n_bags, max(len(kept), 1)), np.float32)
    for feature, ladder in zip(features.T, kept, strict=False):
        feature[:] = scout.pool.fired(scout.simplest[ladder]).mean(axis=1)
    return features


def forest(features: Singles, objective: Objective, random: np.random.Generator, weights: Floats) -> Floats:
    trees = ExtraTreesRegressor(_TREES, max_features="sqrt", random_state=random.integers(2**31))
    return objective.score_of(_fitted(trees, features, objective, weights).predict(features))


def ridge(features: Singles, objective: Objective, weights: Floats) -> Floats:
    variance = max(float(features[weights > 0].var(axis=0).sum()), 1e-6)
    model = _fitted(RidgeCV(variance * _RIDGES, gcv_mode="auto"), features, objective, weights)
    return model.predict(features).astype(float)


def boosted_rules(scout: Scout, objective: Objective, weights: Floats) -> Floats:
    """Concepts stay out, since they have seen every label."""
    objective = replace(objective, weights=weights)
    rounds = boosted(scout, objective, _LEAST_SAVING, allowed=lambda rule: not has_concept(rule), rough=True)
    *_, (_, fit) = islice(rounds, 1 + MOST_ROUNDS)
    return fit.scores


def _fitted(model: Any, features: Singles, objective: Objective, weights: Floats) -> Any:
    seen = weights > 0
    return model.fit(features[seen], objective.target[seen], weights[seen] / weights[seen].mean())


def _without_threshold(leaf: Any) -> Condition:
    return replace(leaf, **{bound.field: 0.0 for bound in leaf.bounds}) if leaf.bounds else leaf
