"""Noticing that model.json was edited after it was saved, and dropping the figures that no longer hold."""

import hashlib
import json
from typing import Any, assert_never

from g3p.models.card import Item
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.numeric_card import NumericCardModel
from g3p.models.one_vs_rest import OneVsRestModel, members_of
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.records import Document, replace

_FRONT = ("front", "shorter", "hypervolume", "cloud")
_BESIDE = ("schema", "tabular", "origin", "members")


def digests(document: Document) -> dict[str, str]:
    """Of what a model predicts by, and of its front. How the file is laid out has no part."""
    parts = [document, *document.get("members", ())]
    predictors = [{key: part[key] for key in part if key not in (*_FRONT, *_BESIDE)} for part in parts]
    return {
        "model": _digest(predictors),
        "front": _digest([[part.get(key) for key in _FRONT] for part in parts]),
    }


def without_stale_figures(model: Model, document: Document, saved: Any) -> Model:
    """The model itself, unless it is no longer the one that had the `saved` digests."""
    if not isinstance(saved, dict):  # of a file without them, only a rule that has left its front tells
        strayed = any(each.candidates and each.chosen is None for each in members_of(model))
        return _unfitted(model) if strayed and model.origin.held_out else model
    found = digests(document)
    if saved.get("front") != found["front"]:
        model = _frontless(model)
    return model if saved.get("model") == found["model"] else _unfitted(model)


def _digest(content: Any) -> str:
    plain = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(plain.encode()).hexdigest()[:16]


def _frontless(model: Any) -> Any:
    if isinstance(model, OneVsRestModel):
        return replace(model, members=tuple(map(_frontless, model.members)))
    return replace(model, **{name: () for name in _FRONT if hasattr(model, name)})


def _unfitted(model: Model) -> Any:
    model = replace(model, origin=replace(model.origin, held_out=None))
    match model:
        case RuleModel():  # its figures are those of the candidate that it equals, if any
            return model
        case ScorecardModel() | NumericCardModel():
            return replace(model, items=tuple(Item(item.rule, item.points) for item in model.items))
        case ConceptModel():
            concepts = tuple(replace(each, counts=None, agreement=None) for each in model.concepts)
            return replace(
                model, concepts=concepts, boosting=model.boosting and replace(model.boosting, accuracy=())
            )
        case OneVsRestModel():
            return replace(model, members=tuple(map(_unfitted, model.members)))
        case _:
            assert_never(model)
