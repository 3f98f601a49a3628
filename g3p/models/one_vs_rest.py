"""More than two classes, as one two-class model for each against the rest."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.models.model import Model, ScoringModel


@dataclass(frozen=True, kw_only=True)
class OneVsRestModel(Model):
    """`members[i]` tells `classes[i]` from the rest.

    With rules, the first one that holds decides, and `default` takes a bag that none matches. With
    probabilities, the highest wins, a tie goes to the class listed first, and there is no default.
    """

    members: tuple[Model, ...]
    default: Label | None = None

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for member in self.members for name in member.columns))

    def decide(self, bags: Bags) -> NDArray[np.intp]:
        if self.default is None:
            return self._claims(bags).argmax(axis=1)
        fired = np.column_stack([member.decide(bags) for member in self.members])
        return np.where(fired.any(axis=1), fired.argmax(axis=1), self.classes.index(self.default))

    def probabilities(self, bags: Bags) -> NDArray[np.float64] | None:
        if self.default is not None:
            return None
        claims = self._claims(bags) + np.finfo(float).tiny  # no member may claim the bag at all
        return claims / claims.sum(axis=1, keepdims=True)

    def _claims(self, bags: Bags) -> NDArray[np.float64]:
        scoring = [member for member in self.members if isinstance(member, ScoringModel)]
        return np.column_stack([member.probability(bags) for member in scoring])


def members_of(model: Model) -> tuple[Any, ...]:
    """The two-class models in a model: one for each class, or just itself."""
    return model.members if isinstance(model, OneVsRestModel) else (model,)
