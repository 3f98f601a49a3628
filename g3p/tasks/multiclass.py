"""More than two classes, each of which is told from the rest."""

from typing import Any

import numpy as np

from g3p.arrays import Array
from g3p.data.bags import Bags
from g3p.metrics.tallies import ClassTally
from g3p.models.base import ScoringModel
from g3p.models.model import OneVsRestModel
from g3p.tasks.binary import Binary
from g3p.tasks.task import Labelled


class Multiclass(Binary):
    """Labels are encoded, and learners compared, as for two classes."""

    def tally(self, model: Any, cases: Labelled) -> ClassTally:
        """The model is the whole one, or the member for one class."""
        if not isinstance(model, OneVsRestModel):
            return super().tally(model, cases)
        places = np.array([self.classes.index(label) for label in model.classes])  # a fold has its own order
        predicted, given = places[model.decide(cases.bags)], model.probabilities(cases.bags)
        chances = None if given is None else given[:, places.argsort()]
        return ClassTally.of(cases.actual, predicted, len(places), chances, cases.weights, cases.independent)


def combined(members: list[Any], bags: Bags, labels: Array, weights: Array) -> OneVsRestModel:
    """Rules are tried from the most precise. A case that none matches gets the commonest class of those."""
    default = None
    if not isinstance(members[0], ScoringModel):
        actual = np.array([labels == member.classes[1] for member in members])
        fired = np.array([member.decide(bags) for member in members], dtype=bool)
        commonest = np.lexsort([-(actual @ weights), -((actual & ~fired.any(axis=0)) @ weights)])[0]
        default = members[commonest].classes[1]
        precision = ((fired & actual) @ weights + 1) / (fired @ weights + 2)
        members = [members[place] for place in np.argsort(-precision, kind="stable")]
    classes = tuple(member.classes[1] for member in members)
    return OneVsRestModel(classes=classes, members=tuple(members), default=default)
