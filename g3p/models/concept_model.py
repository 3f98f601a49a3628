"""Fitted Diverse Density models, exactly, in the user's columns and units."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from g3p.arrays import Floats, special
from g3p.data.bags import Bags
from g3p.metrics.counts import Counts
from g3p.models.base import ScoringModel
from g3p.records import Record, Share, replace
from g3p.rules.conditions import Rule
from g3p.rules.values import Field, Use, numbers, table_of

_Amount = Annotated[float, Meta(ge=0)]


class NumericAxis(Record, tag="numeric", omit_defaults=True):
    """Adds (scale × (value − centre))² to a row's distance. A missing or special value counts as `fill`."""

    column: str
    centre: float
    scale: float
    fill: float
    special: tuple[float, ...] = ()

    @property
    def use(self) -> Use:
        return Use(self.column, "number")

    def distance(self, bags: Bags) -> Floats:
        values = numbers(Field(self.column), bags, True)
        missing = np.isnan(values) | np.isin(values, self.special)
        with np.errstate(over="ignore"):
            return np.square(self.scale * (np.where(missing, self.fill, values) - self.centre))


class NominalAxis(Record, tag="nominal"):
    """Adds the cost of the row's category: `other` if it is not listed, and `missing` if it has none."""

    column: str
    costs: tuple[tuple[str, _Amount], ...]
    other: _Amount
    missing: _Amount

    @property
    def use(self) -> Use:
        return Use(self.column, "level", tuple(dict(self.costs)))

    def distance(self, bags: Bags) -> Floats:
        costs = dict(self.costs)
        by_code = [costs.get(each, self.other) for each in bags.column(self.column).categories or ()]
        return np.array([*by_code, self.missing])[bags.values(self.column)]


Axis = NumericAxis | NominalAxis
Combine = Literal["noisy-or", "most-likely-cause"]


class Concept(Record):
    """A point and a scaling. A row belongs to it with probability exp(−distance)."""

    axes: tuple[Axis, ...]
    positive: bool  # whether it votes for the positive class
    weight: _Amount  # its share of a boosted sum: the shrinkage; once merged, times the rounds that found it
    summary: Rule  # the short NEAR rule that describes it; `then` is the class that it votes for
    counts: Counts | None  # the summary's in training, taking the class that it votes for as positive
    agreement: Share | None  # the share of training cases on which the summary and the concept agree
    bag: str | None = None  # the training case and source row (from 0) that it is centred on, if any
    row: int | None = None

    @property
    def signed_weight(self) -> float:
        return self.weight if self.positive else -self.weight


class Boosting(Record):
    """How Real AdaBoost adds concepts up."""

    prior: float  # half the log-odds of round 0
    n_bags: Annotated[int, Meta(ge=1, lt=2**50)]  # N: a probability p is smoothed to (Np + 1) / (N + 2)
    one_sided: bool  # whether p is first raised to (1 + p) / 2
    accuracy: tuple[float, ...] = ()  # on the training cases, from round 0


class ConceptModel(ScoringModel, kw_only=True, tag="concepts"):
    """One concept, whose presence is the probability, or a boosted sum of several."""

    concepts: tuple[Concept, ...]
    combine: Combine = "noisy-or"
    boosting: Boosting | None = None

    @property
    def size(self) -> int:
        return sum(len(concept.axes) for concept in self.concepts)

    @property
    def terms(self) -> tuple[Rule, ...]:
        return tuple(concept.summary for concept in self.merged())

    @property
    def uses(self) -> tuple[Use, ...]:
        return tuple(axis.use for concept in self.concepts for axis in concept.axes)

    @property
    def prior_log_odds(self) -> float:
        return 2 * self.boosting.prior if self.boosting else 0

    def merged(self) -> tuple[Concept, ...]:
        """The concepts as a person reads them: repeats as one, with their weights added, heaviest first.

        Repeats may differ in scale, so prediction uses `concepts`.
        """
        groups: dict[Rule, list[Concept]] = {}
        for concept in self.concepts:
            groups.setdefault(concept.summary, []).append(concept)
        merged = (replace(same[0], weight=round(sum(c.weight for c in same), 12)) for same in groups.values())
        return tuple(sorted(merged, key=lambda concept: -concept.weight))

    def merged_log_odds(self, bags: Bags) -> list[Floats]:
        """For each `merged` concept, what it adds to each case's log-odds over all its rounds."""
        added = {concept.summary: np.zeros(len(bags)) for concept in self.merged()}
        for concept in self.concepts:
            added[concept.summary] += self._log_odds(concept, bags)
        return list(added.values())

    def presence(self, concept: Concept, bags: Bags) -> Floats:
        """Per case, the probability that the concept is in it."""
        return presence(concept.axes, table_of(concept.summary.condition, bags), self.combine)

    def _log_odds(self, concept: Concept, bags: Bags) -> Floats:
        """Per case, what a boosted concept adds for the positive class."""
        assert self.boosting is not None
        p, n = self.presence(concept, bags), self.boosting.n_bags
        if self.boosting.one_sided:
            p = (1 + p) / 2
        return concept.signed_weight * special.logit((n * p + 1) / (n + 2))

    def probability(self, bags: Bags) -> Floats:
        if self.boosting is None:
            return self.presence(self.concepts[0], bags)
        votes = (self._log_odds(concept, bags) for concept in self.concepts)
        return special.expit(sum(votes, np.full(len(bags), self.prior_log_odds)))

    def fault(self) -> str | None:
        sound = self.boosting or len(self.concepts) == 1
        return super().fault() if sound else "A model without boosting has exactly one concept."


def presence(axes: tuple[Axis, ...], bags: Bags, combine: Combine) -> Floats:
    """Per case, the probability that the concept with these axes is in it."""
    if bags.shared and any(Field(axis.column).depends_on_case(bags) for axis in axes):
        return np.concatenate([presence(axes, batch, combine) for batch in bags.batches()])
    belongs = np.exp(-distance(axes, bags))
    if combine == "most-likely-cause":
        return bags.reduce(np.maximum, belongs, empty=0)
    return 1 - bags.reduce(np.multiply, 1 - belongs, empty=1)


def distance(axes: tuple[Axis, ...], bags: Bags) -> Floats:
    return sum((axis.distance(bags) for axis in axes), np.zeros(bags.n_rows))
