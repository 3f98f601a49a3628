"""Diverse Density concepts as short NEAR conditions, with round numbers in the user's units."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

import dd
from dd import ShortConcept
from g3p.arrays import Floats
from g3p.data.bags import Bags
from g3p.data.columns import Column
from g3p.errors import DataError
from g3p.grammar.candidates import Candidates
from g3p.learners.problem import Problem
from g3p.records import replace
from g3p.rules.predicates import CategoricalTerm, IsMissing, Near, NumericTerm
from g3p.rules.special import special_values
from g3p.rules.values import Field
from g3p.settings import ConceptSettings, SearchSettings

Term = NumericTerm | CategoricalTerm

_SETTINGS = ConceptSettings()
_MOST_COPIES = 20  # the cases that may share a row, on average, of a table that is chosen for concepts
EXACT = 17
SCALES = (1e-3, 1e9)  # per range of a column; beyond these a width is as good as infinite, or as 0
MAX_PENALTY = 2.0  # any penalty above 1 rules the other categories out
EVEN_ODDS = math.log(2)  # the distance at which a row's probability is one half


def near_of(concept: ShortConcept, bags: Bags) -> Near:
    """The concept at the radius that best tells apart the bags that it was fitted to."""
    columns = [bags.columns[place] for place in concept.columns]
    terms = list(map(_term, columns, concept.centres, concept.scales, concept.spans))
    rounded = _in_round_numbers(_without_harmful_terms(terms, concept, bags), concept, bags)
    return _without_idle_terms(Near(tuple(rounded)), bags)


def category_of(column: Column, centre: float) -> str:
    return (column.categories or ())[round(centre)]


def _term(column: Column, centre: float, scale: float, span: float) -> Term:
    scale = float(np.clip(scale, *SCALES))
    if column.kind == "level":
        return CategoricalTerm(column.name, category_of(column, centre), scale**2)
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


def _without_idle_terms(near: Near, bags: Bags) -> Near:
    """Drop the weakest term for as long as every row is judged as before."""
    before = near.matches(bags)
    while len(near.terms) > 1 and np.array_equal(Near(near.terms[:-1]).matches(bags), before):
        near = Near(near.terms[:-1])
    return near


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


def with_special(bags: Bags, problem: Problem) -> Bags:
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
        bags = with_special(bags, problem)
        try:
            self.finder = dd.ConceptFinder(bags, problem.target, problem.weights, seed=problem.seed)
        except ValueError as error:  # dd knows only the plain kind
            raise DataError(str(error)) from error
        self._bags = bags[self.finder.sample].unshared()

    def best(self, lengths: Sequence[int]) -> list[Near]:
        """The one concept that accounts for the whole positive class, at each of these numbers of terms."""
        return self.nears(self.finder.best(lengths=lengths))

    def local(self, count: int, lengths: Sequence[int]) -> list[Near]:
        """So many concepts for parts of each class."""
        found = (self.finder.local(count=count, lengths=lengths, positive=side) for side in (True, False))
        return self.nears([concept for concepts in found for concept in concepts])

    def for_grammar(self, settings: SearchSettings) -> list[Near]:
        """What a grammar's CONCEPT stands for: each concept at its lengths."""
        lengths = sorted({min(length, settings.max_size) for length in settings.concept_lengths})
        local = self.local(settings.local_concepts, [min(settings.local_length, settings.max_size)])
        return self.best(lengths) + local

    def nears(self, concepts: Sequence[dd.ShortConcept]) -> list[Near]:
        found = dict.fromkeys(near_of(concept, self._bags) for concept in concepts)
        # One that no category can leave would only say, obscurely, that its columns are not missing.
        return [near for near in found if sum(getattr(term, "penalty", math.inf) for term in near.terms) > 1]
