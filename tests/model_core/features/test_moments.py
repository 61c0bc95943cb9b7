import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from model_core.features.moments import moments_of


@pytest.mark.parametrize("shape", [(50, 6), (200_000, 6), (3000, 400)])
@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_moments_are_those_of_all_the_weighted_values_at_any_scale(shape, unit):
    rng, n_rows = np.random.default_rng(0), shape[0]
    values, weights = rng.normal(size=shape), rng.integers(3, size=n_rows).astype(float)
    values[:, 0] = 1e6 + np.arange(n_rows)  # so that each chunk has a range of its own
    values[: n_rows // 2, 1] = np.nan
    values[:, 2] = np.nan
    values[weights == 0, 3] = 1e50
    weights[-n_rows // 4 :] = 0

    found = moments_of(values * unit, weights)

    assert (found.total[2], found.mean[2], found.spread[2]) == (0, 0, 0)
    assert_array_equal(np.flatnonzero(found.has_gaps), [1, 2])
    for column in (0, 1, 3, 4):
        present = (weights > 0) & ~np.isnan(values[:, column])
        repeated = values[present, column].repeat(weights[present].astype(int))
        ours = [part[column] / unit for part in (found.low, found.high, found.mean, found.spread)]
        expected = repeated.min(), repeated.max(), repeated.mean(), repeated.std()
        assert_allclose(ours, expected, rtol=1e-9)
