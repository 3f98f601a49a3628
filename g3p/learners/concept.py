"""Diverse Density on named and categorical columns with missing values, read as NEAR rules."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cache
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

import dd
from g3p.arrays import Floats
from g3p.data.columns import Column
from g3p.errors import DataError, G3PError, notice, suggestion
from g3p.learners.constraints import Special, special_of
from g3p.learners.estimators import Learner
from g3p.learners.near import ConceptPool, category_of, one_table, with_special
from g3p.learners.problem import Problem
from g3p.metrics.counts import Counts
from g3p.models.concept_model import Axis, Boosting, Concept, ConceptModel, NominalAxis, NumericAxis, presence
from g3p.models.model import Model, RuleModel
from g3p.records import replace
from g3p.rules.conditions import Quantified, Rule
from g3p.rules.editing import plainly
from g3p.rules.special import guarded
from g3p.rules.values import table_name


@dataclass(eq=False, repr=False)
class ConceptClassifier(Learner):
    """Fits one of `dd`'s estimators, and sums up each of its concepts in a short NEAR rule.

    estimator: a `dd` estimator; None is `dd.QuickDD(initial_scale="auto")`. Its `random_state` gives
        way to the one here.
    max_terms: the most terms in a short rule.
    as_rule: make the short rule the model, in place of the probabilistic concept. Not for boosting.
    table: of a database, the one table whose rows the concepts lie in. By default, that with most numbers.
    special: codes that are not quantities, and count as missing. None recognises them.
    class_weight: None, "balanced", or a weight for each class.
    positive: the class that a single concept stands for.
    random_state: draws the starting bags, and the samples that are taken of large data.
    n_jobs: the number of threads. The result is the same for any number.
    """

    estimator: dd.DiverseDensity | None = None
    max_terms: int = 16
    _: KW_ONLY
    as_rule: bool = False
    table: str | None = None
    special: Special = None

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
        problem = replace(problem, special=special_of(self.special, problem.bags))
        bags = with_special(one_table(problem.bags, self.table), problem)
        if len(problem.bags.tables) > 1:
            notice(f"Concepts take one table, which is {bags.table!r}. --concept-table names another.")
        estimator, problem = self._estimator(), replace(problem, bags=bags)
        estimator.set_params(positive=True, random_state=problem.seed % 2**32)
        if self.n_jobs not in (None, 1):
            estimator.set_params(n_jobs=self.n_jobs)
        try:
            estimator.fit(problem.bags, problem.target, problem.weights, progress=problem.progress)
            model = concept_model(estimator, problem, int(self.max_terms))
        except ValueError as error:  # dd knows only the plain kind
            raise DataError(str(error)) from error
        return RuleModel(classes=problem.classes, rule=model.concepts[0].summary) if self.as_rule else model


METHODS = {"quickdd": dd.QuickDD, "maxdd": dd.MaxDD, "emdd": dd.EMDD, "pwdd": dd.PWDD}


def concept_learner(
    method: str = "quickdd",
    scaling: str | None = None,
    rounds: int | None = None,
    shrinkage: float | None = None,
    initial_scale: float | str | None = None,
    min_max: bool = False,
    **parameters: Any,
) -> ConceptClassifier:
    """From a command's options. None leaves one at its default, and `rounds` asks for boosting."""
    if method not in METHODS:
        known = ", ".join(METHODS)
        raise G3PError(f"The method is one of {known}, not {method!r}.{suggestion(method, METHODS)}")
    if rounds is None:
        if shrinkage is not None:
            raise G3PError("Shrinkage applies to boosting: give the number of rounds too.")
        if method == "maxdd" and scaling is not None:
            raise G3PError("maxdd takes no scaling: it always fits the point and the scale together.")
        estimator = METHODS[method]() if scaling is None else METHODS[method](scaling)
    elif method != "quickdd" or scaling not in (None, "once"):
        raise G3PError("Boosting uses QuickDD Scaling Once: leave out the method and scaling, or the rounds.")
    else:
        estimator = dd.BoostedDD(rounds) if shrinkage is None else dd.BoostedDD(rounds, shrinkage)
    try:
        scale = "auto" if initial_scale is None or initial_scale == "auto" else float(initial_scale)
    except ValueError:
        raise G3PError(f"The initial scale is a number or auto, not {initial_scale!r}.") from None
    estimator.set_params(initial_scale=scale, normalize=min_max or "robust")
    learner = ConceptClassifier(estimator, **parameters)
    learner._check_parameters()
    return learner


def concept_model(estimator: Any, problem: Problem, max_terms: int) -> ConceptModel:
    """A fitted estimator as a model. Concepts for one class that lie on one row share a summary."""
    bags, pool, boosting = problem.bags.unshared(), ConceptPool(problem), None
    if isinstance(estimator, dd.BoostedDD):
        points, scales, weight = estimator.points_, estimator.scales_, float(estimator.shrinkage)
        keys = list(zip((estimator.votes_ > 0).tolist(), estimator.rows_.tolist(), strict=True))
        accuracy = tuple(estimator.accuracy_.tolist())
        boosting = Boosting(estimator.prior_, estimator.n_bags_, bool(estimator.one_sided), accuracy)
    else:
        points, scales, weight = estimator.point_[None], estimator.scale_[None], 1.0
        keys = [(True, estimator.row_)]
    axes = [tuple(_axes(bags.columns, *each, estimator.fill_)) for each in zip(points, scales, strict=True)]

    @cache
    def summarised(positive: bool, row: int | None) -> Concept:
        same, own = [n for n, key in enumerate(keys) if key == (positive, row)], problem.target == positive
        present = np.mean([presence(axes[place], bags, estimator.model) for place in same], axis=0) > 0.5
        # A boosted concept answers only to its round's weights, so its rule imitates it, not the labels.
        goal = (present, None) if boosting else (own, problem.weights)
        short = pool.finder.shorten(points[same[0]], scales[same].mean(axis=0), *goal, length=max_terms)
        plain = guarded(plainly(pool.nears([short])[0], bags), lambda name: bags.column(name).special)
        condition = plain if bags.tabular else Quantified("some", plain, table=table_name(bags.table))
        summary, fires = problem.rule(condition, positive=positive), condition.holds(bags)
        centre: Any = () if row is None else (str(bags.ids[bags.owners[row]]), int(bags.source_rows[row]))
        agreement = float(np.mean(fires == present))
        return Concept((), positive, weight, summary, Counts.of(fires, own), agreement, *centre)

    found = tuple(replace(summarised(*key), axes=each) for key, each in zip(keys, axes, strict=True))
    return ConceptModel(classes=problem.classes, concepts=found, combine=estimator.model, boosting=boosting)


def _axes(columns: tuple[Column, ...], point: Floats, scales: Floats, fills: Floats) -> Iterator[Axis]:
    for column, (centre, scale, fill) in zip(columns, np.c_[point, scales, fills].tolist(), strict=True):
        if scale and column.kind == "number":
            yield NumericAxis(column.name, centre, scale, fill, column.special)
        elif scale:
            costs = ((category_of(column, centre), 0.0),)
            yield NominalAxis(column.name, costs, scale**2, scale**2 * (fill != centre))
