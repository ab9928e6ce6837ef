import numpy as np

from glasskern.rows.sorting import summarise
from glasskern.rows.value_weights import ValueWeights


def test_buckets_give_the_summary_of_a_full_sort():
    rng = np.random.default_rng(0)
    z = rng.normal(size=80_000)
    columns = [
        z,
        np.exp(4 * z),
        np.round(z, 3),
        np.round(z),
        np.maximum(z, 0),
        np.where(z > 1, np.nan, z),
        z * np.nan,
    ]
    X = np.column_stack([*columns, np.where(z < -1, -999, z)])
    X[0, 0], weights, codes = 1e12, np.full(len(X), 0.5), np.array([-999.0])
    for x, found in zip(X.T, summarise(X, weights, range(8), [codes] * 8), strict=True):
        expected = ValueWeights.of(x, weights).without(codes).thinned()
        assert np.array_equal(found.values, expected.values)
        assert np.array_equal(found.weights, expected.weights)
