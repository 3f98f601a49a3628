"""Learning a front of scorecards, for classes or for a number."""

import math
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass
from functools import partial
from itertools import takewhile
from numbers import Integral
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from g3p.arrays import Floats, Mask
from g3p.cards.generator import Generator, RuleFinder, one_idea, search_settings
from g3p.cards.pool import Pool
from g3p.cards.selection import Selection
from g3p.cards.terms import Found, Kept, finished, kept_term
from g3p.cards.validation import Validation, fair_shares, held_out_cases
from g3p.data.bags import Bags
from g3p.errors import G3PError, RuleError, counted, muted, notice
from g3p.grammar.productions import Grammar, load_grammar
from g3p.learners import constraints
from g3p.learners.concepts import ConceptPool
from g3p.learners.constraints import kept_of, special_of, typed_keep
from g3p.learners.fitting import ClassFitter, Fitter
from g3p.learners.problem import Problem, Progress, go_on
from g3p.metrics.counts import effective_count
from g3p.models.card_model import Card, NumericCard, NumericCardModel, ScorecardModel, Training
from g3p.parallel import cores, uncollected
from g3p.records import replace
from g3p.rules.monotonic import Names, constraints_of
from g3p.rules.predicates import Near, Predicate
from g3p.rules.special import special_values
from g3p.search.scoring import Space
from g3p.settings import MAX_DEPTH, CardSettings, check_range
from g3p.tasks.binary import Logistic
from g3p.tasks.numeric import Squared
from g3p.tasks.task import Objective

_MOST = {"max_rules": 500, "max_size": 1000, "max_variables": 500}
_Front = tuple[list[Found], int]  # by rising number of variables, and the place of the chosen card


