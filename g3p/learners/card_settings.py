"""What the card for classes and the card for numbers are asked, and how both are read."""

import os
import warnings
from collections.abc import Sequence
from functools import partial
from numbers import Integral

import pandas as pd
from joblib import effective_n_jobs
from threadpoolctl import threadpool_limits

from g3p.cards.fitting import DEFAULT_SIZE, MORE_THAN_A_HANDFUL, Brief, Front, fit_cards, refit, sign_of
from g3p.cards.scout import LONGEST_LINE
from g3p.data.bags import Bags
from g3p.errors import G3PError, G3PWarning, RuleError
from g3p.grammar.loading import load_grammar
from g3p.learners.card_concepts import CardConcepts
from g3p.learners.estimator import Estimator
from g3p.learners.problem import Progress
from g3p.learners.spaces import Names, trends_of
from g3p.models.card import Item
from g3p.models.front_table import front_table
from g3p.models.one_vs_rest import members_of
from g3p.rules.binding import bind_rule
from g3p.rules.node import Mask
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text
from g3p.rules.tree import Condition, Rule
from g3p.runtime import uncollected
from g3p.search.settings import check_range
from g3p.tasks.task import Objective

Rules = str | Rule | Sequence[str | Rule] | None

_MOST_RULES, _MOST_COMPARISONS = 500, 1000


class CardEstimator(Estimator):
    max_rules: int | None
    max_size: int | None
    grammar: str | os.PathLike[str]
    increasing: Names
    decreasing: Names
    keep: Rules
    only_keep: bool

    @property
    def rules_(self) -> list[Rule]:
        return [item.rule for item in self._items()]

    @property
    def points_(self) -> list[int | float]:
        return [item.points for item in self._items()]

    @property
    def front_(self) -> pd.DataFrame:
        return front_table(self._fitted())

    def _items(self) -> list[Item]:
        return [item for card in members_of(self._fitted()) for item in card.items]

    def _check_parameters(self) -> None:
        check_range("max_rules", 1 if self.max_rules is None else self.max_rules, Integral, 1, _MOST_RULES)
        check_range("max_size", 1 if self.max_size is None else self.max_size, Integral, 1, _MOST_COMPARISONS)
        load_grammar(self.grammar)
        self._kept()

    def _kept(self) -> list[Rule]:
        given = [self.keep] if isinstance(self.keep, str | Rule) else () if self.keep is None else self.keep
        return [parse_rule(each) if isinstance(each, str) else each for each in given]

    def _front(
        self, bags: Bags, objective: Objective, guide: Mask, kept: list[Rule], seed: int, progress: Progress
    ) -> Front:
        keep = list(dict.fromkeys(bind_rule(rule, bags.columns).condition for rule in kept))
        trends = trends_of(self.increasing, self.decreasing, bags)
        for condition in keep:
            sign_of(condition, trends)
            _check_support(condition, bags)
        most_rules = self.max_rules or _MOST_RULES
        most = self.max_size or (DEFAULT_SIZE if self.max_rules is None else _room_for(most_rules))
        threads = effective_n_jobs(self.n_jobs)
        brief = Brief(load_grammar(self.grammar), most, most_rules, keep, trends, seed, threads, progress)
        # A threaded BLAS sums in an order that varies with its thread count.
        with threadpool_limits(1), uncollected():
            if self.only_keep:
                return refit(bags, objective, brief)
            _check_room(brief)
            return fit_cards(bags, objective, guide, brief, partial(CardConcepts, seed))


def _room_for(rules: int) -> int:
    return min(rules * LONGEST_LINE, _MOST_COMPARISONS)


def _check_support(condition: Condition, bags: Bags) -> None:
    held = int(condition.holds(bags).sum())
    if min(held, len(bags) - held) < min(MORE_THAN_A_HANDFUL, len(bags) / 10):
        share = f"{held:,} of the {len(bags):,} training {'rows' if bags.tabular else 'bags'}"
        message = f"The kept rule {condition_text(condition)!r} holds of {share}, so its points mean little."
        warnings.warn(message, G3PWarning, stacklevel=2)


def _check_room(brief: Brief) -> None:
    if (size := sum(condition.size for condition in brief.keep)) > brief.max_size:
        raise RuleError(f"The kept rules have {size} comparisons, but max_size is {brief.max_size}.")
    if len(brief.keep) > brief.max_rules:
        raise G3PError(f"There are {len(brief.keep)} kept rules, but max_rules is {brief.max_rules}.")
