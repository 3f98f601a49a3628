"""From bags and an objective to a front of cards."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count
from random import Random
from typing import Any, NamedTuple, Protocol

import numpy as np

from g3p.cards import teachers
from g3p.cards.boosting import bound_on_loss
from g3p.cards.made_up import with_made_up
from g3p.cards.points import whole_points
from g3p.cards.pool import Pool
from g3p.cards.regression import regress
from g3p.cards.sampling import fair_shares
from g3p.cards.scout import Scout, one_idea
from g3p.cards.selection import Draft, Selection
from g3p.cards.teaching import FOLDS, Examination
from g3p.data.bags import Bags
from g3p.errors import RuleError
from g3p.grammar.productions import Grammar
from g3p.records import replace
from g3p.rules.logic import plainly
from g3p.rules.node import Floats, Mask, Trend
from g3p.rules.printing import condition_text
from g3p.rules.row_tests import Near
from g3p.rules.tree import Condition
from g3p.search.space import Space
from g3p.tasks.task import Objective

DEFAULT_SIZE = 32
_MOST_BAGS, _MOST_FOR_TEACHERS = 30_000, 6000  # more would refine the figures, but not change the rules
MORE_THAN_A_HANDFUL = 10
_LEAST_SHARE = 0.0007  # of all the loss, that one comparison must save on a card of the default size
_DEVIATIONS = 4  # by which a concept's held-out correlation must exceed what luck gives
_LUCK = 0.35  # of the logarithm of the rules on offer; the best useless line saves about twice this


class Concepts(Protocol):
    """What Diverse Density has to offer."""

    def short(self) -> list[list[Near]]:
        """Concepts for the grammar to use in rules."""

    def lines(self) -> list[Condition]:
        """Concepts at several lengths and radii, each a rule by itself."""

    def teach(self, bags: Bags, weights: Floats) -> Floats:
        """A `Teacher` on these bags, which begin with the training bags."""

    def lone(self) -> Condition | None:
        """The one concept that best accounts for the whole positive class."""

    def teach_lone(self, bags: Bags, weights: Floats) -> Floats:
        """A `Teacher` that has nothing but such a concept."""


@dataclass(frozen=True)
class Brief:
    """What is asked of the cards."""

    grammar: Grammar
    max_size: int
    max_rules: int
    keep: Sequence[Condition]
    trends: Mapping[str, Trend]
    seed: int
    threads: int
    progress: Callable[[int, int], bool | None]


class Found(NamedTuple):
    lines: list[tuple[Condition, int]]  # with their points
    step: float  # about what a point is worth
    totals: Floats  # per bag of the objective


class Front(NamedTuple):
    cards: list[Found]  # by rising size
    chosen: int
    objective: Objective  # as taught


def fit_cards(
    bags: Bags,
    objective: Objective,
    guide: Mask,
    brief: Brief,
    find: Callable[[Bags, Mask, Floats], Concepts],
) -> Front:
    """`guide` marks the bags with a high target, from which the search takes its cuts."""
    random, uses_concepts = np.random.default_rng(brief.seed), _uses_concepts(brief.grammar, bags)
    shares = fair_shares(guide, np.ones(len(bags), bool), _MOST_BAGS, random)
    places = np.flatnonzero(shares)
    bags, guide, weights = bags[places], guide[places], (objective.weights * shares)[places]
    both, like = with_made_up(bags, weights, random)
    objective = replace(objective, target=objective.target[places][like], weights=_padded(weights, len(both)))
    concepts = find(bags, guide, weights)
    source = concepts.short if uses_concepts else tuple
    space = Space(one_idea(brief.grammar), both, guide[like], None, source, brief.threads, brief.trends)
    with closing(space):
        rarer = int(min(guide.sum(), (~guide).sum()))
        pool = Pool(space.scorer, len(both), len(bags), int(np.clip(rarer // 2, 1, MORE_THAN_A_HANDFUL)))
        scout = Scout(space, pool, Random(brief.seed), brief.max_size)
        seen = fair_shares(guide[like], objective.weights > 0, _MOST_FOR_TEACHERS, random) * objective.weights
        staff = _teachers(scout, replace(objective, weights=seen), random)
        if uses_concepts:
            staff.append(partial(concepts.teach, both))
            scout.offer(concepts.lines())
        steps, lessons = count(1), 1 + FOLDS
        planned, lone = lessons + brief.max_size, None
        examination = Examination(objective, seen, bags.ids, random, brief.threads)
        opinions = examination.opinions(staff, lambda: brief.progress(next(steps), planned))
        if opinions is not None:
            if uses_concepts:
                lone, opinions = _lone_concept(concepts, both, examination, opinions)
            objective = examination.taught(opinions, partial(bound_on_loss, scout))
        pool.settled.clear()  # they suited the teachers' folds
        kept = tuple(pool.add_settled(condition, forced=True) for condition in brief.keep)
        toll = _toll(objective, weights.sum(), len(pool), brief.max_size)
        drafts, chosen = _drafts(
            scout,
            objective.sharpened(),
            toll,
            kept,
            lone,
            brief,
            lambda n: brief.progress(lessons + n, planned),
        )
    brief.progress(planned, planned)
    return Front([_found(draft, pool, bags, kept) for draft in drafts], chosen, objective)


def refit(bags: Bags, objective: Objective, brief: Brief) -> Front:
    """The one card that has just the kept lines, with their points from the labels alone."""
    fired = np.array([each.holds(bags) for each in brief.keep]).reshape(-1, len(bags)).T
    objective = objective.with_noise_of(regress(fired, objective).scores)
    signs = np.array([sign_of(each, brief.trends) for each in brief.keep], np.int64)
    points = whole_points(regress(fired, objective), objective, signs, _LEAST_SHARE * objective.null_loss)
    lines = list(zip(brief.keep, points.points.tolist(), strict=True))
    return Front([Found(lines, points.step, fired @ points.points.astype(float))], 0, objective)


def sign_of(condition: Condition, trends: Mapping[str, Trend]) -> int:
    """The sign that a line's points must have to follow the trends, or 0 for either."""
    moving = [(own, trend) for name, trend in trends.items() if (own := condition.trend(name)) != "none"]
    signs = {0 if own == "mixed" else 1 if own == trend else -1 for own, trend in moving}
    if 0 in signs or len(signs) > 1:
        raise RuleError(f"No points can make the kept rule {condition_text(condition)!r} follow the trends.")
    return signs.pop() if signs else 0


