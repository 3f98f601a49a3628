"""More than two classes, each of which is told from the rest."""

from typing import Any

import numpy as np

from g3p.metrics.tallies import ClassTally
from g3p.models.model import OneVsRestModel
from g3p.tasks.binary import Binary
from g3p.tasks.classification import Classification
from g3p.tasks.task import Labelled


class Multiclass(Classification):
    @property
    def against_rest(self) -> list[Binary]:
        """The two-class task of each class."""
        return [Binary((f"non-{label}", label)) for label in self.classes]

    def tally(self, model: Any, cases: Labelled) -> ClassTally:
        """The model is the whole one, or the member for one class."""
        if not isinstance(model, OneVsRestModel):
            return Binary(model.classes).tally(model, cases)
        places = np.array([self.classes.index(label) for label in model.classes])  # a fold has its own order
        given = model.probabilities(cases.bags)
        predicted = places[model.decide(cases.bags) if given is None else given.argmax(axis=1)]
        probabilities = None if given is None else given[:, places.argsort()]
        return ClassTally.of(
            cases.actual, predicted, len(places), probabilities, cases.weights, cases.independent
        )
