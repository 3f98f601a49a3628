"""Diverse Density on named columns: its concepts as models, and as short NEAR conditions in round numbers."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np

import dd
from dd import ShortConcept
from g3p.arrays import Floats
from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.errors import DataError, notice, raised_as
from g3p.grammar.candidates import Candidates
from g3p.learners.problem import Problem
from g3p.metrics.counts import Counts
from g3p.models.concept_model import Axis, Boosting, Concept, ConceptModel, NominalAxis, NumericAxis, presence
from g3p.records import replace
from g3p.rules.conditions import Quantified
from g3p.rules.editing import plainly
from g3p.rules.predicates import CategoricalTerm, IsMissing, Near, NumericTerm
from g3p.rules.special import guarded, special_values
from g3p.rules.values import Field, table_name
from g3p.settings import ConceptSettings, SearchSettings

Term = NumericTerm | CategoricalTerm

_SETTINGS = ConceptSettings()
_MOST_COPIES = 20  # the cases that may share a row, on average, of a table that is chosen for concepts
EXACT = 17
SCALES = (1e-3, 1e9)  # per range of a column; beyond these a width is as good as infinite, or as 0
MAX_PENALTY = 2.0  # any penalty above 1 rules the other categories out
EVEN_ODDS = math.log(2)  # the distance at which a row's probability is one half


def _near(concept: ShortConcept, bags: Bags) -> Near:
    """The concept at the radius that best tells apart the bags that it was fitted to."""
    columns = [bags.columns[place] for place in concept.columns]
    terms = list(map(_term, columns, concept.centres, concept.scales, concept.spans))
    rounded = _in_round_numbers(_without_harmful_terms(terms, concept, bags), concept, bags)
    near = Near(tuple(rounded))
    matches = near.matches(bags)  # the weakest term goes for as long as every row is judged as before
    while len(near.terms) > 1 and np.array_equal(Near(near.terms[:-1]).matches(bags), matches):
        near = Near(near.terms[:-1])
    return near


def _term(column: Column, centre: float, scale: float, span: float) -> Term:
    scale = float(np.clip(scale, *SCALES))
    if column.kind == "level":
        return CategoricalTerm(column.name, list(column.codes)[round(centre)], scale**2)
    return NumericTerm(column.name, centre, _finite(span / scale))


def _in_round_numbers(terms: list[Term], concept: ShortConcept, bags: Bags) -> list[Term]:
    spans = {bags.columns[k].name: span for k, span in zip(concept.columns, concept.spans, strict=True)}
    radius, error = _best_radius(_nearest(terms, bags), concept)
    for digits, nudge in product(_SETTINGS.digits, _SETTINGS.nudges):
        rounded = [_rounded(term, radius * nudge, digits, spans[term.column]) for term in terms]
        wrong = (_nearest(rounded, bags) <= 1) != concept.target
        if np.average(wrong, weights=concept.weights) <= error + _SETTINGS.harmless:
            return rounded
    return [_rounded(term, radius, EXACT, spans[term.column]) for term in terms]


def _without_harmful_terms(terms: list[Term], concept: ShortConcept, bags: Bags) -> list[Term]:
    """A missing value makes NEAR false where the concept fills it in, so such a term may do more harm."""

    def error(terms: list[Term]) -> float:
        return _best_radius(_nearest(terms, bags), concept)[1]

    for term in [term for term in reversed(terms) if IsMissing(Field(term.column)).matches(bags).any()]:
        others = [other for other in terms if other is not term]
        if others and error(others) <= error(terms):
            terms = others
    return terms


def _nearest(terms: list[Term], bags: Bags) -> Floats:
    """Per bag, the distance of its nearest row; infinite if each row lacks a value."""
    distances = Near(tuple(terms)).distance(bags)
    for term in terms:
        if codes := bags.column(term.column).special:
            distances = np.where(np.isin(bags.values(term.column), codes), np.nan, distances)
    nearest = bags.reduce(np.fmin, distances, empty=np.nan)
    return np.where(np.isnan(nearest), np.inf, nearest)


def _best_radius(nearest: Floats, concept: ShortConcept) -> tuple[float, float]:
    """The distance, halfway between two bags', that puts the least weight in the wrong; and that share."""
    distances, places = np.unique(nearest, return_inverse=True)
    gains = np.cumsum(np.bincount(places, np.where(concept.target, concept.weights, -concept.weights)))
    errors = (concept.weights[concept.target].sum() - gains) / concept.weights.sum()
    if not (count := int(np.isfinite(distances).sum())):
        return EVEN_ODDS, 1.0
    distances, errors = distances[:count], errors[:count]
    radii = np.append(distances[:-1] / 2 + distances[1:] / 2, max(2 * distances[-1], EVEN_ODDS))
    best = np.flatnonzero(errors <= errors.min() + 1e-12)
    chosen = best[np.argmin(np.abs(radii[best] - EVEN_ODDS))]
    return _finite(float(radii[chosen])), float(errors[chosen])


