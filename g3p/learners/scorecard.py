"""The scorecard for classes, as a scikit-learn classifier."""

import os
from typing import Any

import numpy as np

from g3p.cards.fitting import Found
from g3p.cards.regression import regress
from g3p.data.bags import Label
from g3p.data.class_names import find_label
from g3p.learners.card_settings import CardEstimator, Rules
from g3p.learners.classifier import Learner
from g3p.learners.problem import Problem
from g3p.learners.spaces import Names
from g3p.models.card import Training
from g3p.models.scorecard import Card, ScorecardModel
from g3p.rules.tree import Rule
from g3p.tasks.binary import Logistic
from g3p.tasks.task import Objective

_LEAST_SLOPE = 0.001


class ScorecardClassifier(Learner, CardEstimator):
    """A short list of rules worth whole points, whose total gives a probability.

    One fit gives the best card of each size, and chooses the longest that the data supports.

    Parameters
    ----------
    max_rules, max_size
        The most lines on the card, and the most comparisons in all of them: 32, unless `max_rules` alone is
        given. With more than two classes, both are for each class's card.
    grammar
        What a line may say: a path or a shipped name. On bags, concepts join in if it allows NEAR.
    increasing, decreasing
        Columns in which the probability of the positive class may only rise, or only fall.
    keep, only_keep
        Rules or their texts that are lines of every card; and whether to add no others, which refits a card.
        With more than two classes, a rule that ends with THEN and a class is for that class's card.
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
    front_
        The card of each size as a DataFrame, with figures from the training bags. `pick` takes its index.
    """

    def __init__(
        self,
        max_rules: int | None = None,
        *,
        max_size: int | None = None,
        grammar: str | os.PathLike[str] = "rich",
        increasing: Names = None,
        decreasing: Names = None,
        keep: Rules = None,
        only_keep: bool = False,
        class_weight: Any = None,
        positive: Label | None = None,
        random_state: Any = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.max_rules = max_rules
        self.max_size = max_size
        self.grammar = grammar
        self.increasing = increasing
        self.decreasing = decreasing
        self.keep = keep
        self.only_keep = only_keep
        self.class_weight = class_weight
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_binary(self, problem: Problem) -> ScorecardModel:
        objective = Logistic(problem.target.astype(float), problem.evidence)
        kept = [rule for rule in self._kept() if _is_for(rule, problem)]
        front = self._front(problem.bags, objective, problem.target, kept, problem.seed, problem.progress)
        training = Training(problem.bags, problem.target, problem.weights)
        cards = [
            Card.of(found.lines, *_link(found, front.objective), problem.classes, training)
            for found in front.cards
        ]
        return ScorecardModel.of(problem.classes, cards, front.chosen, weighted=self.class_weight is not None)


def _is_for(rule: Rule, problem: Problem) -> bool:
    return problem.part is None or rule.then is None or find_label(rule.then, problem.classes[1:]) is not None


def _link(found: Found, objective: Objective) -> tuple[float, float]:
    """The log-odds at a total of zero, and for each point."""
    slope, intercept = 1.0, objective.start
    if found.lines:
        typical = np.sqrt(np.mean([points**2 for _, points in found.lines]))  # the prior is for one line
        intercept, worth = regress(found.totals[:, None] / typical, objective, within=1e-6).worths
        slope = worth / typical
        if slope < _LEAST_SLOPE:  # the lines were forced, and the labels do not bear them out
            slope = _LEAST_SLOPE
            intercept = objective.start - slope * np.average(found.totals, weights=objective.weights)
    return float(f"{intercept:.4g}"), float(f"{slope:.4g}")
