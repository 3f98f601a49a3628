"""The candidates for a card's variables, each with the bin of every case."""

from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Array, Floats, Integers
from g3p.cards.bands import BINS, MISSING_BIN, ORDERED, Bytes, histograms, round_edges
from g3p.data.bags import Bags
from g3p.models.variables import Variable
from g3p.parallel import shared_out
from g3p.records import replace
from g3p.rules.conditions import Followed, Quantified
from g3p.rules.monotonic import Constraints, sign_of
from g3p.rules.predicates import Between, Compare, In, IsMissing, Near, Node
from g3p.rules.special import Specials
from g3p.rules.values import Aggregate, Call, Field
from g3p.search.index import binned
from g3p.settings import CardSettings

_TOTALS = ("count", "sum", "distinct")
_CODES_WORTH_A_THREAD = 1_000_000
_EVEN = 40  # bins of equal shares; the others go to the tails, where rare classes lie


class Candidate(NamedTuple):
    subject: Any  # a value or a condition
    conditions: int  # its own comparisons, beside the cuts
    cost: float = 0  # of those and of its ornaments, in prices of a detail
    share: float = 0  # of its gain, that it also pays
    shape: tuple[int, int, int] = (2, 0, 0)  # as `best_bands` takes it
    edges: Floats = np.zeros(0)
    listed: tuple[Any, ...] = ()  # special values, whose bins start at ORDERED; or categories, from 1
    digits: Floats = np.zeros(BINS)  # by edge, the powers of ten by which it is finer than the value's spread

    @property
    def is_rule(self) -> bool:
        return isinstance(self.subject, Node)


class Traits(NamedTuple):
    """What the selection needs of all candidates, as arrays."""

    conditions: Integers
    costs: Floats
    shares: Floats  # with the penalty for drift
    shapes: Integers
    digits: Floats
    ranks: Floats  # by bin, standardised


