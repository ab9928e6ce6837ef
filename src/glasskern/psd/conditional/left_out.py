"""Left-out predictors where rows come in groups: the row is left out, and its group stays."""

import numpy as np

from glasskern.additive.fit import AdditiveFit
from glasskern.additive.results.posterior import group_sums, group_term
from glasskern.additive.terms.chunks import Chunk
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

# The rows whose columns are written out at a time, which bounds the memory.
_BLOCK_ROWS = 1024
# A leverage is an estimate, and 1/(1 − h) would magnify its error without bound.
_MOST_LEVERAGE = 0.95


def left_out_predictors(fit: AdditiveFit) -> Floats:
    """η − h/(1 − h)·(the row's Newton residual), in the user's units.

    With groups, h = W·(v + ‖Rᵀ(b − v·S)‖²/φ + the independent coefficients' share). Here b is the
    row's columns, S its group's Σ W·b, v = 1/(ΣW + φ/σ²), and R the posterior's root. Without
    v·S, what a group's effect and a column that is constant within it share would count twice.
    """
    best, posterior = fit.solutions[0], fit.posterior
    likelihood = best.expansion.likelihood
    design, found = likelihood.design, group_term(likelihood.design)
    if not found:
        return fit.left_out_predictors()
    side, own = found
    sums, priors = group_sums(best, side, posterior.chosen)[1], best.scales[own] ** 2
    of_group = priors / (priors * sums[:, 0] + best.dispersion)
    variances = posterior.overlapping_variances(likelihood.n_rows, at_new_rows=False)
    variances[own] = 0
    tables, layout = design.variance_tables(variances / best.dispersion), design.layout
    columns, root = design.columns(posterior.chosen), posterior.root / np.sqrt(best.dispersion)

    def of_chunk(chunk: Chunk, linear: Floats) -> list[Floats]:
        reach = layout.read(chunk, layout.coarse(chunk), tables)
        for rows in row_blocks(len(chunk), _BLOCK_ROWS):
            positions = chunk.positions_at(rows)
            groups = positions[side.place].astype(int)
            loadings = root.T @ (columns.at(positions) - sums[groups].T * of_group[groups])
            reach[rows] += of_group[groups] + np.sum(loadings**2, axis=0)
        _, residual, curvature = likelihood.family(chunk.y, linear)
        influence = reach * chunk.loss_weights
        leverage = np.minimum(influence * curvature, _MOST_LEVERAGE)
        return [linear - influence / (1 - leverage) * residual]

    values = np.concatenate(likelihood.total(best.expansion.coefficients, of_chunk))
    return fit.units.shift + fit.units.effect_scale * values
