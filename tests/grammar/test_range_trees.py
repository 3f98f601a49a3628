import numpy as np
import pytest

from g3p.grammar.candidates import reduce_by_tree


def test_extremes_pass_over_missing_values():
    values, starts, stops = np.array([np.nan, 2, np.nan, 1]), np.array([0, 0, 1]), np.array([1, 3, 4])
    np.testing.assert_array_equal(reduce_by_tree(np.minimum, values, starts, stops, 0.0), [np.nan, 2, 1])


@pytest.mark.parametrize("ufunc", [np.add, np.minimum, np.maximum])
def test_every_range_is_reduced_as_its_slice_is(ufunc):
    for count in range(1, 20):
        values = np.random.default_rng(count).integers(-99, 99, count).astype(float)
        starts, stops = np.triu_indices(count + 1)
        expected = [
            ufunc.reduce(values[a:b]) if a < b else np.nan for a, b in zip(starts, stops, strict=True)
        ]
        for some in (np.s_[:], np.s_[count - 1 : count + 2]):  # a few ranges need no tree
            found = reduce_by_tree(ufunc, values, starts[some], stops[some], np.nan)
            np.testing.assert_array_equal(found, expected[some])
