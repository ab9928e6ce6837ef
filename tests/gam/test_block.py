"""The dense block, whole and sampled, and the two ways to a fit's mean under the model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import DenseProblem
from scipy.linalg import eigvalsh
from small_fits import TRIPLE, small_fit

from glasskern.families.binomial import Binomial
from glasskern.families.gaussian import Gaussian
from glasskern.families.poisson import Poisson
from glasskern.gam.smoothing.simulation import mean_squares, simulate
from glasskern.gam.solver.block import DenseBlock, Preconditioner
from glasskern.gam.solver.likelihood import each_chunk
from glasskern.gam.solver.newton import solve
from glasskern.gam.solver.noise import Noise
from glasskern.runtime.progress import silent

NOISES = [(Gaussian(), True), (Poisson(), True), (Binomial(), False)]


def per_row(best, function):
    each = (pair for batch in best.expansion.rows.items for pair in each_chunk(batch))
    return np.concatenate([function(*pair) for pair in each])


def noise_of(best, uses_wild_bootstrap):
    return Noise(best.expansion.likelihood.family, uses_wild_bootstrap, best.dispersion)


def dense_expected_fits(dense, variances):
    """The fit is A⁻¹·((A − I)·z° + Fᵀ·noise/φ), for z° from the prior."""
    from_prior = np.eye(len(dense.scales)) - dense.covariance
    from_noise = dense.covariance @ dense.F.T / dense.dispersion
    return np.sum(from_prior**2, axis=1) + from_noise**2 @ variances


@pytest.mark.parametrize(("family", "uses_wild_bootstrap"), NOISES)
def test_a_whole_block_gives_the_dense_freedoms_and_expected_fits(family, uses_wild_bootstrap):
    fit, X = small_fit(family)
    best = fit.solutions[0]
    dense, noise = DenseProblem(best, X), noise_of(best, uses_wild_bootstrap)
    every = np.arange(dense.design.size)
    block = DenseBlock.of(best.expansion, every, best.dispersion, np.inf, noise)
    assert_allclose(block.hessian, dense.hessian, atol=1e-9)
    whole = Preconditioner(block, best.scales, best.dispersion)
    assert_allclose(whole.edfs, 1 - dense.covariance.diagonal(), atol=1e-6)
    expected = dense_expected_fits(dense, per_row(best, noise.variances))
    assert_allclose(whole.expected_fits(), expected, atol=1e-6)

    strong = DenseBlock.of(best.expansion, best.final_block().chosen, best.dispersion, 20, noise)
    found = Preconditioner(strong, best.scales, best.dispersion).expected_fits()
    assert_allclose(dense.design.by_term(found), dense.design.by_term(expected), atol=0.15)


@pytest.mark.parametrize(("family", "uses_wild_bootstrap"), NOISES)
def test_simulated_fits_equal_dense_solves_and_have_the_expected_mean(family, uses_wild_bootstrap):
    fit, X = small_fit(family, terms=TRIPLE, n=1500, max_knots=30, smoothing=0.03)
    best = fit.solutions[0]
    dense, noise = DenseProblem(best, X), noise_of(best, uses_wild_bootstrap)
    precondition = Preconditioner(best.final_block(), best.scales, best.dispersion)
    signs = dense.design.signs
    fits = 0 * signs
    for _ in range(5):
        fits = simulate(best, precondition, noise, fits, 30)[1]
    pulls = dense.F.T @ per_row(best, noise.draws) / dense.dispersion
    assert_allclose(fits, signs + dense.covariance @ (pulls - signs), atol=1e-4)
    expected = dense_expected_fits(dense, per_row(best, noise.variances))
    found, expected = dense.design.by_term(mean_squares(fits)), dense.design.by_term(expected)
    # Each sum is about a mean of seven χ², and may be off by three standard deviations.
    assert (np.abs(found - expected) < 3 * np.sqrt(2 * expected / 7)).all()


@pytest.mark.parametrize("family", [Gaussian(), Binomial()], ids=repr)
def test_a_sampled_block_is_near_the_whole_one_and_leads_to_the_same_optimum(family):
    fit, _ = small_fit(family, n=30_000, max_knots=20)
    best = fit.solutions[0]
    chosen = best.final_block().chosen
    blocks = [DenseBlock.of(best.expansion, chosen, best.dispersion, k) for k in (20, np.inf)]
    sampled, whole = (Preconditioner(b, best.scales, best.dispersion).precision for b in blocks)
    assert not np.allclose(sampled, whole)
    assert_allclose(np.log(eigvalsh(sampled, whole)), 0, atol=0.5)
    for block in blocks:
        certificate = solve(best.at(0 * best.z), 1e-10, 200, silent, [block]).certificate
        assert certificate.objective == pytest.approx(fit.certificate.objective, rel=1e-8)


def test_a_solve_that_renews_a_block_leaves_its_callers_list_alone():
    best = small_fit(Binomial())[0].solutions[0]
    start = best.at(0 * best.z)
    first = start.final_block()
    given = [first]
    assert solve(start, 1e-8, 200, silent, given).blocks[0] is not first
    assert given[0] is first
