"""The candidates for a card's variables, each with the bin of every case."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from g3p.cards.bands import BINS, MISSING_BIN, ORDERED, Bytes, binned, histograms, round_edges
from g3p.data.bags import Bags
from g3p.data.ranges import Integers
from g3p.models.variables import Variable
from g3p.rules.conditions import Between, Compare, Followed, In, IsMissing, Near, Node, Quantified
from g3p.rules.functions import Direction
from g3p.rules.rounding import Floats
from g3p.rules.special import Specials
from g3p.rules.values import Aggregate, Call, Field
from g3p.settings import CardSettings

_TOTALS = ("count", "sum", "distinct")
_EVEN = 40  # bins of equal shares; the others go to the tails, where rare classes lie


class Candidate(NamedTuple):
    subject: Any  # a value or a condition
    edges: Floats
    listed: tuple[Any, ...]  # special values, whose bins start at ORDERED; or categories, from 1
    conditions: int  # its own comparisons, beside the cuts
    cost: float  # of those and of its ornaments, in prices of a detail
    share: float  # of its gain, that it also pays
    shape: tuple[int, int, int]  # as `best_bands` takes it
    digits: Floats  # by edge, the powers of ten by which it is finer than the value's spread


class Pool:
    """Binning looks at no label, so that all folds can share it."""

    def __init__(
        self, bags: Bags, specials: Specials, constraints: Mapping[str, Direction], settings: CardSettings
    ) -> None:
        self.candidates: list[Candidate] = []
        self.codes = np.zeros((256, len(bags)), np.uint8)  # candidates × cases, with room to grow
        self.bags, self._specials, self.constraints, self.settings = bags, specials, constraints, settings
        self.luck = 0.0  # the nats that the best of all the plain conditions may gain by chance
        self._calendars: set[str] = set()  # columns that tell the as-of, such as a year
        self._places: dict[Any, int] = {}
        self._prepared: dict[Any, tuple[Candidate, Bytes]] = {}
        self._ranks, self._drifts = np.zeros((0, BINS)), np.zeros(0)
        self._times, self._dated = _standardised_times(bags), _is_dated(bags)

    def __len__(self) -> int:
        return len(self.candidates)

    def __contains__(self, subject: Any) -> bool:
        return subject in self._places or subject in self._prepared

    def prepare(self, subject: Any, values: NDArray[Any] | None = None) -> None:
        """Bin a value that may be added later, while it is at hand."""
        if subject not in self._prepared and subject not in self._places:
            values = Variable(subject, ()).values(self.bags) if values is None else values
            self._prepared[subject] = self._binned(subject, values)

    def add(self, subject: Any, values: NDArray[Any] | None = None) -> int:
        """Its place, or -1 if it is the same for all cases or cannot be monotonic as asked."""
        if subject not in self._places:
            self.prepare(subject, values)
            sign, (candidate, codes) = sign_of(subject, self.constraints), self._prepared.pop(subject)
            fit = sign is not None and codes.min() < codes.max()
            shape = (*candidate.shape[:2], sign or 0)
            self._places[subject] = self.append(candidate._replace(shape=shape), codes) if fit else -1
        return self._places[subject]

    def mimics(self, subject: Any, other: Any) -> bool:
        """Whether it is nearly in proportion to a count, going by the edges of their bins."""
        if subject in self._places:
            return self._places[subject] < 0
        for each in (subject, other):
            self.prepare(each)
        if self._places.get(other, 0) < 0:
            return False
        place = self._places.get(other)
        theirs = self._prepared[other] if place is None else (self.candidates[place], self.codes[place])
        pairs, present = (self._prepared[subject], theirs), self._prepared[subject][1] < ORDERED
        if not (present.sum() > 1 and all(len(each.edges) for each, _ in pairs)):
            return False
        # Not by ranks, since among the many cases with a full window the sum has only its noise to go by.
        values = [np.append(each.edges, each.edges[-1] + 1)[codes[present]] for each, codes in pairs]
        with np.errstate(all="ignore"):
            alike = abs(np.corrcoef(values)[0, 1])
        if alike > self.settings.disguise:
            self._places[subject] = -1
        return subject in self._places

    def append(self, candidate: Candidate, codes: Bytes) -> int:
        if len(self) == len(self.codes):
            self.codes = np.pad(self.codes, ((0, len(self) // 2), (0, 0)))
        self.codes[len(self)] = codes
        self.candidates.append(candidate)
        return len(self) - 1

    def specials_of(self, subject: Any) -> tuple[float, ...]:
        return tuple(self._specials(subject.name)) if isinstance(subject, Field) else ()

    def sums(self, chosen: Any, statistics: Floats) -> Floats:
        """Chosen candidates × bins × statistics."""
        return histograms(self.codes, np.asarray(chosen, np.int64), np.ascontiguousarray(statistics))

    def likeness(self, candidate: int, others: Integers) -> Floats:
        """The rank correlation of one candidate with each of some others."""
        self._describe()
        own = self._ranks[candidate][self.codes[candidate]]
        sums = self.sums(others, np.column_stack([own, own]))[:, :, 0]
        return (sums * self._ranks[others]).sum(axis=1) / len(own)

    @property
    def drifts(self) -> Floats:
        """Per candidate, the share of the variance in the as-of dates that its bins account for."""
        self._describe()
        return self._drifts

    def _describe(self) -> None:
        if not len(new := np.arange(len(self._ranks), len(self))):
            return
        counts, times = self.sums(new, np.column_stack([np.ones(len(self._times)), self._times])).T
        shares = (counts := counts.T) / len(self._times)
        ranks = shares.cumsum(axis=1) - shares / 2 - 0.5
        ranks /= np.sqrt((shares * ranks**2).sum(axis=1, keepdims=True)) + 1e-12
        explained = (times.T**2 / counts.clip(1)).sum(axis=1) - ((counts > 0).sum(axis=1) - 1)  # less luck
        self._ranks = np.concatenate([self._ranks, ranks])
        drifts, subjects = (
            explained.clip(0) / len(self._times),
            [self.candidates[each].subject for each in new],
        )
        self._calendars |= {
            subjects[each].columns[0]
            for each in np.flatnonzero(drifts > self.settings.calendar)
            if isinstance(getattr(subjects[each], "value", subjects[each]), Field)
            and len(subjects[each].columns) == 1
            and getattr(subjects[each], "function", None) not in _TOTALS
        }
        dated = (
            [not self._calendars.isdisjoint(each.columns) for each in subjects] if self._calendars else False
        )
        self._drifts = np.append(self._drifts, np.where(dated, 1, drifts))

    def _costs(self, subject: Any, conditions: int) -> tuple[float, float]:
        """A ratio has the signal of two variables, so it must do much better than either."""
        settings, nodes = self.settings, list(subject.descendants())
        terms = sum(each.size - 1 for each in nodes if isinstance(each, Near))
        operands = sum(len(each.arguments) - 1 for each in nodes if isinstance(each, Call))
        ornate = sum(_ornaments(each, self.bags, self._dated) for each in nodes) + 2 * operands
        cost = settings.condition * (conditions - terms) + settings.term * terms + settings.ornament * ornate
        return cost, settings.ornament_share * ornate + settings.operand_share * operands

    def _binned(self, subject: Any, values: NDArray[Any]) -> tuple[Candidate, Bytes]:
        own = subject.size if isinstance(subject, Node) else IsMissing(subject).size
        plain = Candidate(
            subject, np.zeros(0), (), own - 1, *self._costs(subject, own - 1), (2, 0, 0), np.zeros(BINS)
        )
        if isinstance(subject, Node):
            return plain, values.astype(np.uint8)
        if (names := subject.result(self.bags.column).categories) is not None:
            counts = np.bincount(values[values >= 0], minlength=len(names))
            common = np.flatnonzero(counts >= self.settings.support / 2).tolist()
            common = sorted(common, key=lambda code: (-counts[code], names[code]))[: self.settings.categories]
            bins = np.zeros(len(names) + 1, np.uint8)
            bins[common], bins[-1] = np.arange(1, len(common) + 1), MISSING_BIN
            return plain._replace(
                listed=tuple(names[code] for code in common), shape=(len(common) + 1, 1, 0)
            ), bins[values]
        special = self.specials_of(subject)
        rising = np.sort(values[~np.isin(values, special)] if special else values)
        rising = rising[np.searchsorted(rising, -np.inf, "right") : np.searchsorted(rising, np.inf)]
        below = int(np.searchsorted(rising, rising[-1])) if len(rising) else 0  # a tie at the top is one bin
        edges, powers = round_edges(
            rising, np.unique(_places(len(rising)).clip(max=below - 1))[: ORDERED * below]
        )
        codes = binned(values, edges)
        for place, each in enumerate(special):
            codes[values == each] = ORDERED + place
        if len(edges):
            spread = np.log10(max(edges[-1 - len(edges) // 4] / 2 - edges[len(edges) // 4] / 2, 1e-300))
            plain.digits[: len(edges)] = (spread - powers).clip(0)
        return plain._replace(edges=edges, listed=special, shape=(len(edges) + 1, 0, 0)), codes


@cache
def _places(count: int) -> Integers:
    """Where among so many sorted values a bin may end."""
    tail = np.geomspace(2, max(count / _EVEN, 2), (ORDERED - _EVEN) // 2)[:-1]
    places = np.concatenate([np.arange(_EVEN) * count / _EVEN, tail, count - 1 - tail]).astype(np.int64)
    return np.unique(places[(places >= 0) & (places < count)])


def _is_dated(bags: Bags) -> bool:
    """Whether the cases have as-of dates. Where time is a plain number, it is an age and not a calendar."""
    return bags.as_of is not None and any(each.clock.dated for each in bags.of_kind("time"))


def _standardised_times(bags: Bags) -> Floats:
    times: Any = bags.as_of if _is_dated(bags) else np.zeros(len(bags))
    return (times - times.mean()) / (times.std() or 1)


def _ornaments(node: Any, bags: Bags, dated: bool) -> int:
    """What there is to read in one node, beyond plain comparisons of columns and their aggregates."""
    count = sum(getattr(node, name, None) is not None for name in ("window", "where", "within"))
    if isinstance(node, Aggregate) and node.function in _TOTALS and not node.window and dated:
        count += 3  # a lifetime total only grows
    match node:
        case Field(name) if (column := bags.column(name)).scope == "row" and bags.tables[1:]:
            return name.removeprefix(f"{column.table}.").count(".")  # its lookups
        case In(categories=[_, *others]):
            return len(others)
        case Aggregate("distinct", value) if value and value.result(bags.column).kind == "number":
            return count + 3
        case Between() | Call("hour" | "weekday" | "month"):
            return 2
        case Aggregate("sum" | "std" | "change" | "first" | "gap" | "distinct"):
            return count + 1
        case Near() | Quantified(kind="every") | Followed() | Compare(operator="!="):
            return count + 1
    return count


def sign_of(subject: Any, constraints: Mapping[str, Direction]) -> int | None:
    """1 if points must rise with a value or where a rule holds, -1 if fall, 0 if either; None if neither."""
    moving = ((subject.direction(name), wanted) for name, wanted in constraints.items())
    signs = {0 if own == "mixed" else 1 if own == wanted else -1 for own, wanted in moving if own != "none"}
    return None if 0 in signs or len(signs) > 1 else signs.pop() if signs else 0
