"""A column's thinned summary is the same by sorting, by passes and by its definition."""

from itertools import pairwise

import numpy as np
import pytest

from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.summaries import column_values
from glasskern.rows.value_weights import ValueWeights

N = 120_000
COLUMNS = {
    "normal": lambda rng: rng.normal(size=N),
    "sorted": lambda rng: np.sort(rng.lognormal(size=N)),
    "every scale": lambda rng: rng.choice([-1, 1], N) * 10 ** rng.uniform(-300, 300, N),
    "neighbouring floats": lambda rng: 1 + rng.integers(0, 50_000, N) * 2.0**-52,
    "mostly zeros of both signs": lambda rng: rng.normal(size=N) * (rng.random(N) < 0.1),
    "just few enough to keep": lambda rng: rng.integers(0, 2049, N) * 1.0,
    "just too many to keep": lambda rng: rng.integers(0, 2050, N) * 1.0,
    "half missing": lambda rng: np.where(np.arange(N) < N / 2, np.nan, rng.normal(size=N)),
    "constant": lambda rng: np.ones(N),
    "all missing": lambda rng: np.full(N, np.nan),
}


def in_batches(X, weights, edges):
    whole = Batch(X, np.zeros(len(X)), weights)
    return LocalBatches([whole.rows(slice(*e)) for e in pairwise(edges)], 1)


@pytest.mark.parametrize("weighted", [False, True])
def test_sorting_and_passes_find_the_summary_of_the_whole_column(weighted):
    rng = np.random.default_rng(0)
    X = np.column_stack([draw(rng) for draw in COLUMNS.values()])
    weights = rng.lognormal(sigma=2, size=N) if weighted else np.full(N, 0.5)
    codes = np.array([7.0])
    expected = [ValueWeights.of(x, weights).without(codes).thinned() for x in X.T]
    whole = LocalBatches.of(Batch(X, None, weights))
    for rows in (whole, in_batches(X, weights, (0, 1, 1, 700, 50_000, N))):
        found = column_values(rows, dict.fromkeys(range(len(COLUMNS)), codes)).values()
        for name, ours, theirs in zip(COLUMNS, found, expected, strict=True):
            np.testing.assert_array_equal(ours.values, theirs.values, err_msg=name)
            np.testing.assert_allclose(ours.weights, theirs.weights, atol=1e-7, err_msg=name)


def test_a_wide_table_is_summarised_a_few_columns_at_a_time():
    X = np.random.default_rng(0).normal(size=(50, 70))
    found = column_values(in_batches(X, np.ones(50), (0, 20, 50)), dict.fromkeys(range(70), ()))
    np.testing.assert_array_equal([summary.values for summary in found.values()], np.sort(X.T))