def _uses_concepts(grammar: Grammar, bags: Bags) -> bool:
    """On a plain table a concept needs a calculator and adds little, so it is a last resort."""
    return grammar.forms == {"near"} if bags.tabular else "near" in grammar.forms


def _teachers(scout: Scout, objective: Objective, random: np.random.Generator) -> list[teachers.Teacher]:
    ranks = teachers.ranks(scout, objective)
    return [
        partial(teachers.boosted_rules, scout, objective),
        partial(teachers.forest, ranks, objective, random),
        partial(teachers.ridge, ranks, objective),
    ]


def _lone_concept(
    concepts: Concepts, bags: Bags, examination: Examination, opinions: Floats
) -> tuple[Condition | None, Floats]:
    """The one concept, if by itself it beats a card of tests on held-out bags; and the opinions with its own.

    Tests are picked from thousands, and so can match the made-up bags by remembering the real ones. On those
    bags alone, such a concept would lose its place to them.
    """
    of_rules, *_, of_concepts = examination.marks(opinions)
    bar = max(of_rules, _DEVIATIONS / math.sqrt(examination.n_bags))
    if (
        of_concepts > bar
        and (own := examination.opinions([partial(concepts.teach_lone, bags)], bool)) is not None
    ):
        return concepts.lone() if examination.marks(own)[0] > bar else None, np.hstack([opinions, own])
    return None, opinions


def _drafts(
    scout: Scout,
    objective: Objective,
    toll: float,
    kept: tuple[int, ...],
    lone: Condition | None,
    brief: Brief,
    stop: Callable[[int], bool | None],
) -> tuple[list[Draft], int]:
    """The front, and the place of the card that the data supports. All that have room hold `lone`."""
    shorter, room = list[Draft](), int(scout.pool.sizes[list(kept)].sum()) + (lone.size if lone else 0)
    fits = room <= brief.max_size and len(kept) < brief.max_rules
    if lone and fits and (place := scout.adopt(lone)) >= 0:
        shorter = Selection(scout, objective, toll, kept, room - 1, brief.max_rules).front(stop)
        kept = (*kept, place)
    drafts = Selection(scout, objective, toll, kept, brief.max_size, brief.max_rules).front(stop)
    return shorter + drafts, len(shorter) + int(np.argmin([each.loss + toll * each.size for each in drafts]))


def _toll(objective: Objective, evidence: float, choices: int, max_size: int) -> float:
    """The loss that a comparison must save: enough to matter, and more than luck in the real labels would."""
    mattering = _LEAST_SHARE * objective.null_loss * min(DEFAULT_SIZE / max_size, 1)
    return mattering + _LUCK * math.log(choices + 1) * evidence / objective.weights.sum()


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
        numbers = [getattr(leaf, bound.field) for leaf in condition.leaves() for bound in leaf.bounds]
        return -weights[about], about, condition.size, numbers, -line[1]

    return sorted(lines, key=order)


def _padded(weights: Floats, count: int) -> Floats:
    return np.pad(weights, (0, count - len(weights)))
