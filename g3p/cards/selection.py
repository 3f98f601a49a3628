"""Stepwise selection: variables are added one by one, and after each any may be cut anew or swapped."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from g3p.cards.pool import Pool
from g3p.cards.pricing import Pricing, Room, Term
from g3p.cards.regression import Fit, regress
from g3p.data.ranges import Integers
from g3p.rules.rounding import Floats
from g3p.tasks.task import Objective

Role = Literal["scout", "fold", "final"]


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
        self._prices = Pricing(pool, objective)
        self.ridge = self._prices.limits.ridge
        self._open = set(range(len(self.pool) if self._final else generator.enumerated))
        self._shortlist = np.zeros(0, np.int64)
        self._repeats: dict[int, dict[int, bool]] = {}
        self._binary = self._prices.rarer > 0 and np.isin(objective.target, (0, 1)).all()

    def drafts(self) -> Iterator[Draft]:
        """The kept terms alone, and then with one more variable each time."""
        settings, draft = self._settings, self._draft(self._kept)
        self._prices.set_prices(draft.fit.scores, 0)
        for place in range(len(self._kept)):
            draft = self._cut_kept(draft, place)
        yield draft
        searched = -settings.search_every  # the variables that the card had at the last search
        while (count := len(draft.terms)) < settings.max_variables and not self._is_perfect(draft):
            if count >= searched + settings.search_every or self._evolved != self._evolves:
                self._search(draft)
                searched = count
            if (longer := self._moved(draft, adding=True)) is None:
                if searched == count or min(self._room(draft.terms)) <= 0:
                    return
                searched = -settings.search_every
                continue
            if len((draft := longer).terms) == settings.max_variables:
                self._prices.set_prices(draft.fit.scores, 0)
            for _ in range(settings.swaps if self._final else count < settings.fold_swaps):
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
        if not (self._binary and 2 * self._settings.support * self.size(draft.terms) <= self._prices.rarer):
            return False
        used, positive = self.objective.weights > 0, self.objective.target > 0
        return bool(draft.fit.scores[used & positive].min() > draft.fit.scores[used & ~positive].max())

    @property
    def _evolves(self) -> bool:
        return self._scout or self._generator.evolution_pays

    def coarseness(self, draft: Draft) -> float:
        """The loss that it is worth to have points e times smaller."""
        self._prices.set_prices(draft.fit.scores, 0)
        return self._settings.coarseness * self._prices.limits.price

    def size(self, terms: Sequence[Term]) -> int:
        return sum(self.pool.candidates[each.candidate].conditions + each.steps.shape[1] for each in terms)

    def _room(self, terms: Sequence[Term], waiting: int = 0) -> Room:
        """What one more variable may have, if so many others wait for a cut each."""
        steps = self._settings.max_rules - sum(each.steps.shape[1] for each in terms)
        return Room(self._settings.max_size - self.size(terms) - waiting, steps - waiting)

    def _draft(
        self, terms: Sequence[Term], design: Floats | None = None, start: Floats | None = None
    ) -> Draft:
        design = self._design(terms) if design is None else design
        return Draft(tuple(terms), design, regress(design, self.objective, self.ridge, start))

    def _design(self, terms: Sequence[Term]) -> Floats:
        steps = (each.steps.T.take(self.pool.codes[each.candidate], axis=1) for each in terms)
        return np.concatenate([np.ones((1, len(self.objective.target))), *steps]).T

    def _cut_kept(self, draft: Draft, place: int) -> Draft:
        """A kept value starts with no steps."""
        if (term := draft.terms[place]).fixed:
            return draft
        sums = self.pool.sums([term.candidate], np.column_stack(self.objective.derivatives(draft.fit.scores)))
        waiting = sum(not each.fixed for each in draft.terms[place + 1 :])
        cut = self._prices.term(
            term.candidate,
            sums[0],
            0,
            self._room([each for each in draft.terms if each is not term], waiting),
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
        found = self._prices.merits(everyone, sums, self._room(draft.terms), 1)[:, 0]
        ranked = everyone[np.argsort(-found, kind="stable")]
        # Rivals of the card's own variables gain little now, but may yet take their places.
        rivals = self._shortlist[: self._settings.shortlist // 3]
        self._shortlist = np.array([*dict.fromkeys([*ranked[: self._settings.shortlist], *rivals])], np.int64)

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
                    self._settings.least_gain * self._prices.nat
                    if adding
                    else move.costs + self._prices.limits.digit / 10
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
        if (settled := self._generator.settle(term.candidate, gains, self._prices.detail)) == {
            term.candidate
        }:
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
            self._prices.set_prices(draft.fit.scores, 0)
            fixed = self._prices.costs(chosen)[0]
            gains = self._prices.merits(chosen, sums, room, 1)[:, 0] + fixed + self._prices.limits.price
            # Validation may yet find use in a weak plain variable, but an ornate one must pay its way.
            barred[(fixed > 0) & (gains < fixed + self._prices.limits.price)] = True
            self._prices.set_prices(draft.fit.scores, (gains / (1 + fixed / self._prices.detail)).max())
        found = np.where(
            barred, -np.inf, self._prices.merits(chosen, sums, max(rooms), self._prices.limits.cuts)
        )
        if not adding:  # a swap is worth what it gains over the term that it replaces
            found -= [self._own_merit(draft, out, curvatures) for out in outs]
        best = np.argsort(-found, axis=None, kind="stable")[: settings.proposals // (1 if self._final else 2)]
        places = (divmod(each, len(outs)) for each in best[found.ravel()[best] > -np.inf].tolist())
        made = ((outs[at], self._prices.term(int(chosen[n]), sums[n], at, rooms[at])) for n, at in places)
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
        fixed, shares = self._prices.costs(np.array([draft.terms[place].candidate]))
        return float(explained * (1 - shares[0]) - fixed[0] - self._prices.limits.price * len(coefficients))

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
        fixed, shares = self._prices.costs(np.array([each.candidate for each in everyone], np.int64))
        spread = (
            (gram - np.outer(gram[0], gram[0]) / gram[0, 0])
            * (owners[:, None] == owners)
            * np.append(shares, 0)[owners]
        )
        rounding = np.array([self._prices.rounding(each) for each in everyone])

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
            costs = (fixed + rounding)[members].sum() + self._prices.limits.price * len(columns)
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
            if move and (out is None or move.gain > now.gain + self._prices.limits.digit / 10):
                moves.append(move._replace(costs=move.costs - now.costs))
        return sorted(moves, key=lambda each: -each.gain)[:3]
