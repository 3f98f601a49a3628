"""Fitting more than two classes, each against the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.learners.problem import Problem, Progress, part_of
from g3p.models.base import ScoringModel
from g3p.models.model import Member, Model, OneVsRestModel


def fit_one_vs_rest(
    fit_binary: Callable[[Problem], Any],
    bags: Bags,
    labels: NDArray[Any],
    weights: NDArray[np.float64],
    seed: int,
    progress: Progress,
) -> Model:
    classes = np.unique(labels).tolist()
    members = []
    for part, label in enumerate(classes):
        report = part_of(progress, part, len(classes))
        members.append(
            fit_binary(
                Problem.of(bags, labels == label, weights, (f"non-{label}", label), seed, report, part)
            )
        )
    if isinstance(members[0], ScoringModel):
        return OneVsRestModel(classes=tuple(classes), members=tuple(members))
    return _decision_list(members, bags, labels, weights / weights.mean())


def _decision_list(
    members: list[Member], bags: Bags, labels: NDArray[Any], weights: NDArray[np.float64]
) -> OneVsRestModel:
    """The most precise rule goes first. A bag that none matches gets the commonest class among such bags."""
    classes = [member.classes[1] for member in members]
    actual = np.array([labels == label for label in classes])
    fired = np.array([member.decide(bags) for member in members], dtype=bool)
    precision = ((fired & actual) @ weights + 1) / (fired @ weights + 2)
    order = np.argsort(-precision, kind="stable")
    commonest = np.lexsort([-(actual @ weights), -((actual & ~fired.any(axis=0)) @ weights)])[0]
    return OneVsRestModel(
        classes=tuple(classes[place] for place in order),
        members=tuple(members[place] for place in order),
        default=classes[commonest],
    )
