"""Improving one rule by small moves within the grammar: dropping a part, moving a number, or adding a part.

Each move is judged by a *merit*, which is given the rule as it stands and then the alternatives to it.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from decimal import ROUND_DOWN, ROUND_UP, Decimal
from functools import cache
from itertools import combinations, compress, groupby
from typing import Any

import numpy as np

from g3p.arrays import Floats
from g3p.grammar.primitives import Leaf, Tree
from g3p.grammar.productions import SETTINGS
from g3p.grammar.samplers import Detail, spread
from g3p.records import replace
from g3p.rules.conditions import And, Condition, Followed, Or, Quantified, join
from g3p.rules.editing import Path, part_at, with_part, without_part
from g3p.rules.predicates import Between, Compare, In
from g3p.rules.rounding import shortest_between
from g3p.rules.values import Aggregate, Call, table_name
from g3p.rules.windows import BY_ROWS
from g3p.search import instructions as op
from g3p.search.index import HOLE, Hole
from g3p.search.scoring import Programs, Space

Merit = Callable[[Programs], Floats]
_HOLE: Any = Hole()
_BETWEEN = np.linspace(0, 1, op.TRIAL_CUTS // 2 + 1)[1:-1, None]


def luck(choices: int) -> float:
    """The nats that the best of so many useless choices may gain by chance. Only more than this counts."""
    return math.log(max(choices, 1))


class LocalSearch:
    def __init__(self, space: Space, written: Container[Any] = (), unlisted: Container[Any] = ()) -> None:
        """The numbers of the grammar, and of the leaves, amounts and lengths in `written`, never move.

        No leaf of the makers in `unlisted` is tried as one more clause.
        """
        self._space, self._candidates, self._codes = space, space.candidates, space.index.codes
        self._is_fixed = lambda part: part in written or space.language.spells(part)
        self._unlisted, self._further = unlisted, cache(self._further_comparisons)

    def simplified(
        self, condition: Condition, merit: Merit, slack: float = 0, *, brief: bool = False
    ) -> Condition:
        """The condition without the operands and other details that each add at most `slack` to the merit.

        A ratio is tried against every cut of its operands, or if `brief` against only their signs.
        """
        trials = list(self._simplifications(condition, brief))
        simpler = self._best(condition, list(map(self._codes, trials)), trials.__getitem__, merit, -slack)
        return self.simplified(simpler, merit, slack, brief=brief) if simpler else condition

    def tuned(self, condition: Condition, merit: Merit, slack: float = 0) -> Condition:
        """One pass over its numbers. A threshold may give up `slack` of the merit to be rounder."""
        for path, part, table in self._parts(condition):
            for field in part.thresholds if part.thresholds and not self._is_fixed(part) else ():
                condition = self._with_best_threshold(condition, path, table, field, merit, slack)
            for name in reversed(SETTINGS):
                if table and (now := getattr(part, name, None)) is not None and not self._is_fixed(now):
                    condition = self._with_best_setting(condition, path, table, name, merit)
        return condition

    def extended(self, condition: Condition, merit: Merit) -> Condition | None:
        """The rule with the best further comparison, if that gains more than luck would.

        Evolution seldom stumbles on the one that rids a nearly right rule of its last errors.
        """
        if condition.size >= self._space.settings.max_size:
            return None
        programs, moves = list[bytes](), list[tuple[Path, Any, Tree]]()
        for path, connective, table in self._openings(condition):
            frame, trees = self._codes(_added(condition, path, connective, _HOLE)), self._further(table)
            programs += [frame.replace(HOLE, tree.codes) for tree in trees]
            moves += [(path, connective, tree) for tree in trees]

        def make(place: int) -> Condition:
            path, connective, tree = moves[place]
            return _added(condition, path, connective, tree.condition())

        return self._best(condition, programs, make, merit, luck(len(moves)) + 1e-9)

    def _parts(self, node: Any, path: Path = (), table: str | None = None) -> Iterator[tuple[Path, Any, Any]]:
        """Each part after its path, and with the table of the quantifier that it is or is in."""
        table = self._candidates.table_of(node) if isinstance(node, Quantified) else table
        yield path, node, table
        for place, part in enumerate(node.parts):
            yield from self._parts(part, (*path, place), table)

    def _best(
        self, now: Condition, trials: list[bytes], make: Callable[[int], Any], merit: Merit, least: float
    ) -> Condition | None:
        """The trial of the most merit that gains at least so much and is allowed; of equals, the plainest."""
        programs, settings = Programs.of([self._codes(now), *trials]), self._space.settings
        gains = (merits := merit(programs))[1:] - merits[0]
        order = np.lexsort([programs.embellishments[1:], programs.sizes[1:], -gains])
        fitting = programs.sizes[1:] <= max(settings.max_size, programs.sizes[0])
        for place in order[(gains >= least)[order] & fitting[order]][: settings.shortlist]:
            tree = self._space.language.derive(found := make(place))
            if tree and tree.height <= settings.max_depth:
                return found
        return None

    def _simplifications(self, whole: Condition, brief: bool) -> Iterator[Condition]:
        for path, part, _ in self._parts(whole):
            if isinstance(part, And | Or):
                yield from (without_part(whole, (*path, place)) for place in range(len(part.parts)))
            else:
                plainer = [*self._plainer(part, brief), *self._bare_counts(part)]
                yield from (with_part(whole, path, each) for each in plainer)

    def _plainer(self, part: Any, brief: bool) -> Iterator[Condition]:
        """The part less a range's end, a category, a denial, a filter, a window, an operand or a count."""
        candidates = self._candidates
        match part:
            case Between(value, low, high):
                cuts = candidates.cuts(value)
                above = dict(zip(cuts.below, cuts.at_most, strict=True)).get(low)
                yield Compare(value, ">=", low) if above is None else Compare(value, ">", above)
                yield Compare(value, "<=", high)
            case In(value, (_, _, *_) as categories):
                for fewer in combinations(categories, len(categories) - 1):
                    yield In(value, fewer) if fewer[1:] else Compare(value, "=", fewer[0])
            case Compare(value, "!=", str()):
                others = candidates.categories(value.result(candidates.column).name)
                if len(others) <= candidates.settings.set_size:
                    yield from (Compare(value, "=", each) for each in others)
            case Compare(Call("divide", operands)):  # a cut at zero may only ask for the sign of one
                for operand in (each for each in operands if each.columns):
                    for cut in [0.0] if brief else [0.0, *candidates.cuts(operand).at_most]:
                        yield from (Compare(operand, "<=", cut), Compare(operand, ">", cut))
            case Followed(first, then):
                yield from [first, then] if then.is_sequence else [first, then, join(And, part.parts)]
            case Quantified(amount=float() | int(), within=None):
                yield replace(part, kind="no" if part.forbids else "some", amount=None)
        yield from _each_without(part, "window", "within")
        for value in _each_without(getattr(part, "value", None), "window", "where"):
            yield replace(part, value=value)

    def _bare_counts(self, part: Any) -> Iterator[Condition]:
        """What a clause comes to if it only counts rows in disguise, as AT LEAST 5 rows HAVE x <= 99 may."""
        if isinstance(part, Quantified) and part.parts and part.kind in ("count", "most"):
            yield replace(part, condition=None)
            if not (part.window or part.within):
                limit = (part.amount or 0) - (not part.forbids)
                yield Compare(Aggregate("count", table=part.table), "<=" if part.forbids else ">", limit)
        clause = part if part.parts else getattr(part, "value", None)
        if window := getattr(clause, "window", None):
            where, table = getattr(clause, "where", None), table_name(self._candidates.table_of(clause))
            yield from (Quantified(kind, where, window=window, table=table) for kind in ("some", "no"))

    def _with_best_threshold(
        self, condition: Condition, path: Path, table: str | None, field: str, merit: Merit, slack: float
    ) -> Condition:
        """Zoom in on both ends of the best stretch of thresholds, and take the roundest number in it."""
        leaf, frame = part_at(condition, path), self._codes(with_part(condition, path, _HOLE))
        cuts, now = self._candidates.cuts(leaf.value), getattr(leaf, field)

        def gains_at(thresholds: list[float]) -> Floats:
            trials = self._space.index.trials(leaf, table, field, thresholds)
            merits = merit(Programs.of([self._codes(condition), *(frame.replace(HOLE, x) for x in trials)]))
            return merits[1:] - merits[0]

        low = leaf.low if field == "high" else cuts.extent[0]
        high = leaf.high if field == "low" else cuts.extent[1]
        tried, gains = np.array([low, *spread(cuts.at_most, op.TRIAL_CUTS - 2), high]), {now: 0.0}
        first = last = now
        for _ in range(1 + self._space.settings.zooms):
            rounded = (tried.round() if cuts.whole else tried).ravel().tolist()
            if not (fresh := sorted({each for each in rounded if low <= each <= high} - set(gains))):
                break
            gains |= zip(fresh, gains_at(fresh).tolist(), strict=True)
            before, first, last, after = _best_stretch(gains, now, slack)
            tried = _BETWEEN * [before, last] + (1 - _BETWEEN) * [first, after]
        reach = last / 2 - first / 2  # which makes the whole stretch the middle half
        best = float(shortest_between(first - reach, last + reach))
        best = float(math.floor(best)) if cuts.whole else best
        # The stretch was sampled, so a rounder number may lie just beyond it, and the merit may dip in it.
        near = [each for each in _cut_short(best) if slack and low <= each <= high] + [best]
        good = compress(near, gains_at(near) >= max(gains.values()) - slack)
        return next((with_part(condition, path, replace(leaf, **{field: each})) for each in good), condition)

    def _with_best_setting(
        self, condition: Condition, path: Path, table: str, name: str, merit: Merit
    ) -> Condition:
        """Of amounts or lengths that tie, the middle one is taken, which leaves a margin on both sides."""
        node, shortlist = part_at(condition, path), self._space.settings.shortlist
        if name == "amount":
            amounts = self._candidates.amounts(node.kind, table)
            start = max(int(np.searchsorted(amounts, node.amount)) - shortlist // 2, 0)
            others: Sequence[Any] = amounts[start : start + shortlist]
        else:
            others = self._candidates.spans(BY_ROWS if getattr(node, name).unit == BY_ROWS else name, table)
        trials = [with_part(condition, path, replace(node, **{name: other})) for other in others]
        own, *merits = merit(self._space.scorer.compile([condition, *trials]))
        best = [trial for trial, each in zip(trials, merits, strict=True) if each == max(own, *merits)]
        return best[(len(best) - 1) // 2] if best else condition

    def _openings(self, whole: Condition) -> Iterator[tuple[Path, Any, str | None]]:
        """One more alternative; or one more demand of the rule, of an alternative, or of a clause's rows."""
        if any(each.kind == "or" for each in self._space.language.operators):
            yield (), Or, None
        yield (), And, None
        yield from (((place,), And, None) for place in range(len(whole.parts)) if isinstance(whole, Or))
        for path, part, table in self._parts(whole):
            if isinstance(part, Quantified) and part.condition and not part.condition.is_sequence:
                yield (*path, 0), And, table

    def _further_comparisons(self, table: str | None) -> list[Tree]:
        """Whole rules of one comparison, or else single conditions on the rows of a table."""
        language, most = self._space.language, self._space.settings.additions
        if table is None:
            return language.simplest(Detail(4, 2, 3), most, self._unlisted)
        makers = (each for each in language.makers if each.kind == "row" and each.table == table)
        leaves = {leaf: maker for maker in makers for leaf in maker.sampler.listed(Detail(4)) if leaf}
        return [Tree.of([Leaf(leaves[leaf], leaf)]) for leaf in spread(list(leaves), most // 2)]


def _each_without(node: Any, *fields: str) -> Iterator[Any]:
    return (replace(node, **{name: None}) for name in fields if getattr(node, name, None))


def _added(whole: Condition, path: Path, connective: Any, part: Condition) -> Condition:
    return with_part(whole, path, join(connective, [part_at(whole, path), part]))


def _best_stretch(gains: dict[float, float], now: float, slack: float) -> list[float]:
    """The ends of the run of good thresholds around the best one nearest `now`, between their neighbours."""
    grid, most = sorted(gains), max(gains.values())
    peak = grid.index(min((each for each in grid if gains[each] == most), key=lambda each: abs(each - now)))
    runs = (list(run) for _, run in groupby(range(len(grid)), lambda at: gains[grid[at]] >= most - slack))
    run = next(run for run in runs if peak in run)
    return [grid[at] for at in (max(run[0] - 1, 0), run[0], run[-1], min(run[-1] + 1, len(grid) - 1))]


def _cut_short(number: float) -> list[float]:
    """The number rounded down and up at one digit fewer."""
    written = Decimal(repr(number)).normalize()
    unit = Decimal(1).scaleb(int(written.as_tuple().exponent) + 1)
    ways = (ROUND_DOWN, ROUND_UP) if len(written.as_tuple().digits) > 1 else ()
    return [float(written.quantize(unit, way)) for way in ways]
