"""The rules from which cards are made, each with its verdict on every case."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dd import kernel
from g3p.data.ranges import Integers
from g3p.rules.conditions import Condition
from g3p.rules.rounding import Floats
from g3p.search.scoring import Programs, Scorer
from g3p.settings import CardSettings

Bytes = NDArray[np.uint8]
Singles = NDArray[np.float32]

STRIDE, LANES = 4, 8  # `bits` has a multiple of STRIDE lines, and `values` of LANES columns


@kernel(fastmath=True)
def fired_sums(bits: Bytes, values: Singles) -> Singles:
    """Rules × statistics, from bytes × rules in the order of `np.packbits`, and bags × statistics.

    The sums for all 256 values of a byte are tabled once, so that a rule takes one look-up for eight bags.
    """
    width = np.uint64(values.shape[1])
    sums = np.zeros((bits.shape[1], values.shape[1]), np.float32)
    table = np.zeros((STRIDE, 256, values.shape[1]), np.float32)
    for first in range(0, len(bits), STRIDE):
        for part in range(STRIDE):
            for bit in range(8):
                bag, done = np.uint64(8 * (first + part) + 7 - bit), np.uint64(1 << bit)
                for byte in range(done):
                    for k in range(width):
                        table[part, done + byte, k] = table[part, byte, k] + values[bag, k]
        for rule in range(np.uint64(bits.shape[1])):
            a, b, c, d = (
                bits[first, rule],
                bits[first + 1, rule],
                bits[first + 2, rule],
                bits[first + 3, rule],
            )
            for k in range(width):
                sums[rule, k] += (table[0, a, k] + table[1, b, k]) + (table[2, c, k] + table[3, d, k])
    return sums


_BATCH_BYTES = 2**22  # of verdicts at a time


class Pool:
    """Of the rules that part the cases alike, either way round, it takes the shortest and plainest.

    A rule must hold of `support` cases, and fail on as many.
    """

    def __init__(self, scorer: Scorer, n_cases: int, support: int, settings: CardSettings) -> None:
        self.n_cases = n_cases
        self.conditions: list[Condition] = []
        self.sizes = np.zeros(0, np.int64)
        self.signs = np.zeros(0, np.int64)  # that its points must have; 0 for either
        self.penalties = np.zeros(
            0, np.float32
        )  # the complexity penalties that it pays, beside those for its size
        self.settled: set[int] = set()  # those that are fit to print
        self._scorer, self._support, self._settings = scorer, support, settings
        self._width = -(-n_cases // (8 * STRIDE)) * STRIDE
        self._bits = np.zeros((self._width, 0), np.uint8)  # bytes × rules, with room to grow
        self._places: dict[tuple[int, int], int] = {}  # by the hash of a rule's verdicts, and its signs
        self._all_cases = np.packbits(np.arange(8 * self._width) < n_cases)

    def __len__(self) -> int:
        return len(self.conditions)

    def add(self, programs: Programs, condition_at: Callable[[int], Condition]) -> Integers:
        """For each program, the place of the rule that stands for it, or -1 if it is unfit."""
        places, batch = np.full(len(programs.sizes), -1), max(_BATCH_BYTES // self._width, 1)
        order = np.lexsort([programs.embellishments, programs.sizes])
        for start in range(0, len(order), batch):
            numbers = order[start : start + batch]
            places[numbers] = self._admit(programs, numbers, condition_at)
        return places

    def add_settled(self, condition: Condition, *, forced: bool = False) -> int:
        """Its place, or -1. It takes over from a rule that is not yet settled and parts the cases alike."""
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
            self.penalties[place] = self._penalties(programs)[0]
        self.settled.add(place)
        return place

    def fired(self, places: Sequence[int] | Integers) -> Bytes:
        """Cases × rules, of 0 and 1."""
        return np.unpackbits(self._bits[:, np.asarray(places, np.intp)], axis=0, count=self.n_cases)

    def sums(self, statistics: Floats) -> Singles:
        """Rules × statistics: the sums of cases × statistics over the cases that each rule holds of."""
        count = statistics.shape[1]
        padded = np.zeros((8 * self._width, -(-count // LANES) * LANES), np.float32)
        padded[: self.n_cases, :count] = statistics
        return fired_sums(self._bits, padded)[: len(self), :count]

    def _admit(
        self, offered: Programs, numbers: Integers, condition_at: Callable[[int], Condition]
    ) -> Integers:
        programs = offered[numbers]
        bits, signs, sizes = self._verdicts(programs), _signs(programs), programs.sizes
        held = np.bitwise_count(bits).sum(axis=1, dtype=np.int64)
        fit = (np.minimum(held, self.n_cases - held) >= self._support) & ~(programs.agrees & programs.opposes)
        turned = bits[:, 0] >= 128
        keys, ways = np.where(turned[:, None], bits ^ self._all_cases, bits), np.where(turned, -signs, signs)
        places, taken = np.full(len(bits), -1), list[int]()
        known, lengths = _lengths(self.sizes, self.penalties), _lengths(sizes, self._penalties(programs))
        # A line reads best when it marks the exception, so of two opposites the rarer comes first.
        order = np.lexsort([held, programs.embellishments, sizes])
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

    def _penalties(self, programs: Programs) -> Singles:
        return (self._settings.line + self._settings.embellishment * programs.embellishments).astype(
            np.float32
        )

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
        self.penalties = np.append(self.penalties, self._penalties(programs))


def _lengths(sizes: Integers, penalties: Singles) -> list[float]:
    """The sizes, with ties broken by what else there is to read."""
    return (sizes + penalties / 1000).tolist()


def _signs(programs: Programs) -> NDArray[np.int64]:
    return programs.agrees.astype(np.int64) - programs.opposes
