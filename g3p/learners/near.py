"""From a concept to a short NEAR condition, with round numbers in the user's units."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dd.kernels import Task
from dd.pruning import pruned
from dd.sampling import sample_shares
from dd.space import Concept, Space
from dd.table import as_table
from g3p.data.bags import Bags
from g3p.learners.problem import Problem
from g3p.rules.evaluate import distance, matches, missing
from g3p.rules.tree import Near, NominalTerm, NumericTerm

Term = NumericTerm | NominalTerm
Floats = NDArray[np.float64]

DIGITS = (2, 3, 4, 6)  # tried in turn, until rounding does no harm
NUDGES = (1.0, 1.03, 0.97, 1.07, 0.93)  # of the radius; each makes the widths round another way
EXACT = 17
HARMLESS = 0.005  # the share of the bags' weight that rounding may put in the wrong
SCALES = (1e-3, 1e9)  # per range of a column; beyond these a width is as good as infinite, or as 0
MAX_PENALTY = 2.0  # any penalty above 1 rules the other levels out
EVEN_ODDS = math.log(2)  # the distance at which a row's probability is one half


@dataclass(frozen=True)
class Sample:
    """The training bags, or a fair part of them if they are many, in the form that `dd` works on."""

    places: NDArray[np.intp]  # among the problem's bags
    shares: Floats  # how many bags each stands for
    bags: Bags
    space: Space

    @classmethod
    def of(cls, problem: Problem) -> Self:
        random = np.random.RandomState(problem.seed % 2**32)
        shares = sample_shares(problem.bags.sizes, problem.target, random)
        places = np.flatnonzero(shares)
        bags = problem.bags if shares.all() else problem.bags[places]
        return cls(places, shares[places], bags, Space.of(as_table(bags)))

    def task(self, target: NDArray[np.bool_], weights: Floats | None, *, one_sided: bool = False) -> Task:
        """From a target and weights for all of the problem's bags."""
        own = self.shares if weights is None else self.shares * weights[self.places]
        return self.space.task(target[self.places], own / (own.mean() or 1), one_sided=one_sided)

    def near(self, task: Task, concept: Concept, max_terms: int) -> Near:
        """The concept's strongest terms, refitted, with the radius that best tells the task's bags apart."""
        columns, scales = pruned(task, self.space.hypothesis(concept), max_terms)
        terms = [self._term(k, concept, scale) for k, scale in zip(columns, scales, strict=True)]
        spans = {self._name(k): float(self.space.unit[k]) for k in columns}
        rounded = self._in_round_numbers(task, self._without_harmful_gaps(task, terms), spans)
        return self._without_idle_terms(Near(tuple(rounded)))

    def _in_round_numbers(self, task: Task, terms: list[Term], spans: dict[str, float]) -> list[Term]:
        radius, error = _best_radius(self._nearest(terms), task)
        for digits, nudge in product(DIGITS, NUDGES):
            rounded = [_rounded(term, radius * nudge, digits, spans[term.column]) for term in terms]
            wrong = (self._nearest(rounded) <= 1) != task.target
            if np.average(wrong, weights=task.weights) <= error + HARMLESS:
                return rounded
        return [_rounded(term, radius, EXACT, spans[term.column]) for term in terms]

    def _without_idle_terms(self, near: Near) -> Near:
        """Drop the weakest term for as long as every row is judged as before."""
        before = matches(near, self.bags)
        while len(near.terms) > 1 and np.array_equal(matches(Near(near.terms[:-1]), self.bags), before):
            near = Near(near.terms[:-1])
        return near

    def _name(self, column: int) -> str:
        return self.bags.columns[self.space.kept[column]].name

    def _term(self, place: int, concept: Concept, scale: float) -> Term:
        column, scale = self.bags.column(self._name(place)), float(np.clip(scale, *SCALES))
        centre = float(concept.point[self.space.kept[place]])
        if column.levels is not None:
            return NominalTerm(column.name, column.levels[round(centre)], scale**2)
        return NumericTerm(column.name, centre, _finite(float(self.space.unit[place]) / scale))

    def _nearest(self, terms: list[Term]) -> Floats:
        """Per bag, the distance of its nearest row; infinite if each row lacks a cell."""
        nearest = np.fmin.reduceat(distance(Near(tuple(terms)), self.bags), self.bags.offsets[:-1])
        return np.where(np.isnan(nearest), np.inf, nearest)

    def _without_harmful_gaps(self, task: Task, terms: list[Term]) -> list[Term]:
        """A missing cell makes NEAR false where the concept fills it in, so such a term may do more harm."""
        for term in [term for term in reversed(terms) if missing(self.bags, term.column).any()]:
            others = [other for other in terms if other is not term]
            if others and self._error(task, others) <= self._error(task, terms):
                terms = others
        return terms

    def _error(self, task: Task, terms: list[Term]) -> float:
        return _best_radius(self._nearest(terms), task)[1]


def _best_radius(nearest: Floats, task: Task) -> tuple[float, float]:
    """The distance, halfway between two bags', that puts the least weight in the wrong; and that share."""
    distances, places = np.unique(nearest, return_inverse=True)
    gains = np.cumsum(np.bincount(places, np.where(task.target, task.weights, -task.weights)))
    errors = (task.weights[task.target].sum() - gains) / task.weights.sum()
    if not (count := int(np.isfinite(distances).sum())):
        return EVEN_ODDS, 1.0
    distances, errors = distances[:count], errors[:count]
    radii = np.append(distances[:-1] / 2 + distances[1:] / 2, max(2 * distances[-1], EVEN_ODDS))
    best = np.flatnonzero(errors <= errors.min() + 1e-12)
    chosen = best[np.argmin(np.abs(radii[best] - EVEN_ODDS))]
    return _finite(float(radii[chosen])), float(errors[chosen])


def _rounded(term: Term, radius: float, digits: int, span: float) -> Term:
    """The term for a ball of this radius. Its centre is as precise as its width, or its column's span."""
    if isinstance(term, NominalTerm):
        return NominalTerm(term.column, term.level, _digits(min(term.penalty / radius, MAX_PENALTY), digits))
    width = _digits(_finite(term.width * math.sqrt(radius)), digits)
    decimals = digits - 1 - math.floor(math.log10(min(width, span / 2) or span))
    return NumericTerm(term.column, round(term.centre, decimals) + 0.0, width)


def _digits(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _finite(size: float) -> float:
    return min(max(size, 1e-300), 1e300)
