"""The experiments that look into the cells that lie far from Foulds & Frank's."""

import numpy as np

import dd
from dd.algorithms import Search, fit_scale, iterative, pointwise_mean
from dd.instances import Hypothesis
from reports.harness import Study
from reports.papers.foulds import ALGORITHMS, MUTAGENESIS, as_in_the_paper
from reports.sets import Cell, percent

_DRAWS = 10


class UnguardedPWDD(dd.PWDD):
    """PWDD Iterative as the paper describes it, with nothing to stop the likelihood from falling."""

    def _search(self, search: Search) -> Hypothesis:
        found = iterative(search, pointwise_mean)
        for _ in range(1, self.max_iterations):
            found = fit_scale(search.task, pointwise_mean(search, found.scale), search.max_steps)
        return found


def without_the_guard(study: Study) -> None:
    both = {"With the guard": dd.PWDD("iterative"), "Without": UnguardedPWDD("iterative")}
    for data in MUTAGENESIS:
        for column, algorithm in both.items():
            folds = Cell(study, data, "unguarded", as_in_the_paper(algorithm, data), 3).run()
            study.fill("PWDD Iterative", data, {column: percent(folds["accuracy"])})


def on_other_draws(study: Study) -> None:
    for column in ("PWDD No Scaling", "EM-DD Scaling Only"):
        algorithm = as_in_the_paper(ALGORITHMS[column], "maron")
        cells = (Cell(study, f"maron-{draw}", "draws", algorithm, 1) for draw in range(1, _DRAWS + 1))
        means = np.array([100 * cell.run()["accuracy"].mean() for cell in cells])
        figures = {"Lowest": means.min(), "Mean": means.mean(), "Highest": means.max()}
        study.fill("maron", column, {name: f"{figure:.1f}" for name, figure in figures.items()})
