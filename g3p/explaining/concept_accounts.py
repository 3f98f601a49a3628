"""A Diverse Density model's account of its prediction for one bag."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.explaining.evidence import LEADING, Account, Accountant, Finding
from g3p.models.concept import Concept, ConceptModel, NumericAxis
from g3p.rules.printing import name_text

_FAINT = 0.005  # log-odds that would print as zero


def concept_accountant(model: ConceptModel, bags: Bags) -> Accountant:
    sightings = [_Sighting(model, concept, bags) for concept in model.merged()]
    positive = model.decide(bags)
    if model.boosting is None:
        return lambda bag: _lone_account(sightings[0], bag, positive[bag])
    prior = 2 * model.boosting.prior
    return lambda bag: _boosted_account(sightings, prior, bag, positive[bag])


def merged_log_odds(model: ConceptModel, concept: Concept, bags: Bags) -> NDArray[np.float64]:
    """Per bag, what a merged concept adds to the log-odds over all its rounds."""
    return 2 * np.sum([model.vote(each, bags) for each in model.repeats(concept)], axis=0)


class _Sighting:
    """One concept, looked for in some bags."""

    def __init__(self, model: ConceptModel, concept: Concept, bags: Bags) -> None:
        self.concept, self._model, self._bags = concept, model, bags
        self.presence = model.presence(concept, bags)
        self._distance = concept.distance(bags)
        read = {axis.column for axis in concept.axes}
        self._shown = tuple(name for name in concept.summary.columns if name in read)

    @cached_property
    def log_odds(self) -> NDArray[np.float64]:
        return merged_log_odds(self._model, self.concept, self._bags)

    def finding(self, bag: int, missed: bool) -> Finding:
        start, end = self._bags.offsets[bag : bag + 2]
        if start == end:
            return Finding("NEAR the concept", "no rows, so the concept is absent", gap=np.inf)
        rows = start + np.argsort(self._distance[start:end], kind="stable")
        least = self._distance[rows[0]]
        note = f"the concept is present with probability {self.presence[bag]:.3f}"
        if missed and self.concept.axes:
            axis = self.concept.axes[self._worst_axes[rows[0]]]
            centre = f", centred at {axis.centre:.6g}" if isinstance(axis, NumericAxis) else ""
            failed = f"distance {least:.4g}, most of all from {name_text(axis.column)}{centre}"
            shown = tuple(dict.fromkeys([axis.column, *self._shown]))
            return Finding("NEAR the concept", note, (int(rows[0]),), shown, failed, least)
        # Under noisy-or, a row is a cause if it is at least half as likely to belong as the best one.
        reach = np.log(2) if self._model.combine == "noisy-or" else 0
        causes = rows[self._distance[rows] <= least + reach]
        return Finding("NEAR the concept", note, tuple(causes.tolist()), self._shown)

    @cached_property
    def _worst_axes(self) -> NDArray[np.intp]:
        """Per row, the axis that adds most to its distance."""
        worst, largest = np.zeros(self._bags.n_rows, np.intp), np.zeros(self._bags.n_rows)
        for index, axis in enumerate(self.concept.axes):
            distance = axis.distance(self._bags)
            worst[distance > largest] = index
            largest = np.maximum(largest, distance)
        return worst


def _lone_account(sighting: _Sighting, bag: int, positive: bool) -> Account:
    finding = sighting.finding(bag, missed=not positive)
    return Account(finding.note, [finding])


def _boosted_account(sightings: list[_Sighting], prior: float, bag: int, positive: bool) -> Account:
    votes, side = [each.log_odds[bag] for each in sightings], 1 if positive else -1
    ranked = [place for place, vote in enumerate(votes) if abs(vote) >= _FAINT]
    ranked.sort(key=lambda place: -side * votes[place])
    top = [place for place in ranked[:LEADING] if side * votes[place] > 0]
    nearest = [] if positive else _nearest_miss(sightings, bag)

    def finding(place: int) -> Finding:
        missed = place in nearest or (votes[place] > 0) != sightings[place].concept.positive
        title = f"concept {place + 1} ({votes[place]:+.2f}): "
        return sightings[place].finding(bag, missed)._replace(title=title)

    total = prior + sum(votes)
    parts = [f"{votes[place]:+.2f} from concept {place + 1}" for place in top]
    parts.append(f"{total - sum(votes[place] for place in top):+.2f} from the prior and the rest")
    leading = list(dict.fromkeys(nearest + top))
    return Account(
        f"log-odds {total:+.2f}: {', '.join(parts)}",
        list(map(finding, leading)),
        lambda: [finding(place) for place in ranked if place not in leading],
    )


def _nearest_miss(sightings: list[_Sighting], bag: int) -> list[int]:
    """The concept of the positive class that came closest to being present, if any fell short."""
    presence = {place: each.presence[bag] for place, each in enumerate(sightings) if each.concept.positive}
    absent = [place for place in presence if presence[place] <= 0.5]
    return sorted(absent, key=presence.__getitem__, reverse=True)[:1]
