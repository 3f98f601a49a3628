"""Turn off each heuristic of the search in turn, on the eight sets and on a planted job of its kind."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold

import g3p
from g3p.grammar.productions import load_grammar
from g3p.learners.problem import Problem, go_on
from g3p.learners.restarts import Search
from g3p.records import replace
from g3p.search.selection import select_rules
from g3p.settings import SearchSettings
from reports import planted
from reports.harness import Study
from reports.sets import FOLDS, THE_EIGHT, examples

SEED, DRAWS = 1, 5  # the accuracy study's folds are from seed 0
NAMES = ("planted", "all", "extreme_cuts", "relevance", "leads")
_AFTER_THE_SEARCH = ("refinements", "additions", "penalty")  # these share the search with "all"
_SHOPPING = {"bag": "id", "time": "time", "as_of": "as_of", "label": "none"}
Examples = tuple[g3p.Bags, Any]


def _by_rule(rule: str, seed: int, noise: float = 0) -> Examples:
    trips, cases = planted.shopping(400, seed)
    bags, _ = g3p.read(trips, bag_table=cases, **_SHOPPING)
    flipped = np.random.default_rng(seed).random(len(bags)) < noise
    return bags, g3p.parse_rule(rule).condition.holds(bags) ^ flipped


def _in_order(seed: int) -> Examples:
    rows, cases = planted.order(300, seed, timed=True)
    return g3p.read(rows, bag="id", bag_table=cases, time="time")


_RARE_PART = "MEAN OF spend > 30 OR COUNT OF DISTINCT store >= 6 AND visits <= 2"
_JOBS: dict[str, tuple[str, str, Callable[[int], Examples]]] = {
    "extreme_cuts": ("one spike among 500 rows", "mi", lambda seed: g3p.read(planted.spikes(seed))),
    "relevance": ("two columns among 6,000", "mi", lambda seed: g3p.read(planted.sparse(seed))),
    "leads": ("days since the last fuel", "rich", partial(_by_rule, next(iter(planted.VALUE_RULES)))),
    "events": ("a timeout soon after a retry", "rich", _in_order),
    "refinements": (
        "three thresholds, on 2,500 bags",
        "mi",
        lambda seed: g3p.read(planted.narrow(50_000, seed)),
    ),
    "additions": ("a rule with one rare alternative", "rich", partial(_by_rule, _RARE_PART)),
    "penalty": (
        "one aggregate, with 15% of labels flipped",
        "rich",
        partial(_by_rule, "MEAN OF spend > 30", noise=0.15),
    ),
}


def run(study: Study) -> None:
    if "planted" in study.chosen:
        for setting, (job, *_) in _JOBS.items():
            draws = [
                study.saved("planted", f"{setting} {seed}", partial(_planted, setting, seed))
                for seed in range(DRAWS)
            ]
            means = np.mean([each["figures"] for each in draws], axis=0).ravel()
            study.fill("Planted jobs", f"`{setting}`", [job, *(f"{mean:.1f}" for mean in means)])
    for name in (name for name in study.chosen if name != "planted"):
        figures = np.array([_folds(study, name, data) for data in THE_EIGHT])
        for place, row in enumerate([name, *(_AFTER_THE_SEARCH if name == "all" else ())]):
            accuracy, size = figures[:, place].T
            cells = (f"{mean:.1f}" for mean in (*accuracy, accuracy.mean(), size.mean()))
            study.fill("The eight sets", "all on" if row == "all" else f"no `{row}`", cells)


def _planted(setting: str, seed: int) -> dict[str, Any]:
    _, grammar, make = _JOBS[setting]
    train, test = make(seed), make(seed + DRAWS)
    if setting in _AFTER_THE_SEARCH:
        found = list(_rules(grammar, train, test, seed, [setting]))
    else:
        found = [each for off in ({}, {setting: 0}) for each in _rules(grammar, train, test, seed, [], **off)]
    return {"figures": [each[:2] for each in found], "rules": [each[2] for each in found]}


def _folds(study: Study, name: str, data: str) -> Any:
    bags, y = examples(study.data, data)
    later, off = (_AFTER_THE_SEARCH, {}) if name == "all" else ((), {name: 0})

    def fold(number: int, train: Any, test: Any) -> list[Any]:
        found = _rules("rich", (bags[train], y[train]), (bags[test], y[test]), number, later, **off)
        return [each[:2] for each in found]

    splits = enumerate(StratifiedKFold(FOLDS, shuffle=True, random_state=SEED).split(y, y))
    return np.mean(
        [study.saved(name, f"{data} {n}", partial(fold, n, *split)) for n, split in splits], axis=0
    )


def _rules(
    grammar: str, train: Examples, test: Examples, seed: int, later: Any, **off: Any
) -> Iterator[tuple[float, int, str]]:
    """The test accuracy, size and text of the chosen rule; and again with each of the `later` steps off."""
    (bags, y), loaded = train, load_grammar(grammar)
    positive = True if bags.positive is None else bags.positive
    problem = Problem(bags, y == positive, None, (0, 1), seed, go_on)
    search = Search(problem, loaded, SearchSettings(**{**loaded.defaults, **off}), (), {})
    with closing(search.space()) as space:
        found = [tree.condition() for tree in search.in_turn(space, 1, None)[0].hall_of_fame.trees]
        whole = space.settings
        for changes in [{}, *({name: 0} for name in later)]:
            space.settings = replace(whole, **changes)
            kept = select_rules(space, found, ())
            rule = kept.conditions[kept.chosen]
            yield (
                100 * float(np.mean(rule.holds(test[0]) == (test[1] == positive))),
                rule.size,
                str(g3p.Rule(rule)),
            )
