"""From a fitted `dd` estimator to a model: its exact concepts, each with a short rule that sums it up."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import dd
from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.learners.concept_pool import ConceptPool
from g3p.learners.near import level_of
from g3p.learners.problem import Problem
from g3p.metrics.counts import Counts
from g3p.models.concept import Axis, Boosting, Concept, ConceptModel, NominalAxis, NumericAxis, presence
from g3p.rules.conditions import Quantified
from g3p.rules.editing import plainly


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
        bags, own = self.problem.bags, self.problem.target == positive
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
    cost, level = scale**2, level_of(column, centre)
    return NominalAxis(column.name, ((level, 0.0),), cost, cost * (fill != centre))


def _centre(bags: Bags, row: int | None) -> tuple[str | None, int | None]:
    """The bag's id and the source's row for one of these bags' rows."""
    if row is None:
        return None, None
    place = int(np.searchsorted(bags.offsets, row, "right")) - 1
    return str(bags.ids[place]), int(bags.source_rows[row])