@dataclass(eq=False, repr=False)
class _CardSearch(Fitter):
    """The parameters and the search of both scorecards. `ScorecardClassifier` describes them."""

    max_rules: int | None = None
    _: KW_ONLY
    max_variables: int | None = None
    max_size: int | None = None
    grammar: str | os.PathLike[str] = "rich"
    increasing: Names = None
    decreasing: Names = None
    keep: constraints.Keep = None
    edges: constraints.Edges = None
    special: constraints.Special = None
    only_keep: bool = False

    def _check_parameters(self) -> None:
        for name, most in _MOST.items():
            check_range(name, 1 if getattr(self, name) is None else getattr(self, name), Integral, 1, most)
        load_grammar(self.grammar)
        typed_keep(self.keep, self.edges)

    def _front(self, problem: Problem, objective: Objective) -> _Front:
        """The problem's `target` marks the cases with a high label, from which the search takes its cuts."""
        own = None if problem.part is None else problem.classes[1]
        keep, settings = kept_of(typed_keep(self.keep, self.edges), problem.bags, own), CardSettings()
        if count := self.max_variables or self.max_rules:
            size = min(count * settings.concept_lengths[-1], _MOST["max_size"])
            settings = replace(settings, max_size=size)
        settings = replace(settings, **{name: getattr(self, name) for name in _MOST if getattr(self, name)})
        # A threaded BLAS sums in an order that varies with its thread count.
        with threadpool_limits(1), uncollected():
            if not self.only_keep:
                _check_room(keep, settings)
                return self._searched(problem, objective, keep, settings)
            pool = self._pool(problem.bags, replace(settings, prior=settings.refit_prior))
            selection = Selection(pool, objective, [kept_term(each, pool) for each in keep], None)
            return [finished(selection.drafts[0], selection, 1)], 0

    def _pool(self, bags: Bags, settings: CardSettings) -> Pool:
        specials = special_values(bags, special_of(self.special, bags))
        directions = constraints_of(self.increasing, self.decreasing, bags.columns)
        return Pool(bags, specials, directions, settings, cores(self.n_jobs))

    def _searched(self, problem: Problem, objective: Objective, keep: Any, settings: CardSettings) -> _Front:
        """Select variables on a sample of the cases, and again in each of its folds."""
        random, grammar = np.random.default_rng(problem.seed), load_grammar(self.grammar)
        shares = fair_shares(problem.target, settings.cases, random)
        bags, guide = problem.bags[places := np.flatnonzero(shares)], problem.target[places]
        weights = (objective.weights * shares)[places]
        objective = replace(objective, target=objective.target[places], weights=weights)
        find = partial(_concepts, bags, guide, grammar, settings, problem.seed)
        pool, concepts = self._pool(bags, settings), find(weights)
        with closing(self._space(one_idea(grammar), pool, guide, concepts)) as space:
            kept, generator = [kept_term(each, pool) for each in keep], Generator(space, pool)
            generator.add_concepts(concepts)
            whole = Selection(pool, objective, kept, RuleFinder(generator, problem.seed))
            folds, tests = [], held_out_cases(bags, guide, settings, random)
            for number, test in enumerate(tests, 1):
                # A concept has so many free numbers that a fold could not judge one that has seen its cases.
                generator.add_concepts(find(weights * ~test), number)
                folds.append(Selection(pool, replace(objective, weights=weights * ~test), kept, None, number))
            validation = Validation(whole, folds, tests)
            validation.run(lambda done: problem.progress(done, settings.max_size + 1))
        drafts = zip(whole.drafts[: validation.longest + 1], validation.slopes, strict=False)
        first, *others = (finished(draft, whole, slope) for draft, slope in drafts)
        problem.progress(1, 1)
        cards = [first, *takewhile(lambda card: card.n_rules <= settings.max_rules, others)]
        return cards, min(validation.chosen, len(cards) - 1)

    def _space(self, grammar: Grammar, pool: Pool, guide: Mask, concepts: list[Near]) -> Space:
        """Where short rules are evolved. The pool bins each value as the space works it out."""
        settings, threads = pool.settings, pool.threads
        longest = min(settings.longest, settings.max_size)
        search = replace(search_settings(settings, pool.bags), max_size=longest)
        more: Any = {"threads": threads, "constraints": pool.constraints, "observe": pool.prepare}
        space = Space(grammar, pool.bags, guide, search, concepts=lambda: concepts[:1], **more)
        space.language.check_fits(MAX_DEPTH, min(settings.max_size, settings.concept_lengths[-1]))
        longest = max(longest, space.language.sizes[space.language.pset.ret])
        space.settings = replace(space.settings, max_depth=MAX_DEPTH, max_size=longest)
        return space


def _check_room(keep: Sequence[Kept], settings: CardSettings) -> None:
    size = sum(max(each.variable.size, each.variable.condition.size) for each in keep)
    if size > settings.max_size:
        raise RuleError(f"The kept variables have {size} comparisons, but max_size is {settings.max_size}.")
    for name in ("max_variables", "max_rules"):
        if len(keep) > getattr(settings, name):
            raise G3PError(f"There are {len(keep)} kept variables, but {name} is {getattr(settings, name)}.")


