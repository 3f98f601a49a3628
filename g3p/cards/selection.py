"""Forward selection: add the best variable, cut the others anew, and drop what has become useless."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from g3p.arrays import Floats, Integers
from g3p.cards.bands import MISSING_BIN, MOST_STEPS
from g3p.cards.generator import RuleFinder
from g3p.cards.pool import Pool
from g3p.cards.pricing import Pricing, Term
from g3p.cards.regression import Fit, regress
from g3p.tasks.task import Objective


class Draft(NamedTuple):
    """A card before its coefficients are rounded to points."""

    terms: tuple[Term, ...]
    design: Floats  # cases × the intercept and the terms' steps
    fit: Fit

    @property
    def owners(self) -> Integers:
        """For each coefficient, the place of its term. The intercept's is -1."""
        return np.repeat(np.arange(-1, len(self.terms)), [1, *(each.count for each in self.terms)])

    def without(self, coefficient: int) -> list[Term]:
        """The terms, less one step."""
        terms, place = list(self.terms), self.owners[coefficient]
        steps = np.delete(terms[place].steps, coefficient - self.owners.searchsorted(place), axis=1)
        terms[place : place + 1] = [terms[place]._replace(steps=steps)] if steps.size else []
        return terms


class Selection:
    """One run, on the cases that have weight. Every card has the `kept` terms, and has them first.

    `drafts` has the card for each number of further variables, from none. Only the run on the whole has a
    `source`. A `fold` chooses among what that has found, except that it has concepts of its own.
    """

    def __init__(
        self, pool: Pool, objective: Objective, kept: Sequence[Term], source: RuleFinder | None, fold: int = 0
    ) -> None:
        self.pool, self.objective, self.prices = pool, objective, Pricing(pool, objective)
        self._settings, self._source, self._fold, self.kept = pool.settings, source, fold, len(kept)
        self._shortlist, self._ranked, self._due = np.zeros(0, np.int64), 0, 0
        self._turns = 4 * pool.settings.max_size  # or variables might displace each other for ever
        self._barred: set[int] = set()  # what gave way to a plainer form, or would cancel another variable
        draft = self._fitted(kept)
        self.prices.update(draft.fit.scores)
        for place, term in enumerate(kept):
            if not term.fixed:  # a kept value starts with no steps, and each that waits needs room for one
                waiting = sum(not each.fixed for each in kept[place + 1 :])
                draft = self._fitted(self._recut(draft, place, waiting=waiting))
        self.drafts = [draft]

    def grow(self, count: int) -> bool:
        """Go on until there is a card with so many variables beyond the kept ones, if there can be."""
        while len(self.drafts) <= count and self._turns:
            if draft := self._next(self.drafts[-1]):
                self.drafts[len(draft.terms) - self.kept :] = [draft]
            self._turns = self._turns - 1 if draft else 0
        return len(self.drafts) > count

    def _next(self, draft: Draft) -> Draft | None:
        if len(draft.terms) >= self._settings.max_variables or self._is_perfect(draft):
            return None
        self._rank(draft, search=(fresh := self._due <= 0))
        if (added := self._added(draft)) is None and not fresh:
            self._rank(draft, search=True)
            added = self._added(draft)
        if added is None:
            return None
        self.prices.latest = draft.fit.loss - added.fit.loss
        evolved = self._source and added.terms[-1].candidate in self._source.evolved
        self._due = 0 if evolved else self._due - 1  # where one rule has paid, there may well be more
        return self._refined(added)

    def _is_perfect(self, draft: Draft) -> bool:
        """Whether it parts two classes, with too few comparisons for that to be luck."""
        used, target = self.objective.weights > 0, self.objective.target
        low, high = (draft.fit.scores[used & (target == each)] for each in (0, 1))
        short = 2 * self._settings.support * self.prices.size(draft.terms) < self.prices.rarer
        return short and len(low) + len(high) == used.sum() and bool(high.min() > low.max())

    def _rank(self, draft: Draft, *, search: bool) -> None:
        """Shortlist the best of all the candidates early on and after a search; else admit only newcomers."""
        self._due = self._settings.search_every if search else self._due
        if search and self._source:
            self._source.search(self.objective, draft.fit.scores, self.prices.ridge)
        if search or len(self.drafts) <= self._settings.early:
            chosen = np.arange(len(self.pool))
        elif self._ranked < len(self.pool):
            chosen = np.append(self._shortlist, np.arange(self._ranked, len(self.pool)))
        else:
            return
        foreign = [place for place, folds in self.pool.concept_folds.items() if self._fold not in folds]
        chosen = chosen[(self.pool.traits.shares[chosen] < 1) & ~np.isin(chosen, foreign)]
        merits = self.prices.merits(chosen, self._sums(chosen, draft), self.prices.room(draft.terms), cuts=1)
        self._shortlist = chosen[np.argsort(-merits, kind="stable")[: self._settings.shortlist]]
        self._ranked = len(self.pool)

    def _sums(self, chosen: Sequence[int] | Integers, draft: Draft) -> Floats:
        return self.pool.sums(chosen, draft.fit.derivatives)

    def _added(self, draft: Draft) -> Draft | None:
        """The card with the best new variable, if any gains."""
        for term in self._proposals(draft):
            added = self._fitted([*draft.terms, term], draft)
            if self._source and (settled := self._settled(added, self._source)) != term.candidate:
                self._barred.add(term.candidate)
                self._shortlist = np.union1d(self._shortlist, [settled] * (settled >= 0)).astype(np.int64)
                return self._added(draft)
            added = self._pruned(added, self._settings.regret * (draft.fit.loss - added.fit.loss))
            if self._cancels(added, term.candidate):
                self._barred.add(term.candidate)
                return self._added(draft)
            saved = self.prices.of_details(draft.terms) - self.prices.of_details(added.terms)
            if draft.fit.loss - added.fit.loss + saved > self._settings.least_gain * self.prices.nat:
                return added
        return None

    def _cancels(self, draft: Draft, candidate: int) -> bool:
        """Whether the new term, if it is still there, mostly takes back the points that another gives."""
        if len(draft.terms) < 2 or draft.terms[-1].candidate != candidate:
            return False
        by_term = draft.fit.coefficients[:, None] * (draft.owners[:, None] == range(len(draft.terms)))
        spread = np.cov(draft.design @ by_term, rowvar=False, aweights=self.objective.weights)
        return any(spread[-1] < -self._settings.cancelling * np.sqrt(spread[-1, -1] * np.diag(spread)))

    def _proposals(self, draft: Draft) -> list[Term]:
        """The best new terms by their histograms, in the order of what they gain with all else refitted."""
        repeats = (self.pool.repeats(each.candidate, self._shortlist) for each in draft.terms)
        chosen = self._shortlist[~np.isin(self._shortlist, list(self._barred.union(*repeats)))]
        sums, room = self._sums(chosen, draft), self.prices.room(draft.terms)
        merits = self.prices.merits(chosen, sums, room)
        # Validation may yet find use in a weak plain variable, but an ornate one must pay for its details.
        merits[(self.pool.traits.costs[chosen] > 0) & (merits < -self.prices.limits.price)] = -np.inf
        best = np.argsort(-merits, kind="stable")[: min(self._settings.proposals, np.isfinite(merits).sum())]
        terms = [self.prices.term(int(chosen[place]), sums[place], room) for place in best]
        columns = list(map(self._columns, terms))
        extra = draft.fit.gains_from_refitting(draft.design, columns, self.prices.ridge)
        merits = merits[best] + extra * (1 - self.pool.traits.shares[chosen[best]])
        return [terms[place] for place in np.argsort(-merits, kind="stable")[:3]]

    def _settled(self, draft: Draft, source: RuleFinder) -> int:
        """What the last term becomes once it is said plainly, with round numbers."""
        term, coefficient = draft.terms[-1], draft.fit.coefficients[-1]
        if not self.pool.candidates[term.candidate].is_rule:
            is_cut = term.steps[:MISSING_BIN].any()
            return term.candidate if is_cut else source.generator.absence(term.candidate)
        effect = coefficient * term.steps[1, 0]
        without = draft.fit.scores - effect * self.pool.codes[term.candidate]
        gains = self.objective.losses(without) - self.objective.losses(without + effect)
        return source.settle(term.candidate, gains, self.prices.detail)

    def _refined(self, draft: Draft) -> Draft:
        """Each variable gets the bands that pay now, since a cut is cheaper on a card of weaker variables."""
        self.prices.update(draft.fit.scores)
        for place, term in enumerate(draft.terms):
            if not (term.fixed or self.pool.candidates[term.candidate].is_rule):
                while better := self._improved(draft, place):
                    draft = better
        return draft

    def _improved(self, draft: Draft, place: int) -> Draft | None:
        """The card with one term cut anew, into at most one more band, if that pays."""
        old, prices = draft.terms[place], self.prices
        new = (terms := self._recut(draft, place, most=old.count + 1))[place]
        if not new.count or np.array_equal(new.steps, old.steps):
            return None
        recut = self._fitted(terms, draft)
        least = prices.of_bands(new) - prices.of_bands(old) + prices.limits.digit / 10
        return recut if draft.fit.loss - recut.fit.loss > least and not self._turned(recut).any() else None

    def _recut(self, draft: Draft, place: int, *, most: int = MOST_STEPS, waiting: int = 0) -> list[Term]:
        """The terms, with the best bands for one of them while the others stay as they are."""
        terms, term = list(draft.terms), draft.terms[place]
        (sums,) = self._sums([term.candidate], draft)
        sums[:, 0] += sums[:, 1] * (term.steps @ draft.fit.coefficients[draft.owners == place])
        size, steps = self.prices.room(terms[:place] + terms[place + 1 :])
        # A further cut gains more than it seems to here, once the other terms are refitted.
        discounted = self._settings.discount * self.prices.limits.price
        changed = {"price": discounted} if term.count else {"evidence": 0.0}
        room = size - waiting, min(steps - waiting, most)
        terms[place] = self.prices.term(term.candidate, sums, room, **changed)
        return terms

    def _turned(self, draft: Draft) -> np.ndarray:
        """Per coefficient, whether it now goes against its variable's own rates."""
        return (draft.fit.coefficients <= 0) & (draft.owners >= self.kept)

    def _pruned(self, draft: Draft, allowance: float) -> Draft:
        """Drop the steps that have turned or no longer pay, and weak ones as far as the allowance goes."""
        while len(draft.terms) > self.kept:
            owners, turned = draft.owners, self._turned(draft)
            refunds = np.array([0, *map(self._refund, draft.terms)])[owners + 1]
            losses = np.where(owners < self.kept, np.inf, draft.fit.losses_without() - refunds)
            weakest = int(np.where(turned, -np.inf, losses).argmin())
            if not turned.any() and losses[weakest] > allowance:
                break
            # That estimate is far too low for a rule that nearly parts the classes, so refit to be sure.
            shorter = self._fitted(draft.without(weakest), draft)
            allowance -= max(shorter.fit.loss - draft.fit.loss - refunds[weakest], 0)
            if not turned.any() and allowance < 0:
                break
            draft = shorter
        return draft

    def _refund(self, term: Term) -> float:
        """What is saved with a term's last step. A concept was fitted whole, so it is not judged again."""
        goes_whole = term.count == 1 and term.candidate not in self.pool.concept_folds
        return self.prices.of_details([term]) * goes_whole

    def _columns(self, term: Term) -> Floats:
        return term.steps.T.take(self.pool.codes[term.candidate], axis=1)

    def _fitted(self, terms: Sequence[Term], near: Draft | None = None) -> Draft:
        """Newton's method starts from the scores of a card that is `near` this one."""
        design = np.concatenate([np.ones((1, len(self.objective.target))), *map(self._columns, terms)]).T
        fit = regress(design, self.objective, self.prices.ridge, near and near.fit)
        return Draft(tuple(terms), design, fit)
