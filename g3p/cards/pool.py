"""The rules from which cards are made, each with its verdict on every bag."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from g3p.cards.kernel import LANES, STRIDE, Bytes, Singles, fired_sums
from g3p.rules.conditions import Condition
from g3p.rules.rounding import Floats
from g3p.search.kernel import Ints
from g3p.search.scoring import Programs, Scorer

_LINE, _ORNAMENT = 1.0, 0.4  # tolls: a line is one more number to fit, and plain words are worth a little
_BATCH_BYTES = 2**22  # of verdicts at a time


class Pool:
    """Of the rules that part the bags alike, either way round, it takes the shortest and plainest.

    The first `real` bags are the training bags. A rule must hold of `support` of them, and fail on as many.
    """

    def __init__(self, scorer: Scorer, n_bags: int, real: int, support: int) -> None:
        self.n_bags = n_bags
        self.conditions: list[Condition] = []
        self.sizes = np.zeros(0, np.int64)
        self.signs = np.zeros(0, np.int64)  # that its points must have; 0 for either
        self.burdens = np.zeros(0, np.float32)  # the tolls that it costs, beside those for its size
        self.settled: set[int] = set()  # those that are fit to print
        self._scorer, self._real, self._support = scorer, real, support
        self._width = -(-n_bags // (8 * STRIDE)) * STRIDE
        self._bits = np.zeros((self._width, 0), np.uint8)  # bytes × rules, with room to grow
        self._places: dict[tuple[int, int], int] = {}  # by the hash of a rule's verdicts, and its signs
        self._real_bags, self._all_bags = (
            np.packbits(np.arange(8 * self._width) < n) for n in (real, n_bags)
        )

    def __len__(self) -> int:
        return len(self.conditions)

    def add(self, programs: Programs, condition_at: Callable[[int], Condition]) -> Ints:
        """For each program, the place of the rule that stands for it, or -1 if it is unfit."""
        places, batch = np.full(len(programs.sizes), -1), max(_BATCH_BYTES // self._width, 1)
        order = np.lexsort([programs.frills, programs.sizes])
        for start in range(0, len(order), batch):
            numbers = order[start : start + batch]
            places[numbers] = self._admit(programs, numbers, condition_at)
        return places

    def add_settled(self, condition: Condition, *, forced: bool = False) -> int:
        """Its place, or -1. It takes over from a rule that is not yet settled and parts the bags alike."""
        programs = self._scorer.compile([condition])
        bits, signs = self._verdicts(programs), _signs(programs)
        place = (
            len(self) if forced else int(self._admit(programs, np.zeros(1, np.int64), lambda _: condition)[0])
        )
        if forced:
            self._append([condition], bits, programs)
        elif place >= 0 and place not in self.settled:
            self.conditions[place], self._bits[:, place] = condition, bits[0]
            self.sizes[place], self.signs[place] = programs.sizes[0], signs[0]
            self.burdens[place] = _burdens(programs)[0]
        self.settled.add(place)
        return place

    def fired(self, places: Sequence[int] | Ints) -> Bytes:
        """Bags × rules, of 0 and 1."""
        return np.unpackbits(self._bits[:, np.asarray(places, np.intp)], axis=0, count=self.n_bags)

    def sums(self, statistics: Floats) -> Singles:
        """Rules × statistics: the sums of bags × statistics over the bags that each rule holds of."""
        count = statistics.shape[1]
        padded = np.zeros((8 * self._width, -(-count // LANES) * LANES), np.float32)
        padded[: self.n_bags, :count] = statistics
        return fired_sums(self._bits, padded)[: len(self), :count]

    def _admit(self, offered: Programs, numbers: Ints, condition_at: Callable[[int], Condition]) -> Ints:
        programs = offered[numbers]
        bits, signs, sizes = self._verdicts(programs), _signs(programs), programs.sizes
        held = np.bitwise_count(bits & self._real_bags).sum(axis=1, dtype=np.int64)
        fit = (np.minimum(held, self._real - held) >= self._support) & ~(programs.agrees & programs.opposes)
        turned = bits[:, 0] >= 128
        keys, ways = np.where(turned[:, None], bits ^ self._all_bags, bits), np.where(turned, -signs, signs)
        places, taken = np.full(len(bits), -1), list[int]()
        known, lengths = _lengths(self.sizes, self.burdens), _lengths(sizes, _burdens(programs))
        # A line reads best when it marks the exception, so of two opposites the rarer comes first.
        order = np.lexsort([held, programs.frills, sizes])
        for number in order[fit[order]].tolist():
            key = hash(keys[number].tobytes()), int(ways[number])
            if key not in self._places or known[self._places[key]] > lengths[number]:
                self._places[key] = len(known)
                known.append(lengths[number])
                taken.append(number)
            places[number] = self._places[key]
        self._append(
            list(map(condition_at, numbers[taken].tolist())), bits[taken], programs[np.array(taken, np.intp)]
        )
        return places

    def _verdicts(self, programs: Programs) -> Bytes:
        packed = self._scorer.packed_verdicts(programs)
        bits = np.zeros((len(packed), self._width), np.uint8)
        bits[:, : packed.shape[1]] = packed
        return bits

    def _append(self, conditions: list[Condition], bits: Bytes, programs: Programs) -> None:
        start, end = len(self), len(self) + len(conditions)
        if (lacking := end - self._bits.shape[1]) > 0:
            self._bits = np.pad(self._bits, ((0, 0), (0, lacking + 256)))
        self._bits[:, start:end] = bits.T
        self.conditions += conditions
        self.sizes, self.signs = (
            np.append(self.sizes, programs.sizes),
            np.append(self.signs, _signs(programs)),
        )
        self.burdens = np.append(self.burdens, _burdens(programs))


def _burdens(programs: Programs) -> Singles:
    return (_LINE + _ORNAMENT * programs.frills).astype(np.float32)


def _lengths(sizes: Ints, burdens: Singles) -> list[float]:
    """The sizes, with ties broken by what else there is to read."""
    return (sizes + burdens / 1000).tolist()


def _signs(programs: Programs) -> NDArray[np.int64]:
    return programs.agrees.astype(np.int64) - programs.opposes
