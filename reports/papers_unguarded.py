"""PWDD Iterative as the paper describes it, with nothing to stop the likelihood from falling."""

import dd
from dd.algorithms import Search, pointwise_mean, scaling_once
from dd.likelihood import fit_scale
from dd.space import Hypothesis


class UnguardedPWDD(dd.PWDD):
    def _search(self, search: Search) -> Hypothesis:
        found = scaling_once(search, pointwise_mean)
        for _ in range(1, self.max_iterations):
            found = fit_scale(search.task, pointwise_mean(search, found.scale), search.max_steps)
        return found
