"""Each training row's score as if that row had been left out."""

from functools import partial

import numpy as np

from glasskern.additive.fit import AdditiveFit
from glasskern.additive.solver.passes import Likelihood
from glasskern.additive.solver.posterior import Posterior
from glasskern.additive.terms import loops
from glasskern.additive.terms.design import Chunk
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

_BLOCK_ROWS = 1024
_MOST_LEVERAGE = 0.95


def left_out_scores(fit: AdditiveFit) -> Floats:
    """f − h/(1 − h)·(the row's Newton residual), with h its leverage; in the user's units.

    At fixed smoothing this is exact for the Gaussian family, and one Newton step for the others.
    """
    state, units = fit.states[0], fit.units
    coefficients = state.likelihood.based(state.point.coefficients)
    work = partial(_left_out, state.likelihood, coefficients, fit.solutions[0].posterior)
    return units.shift + units.effect_scale * np.concatenate(state.likelihood.rows.total(work))


def _left_out(
    likelihood: Likelihood, coefficients: Floats, posterior: Posterior, chunks: list[Chunk]
) -> list[Floats]:
    design, results = likelihood.design, []
    for chunk, scores in zip(chunks, design.scores(chunks, coefficients), strict=True):
        variances = np.empty(len(scores))
        for rows in row_blocks(len(scores), _BLOCK_ROWS):
            positions = np.array(chunk.positions[:, rows])
            pairs, start = design.pair_rows(positions), design.blocks[len(design.axes)].stop
            terms = iter(posterior.terms)
            loadings = [np.tile(next(terms).scaled, (positions.shape[1], 1))]
            loadings += [loops.read_rows(column, next(terms).scaled) for column in positions]
            loadings += [
                pairs[:, b.start - start : b.stop - start] @ next(terms).scaled
                for b in design.pair_blocks
            ]
            variances[rows] = posterior.row_variances(np.hstack(loadings))
        _, residual, curvature = likelihood.family(chunk.y, scores)
        influence = chunk.weights * variances / posterior.dispersion
        results.append(
            scores - influence * residual / (1 - np.minimum(influence * curvature, _MOST_LEVERAGE))
        )
    return results