def _rounded(term: Term, radius: float, digits: int, span: float) -> Term:
    """The term for a ball of this radius. Its centre is as precise as its width, or its column's span."""
    if isinstance(term, CategoricalTerm):
        return replace(term, penalty=_digits(min(term.penalty / radius, MAX_PENALTY), digits))
    width = _digits(_finite(term.width * math.sqrt(radius)), digits)
    decimals = digits - 1 - math.floor(math.log10(min(width, span / 2) or span))
    return NumericTerm(term.column, round(term.centre, decimals) + 0.0, width)


def _digits(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _finite(size: float) -> float:
    return min(max(size, 1e-300), 1e300)


def one_table(bags: Bags, table: str | None = None) -> Bags:
    """The cases with the one table that concepts lie in."""
    if table is None and len(bags.tables) == 1 and not any(each.identifier for each in bags.columns):
        return bags

    def columns(rows: Bags) -> tuple[Column, ...]:
        own = (each for each in bags.columns if each.scope == "bag" or each.table == rows.table)
        return tuple(each for each in own if not each.identifier)

    def merit(rows: Bags) -> tuple[bool, Any]:
        """Concepts need a copy of each case's rows, and do best with numbers."""
        numbers = sum(each.scope == "row" and each.kind == "number" for each in columns(rows))
        return rows.sizes.sum() <= _MOST_COPIES * rows.n_rows, (1 + numbers) * np.count_nonzero(rows.sizes)

    rows = bags.on(table) if table else max(map(bags.on, bags.tables), key=merit)
    return rows.only(columns(rows))


def _with_special(bags: Bags, problem: Problem) -> Bags:
    """The cases with each column's special values declared, so that `dd` takes them for missing."""
    specials = special_values(bags, problem.special)
    return bags.with_store(columns=tuple(replace(x, special=tuple(specials(x.name))) for x in bags.columns))


class ConceptPool:
    """`dd.ConceptFinder` on a problem's bags, with its concepts as NEAR conditions and without repeats."""

    def __init__(self, problem: Problem) -> None:
        bags, settings = one_table(problem.bags), SearchSettings()
        if len(usable := bags.of_kind("number", "level")) > settings.columns:
            candidates = Candidates(bags, problem.target, settings, tuple)
            kept = set(candidates.screened(each.name for each in usable))
            bags = bags.only(tuple(each for each in bags.columns if each.name in kept or each.kind == "time"))
        bags = _with_special(bags, problem)
        with raised_as(DataError):
            self.finder = dd.ConceptFinder(bags, problem.target, problem.weights, seed=problem.seed)
        self._bags = bags[self.finder.sample].unshared()

    def best(self, lengths: Sequence[int]) -> list[Near]:
        """The one concept that accounts for the whole positive class, at each of these numbers of terms."""
        return self.nears(self.finder.best(lengths=lengths))

    def for_grammar(self, settings: SearchSettings) -> list[Near]:
        """What a grammar's CONCEPT stands for: the best concept, and some for parts of each class."""
        lengths = sorted({min(length, settings.max_size) for length in settings.concept_lengths})
        count, short = settings.local_concepts, [min(settings.local_length, settings.max_size)]
        found = (self.finder.local(count=count, lengths=short, positive=side) for side in (True, False))
        return self.best(lengths) + self.nears([concept for concepts in found for concept in concepts])

    def nears(self, concepts: Sequence[dd.ShortConcept]) -> list[Near]:
        found = dict.fromkeys(_near(concept, self._bags) for concept in concepts)
        # One that no category can leave would only say, obscurely, that its columns are not missing.
        return [near for near in found if sum(getattr(term, "penalty", math.inf) for term in near.terms) > 1]


@raised_as(DataError)
def fit_concepts(estimator: Any, problem: Problem, table: str | None, max_terms: int) -> ConceptModel:
    """Fit one of `dd`'s estimators. Concepts for one class that lie on one row share a summary."""
    bags = _with_special(one_table(problem.bags, table), problem)
    if len(problem.bags.tables) > 1:
        notice(f"Concepts take one table, which is {bags.table!r}. --concept-table names another.")
    estimator.fit(bags, problem.target, problem.weights, progress=problem.progress)
    bags, pool, boosting = bags.unshared(), ConceptPool(replace(problem, bags=bags)), None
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
            costs = ((list(column.codes)[round(centre)], 0.0),)
            yield NominalAxis(column.name, costs, scale**2, scale**2 * (fill != centre))
