"""Diverse Density on named and categorical columns with missing values, read as NEAR rules."""

from collections import defaultdict
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

import dd
from g3p.data.bags import Bags, Label
from g3p.data.columns import Column
from g3p.errors import DataError, G3PError, suggestion
from g3p.learners.classifier import Learner
from g3p.learners.near import ConceptPool, category_of
from g3p.learners.problem import Problem
from g3p.metrics.counts import Counts
from g3p.models.concept_model import Axis, Boosting, Concept, ConceptModel, NominalAxis, NumericAxis, presence
from g3p.models.model import Model, RuleModel, members_of
from g3p.rules.conditions import Quantified, Rule
from g3p.rules.editing import plainly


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


METHODS = {"quickdd": dd.QuickDD, "maxdd": dd.MaxDD, "emdd": dd.EMDD, "pwdd": dd.PWDD}


def concept_learner(
    *,
    method: str = "quickdd",
    scaling: str | None = None,
    rounds: int | None = None,
    shrinkage: float | None = None,
    initial_scale: float | str | None = None,
    min_max: bool = False,
    max_terms: int = 16,
    as_rule: bool = False,
    **shared: Any,
) -> ConceptClassifier:
    """None leaves an option at its default, and `rounds` asks for boosting.

    `shared` holds the parameters that every learner has. Options that do not go together are refused.
    """
    if method not in METHODS:
        raise G3PError(
            f"The method is one of {', '.join(METHODS)}, not {method!r}.{suggestion(method, METHODS)}"
        )
    if rounds is None:
        if shrinkage is not None:
            raise G3PError("Shrinkage applies to boosting: give the number of rounds too.")
        if method == "maxdd" and scaling is not None:
            raise G3PError("maxdd takes no scaling: it always fits the point and the scale together.")
        estimator = METHODS[method](**_given(scaling=scaling))
    elif method != "quickdd" or scaling not in (None, "once"):
        raise G3PError("Boosting uses QuickDD Scaling Once: leave out the method and scaling, or the rounds.")
    else:
        estimator = dd.BoostedDD(rounds, **_given(shrinkage=shrinkage))
    estimator.set_params(initial_scale=_scale(initial_scale), normalize=min_max or "robust")
    learner = ConceptClassifier(estimator, max_terms, as_rule=as_rule, **shared)
    learner._check_parameters()
    return learner


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _scale(given: float | str | None) -> float | str:
    if given is None or given == "auto":
        return "auto"
    try:
        return float(given)
    except ValueError:
        raise G3PError(f"The initial scale is a number or auto, not {given!r}.") from None


class Found(NamedTuple):
    point: NDArray[np.float64]
    scale: NDArray[np.float64]
    row: int | None


def concept_model(estimator: Any, problem: Problem, max_terms: int) -> ConceptModel:
    summariser = _Summariser(estimator, problem, ConceptPool(problem), max_terms)
    if not isinstance(estimator, dd.BoostedDD):
        concepts = summariser.concepts([Found(estimator.point_, estimator.scale_, estimator.row_)], True)
        return ConceptModel(classes=problem.classes, concepts=tuple(concepts), combine=estimator.model)
    repeats = defaultdict(list)
    for vote, row, point, scale in zip(
        estimator.votes_.tolist(), estimator.rows_.tolist(), estimator.points_, estimator.scales_, strict=True
    ):
        repeats[vote, row].append(Found(point, scale, row))
    done = {(vote, row): iter(summariser.concepts(same, vote > 0)) for (vote, row), same in repeats.items()}
    by_round = (next(done[key]) for key in zip(estimator.votes_, estimator.rows_, strict=True))
    accuracy = tuple(estimator.accuracy_.tolist())
    boosting = Boosting(estimator.prior_, estimator.n_bags_, bool(estimator.one_sided), accuracy)
    return ConceptModel(
        classes=problem.classes, concepts=tuple(by_round), combine=estimator.model, boosting=boosting
    )


@dataclass(frozen=True)
class _Summariser:
    estimator: Any
    problem: Problem
    pool: ConceptPool
    max_terms: int

    def concepts(self, repeats: list[Found], positive: bool) -> list[Concept]:
        """Concepts on one centre, which share a summary."""
        bags, own = self.problem.bags.unshared(), self.problem.target == positive
        boosted = isinstance(self.estimator, dd.BoostedDD)
        axes = [_axes(bags.columns, found, self.estimator.fill_) for found in repeats]
        present = np.mean([presence(each, bags, self.estimator.model) for each in axes], axis=0) > 0.5
        # A boosted concept answers only to its round's weights, so its rule imitates it, not the labels.
        target, weights = (present, None) if boosted else (own, self.problem.weights)
        scale = np.mean([found.scale for found in repeats], axis=0)
        short = self.pool.finder.shorten(repeats[0].point, scale, target, weights, length=self.max_terms)
        (near,) = self.pool.nears([short])
        plain = plainly(near, bags)
        summary = self.problem.rule(plain if bags.tabular else Quantified("some", plain), positive=positive)
        fires = summary.condition.holds(bags)
        weight = float(self.estimator.shrinkage) if boosted else 1.0
        agreement = float(np.mean(fires == present))
        centre = _centre(bags, repeats[0].row)
        return [
            Concept(each, positive, weight, summary, Counts.of(fires, own), agreement, *centre)
            for each in axes
        ]


def _axes(columns: tuple[Column, ...], found: Found, fill: NDArray[np.float64]) -> tuple[Axis, ...]:
    parts = zip(columns, found.point.tolist(), found.scale.tolist(), fill.tolist(), strict=True)
    return tuple(_axis(column, centre, scale, filler) for column, centre, scale, filler in parts if scale)


def _axis(column: Column, centre: float, scale: float, fill: float) -> Axis:
    if column.kind == "number":
        return NumericAxis(column.name, centre, scale, fill)
    cost, category = scale**2, category_of(column, centre)
    return NominalAxis(column.name, ((category, 0.0),), cost, cost * (fill != centre))


def _centre(bags: Bags, row: int | None) -> tuple[str | None, int | None]:
    """The bag's id and the source's row for one of these bags' rows."""
    if row is None:
        return None, None
    place = int(np.searchsorted(bags.offsets, row, "right")) - 1
    return str(bags.ids[place]), int(bags.source_rows[row])
