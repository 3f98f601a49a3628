"""From cases and an objective to a front of cards."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from g3p.cards.generator import Generator, one_idea
from g3p.cards.pool import Pool
from g3p.cards.regression import regress, whole_points
from g3p.cards.selection import Draft, Selection
from g3p.data.bags import Bags
from g3p.errors import RuleError
from g3p.grammar.productions import Grammar
from g3p.records import replace
from g3p.rules.conditions import Condition, Near, Predicate, Quantified, thresholds_of
from g3p.rules.editing import plainly
from g3p.rules.functions import Direction
from g3p.rules.printing import condition_text
from g3p.rules.rounding import Floats
from g3p.rules.windows import Mask
from g3p.search.local_search import luck
from g3p.search.scoring import Space
from g3p.settings import MAX_DEPTH, CardSettings
from g3p.tasks.task import Objective

ConceptFinder = Callable[[Bags, Mask, Floats], list[Near]]  # from some cases, their classes and their weights


@dataclass(frozen=True)
class Request:
    """What is asked of the cards."""

    grammar: Grammar
    settings: CardSettings
    keep: Sequence[Condition]
    constraints: Mapping[str, Direction]
    seed: int
    threads: int
    progress: Callable[[int, int], bool | None]


class Found(NamedTuple):
    lines: list[tuple[Condition, int]]  # with their points
    step: float  # about what a point is worth
    totals: Floats  # per case of the objective


class Front(NamedTuple):
    cards: list[Found]  # by rising size
    chosen: int
    objective: Objective  # of the cases that were learnt from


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
    short = [[near] for near in concepts if near.size <= settings.concept_lengths[0]] or [
        [each] for each in concepts[:1]
    ]
    search = replace(settings.search, max_size=min(settings.longest, settings.max_size))
    space = Space(
        one_idea(request.grammar),
        bags,
        guide,
        search,
        None,
        lambda: short,
        request.threads,
        request.constraints,
    )
    with closing(space):
        language, rarer = space.language, int(min(guide.sum(), (~guide).sum()))
        language.check_fits(MAX_DEPTH, min(settings.max_size, settings.concept_lengths[-1]))
        space.settings = replace(
            space.settings,
            max_depth=MAX_DEPTH,
            max_size=max(search.max_size, language.sizes[language.pset.ret]),
        )
        pool = Pool(space.scorer, len(bags), int(np.clip(rarer // 2, 1, settings.support)), settings)
        generator = Generator(space, pool, settings, request.seed)
        usable = (near for near in concepts if not space.candidates.differs_by_case(near))
        nears = (each for near in usable for each in (near, *space.candidates.radii(near)))
        generator.offer(near if bags.tabular else Quantified("some", near) for near in nears)
        kept = tuple(pool.add_settled(condition, forced=True) for condition in request.keep)

        def selection() -> tuple[Selection, float]:
            mattering = (
                settings.least_share * objective.null_loss * min(CardSettings.max_size / settings.max_size, 1)
            )
            penalty = mattering + settings.luck_share * luck(len(pool) + 1)
            return Selection(generator, objective, penalty, kept), penalty

        *_, (_, rough) = islice(selection()[0].boosted(), settings.search_every)
        objective = objective.with_noise_of(rough.scores)
        chooser, penalty = selection()
        drafts = chooser.front(lambda size: request.progress(size, settings.max_size + 1))
    request.progress(settings.max_size + 1, settings.max_size + 1)
    chosen = int(np.argmin([each.loss + penalty * each.size for each in drafts]))
    return Front([_found(draft, pool, bags, kept) for draft in drafts], chosen, objective)


def refit(bags: Bags, objective: Objective, request: Request) -> Front:
    """The one card that has just the kept lines, with their points from the labels alone."""
    fired = np.array([each.holds(bags) for each in request.keep]).reshape(-1, len(bags)).T
    objective = objective.with_noise_of(regress(fired, objective).scores)
    signs = np.array([sign_of(each, request.constraints) for each in request.keep], np.int64)
    penalty = request.settings.least_share * objective.null_loss
    points = whole_points(regress(fired, objective), objective, signs, request.settings.coarseness * penalty)
    lines = list(zip(request.keep, points.points.tolist(), strict=True))
    return Front([Found(lines, points.step, fired @ points.points.astype(float))], 0, objective)


def sign_of(condition: Condition, constraints: Mapping[str, Direction]) -> int:
    """The sign that a line's points must have to monotonic as asked, or 0 for either."""
    moving = [
        (own, wanted) for name, wanted in constraints.items() if (own := condition.direction(name)) != "none"
    ]
    signs = {0 if own == "mixed" else 1 if own == wanted else -1 for own, wanted in moving}
    if 0 in signs or len(signs) > 1:
        raise RuleError(f"No points can make the kept rule {condition_text(condition)!r} monotonic as asked.")
    return signs.pop() if signs else 0


def _concepts(bags: Bags, guide: Mask, weights: Floats, request: Request, find: ConceptFinder) -> list[Near]:
    """On a plain table a concept needs a calculator and adds little, so it is a last resort."""
    if not request.grammar.has(Near) or (bags.tabular and request.grammar.has(Predicate)):
        return []
    most = max(
        request.settings.concept_rows * len(bags) // max(int(bags.sizes.sum()), 1),
        10 * request.settings.support,
    )
    shares = fair_shares(guide, most, np.random.default_rng(request.seed))
    return find(bags[shares > 0], guide[shares > 0], (shares * weights)[shares > 0])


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


def _found(draft: Draft, pool: Pool, bags: Bags, kept: tuple[int, ...]) -> Found:
    conditions = (
        pool.conditions[line] if line in kept else plainly(pool.conditions[line], bags)
        for line in draft.lines
    )
    lines = _in_reading_order(list(zip(conditions, draft.points.points.tolist(), strict=True)))
    return Found(lines, draft.points.step, pool.fired(draft.lines) @ draft.points.points.astype(float))


def _in_reading_order(lines: list[tuple[Condition, int]]) -> list[tuple[Condition, int]]:
    """The lines about one column stand together, by rising threshold, and the weightiest column first."""
    weights = Counter[tuple[str, ...]]()
    for condition, points in lines:
        weights[condition.columns[:1]] += abs(points)

    def order(line: tuple[Condition, int]) -> tuple[Any, ...]:
        condition, about = line[0], line[0].columns[:1]
        numbers = [getattr(leaf, field) for leaf in condition.leaves() for field in thresholds_of(leaf)]
        return -weights[about], about, condition.size, numbers, -line[1]

    return sorted(lines, key=order)