class Pool:
    """Binning looks at no label, so that all folds can share it."""

    def __init__(
        self,
        bags: Bags,
        specials: Specials,
        constraints: Constraints,
        settings: CardSettings,
        threads: int = 1,
    ) -> None:
        self.candidates: list[Candidate] = []
        self.codes = np.zeros((256, len(bags)), np.uint8)  # candidates × cases, with room to grow
        self.bags, self.specials, self.constraints, self.settings = bags, specials, constraints, settings
        self.threads = threads
        self.luck = 0.0  # the nats that the best of all the plain conditions may gain by chance
        self.concept_folds: dict[int, set[int]] = {}  # by place, those that may use it; 0 is the whole run
        self._calendars: set[str] = set()  # columns that tell the as-of, such as a year
        self._places: dict[Any, int] = {}
        self._prepared: dict[Any, tuple[Candidate, Bytes]] = {}
        self._likeness: dict[int, dict[int, float]] = {}
        self._traits: Traits | None = None
        # Where time is a plain number, it is an age and not a calendar.
        self._dated = bags.as_of is not None and any(each.clock.dated for each in bags.of_kind("time"))
        times: Any = bags.as_of if self._dated else np.zeros(len(bags))
        self._times = (times - times.mean()) / (times.std() or 1)

    def __len__(self) -> int:
        return len(self.candidates)

    def __contains__(self, subject: Any) -> bool:
        return subject in self._prepared

    def prepare(self, subject: Any, values: Array | None = None) -> tuple[Candidate, Bytes]:
        """Bin a value that may be added later, while it is at hand."""
        if subject not in self._prepared:
            values = Variable(subject, ()).values(self.bags) if values is None else values
            self._prepared[subject] = self._binned(subject, values)
        return self._prepared[subject]

    def add(self, subject: Any, values: Array | None = None, fold: int = 0) -> int:
        """Its place, or -1 if it is the same for all cases or cannot be monotonic as asked."""
        if subject not in self._places:
            sign, (candidate, codes) = sign_of(subject, self.constraints), self.prepare(subject, values)
            fit = sign is not None and codes.min() < codes.max()
            shape = (*candidate.shape[:2], sign or 0)
            self._places[subject] = self.append(candidate._replace(shape=shape), codes) if fit else -1
        if isinstance(subject, Node) and any(isinstance(each, Near) for each in subject.descendants()):
            self.concept_folds.setdefault(self._places[subject], set()).add(fold)
        return self._places[subject]

    def append(self, candidate: Candidate, codes: Bytes) -> int:
        if len(self) == len(self.codes):
            self.codes = np.pad(self.codes, ((0, len(self) // 2), (0, 0)))
        self.codes[len(self)] = codes
        self.candidates.append(candidate)
        return len(self) - 1

    def mimics(self, subject: Any, count: Any) -> bool:
        """Whether it is nearly in proportion to a count, going by the edges of their bins."""
        pairs = self.prepare(subject), self.prepare(count)
        present = pairs[0][1] < ORDERED
        if not (present.sum() > 1 and all(len(each.edges) for each, _ in pairs)):
            return False
        # Not by ranks, since among the many cases with a full window the sum has only its noise to go by.
        values = [np.append(each.edges, each.edges[-1] + 1)[codes[present]] for each, codes in pairs]
        with np.errstate(all="ignore"):
            return bool(abs(np.corrcoef(values)[0, 1]) > self.settings.disguise)

    def specials_of(self, subject: Any) -> tuple[float, ...]:
        return tuple(self.specials(subject.name)) if isinstance(subject, Field) else ()

    def sums(self, chosen: Any, statistics: Floats) -> Floats:
        """Chosen candidates × bins × statistics, of which there is an even number."""
        chosen, pairs = np.asarray(chosen, np.int64), np.ascontiguousarray(statistics).view(complex).T.copy()
        threads = self.threads if len(chosen) * len(self.bags) > _CODES_WORTH_A_THREAD else 1
        sums = [shared_out(partial(histograms, self.codes, pairs=each), threads, chosen) for each in pairs]
        return np.stack(sums, axis=2).view(float)

    def repeats(self, candidate: int, others: Integers) -> set[int]:
        """Those of the others that nearly repeat it: by their rank correlation, or in another window."""
        known, subject = self._likeness.setdefault(candidate, {}), self.candidates[candidate].subject
        if new := [each for each in others.tolist() if each not in known]:
            ranks = self.traits.ranks
            own = ranks[candidate][self.codes[candidate]]
            alike = (self.sums(new, np.column_stack([own, own]))[:, :, 0] * ranks[new]).sum(axis=1) / len(own)
            known |= zip(new, np.abs(alike).tolist(), strict=True)
            own = _without_window(subject)
            known |= {each: 1 for each in new if _without_window(self.candidates[each].subject) == own}
        return {each for each, alike in known.items() if alike > self.settings.likeness}

    @property
    def traits(self) -> Traits:
        known = len(self._traits.costs) if self._traits else 0
        if not self._traits or known < len(self):
            new = self._traits_of(range(known, len(self)))
            self._traits = Traits(*map(np.concatenate, zip(self._traits, new, strict=True))) if known else new  # type: ignore[arg-type]
        return self._traits

    def _traits_of(self, places: range) -> Traits:
        counts, times = self.sums(places, np.column_stack([np.ones(len(self._times)), self._times])).T
        shares = counts.T / len(self._times)
        ranks = shares.cumsum(axis=1) - shares / 2 - 0.5
        ranks /= np.sqrt((shares * ranks**2).sum(axis=1, keepdims=True)) + 1e-12
        # Drift is the share of the variance in the as-of dates that the bins account for, less luck.
        explained = (times**2 / counts.clip(1)).sum(axis=0) - ((counts > 0).sum(axis=0) - 1)
        drifts, own = explained.clip(0) / len(self._times), self.candidates[places.start :]
        for each in (own[place].subject for place in np.flatnonzero(drifts > self.settings.calendar)):
            plain = isinstance(getattr(each, "value", each), Field) and len(each.columns) == 1
            if plain and getattr(each, "function", None) not in _TOTALS:
                self._calendars.add(each.columns[0])
        if self._calendars:
            drifts[[not self._calendars.isdisjoint(each.subject.columns) for each in own]] = 1
        return Traits(
            np.array([each.conditions for each in own], np.int64),
            np.array([each.cost for each in own]),
            np.array([each.share for each in own]) + self.settings.drift * drifts,
            np.array([each.shape for each in own], np.int64).reshape(-1, 3),
            np.array([each.digits for each in own]).reshape(-1, BINS),
            ranks,
        )

    def _costs(self, subject: Any, conditions: int) -> tuple[float, float]:
        """A ratio has the signal of two variables, so it must do much better than either."""
        settings, nodes = self.settings, list(subject.descendants())
        terms = sum(each.size - 1 for each in nodes if isinstance(each, Near))
        operands = sum(len(each.arguments) - 1 for each in nodes if isinstance(each, Call))
        ornate = sum(_ornaments(each, self.bags, self._dated) for each in nodes) + 2 * operands
        cost = settings.condition * (conditions - terms) + settings.term * terms + settings.ornament * ornate
        return cost, settings.ornament_share * ornate + settings.operand_share * operands

    def _binned(self, subject: Any, values: Array) -> tuple[Candidate, Bytes]:
        own = (subject if isinstance(subject, Node) else IsMissing(subject)).size - 1
        plain = Candidate(subject, own, *self._costs(subject, own))
        if isinstance(subject, Node):
            return plain, values.astype(np.uint8)
        if (names := subject.result(self.bags.column).categories) is not None:
            counts = np.bincount(values[values >= 0], minlength=len(names))
            common = np.flatnonzero(counts >= self.settings.support / 2).tolist()
            common = sorted(common, key=lambda code: (-counts[code], names[code]))[: self.settings.categories]
            bins = np.zeros(len(names) + 1, np.uint8)
            bins[common], bins[-1] = np.arange(1, len(common) + 1), MISSING_BIN
            listed = tuple(names[code] for code in common)
            return plain._replace(listed=listed, shape=(len(listed) + 1, 1, 0)), bins[values]
        special = self.specials_of(subject)
        rising = np.sort(values[~np.isin(values, special)] if special else values)
        rising = rising[np.searchsorted(rising, -np.inf, "right") : np.searchsorted(rising, np.inf)]
        below = int(np.searchsorted(rising, rising[-1])) if len(rising) else 0  # a tie at the top is one bin
        places = np.unique(_places(len(rising)).clip(max=below - 1))[: ORDERED * below]
        (edges, powers), digits = round_edges(rising, places), np.zeros(BINS)
        codes = binned(values, edges, MISSING_BIN)
        for place, each in enumerate(special):
            codes[values == each] = ORDERED + place
        if len(edges):
            spread = np.log10(max(edges[-1 - len(edges) // 4] / 2 - edges[len(edges) // 4] / 2, 1e-300))
            digits[: len(edges)] = (spread - powers).clip(0)
        return plain._replace(edges=edges, listed=special, shape=(len(edges) + 1, 0, 0), digits=digits), codes


@cache
def _places(count: int) -> Integers:
    """Where among so many sorted values a bin may end."""
    tail = np.geomspace(2, max(count / _EVEN, 2), (ORDERED - _EVEN) // 2)[:-1]
    places = np.concatenate([np.arange(_EVEN) * count / _EVEN, tail, count - 1 - tail]).astype(np.int64)
    return np.unique(places[(places >= 0) & (places < count)])


@lru_cache(2**14)
def _without_window(subject: Any) -> Any:
    return replace(subject, window=None) if isinstance(subject, Aggregate) and subject.window else subject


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
