"""Arithmetic on ranges, against plain loops."""

import numpy as np
import pytest

from g3p.arrays import bisect_ranges, offsets_of, positions, reduce_ranges


def some_ranges(random, length, layout):
    if layout == "adjoining":
        ends = np.sort(random.integers(0, length + 1, 41))
        return ends[:-1], ends[1:]
    starts, stops = np.sort(random.integers(0, length + 1, (2, 0 if layout == "none" else 40)), axis=0)
    return (starts // 100 * 100 if layout == "nested" else starts), stops


@pytest.mark.parametrize("layout", ["adjoining", "overlapping", "nested", "none"])
@pytest.mark.parametrize("length", [0, 1, 33, 200, 5000])
def test_each_function_agrees_with_a_loop(layout, length):
    random = np.random.default_rng(length)
    starts, stops = some_ranges(random, length, layout)
    ranges = [range(*ends) for ends in zip(starts, stops, strict=True)]
    values = random.integers(-50, 50, length)
    assert positions(starts, stops - starts).tolist() == [place for each in ranges for place in each]
    assert offsets_of(stops - starts).tolist() == [sum(map(len, ranges[:n])) for n in range(len(ranges) + 1)]

    for ufunc, plain in (np.add, sum), (np.minimum, min), (np.maximum, max):
        wanted = [plain(values[each].tolist()) if each else 99 for each in ranges]
        assert reduce_ranges(ufunc, values, starts, stops, 99).tolist() == wanted
    flags = np.column_stack([values > 0, values > 45])
    counts = reduce_ranges(np.add, flags, starts, stops, 0, np.int64)
    assert counts.tolist() == [flags[each.start : each.stop].sum(axis=0).tolist() for each in ranges]

    rising, least = np.sort(values), random.integers(-60, 60, len(ranges))
    firsts = [
        next((place for place in each if rising[place] >= limit), each.stop)
        for each, limit in zip(ranges, least, strict=True)
    ]
    assert bisect_ranges(rising, starts, stops, least).tolist() == firsts
