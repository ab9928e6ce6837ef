"""The hat basis's loops, against the basis written out."""

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.rows.batches import Batch
from glasskern.saturnn.hats import HatBasis


def test_products_are_those_of_the_matrix():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(20_000, 3)), rng.uniform(size=20_000)
    axes = [NumberAxis(np.array(knots)) for knots in ([-1.0, 0.2, 2.0], [0.0], [-9.0, 9.0])]
    columns = []
    for x, axis in zip(X.T, axes, strict=True):
        columns += [np.interp(x, axis.knots, hat) for hat in np.eye(len(axis.knots))] + [0 * x]
    B = np.column_stack(columns)
    hats = HatBasis(Batch(X, None, weights), axes)
    c = rng.normal(size=B.shape[1])

    np.testing.assert_allclose(hats.expand(c), B @ c, atol=1e-12)
    np.testing.assert_allclose(hats.project(weights), weights @ B, atol=1e-8)
    np.testing.assert_allclose(hats.gram(weights), B.T @ (weights[:, None] * B), atol=1e-8)
