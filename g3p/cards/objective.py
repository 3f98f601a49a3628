"""What a card is fitted to: statistics for each bag, and a loss in nats from their sums."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit, logit

from g3p.records import replace
from g3p.rules.rounding import Floats

_SUREST = 0.98  # that a share of votes is taken to be
_SHARPNESS = 1.5
_LEAST_NOISE = 1e-4  # of a label's variance, so that an exact fit has a finite likelihood


@dataclass(frozen=True)
class Objective(ABC):
    """A bag's *score* is the card's intercept plus the worth of each line that holds."""

    target: Floats
    weights: Floats  # in bags of evidence; a bag may weigh nothing

    MOST_POINTS: ClassVar[int]

    @abstractmethod
    def losses(self, scores: Floats | float) -> Floats: ...

    @abstractmethod
    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Per bag, how fast the loss falls as the score rises, and its curvature."""

    @abstractmethod
    def expected(self, scores: Floats) -> Floats:
        """The mean target at these scores."""

    @abstractmethod
    def score_of(self, means: Floats) -> Floats:
        """The other way round, for means that are only estimates."""

    @property
    @abstractmethod
    def start(self) -> float:
        """The best score for a card with no lines."""

    @property
    @abstractmethod
    def spread(self) -> float:
        """The scale of the Cauchy prior on a line's worth."""

    @abstractmethod
    def steps(self, largest: float) -> Floats:
        """What one point might be worth, on a card whose weightiest line is worth this much."""

    @abstractmethod
    def settled_steps(self, tried: Floats, best: Floats) -> Floats:
        """What a point is worth once the points are whole, given what would fit them best."""

    def with_noise_of(self, scores: Floats) -> Self:
        """The objective once it is known that honest scores can come this near."""
        return self

    def sharpened(self) -> Self:
        """The objective by which to choose lines, which puts more on deciding rightly."""
        return self

    @cached_property
    def null_loss(self) -> float:
        return float(self.losses(self.start).sum())

    @property
    def mean(self) -> float:
        return float(np.average(self.target, weights=self.weights))


@dataclass(frozen=True)
class Logistic(Objective):
    """Scores are log-odds. A target is 0, 1 or a probability."""

    MOST_POINTS = 10

    def losses(self, scores: Floats | float) -> Floats:
        softplus = np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores)))
        return self.weights * (softplus - self.target * scores)

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        chances = expit(scores)
        return self.weights * (self.target - chances), self.weights * chances * (1 - chances)

    def expected(self, scores: Floats) -> Floats:
        return expit(scores)

    def score_of(self, means: Floats) -> Floats:
        return logit(np.clip(means, 1 - _SUREST, _SUREST))

    def sharpened(self) -> Self:
        """A made-up bag is a mixture, so it leaves a teacher more in doubt than a real bag would."""
        return replace(self, target=expit(self.start + _SHARPNESS * (logit(self.target) - self.start)))

    @property
    def start(self) -> float:
        return float(logit(np.clip(self.mean, 1e-12, 1 - 1e-12)))

    @property
    def spread(self) -> float:
        return 1.5

    def steps(self, largest: float) -> Floats:
        return largest / np.arange(1, self.MOST_POINTS + 0.5, 0.5)

    def settled_steps(self, tried: Floats, best: Floats) -> Floats:
        return np.where(best > 0, best, tried)


@dataclass(frozen=True)
class Squared(Objective):
    """Scores are in the label's units, with normal errors of the variance `noise`."""

    deviation: float  # of the label
    noise: float

    MOST_POINTS = 100

    def losses(self, scores: Floats | float) -> Floats:
        return self.weights * (self.target - scores) ** 2 / (2 * self.noise)

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.weights * (self.target - scores) / self.noise, self.weights / self.noise

    def expected(self, scores: Floats) -> Floats:
        return scores

    def score_of(self, means: Floats) -> Floats:
        return means

    @property
    def start(self) -> float:
        return self.mean

    @property
    def spread(self) -> float:
        return 0.75 * self.deviation

    def steps(self, largest: float) -> Floats:
        """Round amounts: 1, 2 or 5 times a power of ten."""
        top = math.ceil(math.log10(largest))
        amounts = np.outer(10.0 ** np.arange(top - 3, top + 1), [1, 2, 5]).ravel()
        return amounts[(amounts >= largest / self.MOST_POINTS) & (amounts <= 2 * largest)]

    def settled_steps(self, tried: Floats, best: Floats) -> Floats:
        return tried

    def with_noise_of(self, scores: Floats) -> Self:
        noise = float(np.average((self.target - scores) ** 2, weights=self.weights))
        return replace(self, noise=max(noise, _LEAST_NOISE * self.deviation**2))
