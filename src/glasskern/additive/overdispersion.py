"""The negative binomial's a, in the variance μ + aμ²."""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.additive.design import Chunk, Design
from glasskern.additive.evidence import choose_smoothing
from glasskern.additive.newton import Curvature, State
from glasskern.core.losses import NegativeBinomial
from glasskern.core.progress import Progress
from glasskern.runtime.values import Floats

_GRID = np.geomspace(1e-8, 1e3, 67)


def choose_excess(state: State, n_rows: float, progress: Progress) -> State:
    """Alternate with the smoothing, until Σ w·Pearson² is the rows less the degrees of freedom."""
    for _ in range(5):
        likelihood, coefficients = state.likelihood, state.point.coefficients
        assert isinstance(likelihood.loss, NegativeBinomial)
        pearson = likelihood.rows.total(
            partial(_pearson, likelihood.design, likelihood.based(coefficients))
        )
        spare_rows = max(n_rows - state.freedoms.sum(), 1)
        excess = float(
            np.exp(np.interp(-np.log(spare_rows), -np.log(pearson + 1e-300), np.log(_GRID)))
        )
        if abs(np.log(excess / likelihood.loss.excess)) < 0.02:
            break
        likelihood = replace(likelihood, loss=NegativeBinomial(excess))
        curvature = Curvature(likelihood.hessian(coefficients), coefficients)
        state = replace(
            state, likelihood=likelihood, curvature=curvature, point=likelihood.at(coefficients)
        )
        state = choose_smoothing(state, n_rows, progress)
    return state


def _pearson(design: Design, coefficients: Floats, chunks: list[Chunk]) -> Floats:
    total = np.zeros(len(_GRID))
    for chunk, scores in zip(chunks, design.scores(chunks, coefficients), strict=True):
        total += [chunk.weights @ NegativeBinomial(a).pearson(chunk.y, scores) for a in _GRID]
    return total
