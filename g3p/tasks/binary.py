"""Two classes: the negative, then the positive."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from g3p.arrays import Floats, special
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import ClassTally
from g3p.models.card_model import ScorecardModel
from g3p.records import replace
from g3p.tasks.classification import Classification
from g3p.tasks.task import Labelled, Objective


@dataclass(frozen=True)
class Logistic(Objective):
    """Scores are log-odds. A target is 0, 1 or a probability."""

    MOST_POINTS = 10

    def losses(self, scores: Floats | float) -> Floats:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return self.weights * (softplus - self.target * scores)

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        chances = special.expit(scores)
        return self.weights * (self.target - chances), self.weights * chances * (1 - chances)

    @property
    def start(self) -> float:
        return float(special.logit(np.clip(self.mean, 1e-12, 1 - 1e-12)))

    def steps(self, largest: float) -> Floats:
        return largest / np.arange(1, self.MOST_POINTS + 0.5, 0.5)

    def settled_steps(self, tried: Floats, best: Floats) -> Floats:
        return np.where(best > 0, best, tried)


class Binary(Classification):
    def tally(self, model: Any, cases: Labelled) -> ClassTally:
        """The cases may have more classes, of which the model tells one from the rest."""
        positive, chances = cases.target(model), model.probabilities(cases.bags)
        predicted, is_card = model.decide(cases.bags), isinstance(model, ScorecardModel)
        tally = ClassTally.of(positive * 1, predicted, 2, chances, cases.weights, cases.independent)
        totals = Ranking.by(model.totals(cases.bags), positive, cases.weights) if is_card else None
        return replace(tally, totals=totals)
