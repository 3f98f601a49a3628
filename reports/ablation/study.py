"""Turn off each heuristic of the search in turn, on a planted job of the kind that it is for."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

import g3p
from g3p.grammar.productions import load_grammar
from g3p.learners.problem import Problem, go_on
from g3p.learners.restarts import Search
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.search.selection import select_rules
from g3p.settings import SearchSettings
from reports import planted
from reports.harness import Study

DRAWS = 5
_AFTER_THE_SEARCH = ("refinements", "additions", "penalty")  # these act on what the search found
_SHOPPING: dict[str, Any] = {"bag": "id", "time": "time", "as_of": "as_of", "label": "none"}
Examples = tuple[g3p.Bags, Any]


def _by_rule(rule: str, seed: int, noise: float = 0) -> Examples:
    trips, cases = planted.shopping(400, seed)
    bags, _ = g3p.read(trips, bag_table=cases, **_SHOPPING)
    flipped = np.random.default_rng(seed).random(len(bags)) < noise
    return bags, g3p.parse_rule(rule).condition.holds(bags) ^ flipped


def _three_of_many(seed: int) -> Examples:
    rows = planted.sparse(seed, 750)
    marked = (rows["w99"] > 0).groupby(rows["bag"]).transform("any")
    return g3p.read(rows.assign(label=rows["label"] | marked))


def _in_order(seed: int) -> Examples:
    rows, cases = planted.order(300, seed, timed=True)
    return g3p.read(rows, bag="id", bag_table=cases, time="time")


def _of_clinic(rule: str, seed: int) -> Examples:
    tables, schema, cases = planted.clinic(500, seed)
    bags, _ = g3p.read(tables, schema=schema, bag_table=cases, label="none")
    return bags, bind_rule(g3p.parse_rule(rule), bags.columns).condition.holds(bags)


_THREE_TABLES = (
    "MEAN OF pulse > 80 AND MAX OF labs.value (WHERE test = urea) > 9 AND SOME doses HAS amount > 30"
)
_SHORT = {"population": 300, "generations": 20}  # for the job on a database
_JOBS: dict[str, tuple[str, str, Callable[[int], Examples]]] = {
    "extreme_cuts": ("one spike among 500 rows", "mi", lambda seed: g3p.read(planted.spikes(seed))),
    "relevance": ("three columns among 6,000, in 75 bags", "mi", _three_of_many),
    "leads": ("days since the last fuel", "rich", partial(_by_rule, next(iter(planted.VALUE_RULES)))),
    "events": ("a timeout soon after a retry", "rich", _in_order),
    "refinements": (
        "three thresholds, on 2,500 bags",
        "mi",
        lambda seed: g3p.read(planted.narrow(50_000, seed)),
    ),
    "additions": ("three tables, in a short search", "rich", partial(_of_clinic, _THREE_TABLES)),
    "penalty": (
        "one aggregate, with 15% of labels flipped",
        "rich",
        partial(_by_rule, "MEAN OF spend > 30", noise=0.15),
    ),
}
NAMES = tuple(_JOBS)


def run(study: Study) -> None:
    for setting in study.chosen:
        draws = [study.saved(setting, str(seed), partial(_planted, setting, seed)) for seed in range(DRAWS)]
        means = np.mean([each["figures"] for each in draws], axis=0).ravel()
        study.fill("Planted jobs", f"`{setting}`", [_JOBS[setting][0], *(f"{mean:.1f}" for mean in means)])


def _planted(setting: str, seed: int) -> dict[str, Any]:
    _, grammar, make = _JOBS[setting]
    train, test = make(seed), make(seed + DRAWS)
    if setting in _AFTER_THE_SEARCH:
        found = list(_rules(grammar, train, test, seed, [setting]))
    else:
        found = [each for off in ({}, {setting: 0}) for each in _rules(grammar, train, test, seed, [], **off)]
    return {"figures": [each[:2] for each in found], "rules": [each[2] for each in found]}


def _rules(
    grammar: str, train: Examples, test: Examples, seed: int, later: Any, **off: Any
) -> Iterator[tuple[float, int, str]]:
    """The test accuracy, size and text of the chosen rule; and again with each of the `later` steps off."""
    (bags, y), loaded = train, load_grammar(grammar)
    positive = True if bags.positive is None else bags.positive
    problem = Problem(bags, y == positive, None, (0, 1), seed, go_on)
    short = _SHORT if len(bags.tables) > 1 else {}
    search = Search(problem, loaded, SearchSettings(**{**loaded.defaults, **short, **off}), (), {})
    with closing(search.space()) as space:
        found = [tree.condition() for tree in search.run(space, 1, None, 1, None)[0].hall_of_fame.trees]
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
