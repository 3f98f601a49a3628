"""One rule, with the alternatives that its search found."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.metrics.counts import Counts
from g3p.models.model import Model
from g3p.rules.evaluate import holds
from g3p.rules.tree import Rule


@dataclass(frozen=True)
class Candidate:
    rule: Rule
    counts: Counts  # on the training bags


@dataclass(frozen=True, kw_only=True)
class RuleModel(Model):
    """Positive where `rule` holds. A rule typed by hand has no front."""

    rule: Rule
    front: tuple[Candidate, ...] = ()  # by rising sensitivity
    shorter: tuple[Candidate, ...] = ()  # off the front, but beaten by no rule of their size or less
    hypervolume: tuple[float, ...] = ()  # of the training front, by generation
    cloud: tuple[tuple[float, float], ...] = ()  # sensitivity and specificity of a sample of all rules tried

    @property
    def size(self) -> int:
        return self.rule.size

    @property
    def columns(self) -> tuple[str, ...]:
        return self.rule.columns

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """Every kept rule, the chosen one among them. A rule's index is its place here."""
        return self.front + self.shorter

    def decide(self, bags: Bags) -> NDArray[np.intp]:
        return holds(self.rule.condition, bags).astype(np.intp)
