import numpy as np
import pytest

from g3p.grammar.range_trees import reduce_by_tree


@pytest.mark.parametrize("ufunc", [np.add, np.minimum, np.maximum])
def test_every_range_is_reduced_as_its_slice_is(ufunc):
    for count in range(1, 20):
        values = np.random.default_rng(count).integers(-99, 99, count).astype(float)
        starts, stops = np.triu_indices(count + 1)
        expected = [
            ufunc.reduce(values[a:b]) if a < b else np.nan for a, b in zip(starts, stops, strict=True)
        ]
        np.testing.assert_array_equal(reduce_by_tree(ufunc, values, starts, stops, np.nan), expected)
