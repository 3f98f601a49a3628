"""Diverse Density on named, nominal and missing columns, read as NEAR rules."""

from numbers import Integral
from typing import Any

from sklearn.base import clone

import dd
from g3p.data.bags import Label
from g3p.errors import DataError, G3PError
from g3p.learners.classifier import Learner
from g3p.learners.concept_summary import concept_model
from g3p.learners.problem import Problem
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.one_vs_rest import members_of
from g3p.models.rule import RuleModel
from g3p.rules.tree import Rule


class ConceptClassifier(Learner):
    """Fits one of `dd`'s estimators, and sums up each of its concepts in a short NEAR rule.

    estimator: a `dd` estimator; None is `dd.QuickDD(initial_scale="auto")`. Its `random_state` gives
        way to the one here.
    max_terms: the most terms in a short rule.
    as_rule: make the short rule the model, in place of the probabilistic concept. Not for boosting.
    class_weight: None, "balanced", or a weight for each class.
    positive: the class that a single concept stands for.
    random_state: draws the starting bags, and the samples that are taken of large data.
    n_jobs: the number of threads. The result is the same for any number.
    """

    def __init__(
        self,
        estimator: dd.DiverseDensity | None = None,
        max_terms: int = 16,
        *,
        as_rule: bool = False,
        class_weight: Any = None,
        positive: Label | None = None,
        random_state: Any = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.estimator = estimator
        self.max_terms = max_terms
        self.as_rule = as_rule
        self.class_weight = class_weight
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def rules_(self) -> list[Rule]:
        """The short rule of each concept, with repeats merged and the heaviest first; class by class."""
        return [rule for member in members_of(self._fitted()) for rule in _short_rules(member)]

    @property
    def rule_(self) -> Rule:
        """The short rule of a model with one concept."""
        if len(rules := self.rules_) != 1:
            raise AttributeError(f"This model has {len(rules)} concepts, so it has rules_ but no rule_.")
        return rules[0]

    def _has_probabilities(self) -> bool:
        return not self.as_rule

    def _check_parameters(self) -> None:
        if not isinstance(self.estimator, dd.DiverseDensity | None):
            raise G3PError(f"estimator must be one of dd's, such as dd.QuickDD(), not {self.estimator!r}.")
        if self.estimator is not None and self.estimator.positive is not None:
            raise G3PError("Give `positive` to the ConceptClassifier, not to its estimator.")
        if not isinstance(self.max_terms, Integral) or self.max_terms < 1:
            raise G3PError(f"max_terms must be a whole number of at least 1, not {self.max_terms!r}.")
        if self.as_rule and isinstance(self.estimator, dd.BoostedDD):
            raise G3PError("A boosted model is no single rule. For a short list of rules, fit a scorecard.")
        try:
            self._estimator().check_parameters()
        except ValueError as error:
            raise G3PError(str(error)) from None

    def _estimator(self) -> dd.DiverseDensity:
        return dd.QuickDD(initial_scale="auto") if self.estimator is None else clone(self.estimator)

    def _fit_binary(self, problem: Problem) -> Model:
        estimator = self._estimator()
        estimator.set_params(positive=True, random_state=problem.seed % 2**32)
        if self.n_jobs not in (None, 1):
            estimator.set_params(n_jobs=self.n_jobs)
        try:
            estimator.fit(problem.bags, problem.target, problem.weights, progress=problem.progress)
            model = concept_model(estimator, problem, int(self.max_terms))
        except ValueError as error:  # dd knows only the plain kind
            raise DataError(str(error)) from error
        return RuleModel(classes=problem.classes, rule=model.concepts[0].summary) if self.as_rule else model


def _short_rules(model: Model) -> list[Rule]:
    if isinstance(model, ConceptModel):
        return [concept.summary for concept in model.merged()]
    assert isinstance(model, RuleModel)
    return [model.rule]
