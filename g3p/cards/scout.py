"""Finding rules for a card's pool, and making one fit to print."""

from collections.abc import Iterable
from random import Random

import numpy as np

from g3p.cards.pool import Pool
from g3p.cards.regression import Fit, regress
from g3p.grammar.menus import Detail
from g3p.grammar.primitives import Tree
from g3p.grammar.productions import Grammar, Operation
from g3p.grammar.thresholds import inclusively
from g3p.records import replace
from g3p.rules.node import Floats
from g3p.rules.row_tests import Near
from g3p.rules.tree import Condition, Quantified, Summary
from g3p.search.hunt import Hunter
from g3p.search.narrowing import Narrower
from g3p.search.placing import place_thresholds
from g3p.search.scoring import Programs
from g3p.search.settings import MAX_DEPTH
from g3p.search.simplification import simplify
from g3p.search.space import Space
from g3p.tasks.task import Objective

LONGEST_LINE = 16  # a concept's; or whatever a grammar's shortest rule needs, up to this
_LONGEST_AND = 4
_DETAILS = [Detail(*each) for each in [(4, 0, 3), (8, 0, 4), (16, 0, 5), (16, 2, 6), (24, 4, 8), (48, 6, 8)]]
_ENOUGH_SIMPLEST = 15_000  # a line's thresholds are placed exactly later, so more would only cost time
_LEADS = 40
_BEYOND_LUCK = 5  # the nats by which one more test must raise a gain
_CHEAP_PASS, _MOST_LEISURE = 1e7, 2  # verdicts in a pass over the pool, below which time is to spare
_PLACING_PASSES = 3
_TRIFLE = 0.05  # of a line's worth; a test that adds less only hides what the line is about


def one_idea(grammar: Grammar) -> Grammar:
    """The grammar without its open-ended chains of OR. On a card, each alternative is a line of its own."""
    kept = (
        each
        for each in grammar.productions
        if not (isinstance(each.body, Operation) and each.body.verb == "or" and each.symbol in each.arguments)
    )
    return replace(grammar, productions=tuple(kept))


