"""Fitting one rule by MOG3P-MI: from a learner's parameters to its model."""

import os
from collections.abc import Container, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from numbers import Integral

import numpy as np

from g3p.data.bags import Bags
from g3p.data.labels import find_label
from g3p.errors import G3PError, RuleError, notice
from g3p.grammar.productions import Grammar, load_grammar
from g3p.learners.constraints import Special, special_of
from g3p.learners.fitting import ClassFitter
from g3p.learners.problem import Problem
from g3p.learners.restarts import Search
from g3p.metrics.counts import Counts
from g3p.models.model import Candidate, RuleModel
from g3p.parallel import cores, uncollected
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import And, Condition, Or, Quantified, Rule, join
from g3p.rules.editing import alternatives, plainly, without_part
from g3p.rules.monotonic import constraints_of
from g3p.rules.parsing import parse_rule
from g3p.rules.predicates import Contains
from g3p.rules.special import guarded
from g3p.search.checkpoint import Checkpoint
from g3p.search.evolution import Evolution, seed_tree
from g3p.search.scoring import Space
from g3p.search.selection import select_rules
from g3p.settings import SearchSettings, check_range


@dataclass(eq=False, repr=False)
class RuleSearch(ClassFitter):
    """The parameters and the fit of `RuleClassifier`, which describes them."""

    grammar: str | os.PathLike[str] = "mi"
    _: KW_ONLY
    population: int = SearchSettings.population
    archive: int = SearchSettings.archive
    generations: int = SearchSettings.generations
    crossover: float = SearchSettings.crossover
    mutation: float = SearchSettings.mutation
    max_depth: int = SearchSettings.max_depth
    max_size: int | None = None
    size_objective: bool | None = None
    prune: bool | None = None
    patience: int | None = None
    time_budget: float | None = None
    seed_rules: Sequence[str | Rule] | None = None
    min_sensitivity: float | None = None
    min_specificity: float | None = None
    increasing: Sequence[str] | None = None
    decreasing: Sequence[str] | None = None
    special: Special = None
    restarts: int = 1
    scheduler: str | None = None

    ESTIMATOR = "RuleClassifier"

    def _check_parameters(self) -> None:
        check_range("restarts", self.restarts, Integral, 1)
        self._settings(load_grammar(self.grammar))
        self._parsed_seeds()

    @uncollected()
    def _fit_binary(self, problem: Problem, checkpoint: Checkpoint | None = None) -> RuleModel:
        grammar = load_grammar(self.grammar)
        problem = replace(problem, special=special_of(self.special, problem.bags))
        constraints = constraints_of(self.increasing, self.decreasing, problem.bags.columns)
        if constraints and problem.part is not None:
            raise G3PError("increasing and decreasing need two classes: no column can speak for all of more.")
        search = Search(problem, grammar, self._settings(grammar), self._seeds(problem), constraints)
        search, saved = search.saved_in(checkpoint) if checkpoint else (search, None)
        if not problem.part:
            _notice_unused(grammar, problem.bags)
        jobs = cores(self.n_jobs)
        with closing(search.space(jobs)) as space:
            space.language.check_fits(search.settings.max_depth, search.settings.max_size)
            return _model(search, space, search.run(space, self.restarts, saved, jobs, self.scheduler))

    def _settings(self, grammar: Grammar) -> SearchSettings:
        names = (each.name for each in fields(SearchSettings))
        given = {name: value for name in names if (value := getattr(self, name, None)) is not None}
        return SearchSettings(**{**grammar.defaults, **given})

    def _parsed_seeds(self) -> list[Rule]:
        given = [self.seed_rules] if isinstance(self.seed_rules, str | Rule) else self.seed_rules
        return [parse_rule(x) if isinstance(x, str) else x for x in (() if given is None else given)]

    def _seeds(self, problem: Problem) -> tuple[Condition, ...]:
        """With more than two classes, a seed that names its class serves only that one."""
        seeds = []
        for seed in self._parsed_seeds():
            if seed.then is None or find_label(seed.then, problem.classes[1:]) is not None:
                seeds.append(bind_rule(seed, problem.bags.columns).condition)
            elif problem.part is None:
                positive = problem.classes[1]
                raise RuleError(f"The seed rule says THEN {seed.then}, but the positive class is {positive}.")
        return tuple(seeds)


def _model(search: Search, space: Space, evolutions: list[Evolution]) -> RuleModel:
    found = [tree.condition() for evolution in evolutions for tree in evolution.hall_of_fame.trees]
    if not found:
        cure = " that keeps to increasing and decreasing." if search.constraints else ". Raise max_size."
        raise G3PError(f"The search found no rule of size {search.settings.max_size} or less{cure}")
    kept = select_rules(space, found, [seed_tree(space, seed).condition() for seed in search.seeds])
    candidates = tuple(map(partial(_candidate, search.problem, space), kept.conditions, kept.counts))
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
        notice(f"The grammar {grammar.source.name} leaves {what} unused. --grammar rich would not.")
