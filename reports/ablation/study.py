"""Take the parts of the search that look at the labels away, one at a time."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from g3p.search.choice import choose
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import g3p
from g3p.evaluation.splits import make_splits
from g3p.grammar.candidates import Cuts
from g3p.learners import rule
from g3p.records import replace
from g3p.rules.conditions import values
from g3p.search import finishing
from reports.harness import Study
from reports.sets import FOLDS, THE_EIGHT, examples

SEED = 1  # the accuracy study's folds are from seed 0
FEW_BAGS, DRAWS = 40, 5
_relevance = values.Values._relevance


def _row_quantiles(cells: Any, lows: Any, highs: Any, target: Any, count: int) -> Cuts:
    rising = np.sort(cells[~np.isnan(cells)])
    under_top = rising[rising < rising[-1]] if rising[0] < rising[-1] else rising
    listed = np.quantile(under_top, np.linspace(0, 1, count), method="lower").tolist()
    return Cuts(list(dict.fromkeys(listed)), listed)


_CUTS = (values, "choose_cuts", _row_quantiles)
_COLUMNS = (values.Values, "_relevance", lambda self, subject: float(_relevance(self, subject) > 0))
_SEARCHES: dict[str, tuple[str, list[Any]]] = {
    "whole": ("as it is", []),
    "cuts": ("cuts at the rows' quantiles", [_CUTS]),
    "columns": ("columns drawn evenly", [_COLUMNS]),
    "both": ("both of those", [_CUTS, _COLUMNS]),
}
NAMES = (*_SEARCHES, "trees")


def run(study: Study) -> None:
    for name in study.chosen:
        for grammar, heading in ("mi", "mi.lark"), ("rich", f"rich.lark on {FEW_BAGS} bags"):
            by_set = {data: pd.DataFrame(_trials(study, name, grammar, data)).mean() for data in THE_EIGHT}
            for row, means in (100 * pd.DataFrame(by_set)).iterrows():
                study.fill(heading, str(row), (f"{mean:.1f}" for mean in (*means, means.mean())))


def _trials(study: Study, name: str, grammar: str, data: str) -> Iterator[dict[str, float]]:
    bags, y = examples(study.data, data)
    if name == "trees" and grammar == "mi":
        return
    for number, (train, seed) in enumerate(_trainings(y, grammar, 5 if data.startswith("musk") else 1)):
        test = np.setdiff1d(np.arange(len(y)), train)
        measure = _trees if name == "trees" else partial(_searched, name, grammar)
        trial = partial(measure, (bags[train], y[train]), (bags[test], y[test]), seed)
        yield study.saved(name, f"{grammar} {data} {number}", trial)


def _trainings(y: Any, grammar: str, repeats: int) -> list[tuple[Any, int]]:
    if grammar == "mi":
        return [(each.train, each.seed) for each in make_splits(y, folds=FOLDS, repeats=repeats, seed=SEED)]
    draw = partial(train_test_split, np.arange(len(y)), train_size=FEW_BAGS, stratify=y)
    return [(np.sort(draw(random_state=seed)[0]), seed) for seed in range(DRAWS)]


def _searched(name: str, grammar: str, train: Any, test: Any, seed: int) -> dict[str, float]:
    """The test accuracy after one search; after the whole one, also of each other way to finish it."""
    (label, patches), (bags, y), chosen = _SEARCHES[name], test, {}

    def finish(*found: Any) -> finishing.Kept:
        kept = finishing.finish(*found)
        chosen[label] = kept.conditions[kept.chosen]
        chosen.update(_other_finishes(kept, *found) if name == "whole" else {})
        return kept

    with ExitStack() as stack:
        for patch in (*patches, (rule, "finish", finish)):
            stack.enter_context(mock.patch.object(*patch))
        g3p.RuleClassifier(grammar, random_state=seed).fit(*train)
    return {row: float(np.mean(each.holds(bags) == (y == 1))) for row, each in chosen.items()}


def _other_finishes(kept: finishing.Kept, space: Any, settings: Any, *found: Any) -> dict[str, Any]:
    with mock.patch.object(finishing, "_REFINING_PASSES", 0):
        rough = finishing.finish(space, settings, *found)
    rules, points = kept.conditions, space.scorer.points_of(kept.conditions)
    sizes, balanced = np.array([each.size for each in rules]), points[:, :2].sum(axis=1).round(9)
    toggled = choose(space, replace(settings, prune=not settings.prune), points, rules)
    longest = np.lexsort([-balanced, -sizes, -space.scorer.accuracy(points).round(9)])[0]
    return {
        "no refinement": rough.conditions[rough.chosen],
        "chosen by balanced accuracy": rules[np.lexsort([sizes, -balanced])[0]],
        "the longest of the most accurate": rules[longest],
        "no toll on each test" if settings.prune else "a toll on each test": rules[toggled],
    }


def _trees(train: Any, test: Any, seed: int) -> dict[str, float]:
    kinds = {"one tree on bag summaries": DecisionTreeClassifier, "a forest of 100": RandomForestClassifier}
    fits = {row: make_pipeline(g3p.BagSummary(), kind(random_state=seed)) for row, kind in kinds.items()}
    return {row: fit.fit(*train).score(*test) for row, fit in fits.items()}
