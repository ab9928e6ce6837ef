"""The passes over the rows, against products with a dense matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import DenseProblem, hat_matrix, node_matrix
from small_fits import FAMILIES, TRIPLE, small_fit

from glasskern.families.binomial import Binomial
from glasskern.gam.design import placing
from glasskern.gam.design.lanes import LANES
from glasskern.rows import batches


@pytest.fixture(scope="module", params=[3, 40], ids=["few levels", "many levels"])
def written_out(request):
    """Interactions on coarser axes than their curves, over several batches and chunks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_LEAST_ROWS", 150)
        patch.setattr(placing, "_CHUNK_ROWS", 64)
        terms = TRIPLE if request.param == 3 else [(2, 0), (0, 1)]
        fit, X = small_fit(Binomial(), terms=terms, n=400, n_levels=request.param, max_knots=25)
    return fit.solutions[0].expansion, DenseProblem(fit.solutions[0], X)


def test_a_curve_joins_its_knots_by_straight_lines():
    fit, X = small_fit(Binomial())
    axis = fit.covariates[0].axis
    x = X[:, 0].copy()
    assert_allclose(node_matrix(axis, x)[:, :-1], hat_matrix(x, axis.knots), atol=1e-14)


@pytest.mark.parametrize("lanes", [(), (LANES,)], ids=["one lane", "all lanes"])
def test_products_equal_dense_ones(written_out, lanes):
    expansion, dense = written_out
    design, layout, rng = dense.design, dense.design.layout, np.random.default_rng(0)
    chunks = [chunk for batch in expansion.likelihood.rows.items for chunk in batch]
    vector = rng.normal(size=(design.size, *lanes))
    read = [layout.read(chunk, layout.coarse(chunk), design.tables(vector)) for chunk in chunks]
    assert_allclose(np.concatenate(read), dense.B @ vector, atol=1e-9)
    values = [rng.normal(size=(len(chunk), *lanes)) for chunk in chunks]
    cells = layout.zeros(lanes)
    for chunk, own in zip(chunks, values, strict=True):
        layout.add(chunk, layout.coarse(chunk), own, cells)
    summed = design.projected(cells)
    assert_allclose(summed, dense.B.T @ np.concatenate(values), atol=1e-9)
    assert_allclose(expansion.hessian_times(vector), dense.hessian @ vector, atol=1e-7)


def test_written_columns_equal_dense_ones(written_out):
    expansion, dense = written_out
    positions = np.hstack([c.positions for batch in expansion.likelihood.rows.items for c in batch])
    chosen = np.arange(0, dense.design.size, 3)
    assert_allclose(dense.design.columns(chosen).at(positions).T, dense.B[:, chosen], atol=1e-10)


def test_the_quick_diagonal_is_near_the_hessians(written_out):
    expansion, dense = written_out
    found, expected = (
        dense.design.by_term(dense.scales**2 * each)
        for each in (expansion.diagonal, dense.hessian.diagonal())
    )
    assert_allclose(found, expected, rtol=0.1)


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
def test_an_expansion_equals_the_dense_one(family):
    fit, X = small_fit(family, terms=TRIPLE)
    expansion, dense = fit.solutions[0].expansion, DenseProblem(fit.solutions[0], X)
    assert expansion.loss == pytest.approx(dense.loss)
    assert_allclose(expansion.descent, dense.B.T @ dense.residuals, atol=1e-10)
    vector = np.random.default_rng(0).normal(size=dense.design.size)
    assert_allclose(expansion.hessian_times(vector), dense.hessian @ vector, atol=1e-8)