class Scout:
    """Its pool begins with every rule of one comparison. `simplest` has their places.

    `leisure` is how many times harder than usual a search can afford to look, since the pool is small.
    """

    def __init__(self, space: Space, pool: Pool, rng: Random, max_size: int) -> None:
        self.pool, self._space = pool, space
        language = space.language
        language.check_fits(MAX_DEPTH, min(max_size, LONGEST_LINE))
        self._longest = max(min(_LONGEST_AND, max_size), language.sizes[language.pset.ret])
        self._hunter, self._narrower = Hunter(space, rng, self._longest), Narrower(space)
        trees = _simplest(space) + space.scouted
        places = self._add_trees(trees)
        self.simplest, firsts = np.unique(places[places >= 0], return_index=True)
        self.leisure = float(np.clip(_CHEAP_PASS / max(len(pool) * pool.n_bags, 1), 1, _MOST_LEISURE))
        self._trees = [trees[number] for number in np.flatnonzero(places >= 0)[firsts]]

    def offer(self, conditions: Iterable[Condition]) -> None:
        """Add those that the grammar allows."""
        self._add(list(filter(self._space.deriver.derive, conditions)))

    def adopt(self, condition: Condition) -> int:
        """The place of a rule that is fit to print as it is, or -1 if the grammar or the pool refuses it."""
        return self.pool.add_settled(condition) if self._space.deriver.derive(condition) else -1

    def hunt(self, objective: Objective, scores: Floats) -> None:
        """Evolve rules for what these scores still get wrong, starting from the best of the simplest."""
        statistics = np.column_stack(objective.derivatives(scores))
        total, ridge = statistics.sum(axis=0), 2 / objective.spread**2

        def gain(programs: Programs) -> Floats:
            inside = self._space.scorer.sums(programs, statistics)
            rising = inside[:, 0] * total[1] > total[0] * inside[:, 1]
            return _gains(inside, total, ridge) * ~np.where(rising, programs.opposes, programs.agrees)

        ranked = np.argsort(-self.simplest_gains(objective, scores), kind="stable")
        places = self._add_trees(self._hunter.best(gain, [self._trees[number] for number in ranked[:_LEADS]]))
        found = [self.pool.conditions[place] for place in places[places >= 0].tolist()]

        def placed(condition: Condition) -> Condition:
            """On the search's few cuts, a rule with several thresholds looks worse than it is."""
            inside = self._space.scorer.sums(self._space.scorer.compile([condition]), statistics)[0]
            steps = [sums[0] / (sums[1] + ridge) for sums in (total - inside, inside)]
            without, held = (objective.losses(scores + step) for step in steps)
            self._add([condition := self._placed(condition, without - held, 0)])
            return condition

        if (tangled := next((each for each in found if _thresholds(each) > 1), None)) is not None:
            found[found.index(tangled)] = placed(tangled)
        found += [self.pool.conditions[place] for place in self.simplest[ranked[:_LEADS]].tolist()]
        plain = (each for each in found if self._narrower.takes(each) and not has_concept(each))
        best = next(plain, None)
        while best is not None and best.size < self._longest:
            least = gain(self._space.scorer.compile([best]))[0] + _BEYOND_LUCK
            best = (narrower := self._narrower.best(best, gain, least)) and placed(narrower)

    def simplest_gains(self, objective: Objective, scores: Floats) -> Floats:
        statistics = np.column_stack(objective.derivatives(scores))
        return _gains(
            self.pool.sums(statistics)[self.simplest], statistics.sum(axis=0), 2 / objective.spread**2
        )

    def settle(
        self, lines: tuple[int, ...], fit: Fit, objective: Objective, slack: float
    ) -> tuple[tuple[int, ...], Fit] | None:
        """The card with its last line's numbers put where they suit the others, if it is then still fit."""
        *others, last = lines
        if last in self.pool.settled:
            return lines, fit
        without = fit.scores - fit.worths[-1] * self.pool.fired([last])[:, 0]
        gains = objective.losses(without) - objective.losses(without + fit.worths[-1])
        if (last := self._settled(last, gains, slack)) < 0 or last in others:
            return None
        return (*others, last), regress(self.pool.fired([*others, last]), objective, fit.worths)

    def _settled(self, place: int, gains: Floats, slack: float) -> int:
        """The place of a rule once its idle parts are gone and its numbers are round, or -1 if it is unfit.

        `gains` is, per bag, the loss that is saved if the rule holds; `slack` may be given up of their sum.
        """
        space, condition = self._space, self.pool.conditions[place]
        fixed, both = space.language.fixed, np.column_stack([gains, gains])

        def merits(programs: Programs) -> Floats:
            return space.scorer.sums(programs, both)[:, :1] - slack * programs.frills[:, None]

        tangled = condition.size > 1 or _thresholds(condition) > 1
        (condition,) = simplify(space, [condition], merits) if tangled else [condition]
        condition = self._placed(inclusively(space.values, condition, fixed), gains, slack)
        if (bare := _without_its_test(condition)) and space.deriver.derive(bare):
            saved, saved_bare = space.scorer.sums(space.scorer.compile([condition, bare]), both)[:, 0]
            if saved - saved_bare < max(_BEYOND_LUCK, _TRIFLE * saved) < saved_bare:
                condition = bare
        return self.pool.add_settled(condition)

    def _placed(self, condition: Condition, gains: Floats, slack: float) -> Condition:
        for _ in range(_PLACING_PASSES if _thresholds(condition) > 1 else 1):
            placed = place_thresholds(self._space, condition, self._space.language.fixed, gains, slack)
            if placed == condition:
                break
            condition = placed
        return condition

    def _add(self, conditions: list[Condition]) -> None:
        self.pool.add(self._space.scorer.compile(conditions), conditions.__getitem__)

    def _add_trees(self, trees: list[Tree]) -> np.ndarray:
        return self.pool.add(Programs.of_trees(trees), lambda number: trees[number].condition())


def has_concept(condition: Condition) -> bool:
    return any(isinstance(leaf, Near) for leaf in condition.leaves())


def _without_its_test(condition: Condition) -> Condition | None:
    """What a rule of one test in a window comes to if all pass the test: it only counts rows, obscurely."""
    match condition:
        case Summary(statistic, window=window) if window and statistic not in ("count", "sum"):
            return Quantified("some", condition.where, window=window)
        case Quantified(window=window) if window and condition.parts and condition.size == 1:
            bare = Quantified(condition.kind, None, condition.amount, window, condition.within)
            return None if condition.kind in ("every", "percent") else bare
    return None


def _thresholds(condition: Condition) -> int:
    return sum(len(leaf.bounds) for leaf in condition.leaves())


def _simplest(space: Space) -> list[Tree]:
    enough = (each for each in _DETAILS[:-1] if space.language.count_simplest(each) >= _ENOUGH_SIMPLEST)
    return space.language.simplest(next(enough, _DETAILS[-1]))


def _gains(inside: np.ndarray, total: Floats, ridge: float) -> Floats:
    """The loss that a Newton step on each side of a rule would save, from the sums of the derivatives."""

    def saving(sums: np.ndarray) -> Floats:
        return sums[..., 0] ** 2 / (np.maximum(sums[..., 1], 0) + ridge) / 2

    return saving(inside) + saving(total - inside) - saving(total)
