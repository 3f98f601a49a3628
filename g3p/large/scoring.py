"""A score on data in parts, from the score on each."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import asdict, astuple

from dd import positive_class
from g3p.data.labels import class_counts, find_label
from g3p.data.reading import Training, read_labels, read_like, understand
from g3p.errors import DataError
from g3p.explaining.numeric_score import NumericContribution, NumericScore
from g3p.explaining.score import ClassScore, Contribution, Score
from g3p.explaining.scoring import score
from g3p.large.parts import Parts
from g3p.large.workers import Workers
from g3p.metrics.counts import Counts
from g3p.metrics.errors import Errors
from g3p.models.model import Model
from g3p.records import replace
from g3p.rules.conditions import Rule


def score_parts(parts: Parts, workers: Workers, subject: Model | Rule, *, weighted: bool) -> Any:
    if isinstance(subject, Rule) and subject.then is None and parts.options.positive is None:
        # A part on its own might take the other class for the positive one.
        counts = sum(workers.run("Counting", partial(_classes, parts), parts.filled), Counter[Any]())
        if len(counts) == 2:
            denied = None if subject.otherwise is None else find_label(subject.otherwise, list(counts))
            hopeful = {label: counts[label] for label in sorted(counts, key=str) if label != denied}
            subject = replace(subject, then=positive_class(hopeful))
    scores = list(workers.run("Scoring", partial(_score, parts, subject, weighted), parts.filled))
    return (
        _of_numbers(scores)
        if isinstance(scores[0][0], NumericScore)
        else _of_classes([each for each, _ in scores])
    )


def _classes(parts: Parts, part: int) -> Counter[Any]:
    return Counter(class_counts(read_labels(*parts.open(part))[1]))


def _score(parts: Parts, subject: Model | Rule, weighted: bool, part: int) -> tuple[Any, float]:
    """A part's score, and its weight."""
    if isinstance(subject, Rule):
        found = understand(*parts.open(part))
        bags, y = found.bags, found.y
    else:
        bags, y = read_like(Training.behind(subject), *parts.open(part), subject.columns, need_labels=True)
    if weighted and bags.weights is None:
        raise DataError("--weights was given, but the data has none. Name their column with --weight-column.")
    weights = bags.weights if weighted else None
    result = score(subject, bags, y, positive=parts.options.positive, sample_weight=weights)
    return result, len(bags) if weights is None else weights.sum()


def _of_classes(scores: Sequence[Score]) -> Score:
    fullest = max(scores, key=lambda each: np.count_nonzero(np.sum(each.confusion, axis=1)))
    confusion = tuple(map(tuple, np.sum([each.confusion for each in scores], axis=0).tolist()))
    by_class = tuple(map(_of_class, zip(*(each.by_class for each in scores), strict=True)))
    chances = sum((each._chances for each in scores), Counter[Any]())
    return replace(fullest, confusion=confusion, by_class=by_class, _chances=chances)


def _of_class(scores: Sequence[ClassScore]) -> ClassScore:
    """Gains are differences of accuracy, so their mean by weight is the gain on the whole."""
    weights, contributions = [sum(astuple(each.counts)) for each in scores], []
    for same in zip(*(each.contributions for each in scores), strict=True):
        gain = float(np.average([each.gain for each in same], weights=weights))
        contributions.append(Contribution(same[0].part, _added([each.without for each in same]), gain))
    worths = [each.worth for each in scores if each.worth]
    worth = {rate: _worth(rate, scores) for rate in worths[0]} if worths else None
    return ClassScore(
        scores[0].positive, _added([each.counts for each in scores]), tuple(contributions), worth
    )


def _worth(rate: str, scores: Sequence[Any]) -> float:
    """Kish's count for the whole, from each part's and from the weight that it rests on."""
    among = {"sensitivity": "tp fn", "specificity": "tn fp", "precision": "tp fp", "accuracy": "tp fp tn fn"}
    sums = np.array([sum(getattr(each.counts, name) for name in among[rate].split()) for each in scores])
    squares = sum(total**2 / each.worth[rate] for total, each in zip(sums, scores, strict=True) if total)
    return float(sums.sum() ** 2 / squares) if squares else 0


def _added(counts: Sequence[Counts]) -> Counts:
    return Counts(*map(sum, zip(*map(astuple, counts), strict=True)))


def _of_numbers(weighed: Sequence[tuple[NumericScore, float]]) -> NumericScore:
    """Each part is a random share of the bags, so the mean of their figures stands for the whole's."""
    scores, weights = zip(*weighed, strict=True)

    def mean(name: str, among: Sequence[Any]) -> Any:
        figures = np.ma.masked_invalid(np.array([getattr(each, name) for each in among], float))
        return float(np.ma.average(figures, weights=weights)) if figures.count() else None

    def errors(among: Sequence[Any]) -> Errors:
        return Errors(
            sum(each.cases for each in among), *(mean(name, among) for name in ("r2", "mae", "baseline_mae"))
        )

    contributions = tuple(
        NumericContribution(same[0].part, errors([each.without for each in same]), mean("gain", same))
        for same in zip(*(each.contributions for each in scores), strict=True)
    )
    return NumericScore(
        scores[0].size,
        **asdict(errors(scores)),
        coverage=mean("coverage", scores),
        contributions=contributions,
    )
