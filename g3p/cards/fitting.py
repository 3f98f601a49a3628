"""From cases and an objective to a front of cards."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from g3p.arrays import Floats, Mask
from g3p.cards.generator import Generator, banded_values, one_idea
from g3p.cards.pool import Pool
from g3p.cards.rule_search import RuleFinder
from g3p.cards.selection import Selection
from g3p.cards.terms import Found, Kept, finished, kept_term
from g3p.cards.validation import Validation, held_out_cases
from g3p.data.bags import Bags
from g3p.grammar.productions import Grammar
from g3p.records import replace
from g3p.rules.conditions import Near, Predicate
from g3p.rules.functions import Direction
from g3p.rules.special import special_values
from g3p.rules.values import Value
from g3p.search.scoring import Space
from g3p.settings import MAX_DEPTH, CardSettings, SearchSettings
from g3p.tasks.task import Objective

ConceptFinder = Callable[[Bags, Mask, Floats], list[Near]]  # from some cases, their classes and their weights


@dataclass(frozen=True)
class Request:
    """What is asked of the cards."""

    grammar: Grammar
    settings: CardSettings
    keep: Sequence[Kept]
    constraints: Mapping[str, Direction]
    special: Mapping[str, Sequence[float]]  # by column, where they are not left to be recognised
    seed: int
    threads: int
    progress: Callable[[int, int], bool | None]


class Front(NamedTuple):
    cards: list[Found]  # by rising number of variables
    chosen: int


def fit_cards(bags: Bags, objective: Objective, guide: Mask, request: Request, find: ConceptFinder) -> Front:
    """`guide` marks the cases with a high target, from which the search takes its cuts."""
    settings, random = request.settings, np.random.default_rng(request.seed)
    shares = fair_shares(guide, settings.cases, random)
    places = np.flatnonzero(shares)
    bags, guide = bags[places], guide[places]
    objective = replace(
        objective, target=objective.target[places], weights=(objective.weights * shares)[places]
    )
    concepts = _concepts(bags, guide, objective.weights, request, find)
    search = replace(_search_settings(settings, bags), max_size=min(settings.longest, settings.max_size))
    grammar, specials = one_idea(request.grammar), special_values(bags, request.special)
    pool = Pool(bags, specials, request.constraints, settings)
    space = Space(
        grammar,
        bags,
        guide,
        search,
        None,
        lambda: concepts[:1],
        request.threads,
        request.constraints,
        pool.prepare,
    )
    with closing(space):
        language = space.language
        language.check_fits(MAX_DEPTH, min(settings.max_size, settings.concept_lengths[-1]))
        longest = max(search.max_size, language.sizes[language.pset.ret])
        space.settings = replace(space.settings, max_depth=MAX_DEPTH, max_size=longest)
        kept = [kept_term(each, pool) for each in request.keep]
        generator = Generator(space, pool, specials)
        generator.add_concepts(concepts)
        whole, folds = (
            Selection(pool, objective, kept, source=RuleFinder(generator, concepts, request.seed)),
            [],
        )
        for number, test in enumerate(tests := held_out_cases(bags, guide, settings, random), 1):
            weights = objective.weights * ~test
            # A concept has so many free numbers that a fold could not judge one that has seen its cases.
            generator.add_concepts(_concepts(bags, guide, weights, request, find), number)
            folds.append(Selection(pool, replace(objective, weights=weights), kept, fold=number))
        validation = Validation(whole, folds, tests)
        validation.run(lambda done: request.progress(done, settings.max_size + 1))
    drafts = whole.drafts[: validation.longest + 1]
    cards = [finished(each, whole, slope) for each, slope in zip(drafts, validation.slopes, strict=False)]
    request.progress(1, 1)
    # Special values take further rules.
    cards[1:] = takewhile(
        lambda card: sum(len(x.steps()) for x in card.variables) <= settings.max_rules, cards[1:]
    )
    return Front(cards, min(validation.chosen, len(cards) - 1))


def candidate_values(bags: Bags, guide: Mask, grammar: Grammar, observe: Callable[..., None]) -> list[Value]:
    """The values that a card of these training cases could have, before any search."""
    settings = _search_settings(CardSettings(), bags)
    with closing(Space(one_idea(grammar), bags, guide, settings, observe=observe)) as space:
        return banded_values(space)


def refit(bags: Bags, objective: Objective, request: Request) -> Front:
    """The one card that has just the kept variables, with their points from the labels alone."""
    settings = replace(request.settings, prior=request.settings.refit_prior)
    pool = Pool(bags, special_values(bags, request.special), request.constraints, settings)
    selection = Selection(pool, objective, [kept_term(each, pool) for each in request.keep])
    return Front([finished(selection.drafts[0], selection, 1)], 0)


def _search_settings(settings: CardSettings, bags: Bags) -> SearchSettings:
    """The tables share the budget of values."""
    search, shares = settings.search, math.sqrt(len(bags.tables))
    return replace(
        search, values=round(search.values / shares), ornate_values=round(search.ornate_values / shares)
    )


def _concepts(bags: Bags, guide: Mask, weights: Floats, request: Request, find: ConceptFinder) -> list[Near]:
    """A concept needs a calculator, and adds little except on plain bags. Elsewhere it is a last resort."""
    suited = not (bags.tabular or bags.tables[1:] or bags.as_of is not None)
    if not request.grammar.has(Near) or (request.grammar.has(Predicate) and not suited):
        return []
    most = max(
        request.settings.concept_rows * len(bags) // max(int(bags.sizes.sum()), 1),
        10 * request.settings.support,
    )
    weights = weights * fair_shares(guide, most, np.random.default_rng(request.seed))
    found = find(bags[used], guide[used], weights[used]) if np.ptp(1 * guide[used := weights > 0]) else []
    return [near for near in found if near.size > request.grammar.has(Predicate)]


def fair_shares(guide: Mask, most: int, random: np.random.Generator) -> Floats:
    """Per case, how many it stands for in a sample of at most `most`: 0 if left out, and 1 if all fit.

    The rarer side of `guide` may fill half of the sample, so that it is not thinned before the other is.
    """
    shares, room = np.zeros(len(guide)), most
    sides = sorted((np.flatnonzero(guide == side) for side in (True, False)), key=len)
    for sides_left, members in zip((2, 1), sides, strict=True):
        if count := min(len(members), room // sides_left):
            shares[random.permutation(members)[:count]] = len(members) / count
        room -= count
    return shares
