"""How a rule or a model does on labelled bags."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags, Label
from g3p.data.coercion import as_bags, conform
from g3p.data.labels import as_classes, find_label, positive_class
from g3p.errors import DataError, G3PError, RuleError, suggestion
from g3p.explaining.contributions import without_each_part
from g3p.explaining.numeric_score import numeric_score
from g3p.explaining.score import ClassScore, Contribution, Score
from g3p.metrics.counts import Confusion, Counts, effective_count
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.card_text import is_card, parse_card
from g3p.models.model import Member, Model, OneVsRestModel, RuleModel
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import Rule
from g3p.rules.parsing import parse_rule
from g3p.rules.windows import Mask

_Weights = NDArray[np.float64] | None


def score(subject: Any, X: Any, y: Any, *, positive: Label | None = None, sample_weight: Any = None) -> Any:
    """The confusion counts, their confidence intervals, and what each comparison contributes.

    `subject` is a rule, its text, a card's text, or a fitted estimator. `positive` is the class that the
    counts take as positive. By default it is the model's, or a rule's THEN label, or else the data's.
    With `sample_weight`, counts are sums of weights. A card for a number gets its errors instead.
    """
    if isinstance(subject, str):
        subject = parse_card(subject) if is_card(subject) else parse_rule(subject)
    subject = getattr(subject, "model_", subject)
    if not isinstance(subject, Rule | Model):
        raise G3PError(f"Expected a rule, its text or a fitted estimator, not {type(subject).__name__}.")
    bags = as_bags(X) if isinstance(subject, Rule) else conform(X, subject.schema, subject.columns)
    labels = np.asarray([] if y is None else y)
    if labels.shape != (len(bags),) or pd.isna(labels).any():
        raise DataError(f"Scoring needs one label for each of the {len(bags)} bags.")
    for rule in () if isinstance(subject, Rule) or subject.origin.learner else subject.rules:
        bind_rule(rule, bags.columns)  # in a card's text, a level that no row has may be a typo
    weights = _checked_weights(sample_weight, len(bags))
    if isinstance(subject, NumericCardModel):
        return numeric_score(subject, bags, _numbers(labels), weights)
    if isinstance(subject, Rule):
        labels = as_classes(labels, subject.then if positive is None else positive)
        model: Member | OneVsRestModel = _rule_model(subject, bags, labels, positive)
        actual = (labels == model.classes[1]).astype(np.intp)
    else:
        model, actual = subject, _places(labels, subject.classes)
    return _score(model, bags, actual, positive, weights)


def _checked_weights(given: Any, n_bags: int) -> _Weights:
    if given is None:
        return None
    weights = np.asarray(given, float)
    if weights.shape != (n_bags,) or not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise DataError(f"Give each of the {n_bags} bags a finite weight: none negative, and not all zero.")
    return weights


def _rule_model(rule: Rule, bags: Bags, labels: NDArray[Any], positive: Label | None) -> RuleModel:
    """The rule as a model that tells its THEN class from all the others."""
    present = pd.unique(labels).tolist()
    then, otherwise = (_spelt(label, present) for label in (rule.then, rule.otherwise))
    if then is None and otherwise is not None and len(present) == 2:
        then = present[present.index(otherwise) - 1]
    if then is None:
        if positive is None and bags.positive in present:
            positive = bags.positive
        if positive is None and len(present) != 2:
            raise RuleError(f"Say which of the classes {present} the rule is for: end it with THEN and one.")
        then = positive_class(labels) if positive is None else _spelt(positive, present)
    assert then is not None
    if then == otherwise:
        raise RuleError("THEN and ELSE name the same class.")
    others = [label for label in present if label != then]
    rest = others[0] if len(others) == 1 else f"non-{then}" if others or otherwise is None else otherwise
    bound = replace(bind_rule(rule, bags.columns), then=then, otherwise=rest)
    return RuleModel(classes=(rest, then), rule=bound, tabular=bags.tabular)


def _spelt(label: Label | None, present: list[Label]) -> Label | None:
    """The label as the data spells it. Data of one class, or of many, may lack the other of a pair."""
    if label is None:
        return None
    if (found := find_label(label, present)) is not None:
        return found
    if len(present) == 1 or (len(present) > 2 and str(label).startswith("non-")):
        return label
    hint = suggestion(str(label), map(str, present))
    raise RuleError(f"The data has no class {label!r}, only {present}.{hint}")


def _numbers(labels: NDArray[Any]) -> NDArray[np.float64]:
    numbers = np.asarray(pd.to_numeric(labels, errors="coerce"), float)
    if not np.isfinite(numbers).all():
        odd = labels[~np.isfinite(numbers)].tolist()[0]
        raise DataError(f"The model predicts a number, but the label {odd!r} is not one.")
    return numbers


def _places(labels: NDArray[Any], classes: tuple[Label, ...]) -> NDArray[np.intp]:
    codes, present = pd.factorize(labels)
    return np.array([_place(label, classes) for label in present.tolist()], np.intp)[codes]


def _place(label: Label, classes: tuple[Label, ...]) -> int:
    if (found := find_label(label, classes)) is None:
        raise DataError(f"The model has no class {label!r}, only {list(classes)}.")
    return classes.index(found)


def _score(
    model: Member | OneVsRestModel,
    bags: Bags,
    actual: NDArray[np.intp],
    positive: Label | None,
    weights: _Weights,
) -> Score:
    predicted = model.decide(bags)
    confusion = Confusion.of(actual, predicted, len(model.classes), weights)

    def of_class(place: int, teller: Member, side: bool) -> ClassScore:
        truly, said = actual == place, predicted == place
        among = {"sensitivity": truly, "specificity": ~truly, "precision": said, "accuracy": slice(None)}
        worth = None if weights is None else {rate: _worth(weights[these]) for rate, these in among.items()}
        contributions = _contributions(teller, side, bags, truly, weights)
        return ClassScore(model.classes[place], confusion.against_rest(place), contributions, worth)

    if isinstance(model, OneVsRestModel):
        by_class = [of_class(place, member, side=True) for place, member in enumerate(model.members)]
    else:
        place = 1 if positive is None else _place(positive, model.classes)
        by_class = [of_class(place, model, side=place == 1)]
    rule = model.rule if isinstance(model, RuleModel) else None
    chances = _chances(model, bags, actual, weights) if isinstance(model, ScorecardModel) else Counter()
    return Score(rule, model.size, model.classes, confusion.cells, tuple(by_class), chances)


def _chances(card: ScorecardModel, bags: Bags, actual: NDArray[np.intp], weights: _Weights) -> Counter[Any]:
    amounts = pd.Series(np.ones(len(bags)) if weights is None else weights)
    return +Counter(amounts.groupby([actual, card.probability(bags)]).sum().to_dict())


def _worth(weights: NDArray[np.float64]) -> float:
    return effective_count(weights) if weights.any() else 0


def _contributions(
    model: Member, side: bool, bags: Bags, actual: Mask, weights: _Weights
) -> tuple[Contribution, ...]:
    """`side` is the outcome by which a two-class model claims the `actual` bags."""
    whole = Counts.of(model.decide(bags) == side, actual, weights)
    parts = (
        (part, Counts.of(mask == side, actual, weights)) for part, mask in without_each_part(model, bags)
    )
    return tuple(Contribution(part, without, whole.accuracy - without.accuracy) for part, without in parts)
