"""The negative binomial's a, in the variance μ + aμ²."""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.additive.selection.dispersion import DispersionRule
from glasskern.additive.selection.evidence import choose_smoothing
from glasskern.additive.solver.newton import Curvature, State
from glasskern.additive.terms.design import Chunk, Design
from glasskern.core.losses import NegativeBinomial
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

_GRID = np.geomspace(1e-8, 1e3, 67)


def choose_excess(state: State, rule: DispersionRule, progress: Progress) -> State:
    """Alternate with the smoothing, until the mean Pearson² is 1 − degrees of freedom / rows."""
    n_rows = rule.units.n_rows
    for _ in range(5):
        likelihood, coefficients = state.likelihood, state.point.coefficients
        assert isinstance(likelihood.loss, NegativeBinomial)
        squares, variances = likelihood.rows.total(
            partial(_pearson_sums, likelihood.design, likelihood.based(coefficients))
        )
        means = np.minimum.accumulate(squares / variances) + 1e-300
        spare_share = max(n_rows - state.freedoms.sum(), 1) / n_rows
        excess = float(np.exp(np.interp(-np.log(spare_share), -np.log(means), np.log(_GRID))))
        if abs(np.log(excess / likelihood.loss.excess)) < 0.02:
            break
        likelihood = replace(likelihood, loss=NegativeBinomial(excess))
        curvature = Curvature(likelihood.hessian(coefficients), coefficients)
        state = replace(
            state, likelihood=likelihood, curvature=curvature, point=likelihood.at(coefficients)
        )
        state = choose_smoothing(state, rule, progress)
    return state


def _pearson_sums(design: Design, coefficients: Floats, chunks: list[Chunk]) -> Floats:
    """Σ k·(y − μ)²/V and Σ k·(y + aμ²)/V at each a, for k = w·μ/(μ + ½). Their means are equal.

    By k, one event at a tiny mean says little. By y in place of μ, so does a row whose exposure
    ended with its event.
    """
    sums = np.zeros((2, len(_GRID)))
    for chunk, scores in zip(chunks, design.scores(chunks, coefficients), strict=True):
        mean = np.exp(scores)
        moments = chunk.weights / (mean + 0.5) * np.array([(chunk.y - mean) ** 2, chunk.y, mean**2])
        for k, a in enumerate(_GRID):
            squares, counts, squared_means = moments @ (1 / (1 + a * mean))
            sums[:, k] += squares, counts + a * squared_means
    return sums
