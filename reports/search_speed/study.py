"""How fast the search and its kernel are, each beside a plain baseline in the same run."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import g3p
from g3p.grammar.primitives import Tree
from g3p.grammar.productions import load_grammar
from g3p.rules.conditions import And
from g3p.search.evolution import Evolution, Scored
from g3p.search.scoring import Programs, Scorer, Space
from g3p.settings import SearchSettings
from reports import planted
from reports.baselines.plain_deap import seconds_per_generation
from reports.harness import Study
from reports.sets import examples

BASELINE_GENERATIONS, FITS, TURNS = 10, 7, 3
ROWS, PLAIN_STRIDE = 1_000_000, 37
NAMES = ("musk1", "musk2", "kernel")


def run(study: Study) -> None:
    for name in study.chosen:
        if name == "kernel":
            for label, *cells in study.saved(name, "rules", _against_numpy):
                study.fill("Rule evaluation", label, cells)
        else:
            cells = study.saved(name, "fit", partial(_against_plain_deap, study.data, name))
            study.fill("A whole fit", name, cells)


def _against_plain_deap(folder: Path, name: str) -> list[str]:
    bags, y = examples(folder, name)
    g3p.RuleClassifier(generations=2).fit(bags, y)
    fits = [partial(g3p.RuleClassifier(random_state=seed).fit, bags, y) for seed in range(FITS)]

    def turn() -> tuple[float, float]:
        with warnings.catch_warnings(action="ignore"):  # DEAP objects to its classes being made twice
            parts = seconds_per_generation(folder / "bags" / f"{name}.csv", BASELINE_GENERATIONS)
        return 100 * sum(parts.values()), median(_seconds(fit, time.process_time) for fit in fits)

    theirs, ours = np.median([turn() for _ in range(TURNS)], axis=0)
    return [f"{theirs:.0f}", f"{ours:.2f}", f"{theirs / ours:.0f}"]


class _Recording(Evolution):
    def score(self, trees: Any) -> Scored:
        self.population = list({tree.codes: tree.grown() for tree in trees}.values())
        return super().score(trees)


def _populations(space: Space) -> list[list[Tree]]:
    """Every tenth generation of a default search."""
    evolution, populations = _Recording(space, "0"), []
    while not evolution.finished:
        evolution.step()
        populations.append(evolution.population)
    return populations[::10]


def _against_numpy() -> list[list[str]]:
    bags, y = g3p.read(planted.dense(ROWS))
    space = Space(load_grammar("mi"), bags, y == 1, SearchSettings())
    populations, target = _populations(space), y == 1
    sample: list[Any] = [tree.condition() for trees in populations for tree in trees[::PLAIN_STRIDE]]
    columns, starts = {column.name: bags.values(column.name) for column in bags.columns}, bags.offsets[:-1]

    def plain() -> list[Any]:
        fired = (np.logical_or.reduceat(_mask(each.condition, columns), starts) for each in sample)
        return [np.count_nonzero(each & target) for each in fired]

    assert plain() == [counts.tp for counts in space.scorer.counts(sample)]
    costs = {"numpy": median(_seconds(plain) for _ in range(3)) / len(sample)}
    for label, threads in (("bitsets, one thread", 1), ("bitsets, two threads", 2)):
        score = partial(_score, Scorer(space.index, target, None, threads), populations)
        costs[label] = median(_seconds(score) for _ in range(11)) / sum(map(len, populations))
    ratios = ["", *(f"{slower / faster:.2f}" for slower, faster in pairwise(costs.values()))]
    return [
        [label, f"{1e6 * cost:.1f}", ratio]
        for (label, cost), ratio in zip(costs.items(), ratios, strict=True)
    ]


def _score(scorer: Scorer, populations: list[list[Tree]]) -> None:
    for trees in populations:
        scorer.points(Programs.of_trees(trees))


def _mask(condition: Any, columns: dict[str, Any]) -> Any:
    if not hasattr(condition, "operands"):
        cells = columns[condition.value.name]
        return cells > condition.constant if condition.operator == ">" else cells <= condition.constant
    mask, *others = (_mask(operand, columns) for operand in condition.operands)
    for other in others:
        (np.logical_and if isinstance(condition, And) else np.logical_or)(mask, other, out=mask)
    return mask


def _seconds(work: Callable[[], Any], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started
