"""Stepwise selection: variables are added one by one, and after each any may be cut anew or swapped."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from g3p.cards.bands import BINS, MOST_STEPS, Limits, best_bands
from g3p.cards.pool import Pool
from g3p.cards.regression import Fit, regress
from g3p.data.ranges import Integers
from g3p.models.variables import Variable
from g3p.rules.rounding import Floats
from g3p.tasks.task import Objective

Role = Literal["scout", "fold", "final"]

_NO_STEPS = np.zeros((0, MOST_STEPS))


class Term(NamedTuple):
    """A variable while it is being chosen."""

    candidate: int  # its place in the pool
    steps: Floats  # bins × steps, signed so that each coefficient should be above zero
    fixed: Variable | None = None  # if the user gave its bands


class Draft(NamedTuple):
    terms: tuple[Term, ...]
    design: Floats  # cases × the intercept and the terms' steps
    fit: Fit


class _Move(NamedTuple):
    gain: float  # after all costs
    costs: float  # the rise in them
    terms: tuple[Term, ...]
    columns: Integers
    coefficients: Floats


class Selection:
    """One run, on the cases that have weight. Every card has the `kept` terms, and has them first."""

    def __init__(
        self, pool: Pool, objective: Objective, kept: Sequence[Term], generator: Any, role: Role
    ) -> None:
        """The scout always evolves rules, and the others once one has earned a place on its card.

        Only the final run sees what other runs found, and makes its rules fit to print.
        """
        self._generator, self.pool, self._settings = generator, pool, pool.settings
        self.objective, self._kept, self._final = objective, tuple(kept), role == "final"
        self._scout, self._evolved = role == "scout", False
        self.ridge = self._settings.prior * objective.curvature
        self._open = set(range(len(self.pool) if self._final else generator.enumerated))
        self._shortlist = np.zeros(0, np.int64)
        self._labels: dict[int, Floats] = {}
        self._repeats: dict[int, dict[int, bool]] = {}
        weights, upper = objective.weights, objective.target > objective.mean
        self._statistics = np.column_stack([weights > 0, weights, weights * objective.target])
        rarer = min(int(np.count_nonzero(weights[side])) for side in (upper, ~upper))
        self._rarer, self._binary = rarer, rarer > 0 and np.isin(objective.target, (0, 1)).all()
        self._support = max(min(self._settings.support, rarer // 2), self._settings.least_band * rarer, 1)
        self._limits = Limits(self.ridge, 0.0, 0.0, 0.0, 0.0, float(self._support), self._settings.bands - 1)

    def drafts(self) -> Iterator[Draft]:
        """The kept terms alone, and then with one more variable each time."""
        settings, draft = self._settings, self._draft(self._kept)
        self._set_price(draft, 0)
        for place in range(len(self._kept)):
            draft = self._cut_kept(draft, place)
        yield draft
        searched = -settings.search_every  # the variables that the card had at the last search
        while (count := len(draft.terms)) < settings.max_variables and not self._is_perfect(draft):
            if count >= searched + settings.search_every or self._evolved != self._evolves:
                self._search(draft)
                searched = count
            if (longer := self._moved(draft, adding=True)) is None:
                if searched == count or not self._room(draft.terms):
                    return
                searched = -settings.search_every
                continue
            if len((draft := longer).terms) == settings.max_variables:
                self._set_price(draft, 0)
            for _ in range(settings.swaps if self._final else min(settings.swaps, 1)):
                if (better := self._moved(draft, adding=False)) is None:
                    break
                draft = better
            if draft.terms[-1].candidate in self._generator.evolved:  # so there may well be more
                searched = -settings.search_every
            if self._scout and any(each.candidate in self._generator.evolved for each in draft.terms):
                self._generator.evolution_pays = True
            yield draft

    def _is_perfect(self, draft: Draft) -> bool:
        """Whether it parts the classes, with too few comparisons for that to be luck."""
        scores, (*_, labels) = draft.fit.scores[used := self.objective.weights > 0], self._statistics.T
        if not (self._binary and 2 * self._settings.support * self.size(draft.terms) <= self._rarer):
            return False
        return bool(scores[labels[used] > 0].min() > scores[labels[used] == 0].max())

    @property
    def _evolves(self) -> bool:
        return self._scout or self._generator.evolution_pays

    def coarseness(self, draft: Draft) -> float:
        """The loss that it is worth to have points e times smaller."""
        self._set_price(draft, 0)
        return self._settings.coarseness * self._limits.price

    def size(self, terms: Sequence[Term]) -> int:
        return sum(self.pool.candidates[each.candidate].conditions + each.steps.shape[1] for each in terms)

    def _room(self, terms: Sequence[Term]) -> int:
        """The comparisons that one more variable may have."""
        rules = self._settings.max_rules - sum(each.steps.shape[1] for each in terms)
        return min(self._settings.max_size - self.size(terms), rules * MOST_STEPS) if rules > 0 else 0

    def _draft(
        self, terms: Sequence[Term], design: Floats | None = None, start: Floats | None = None
    ) -> Draft:
        design = self._design(terms) if design is None else design
        return Draft(tuple(terms), design, regress(design, self.objective, self.ridge, start))

    def _design(self, terms: Sequence[Term]) -> Floats:
        steps = (each.steps.T.take(self.pool.codes[each.candidate], axis=1) for each in terms)
        return np.concatenate([np.ones((1, len(self.objective.target))), *steps]).T

    def _set_price(self, draft: Draft, best: float) -> None:
        """A cut must gain more than luck would, and a share of what the `best` new comparison would."""
        settings, objective = self._settings, self.objective
        self._nat = objective.dispersion(draft.fit.scores)
        price, self._detail = (
            max(settings.least_share * objective.null_loss + luck * self._nat, settings.rivalry * best)
            for luck in (settings.cut_luck, settings.luck)
        )
        self._limits = self._limits._replace(
            price=price,
            turn=settings.turn * self._detail,
            digit=settings.digit * price,
            category=settings.category * self._detail,
        )

    def _cut_kept(self, draft: Draft, place: int) -> Draft:
        """A kept value starts with no steps."""
        if (term := draft.terms[place]).fixed:
            return draft
        sums = self.pool.sums([term.candidate], np.column_stack(self.objective.derivatives(draft.fit.scores)))
        waiting = sum(not each.fixed for each in draft.terms[place + 1 :])
        cut = self._term(
            term.candidate,
            sums[0],
            0,
            self._room([each for each in draft.terms if each is not term]) - waiting,
        )
        return self._draft([cut if each is term else each for each in draft.terms])

    def _search(self, draft: Draft) -> None:
        """Evolve rules for what the card still gets wrong, and shortlist the best of all the candidates."""
        self._evolved = self._evolves
        self._open |= self._generator.search(
            self.objective, draft.fit.scores, self.ridge, evolve=self._evolved
        )
        everyone = np.array(sorted(self._open), np.int64)
        everyone = everyone[self._settings.drift * self.pool.drifts[everyone] < 1]
        sums = self.pool.sums(everyone, np.column_stack(self.objective.derivatives(draft.fit.scores)))
        found = self._merits(everyone, sums, self._room(draft.terms), 1)[:, 0]
        ranked = everyone[np.argsort(-found, kind="stable")]
        # Rivals of the card's own variables gain little now, but may yet take their places.
        rivals = self._shortlist[: self._settings.shortlist // 3]
        self._shortlist = np.array([*dict.fromkeys([*ranked[: self._settings.shortlist], *rivals])], np.int64)

    def _merits(
        self, chosen: Integers, sums: Floats, room: int, cuts: int, steps: Floats = _NO_STEPS
    ) -> Floats:
        """Candidates × pulls: what each could save with at most so many cuts, less all its costs."""
        candidates = [self.pool.candidates[each] for each in chosen.tolist()]
        if not candidates:
            return np.zeros((0, sums.shape[2] - 1))
        shapes = np.array(
            [(*each.shape, min(max(room - each.conditions, 0), MOST_STEPS)) for each in candidates]
        )
        digits, limits = np.array([each.digits for each in candidates]), self._limits._replace(cuts=cuts)
        found = best_bands(sums, self._labels_of(chosen.tolist()), shapes, digits, limits, steps)
        fixed, shares = self._costs(chosen)
        return found - shares[:, None] * (found + self._limits.price).clip(0) - fixed[:, None]

    def _costs(self, chosen: Integers) -> tuple[Floats, Floats]:
        """Beside its cuts, each candidate pays so many nats, and such a share of what it explains."""
        candidates, settings = map(self.pool.candidates.__getitem__, chosen.tolist()), self._settings
        conditions, ornaments = (
            np.array([(each.cost, each.ornaments) for each in candidates]).reshape(-1, 2).T
        )
        fixed = self._detail * (conditions + settings.ornament * ornaments)
        return fixed, (settings.drift * self.pool.drifts[chosen] + settings.ornament_share * ornaments).clip(
            max=0.99
        )

    def _labels_of(self, chosen: list[int]) -> Floats:
        if new := [each for each in chosen if each not in self._labels]:
            self._labels |= zip(new, self.pool.sums(new, self._statistics), strict=True)
        return np.array([self._labels[each] for each in chosen])

    def _term(self, candidate: int, sums: Floats, column: int, room: int) -> Term:
        steps = np.zeros((BINS, MOST_STEPS))
        self._merits(
            np.array([candidate]), sums[None, :, [column, -1]].copy(), room, self._limits.cuts, steps
        )
        return Term(candidate, steps[:, steps.any(axis=0)])

    def _repeated(self, term: Term, chosen: Integers) -> np.ndarray:
        """Which of some candidates say nearly what this term's does."""
        known = self._repeats.setdefault(term.candidate, {})
        if new := [each for each in chosen.tolist() if each not in known]:
            alike = np.abs(self.pool.likeness(term.candidate, np.array(new))) > self._settings.likeness
            alike |= [
                self.pool.candidates[each].subject == self.pool.candidates[term.candidate].subject
                for each in new
            ]
            known |= zip(new, alike.tolist(), strict=True)
        return np.array([known[each] for each in chosen.tolist()], bool)

    def _moved(self, draft: Draft, *, adding: bool) -> Draft | None:
        """The card after the best addition or the best swap, if there is one that gains."""
        while True:
            proposals = self._proposals(draft, adding)
            design = np.column_stack([draft.design, self._design([term for _, term in proposals])[:, 1:]])
            for move in self._moves(draft, proposals, design):
                present = {each.candidate for each in draft.terms}
                new = next((each for each in move.terms if each.candidate not in present), None)
                if new and self._final and self._settled(new, design, move):
                    break
                moved = self._draft(move.terms, design[:, move.columns], move.coefficients)
                least = (
                    self._settings.least_gain * self._nat if adding else move.costs + self._limits.digit / 10
                )
                if (
                    draft.fit.loss - moved.fit.loss > least
                    and self._signed(moved.terms, moved.fit.coefficients).all()
                ):
                    return moved
            else:
                return None

    def _settled(self, term: Term, design: Floats, move: _Move) -> bool:
        """Whether a new rule had to be simplified or rounded, and has been replaced by the result."""
        place = next(n for n, each in enumerate(move.terms) if each is term)
        column = 1 + sum(each.steps.shape[1] for each in move.terms[:place])
        effect = move.coefficients[column] * term.steps[1, 0]
        without = design[:, move.columns] @ move.coefficients - effect * self.pool.codes[term.candidate]
        gains = self.objective.losses(without) - self.objective.losses(without + effect)
        if (settled := self._generator.settle(term.candidate, gains, self._detail)) == {term.candidate}:
            return False
        self._open = (self._open - {term.candidate}) | settled
        others = self._shortlist[self._shortlist != term.candidate]
        self._shortlist = np.array([*dict.fromkeys([*sorted(settled), *others])], np.int64)
        return True

    def _proposals(self, draft: Draft, adding: bool) -> list[tuple[int | None, Term]]:
        """The best new terms by their histograms, each after the place of any term that it replaces."""
        terms, settings = draft.terms, self._settings
        outs: list[int | None] = [None] if adding else [n for n, each in enumerate(terms) if not each.fixed]
        residuals, curvatures = self.objective.derivatives(draft.fit.scores)
        pulls = [
            residuals if out is None else residuals + curvatures * self._own_part(draft, out) for out in outs
        ]
        chosen = np.array(
            [*dict.fromkeys([*(each.candidate for each in terms if not each.fixed), *self._shortlist])],
            np.int64,
        )
        if not (outs and len(chosen)):
            return []
        repeats = np.array([self._repeated(each, chosen) for each in terms]).reshape(-1, len(chosen))
        barred = np.column_stack([repeats.sum(axis=0) > (0 if out is None else repeats[out]) for out in outs])
        for column, out in enumerate(outs):
            if out is not None:  # it may always be cut anew, and a kept one may be no more than that
                own = chosen == terms[out].candidate
                barred[:, column] = ~own & (barred[:, column] | (out < len(self._kept)))
        chosen, barred = chosen[usable := ~barred.all(axis=1)], barred[usable]
        sums = self.pool.sums(chosen, np.column_stack([*pulls, curvatures]))
        rooms = [self._room([each for n, each in enumerate(terms) if n != out]) for out in outs]
        room = rooms[0]
        if adding and len(chosen):
            self._set_price(draft, 0)
            fixed = self._costs(chosen)[0]
            gains = self._merits(chosen, sums, room, 1)[:, 0] + fixed + self._limits.price
            self._set_price(draft, (gains / (1 + fixed / self._detail)).max())
        found = np.where(barred, -np.inf, self._merits(chosen, sums, max(rooms), self._limits.cuts))
        if not adding:  # a swap is worth what it gains over the term that it replaces
            found -= [self._own_merit(draft, out, curvatures) for out in outs]
        best = np.argsort(-found, axis=None, kind="stable")[: settings.proposals // (1 if self._final else 2)]
        places = (divmod(each, len(outs)) for each in best[found.ravel()[best] > -np.inf].tolist())
        made = ((outs[at], self._term(int(chosen[n]), sums[n], at, rooms[at])) for n, at in places)
        return [(out, term) for out, term in made if term.steps.shape[1]]

    def _own_columns(self, draft: Draft, place: int) -> slice:
        start = 1 + sum(each.steps.shape[1] for each in draft.terms[:place])
        return slice(start, start + draft.terms[place].steps.shape[1])

    def _own_part(self, draft: Draft, place: int) -> Floats:
        own = self._own_columns(draft, place)
        return draft.design[:, own] @ draft.fit.coefficients[own]

    def _own_merit(self, draft: Draft, place: int | None, curvatures: Floats) -> float:
        assert place is not None
        own, hessian = self._own_columns(draft, place), draft.fit.hessian
        coefficients = draft.fit.coefficients[own]
        explained = (
            coefficients @ hessian[own, own] @ coefficients
            - (hessian[0, own] @ coefficients) ** 2 / hessian[0, 0]
        ) / 2
        fixed, shares = self._costs(np.array([draft.terms[place].candidate]))
        return float(explained * (1 - shares[0]) - fixed[0] - self._limits.price * len(coefficients))

    def _signed(self, terms: Sequence[Term], coefficients: Floats) -> np.ndarray:
        """Per step, whether its coefficient has the sign that it must."""
        free = np.repeat(
            [n < len(self._kept) for n in range(len(terms))], [each.steps.shape[1] for each in terms]
        )
        return (coefficients[1:] > 0) | free

    def _moves(self, draft: Draft, proposals: list[tuple[int | None, Term]], design: Floats) -> list[_Move]:
        """The best proposals, by Newton's estimate with all refitted. A step that would change sign goes."""
        residuals, curvatures = self.objective.derivatives(draft.fit.scores)
        everyone = [*draft.terms, *(term for _, term in proposals)]
        rooted = design * np.sqrt(curvatures)[:, None]
        gram, pulls = rooted.T @ rooted, design.T @ (residuals + curvatures * draft.fit.scores)
        hessian = gram + np.diag(np.append(1e-9 * self.ridge, np.full(len(gram) - 1, self.ridge)))
        owners = np.repeat(np.arange(-1, len(everyone)), [1, *(each.steps.shape[1] for each in everyone)])
        fixed, shares = self._costs(np.array([each.candidate for each in everyone], np.int64))
        spread = (
            (gram - np.outer(gram[0], gram[0]) / gram[0, 0])
            * (owners[:, None] == owners)
            * np.append(shares, 0)[owners]
        )
        rounding = np.array([self._rounding(each) for each in everyone])

        def solved(members: list[int]) -> _Move | None:
            columns = np.concatenate([[0], *(np.flatnonzero(owners == each) for each in members)])
            while True:
                coefficients = np.linalg.solve(hessian[columns][:, columns], pulls[columns])
                turned = (coefficients <= 0) & np.isin(owners[columns], members[len(self._kept) :])
                if not turned.any():
                    break
                columns = np.delete(columns, np.where(turned, coefficients, 1).argmin())
            if len(set(owners[columns].tolist())) <= len(
                [each for each in members if everyone[each].steps.shape[1]]
            ):
                return None
            costs = (fixed + rounding)[members].sum() + self._limits.price * len(columns)
            costs += coefficients @ spread[columns][:, columns] @ coefficients / 2
            taken = np.zeros(len(owners), bool)
            taken[columns] = True
            terms = (
                everyone[n]
                if taken[owners == n].all()
                else everyone[n]._replace(steps=everyone[n].steps[:, taken[owners == n]])
                for n in members
            )
            return _Move(
                pulls[columns] @ coefficients / 2 - costs, costs, tuple(terms), columns, coefficients
            )

        present = list(range(len(draft.terms)))
        now = solved(present) or _Move(-np.inf, 0, (), owners, pulls)
        moves = []
        for new, (out, _) in enumerate(proposals, len(present)):
            move = solved(
                [*present, new] if out is None else [new if each == out else each for each in present]
            )
            if move and (out is None or move.gain > now.gain + self._limits.digit / 10):
                moves.append(move._replace(costs=move.costs - now.costs))
        return sorted(moves, key=lambda each: -each.gain)[:3]

    def _rounding(self, term: Term) -> float:
        """What a term pays for a turn, for edges that are not round, and for sorting its categories."""
        own, limits = self.pool.candidates[term.candidate], self._limits
        if own.shape[1]:
            return limits.category * max(own.shape[0] - 3, 0)
        changes = np.diff(term.steps[: own.shape[0]].sum(axis=1))
        turned = changes.max(initial=0) > 0 > changes.min(initial=0)
        return float(limits.digit * own.digits[: len(changes)] @ np.abs(changes) + limits.turn * turned)
