"""The result of scoring, and its forms as JSON and as text."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import structs

from g3p.data.bags import Label
from g3p.metrics.counts import Confusion, Counts
from g3p.metrics.intervals import CONFIDENCE, intervals, wilson
from g3p.models.wording import aligned, percent
from g3p.rules.conditions import Rule
from g3p.rules.printing import label_text


@dataclass(frozen=True)
class Contribution:
    part: str  # a comparison, or one of a larger model's rules or concepts
    without: Counts  # of the model with this part left out
    gain: float  # the accuracy with the part, less the accuracy without it


@dataclass(frozen=True)
class ClassScore:
    """One class against the rest."""

    positive: Label
    counts: Counts
    contributions: tuple[Contribution, ...]
    worth: dict[str, float] | None = None  # with weights, the number of equal bags that each rate rests on

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95% Wilson intervals for sensitivity, specificity, precision and accuracy."""
        if self.worth is None:
            return intervals(self.counts)
        return {rate: wilson(getattr(self.counts, rate) * bags, bags) for rate, bags in self.worth.items()}


@dataclass(frozen=True)
class Score:
    """How a model did. `by_class` has one entry for two classes, and otherwise one for each."""

    rule: Rule | None  # if the model is a single rule
    size: int
    classes: tuple[Label, ...]
    confusion: tuple[tuple[float, ...], ...]  # [actual][predicted], in the order of `classes`
    by_class: tuple[ClassScore, ...]
    # For a two-class card, the bags of each class's place and probability. Unlike an AUC, these add up.
    _chances: Counter[tuple[int, float]] = field(default_factory=Counter, repr=False, compare=False)

    @property
    def counts(self) -> Counts | None:
        """tp, fp, tn and fn, with their rates; None for more than two classes."""
        return self.by_class[0].counts if len(self.by_class) == 1 else None

    @property
    def accuracy(self) -> float:
        return Confusion(self.confusion).accuracy

    @property
    def balanced_accuracy(self) -> float:
        """The mean share found of each class that the data has."""
        return Confusion(self.confusion).mean_recall

    @property
    def auc(self) -> float | None:
        """Of a two-class card, on data with both classes."""
        return _known(self._of_scores.get("auc", math.nan))

    @property
    def log_loss(self) -> float | None:
        """Of a two-class card."""
        return self._of_scores.get("log_loss")

    @cached_property
    def _of_scores(self) -> dict[str, float]:
        if not self._chances:
            return {}
        from g3p.metrics.answers import Decisions  # scikit-learn is slow to import

        keys, weights = zip(*sorted(self._chances.items()), strict=True)
        actual, chances = map(np.array, zip(*keys, strict=True))
        both = np.column_stack([1 - chances, chances])
        return Decisions(actual, both.argmax(axis=1), 2, both, counts=np.array(weights)).of_scores

    def to_dict(self) -> dict[str, Any]:
        """What `g3p score --json` prints. A rate over no bags is None."""
        each = [_class_dict(one) for one in self.by_class]
        overall = {"accuracy": self.accuracy, "intervals": {"accuracy": list(wilson(*self._tally()))}}
        figures = each[0] if self.counts else dict.fromkeys(each[0]) | overall | {"by_class": each}
        head = {"rule": self.rule and str(self.rule), "size": self.size, "classes": list(self.classes)}
        tail = {"balanced_accuracy": self.balanced_accuracy, "confusion": list(map(list, self.confusion))}
        return head | figures | tail | {"auc": self.auc, "log_loss": self.log_loss}

    def __str__(self) -> str:
        paragraphs = [[str(self.rule)]] if self.rule else []
        if self.by_class[0].worth:
            paragraphs.append(["Counts are sums of the bags' weights."])
        paragraphs.append(self._confusion_lines())
        if not self.counts:
            paragraphs.append([f"Accuracy {percent(self.accuracy)} ({_span(wilson(*self._tally()))})"])
        if self.auc is not None:
            paragraphs.append([f"AUC {self.auc:.3f}, log loss {self.log_loss:.3f}"])
        for one in self.by_class:
            paragraphs.extend(_class_paragraphs(one, alone=bool(self.counts)))
        return "\n\n".join(map("\n".join, paragraphs))

    def _tally(self) -> tuple[float, float]:
        worth = self.by_class[0].worth
        bags = Confusion(self.confusion).cases if worth is None else worth["accuracy"]
        return self.accuracy * bags, bags

    def _confusion_lines(self) -> list[str]:
        names = list(map(label_text, self.classes))
        rows = ([name, *map(_count, row)] for name, row in zip(names, self.confusion, strict=True))
        return aligned([["actual \\ predicted", *names], *rows], ragged=False)


def _class_dict(one: ClassScore) -> dict[str, Any]:
    return {
        "positive": one.positive,
        **structs.asdict(one.counts),
        **{rate: _known(getattr(one.counts, rate)) for rate in one.intervals},
        "intervals": {rate: list(map(_known, ends)) for rate, ends in one.intervals.items()},
        "contributions": list(map(asdict, one.contributions)),
    }


def _count(count: float) -> str:
    return f"{count:.0f}" if count >= 1e5 else f"{count:.6g}"


def _known(rate: float) -> float | None:
    return None if math.isnan(rate) else rate


def _class_paragraphs(one: ClassScore, alone: bool) -> Iterator[list[str]]:
    counts = ", ".join(f"{name} {_count(count)}" for name, count in structs.asdict(one.counts).items())
    rates = [[rate, percent(getattr(one.counts, rate)), _span(ends)] for rate, ends in one.intervals.items()]
    yield [f"With {label_text(one.positive)} as the positive class: {counts}", *aligned(rates, ragged=True)]
    if one.contributions:
        whole = "the model" if alone else "this class's own model"
        header = ["gain", "tp", "fp", "sensitivity", "specificity", "part left out"]
        yield [
            f"What each part adds to accuracy, in points, and how {whole} does without it:",
            *aligned([header, *map(_contribution_row, one.contributions)], ragged=True),
        ]


def _contribution_row(each: Contribution) -> list[str]:
    without = each.without
    rates = percent(without.sensitivity), percent(without.specificity)
    return [f"{100 * each.gain:+.1f}", _count(without.tp), _count(without.fp), *rates, each.part]


def _span(ends: tuple[float, float]) -> str:
    return (
        "" if math.isnan(ends[0]) else f"{CONFIDENCE:.0%} interval {percent(ends[0])} to {percent(ends[1])}"
    )
