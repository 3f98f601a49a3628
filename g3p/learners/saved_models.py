"""Opening a saved model as a fitted estimator."""

import os
from collections.abc import Mapping
from typing import Any

import dd
from g3p.learners.concept import METHODS, ConceptClassifier
from g3p.learners.estimators import RuleClassifier, ScorecardClassifier, ScorecardRegressor
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import RuleModel, members_of
from g3p.models.storage import load_model

_ESTIMATORS: dict[type, Any] = {
    RuleModel: RuleClassifier,
    ConceptModel: ConceptClassifier,
    ScorecardModel: ScorecardClassifier,
    NumericCardModel: ScorecardRegressor,
}


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator in a `model.json`, the run folder around one, or a card's text. No code is run."""
    model = load_model(path)
    kind = _ESTIMATORS[type(members_of(model)[0])]
    if kind is RuleClassifier and model.origin.learner == ConceptClassifier.__name__:
        kind = ConceptClassifier
    # A card's text has no settings for its classes, and its constraints mean nothing without them.
    typed = {"positive": model.classes[1]} if len(model.classes) == 2 and not model.origin.learner else {}
    return _built(kind, {**model.origin.settings, **typed})._with(model)


def _built(kind: Any, settings: Mapping[str, Any]) -> Any:
    known = kind().get_params(deep=False)
    return kind(**{name: _revived(value) for name, value in settings.items() if name in known})


def _revived(value: Any) -> Any:
    """A setting that was one of `dd`'s estimators, as that estimator."""
    name = value.get("estimator") if isinstance(value, Mapping) else None
    for kind in (*METHODS.values(), dd.BoostedDD):
        if name == kind.__name__ and isinstance(value.get("settings"), Mapping):
            return _built(kind, value["settings"])
    return value
