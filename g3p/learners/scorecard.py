"""Boosted rules and concepts as a scorecard, and as a scikit-learn classifier."""

import os
from contextlib import closing
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from g3p.data.bags import Label
from g3p.grammar.loading import load_grammar
from g3p.learners.base import Learner
from g3p.learners.boosting import Booster
from g3p.learners.points import assign_points
from g3p.learners.problem import Problem
from g3p.metrics.counts import Counts
from g3p.models.one_vs_rest import members_of
from g3p.models.scorecard import Item, ScorecardModel
from g3p.rules.evaluate import holds
from g3p.rules.tree import Rule, size
from g3p.search.settings import check_range

_LEAST_ROUNDS, _MOST_RULES = 60, 500


class ScorecardClassifier(Learner):
    """A list of rules worth whole points, whose total gives a probability.

    Parameters
    ----------
    max_rules
        The most rules on the card; with more than two classes, on each class's card.
    grammar
        What the rules may say: a path or a shipped name. Concepts join in if it allows SOME row NEAR one.
    class_weight
        None, "balanced", or a weight for each label. The probabilities are then for the weighted bags.
    positive
        The class that points count towards.
    n_jobs
        Threads that score rules on large data. The result does not depend on it.

    Attributes
    ----------
    rules_, points_
        The rules, and the points of each: above zero for the positive class, below zero against it.
    """

    def __init__(
        self,
        max_rules: int = 60,
        *,
        grammar: str | os.PathLike[str] = "rich",
        class_weight: Any = None,
        positive: Label | None = None,
        random_state: Any = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.max_rules = max_rules
        self.grammar = grammar
        self.class_weight = class_weight
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def rules_(self) -> list[Rule]:
        return [item.rule for item in self._items()]

    @property
    def points_(self) -> list[int]:
        return [int(item.points) for item in self._items()]

    def _items(self) -> list[Item]:
        return [item for card in members_of(self._fitted()) for item in card.items]

    def _check_parameters(self) -> None:
        check_range("max_rules", self.max_rules, Integral, 1, _MOST_RULES)
        load_grammar(self.grammar)

    def _fit_binary(self, problem: Problem) -> ScorecardModel:
        with closing(Booster(problem, load_grammar(self.grammar), effective_n_jobs(self.n_jobs))) as booster:
            conditions = booster.conditions(max(self.max_rules, _LEAST_ROUNDS))
        fired = np.array([holds(each, problem.bags) for each in conditions], bool).reshape(
            -1, len(problem.bags)
        )
        sizes = np.array([size(each) for each in conditions], np.int64)
        card = assign_points(fired.T, sizes, problem.target, problem.evidence, self.max_rules)
        items = [
            Item(
                problem.rule(each, positive=points > 0),
                points,
                Counts.of(holding, problem.target == (points > 0)),
            )
            for each, holding, points in zip(conditions, fired, card.points.tolist(), strict=True)
            if points
        ]
        items.sort(key=lambda item: -item.points)
        return ScorecardModel(
            classes=problem.classes, items=tuple(items), intercept=card.intercept, slope=card.slope
        )
