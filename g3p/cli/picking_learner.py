"""`evolve --pick`. For an honest estimate, each held-out fold must make the choice from its own front."""

import logging
from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from g3p.models.picking import pick

logger = logging.getLogger(__name__)


class PickingLearner(BaseEstimator):
    """A search, followed by a pick for some needs."""

    def __init__(self, search: Any, needs: dict[str, float], random_state: int, n_jobs: int = 1) -> None:
        self.search = search
        self.needs = needs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Self:
        search = clone(self.search).set_params(random_state=self.random_state, n_jobs=self.n_jobs)
        self.model_ = pick(search.fit(X, y, sample_weight, **options).model_, None, **self.needs)
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(X)


def apply_pick(choice: int | dict[str, float], search: Any) -> PickingLearner | None:
    """Give a fitted search the rule picked, and return the learner that would have picked it."""
    if isinstance(choice, int):
        search.model_ = pick(search.model_, choice)
        logger.info("A rule picked by its index gets no held-out estimate. Pick by a need, or give --test.")
        return None
    learner = PickingLearner(search, choice, search.random_state)
    learner.model_ = search.model_ = pick(search.model_, None, **choice)
    return learner