@muted()  # the card's other variables read the columns that concepts leave out
def _concepts(bags: Bags, guide: Mask, grammar: Grammar, settings: Any, seed: int, weights: Floats) -> Any:
    """A concept needs a calculator, and adds little except on plain bags. Elsewhere it is a last resort."""
    suited = not (bags.tabular or bags.tables[1:] or bags.as_of is not None)
    if not grammar.has(Near) or (grammar.has(Predicate) and not suited):
        return []
    most = max(settings.concept_rows * len(bags) // max(int(bags.sizes.sum()), 1), 10 * settings.support)
    weights = weights * fair_shares(guide, most, np.random.default_rng(seed))
    if not np.ptp(1 * guide[used := weights > 0]):
        return []
    pool = ConceptPool(Problem.of(bags[used], guide[used], weights[used], (0, 1), seed, go_on))
    return [near for near in pool.best(settings.concept_lengths) if near.size > grammar.has(Predicate)]


@dataclass(eq=False, repr=False)
class ClassCardSearch(_CardSearch, ClassFitter):
    ESTIMATOR = "ScorecardClassifier"

    def _fit_binary(self, problem: Problem) -> ScorecardModel:
        front, chosen = self._front(problem, Logistic(problem.target.astype(float), problem.evidence))
        training, cards = Training(problem.bags, problem.target, problem.weights), []
        for found in front:
            intercept, slope = (float(f"{each:.4g}") for each in (found.intercept, found.step))
            cards.append(Card.of(found.variables, intercept, slope, training, alone=problem.part is None))
        return ScorecardModel.of(problem.classes, cards, chosen, weighted=self.class_weight is not None)


class NumberCardSearch(_CardSearch):
    ESTIMATOR = "ScorecardRegressor"

    def _fit_model(self, bags: Bags, labels: Floats, weights: Floats, seed: int, progress: Progress) -> Any:
        training, (tamed, sane) = Training(bags, labels, weights), _tamed(labels)
        if not np.ptp(tamed):
            return NumericCardModel.of([NumericCard.of([], tamed[0], training)], 0)
        (objective, unit), seen = _objective(tamed[sane], weights[sane]), tamed[sane]
        high = seen > np.median(seen) if np.median(seen) < seen.max() else seen == seen.max()
        problem = Problem(bags if sane.all() else bags[sane], high, None, (0, 1), seed, progress)
        front, chosen = self._front(problem, objective)
        cards = [_card(each, unit, tamed, weights * sane, training) for each in front]
        return NumericCardModel.of(cards, chosen)


def _tamed(labels: Floats) -> tuple[Floats, Mask]:
    """The labels, with any that lies far beyond nearly all the others drawn in; and those to learn from."""
    rising, tail = np.sort(labels), math.ceil(CardSettings.tail * len(labels))
    low, high = rising[min(tail, len(labels) - 1)], rising[-min(tail + 1, len(labels))]
    if low >= high:  # the few that differ are all that there is to learn
        return labels, np.ones(len(labels), bool)
    reach = high / 2 - low / 2
    tamed = labels.clip(low - reach, high + reach)
    sane = np.abs(labels / 2 - tamed / 2) <= CardSettings.wild * reach
    said = {
        f"drawn in to the range from {tamed.min():.4g} to {tamed.max():.4g}": sane & (tamed != labels),
        "left out as too far from the rest to be real": ~sane,
    }
    for what, count in ((what, int(which.sum())) for what, which in said.items() if which.any()):
        notice(f"For the fit, {counted(count, 'label')} {what}. The errors reported count all in full.")
    return tamed, sane


def _objective(labels: Floats, weights: Floats) -> tuple[Squared, float]:
    """In a unit that is a power of ten, so that round amounts stay round and single precision will do."""
    unit = 10.0 ** math.floor(math.log10(labels.max() / 2 - labels.min() / 2))
    scaled = (labels - np.median(labels)) / unit
    variance = float(np.cov(scaled, aweights=weights, ddof=0))
    evidence = weights * (effective_count(weights) / weights.sum())
    return Squared(scaled, evidence, variance), unit


def _card(found: Found, unit: float, labels: Floats, weights: Floats, training: Training) -> NumericCard:
    """The base is as precise as the amounts, and at least to a twentieth of the labels' deviation."""
    variables = [
        replace(each, points=tuple(float(f"{points * found.step * unit:.12g}") for points in each.points))
        for each in found.variables
    ]
    base = float(np.average(labels - training.totals(variables), weights=weights))
    finest = min(float(np.std(labels / unit)) / 10, *[found.step] * bool(variables), 10) * unit
    base = round(base, -math.floor(math.log10(finest) + 1e-9))
    return NumericCard.of(variables, base, training, (float(training.y.min()), float(training.y.max())))
