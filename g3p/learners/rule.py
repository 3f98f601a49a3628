"""MOG3P-MI as a scikit-learn classifier."""

import logging
import os
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import fields
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from g3p.data.bags import Bags, Label
from g3p.data.class_names import find_label
from g3p.errors import G3PError, RuleError
from g3p.grammar.productions import Grammar, load_grammar
from g3p.learners.classifier import Learner
from g3p.learners.constraints import Special, constraints_of, special_of
from g3p.learners.problem import Problem, Progress
from g3p.learners.restarts import Search
from g3p.metrics.counts import Counts
from g3p.models.front import front_table
from g3p.models.model import Candidate, RuleModel, members_of
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import And, Condition, Contains, Or, Quantified, Rule, join
from g3p.rules.editing import alternatives, plainly, without_part
from g3p.rules.parsing import parse_rule
from g3p.rules.special import guarded
from g3p.runtime import uncollected
from g3p.search.checkpoint import Checkpoint
from g3p.search.evolution import Evolution, seed_tree
from g3p.search.scoring import Space
from g3p.search.selection import select_rules
from g3p.settings import SearchSettings, check_range

logger = logging.getLogger(__name__)


class RuleClassifier(Learner):
    """One readable rule, chosen from a Pareto front of sensitivity against specificity.

    The defaults are those of Zafra & Ventura (2007).

    Parameters
    ----------
    grammar
        The path of a `.lark` file, or the name of a shipped one: mi, conjunctive, dnf, rich or alert.
    population, archive, generations, crossover, mutation, max_depth
        SPEA2's sizes and length, the operators' probabilities, and the greatest height of a tree.
    max_size, size_objective, prune
        A cap on the comparisons in a rule; whether brevity is a third objective; and whether each comparison
        of the chosen rule must pay for itself. None leaves each to the grammar's `@default`.
    patience, time_budget
        Stop once the hypervolume has not grown for so many generations, or after so many seconds of search.
    seed_rules
        Rules or their texts, which join the first population.
    min_sensitivity, min_specificity
        The least that a rule must reach on the training cases, from 0 to 1.
    increasing, decreasing
        Numeric columns in which a higher value can only speak for the positive class, or only against it.
    special
        Codes that are not quantities: a list, or a list for each column. None recognises them.
    restarts, n_jobs, scheduler
        Independent searches whose fronts are merged. They run in `n_jobs` processes or on the Dask scheduler
        at this address. A single search uses `n_jobs` threads. The result does not depend on either.
    class_weight
        None, "balanced", or a weight for each label.
    positive
        The class that the rule describes.

    Attributes
    ----------
    rule_
        The chosen rule. With more than two classes there is one for each, in `rules_`.
    front_
        The front as a DataFrame, with figures from the training cases. `pick` takes its index.
    candidates_
        The front, and after it the rules that no other of their size or less dominates.
    """

    def __init__(
        self,
        grammar: str | os.PathLike[str] = "mi",
        *,
        population: int = 1000,
        archive: int = 50,
        generations: int = 100,
        crossover: float = 0.95,
        mutation: float = 0.15,
        max_depth: int = 15,
        max_size: int | None = None,
        size_objective: bool | None = None,
        prune: bool | None = None,
        patience: int | None = None,
        time_budget: float | None = None,
        seed_rules: Sequence[str | Rule] | None = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        increasing: Sequence[str] | None = None,
        decreasing: Sequence[str] | None = None,
        special: Special = None,
        restarts: int = 1,
        scheduler: str | None = None,
        class_weight: Any = None,
        positive: Label | None = None,
        random_state: Any = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.grammar = grammar
        self.population = population
        self.archive = archive
        self.generations = generations
        self.crossover = crossover
        self.mutation = mutation
        self.max_depth = max_depth
        self.max_size = max_size
        self.size_objective = size_objective
        self.prune = prune
        self.patience = patience
        self.time_budget = time_budget
        self.seed_rules = seed_rules
        self.min_sensitivity = min_sensitivity
        self.min_specificity = min_specificity
        self.increasing = increasing
        self.decreasing = decreasing
        self.special = special
        self.restarts = restarts
        self.scheduler = scheduler
        self.class_weight = class_weight
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        progress: Progress | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> Self:
        """As for every learner, and with a `g3p.Checkpoint` the search saves itself and can be resumed."""
        return super().fit(X, y, sample_weight, progress=progress, checkpoint=checkpoint)

    @property
    def rule_(self) -> Rule:
        if not isinstance(model := self._fitted(), RuleModel):
            raise AttributeError("With more than two classes there is a rule for each: see rules_.")
        return model.rule

    @property
    def rules_(self) -> list[Rule]:
        """The chosen rules, in the order in which they are tried."""
        return [member.rule for member in members_of(self._fitted())]

    @property
    def front_(self) -> pd.DataFrame:
        return front_table(self._fitted())

    @property
    def candidates_(self) -> pd.DataFrame:
        return front_table(self._fitted(), shorter=True)

    def _has_probabilities(self) -> bool:
        return False

    def _check_parameters(self) -> None:
        check_range("restarts", self.restarts, Integral, 1)
        self._settings(load_grammar(self.grammar))
        self._parsed_seeds()

    def _fit_binary(self, problem: Problem, checkpoint: Checkpoint | None = None) -> RuleModel:
        grammar = load_grammar(self.grammar)
        problem = replace(problem, special=special_of(self.special, problem.bags))
        constraints = constraints_of(self.increasing, self.decreasing, problem.bags)
        if constraints and problem.part is not None:
            raise G3PError("increasing and decreasing need two classes: no column can speak for all of more.")
        search = Search(problem, grammar, self._settings(grammar), self._seeds(problem), constraints)
        search, saved = search.saved_in(checkpoint) if checkpoint else (search, None)
        if not problem.part:
            _notice_unused(grammar, problem.bags)
        jobs = effective_n_jobs(self.n_jobs)
        with uncollected(), closing(search.space(jobs)) as space:
            space.language.check_fits(search.settings.max_depth, search.settings.max_size)
            return _model(search, space, search.run(space, self.restarts, saved, jobs, self.scheduler))

    def _settings(self, grammar: Grammar) -> SearchSettings:
        names = {field.name for field in fields(SearchSettings)}
        given = {
            name: value for name, value in self.get_params().items() if name in names and value is not None
        }
        return SearchSettings(**{**grammar.defaults, **given})

    def _parsed_seeds(self) -> list[Rule]:
        given = [self.seed_rules] if isinstance(self.seed_rules, str | Rule) else self.seed_rules
        return [
            parse_rule(seed) if isinstance(seed, str) else seed for seed in (() if given is None else given)
        ]

    def _seeds(self, problem: Problem) -> tuple[Condition, ...]:
        """With more than two classes, a seed that names its class serves only that one."""
        seeds = []
        for seed in self._parsed_seeds():
            if seed.then is None or find_label(seed.then, problem.classes[1:]) is not None:
                seeds.append(bind_rule(seed, problem.bags.columns).condition)
            elif problem.part is None:
                raise RuleError(
                    f"The seed rule says THEN {seed.then}, but the positive class is {problem.classes[1]}."
                )
        return tuple(seeds)


def _model(search: Search, space: Space, evolutions: list[Evolution]) -> RuleModel:
    found = [tree.condition() for evolution in evolutions for tree in evolution.hall_of_fame.trees]
    if not found:
        wanted = f"of size {search.settings.max_size} or less"
        if search.constraints:
            raise G3PError(f"The search found no rule {wanted} that keeps to increasing and decreasing.")
        raise G3PError(f"The search found no rule {wanted}. Raise max_size.")
    kept = select_rules(space, found, [seed_tree(space, seed).condition() for seed in search.seeds])
    candidates = tuple(
        _candidate(search.problem, space, *each) for each in zip(kept.conditions, kept.counts, strict=True)
    )
    cloud = np.unique([point for evolution in evolutions for point in evolution.cloud], axis=0)
    return RuleModel(
        classes=search.problem.classes,
        rule=candidates[kept.chosen].rule,
        front=candidates[: kept.on_front],
        shorter=candidates[kept.on_front :],
        hypervolume=tuple(max((each.hypervolume for each in evolutions), key=lambda history: history[-1])),
        cloud=tuple(map(tuple, cloud[:: len(evolutions)].round(4).tolist())),
    )


def _candidate(problem: Problem, space: Space, condition: Condition, counts: Counts) -> Candidate:
    """A kept rule, worded as plainly as its training cases allow."""
    match condition := plainly(condition, problem.bags):
        case Quantified("some", tests, window=None) if tests and problem.bags.reading.get("bag_table"):
            lifted = _features_first(tests, space.candidates.features, condition.table)
            if space.scorer.counts([lifted]) == [counts]:  # they can differ only on empty bags
                condition = lifted
    rests = space.scorer.counts([without_part(condition, path) for path in alternatives(condition)])
    alone = tuple(int(counts.tp + counts.fp - rest.tp - rest.fp) for rest in rests)
    return Candidate(problem.rule(guarded(condition, space.candidates.specials)), counts, alone=alone)


def _features_first(tests: Condition, features: Container[str], table: str | None) -> Condition:
    """SOME row HAS these conditions, with those on features taken out and said of the case."""
    if tests.only_reads(features):
        return tests
    if isinstance(tests, And | Or) and any(name in features for name in tests.columns):
        outside = [each for each in tests.operands if each.only_reads(features)]
        inside = [each for each in tests.operands if each not in outside]
        if outside:
            return join(type(tests), [*outside, _features_first(join(type(tests), inside), features, table)])
        if isinstance(tests, Or):
            return join(Or, [_features_first(each, features, table) for each in inside])
    return Quantified("some", tests, table=table)


def _notice_unused(grammar: Grammar, bags: Bags) -> None:
    """Say so if the data has a time or a text that the grammar has no words for."""
    unused = [f"the text in {each.name!r}" for each in bags.of_kind("text") if not grammar.has(Contains)]
    if bags.time and not bags.tabular and not any(each.uses_time for each in grammar.productions):
        unused.insert(0, f"the time in {bags.time.name!r}")
    if unused:
        what = " and ".join(unused)
        logger.info(f"The grammar {grammar.source.name} leaves {what} unused. --grammar rich would not.")
