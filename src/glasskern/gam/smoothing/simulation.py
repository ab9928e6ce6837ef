"""What a fit would look like if the model were true, by fitting simulated targets beside the real.

In lane k the true coefficients are σ·z°, for fixed signs z°, and each row has its own noise. The
simulated fit x solves A·x = (A − I)·z° + σ·Bᵀ·noise/φ, with the real fit's Hessian A. So the mean
of x² takes the place of a trace, which would need A's inverse, as in Hutchinson's (1989) estimator.
The first lane is the real target's.
"""

from functools import partial

import numpy as np

from glasskern.gam.design import loops
from glasskern.gam.design.chunks import AnyChunk
from glasskern.gam.design.lanes import LANES
from glasskern.gam.design.matrix import Layout
from glasskern.gam.solver.block import Preconditioner
from glasskern.gam.solver.conjugate import conjugate_gradients
from glasskern.gam.solver.likelihood import ExpandedBatch, RowDerivatives, each_chunk
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.solver.noise import Noise
from glasskern.runtime.values import Floats


def simulate(
    current: Iterate,
    precondition: Preconditioner,
    noise: Noise,
    fits: Floats,
    most_steps: int,
    gradient: Floats | float = 0,
) -> tuple[Floats, Floats]:
    """Improve the simulated `fits`, coefficients × lanes.

    Return the step that the real fit's `gradient` calls for, and them.
    """
    design, errors = current.design, simulated_errors(current, noise, fits)
    work = partial(_residual_sums, design.layout, design.tables(errors), noise)
    target = design.projected(current.expansion.rows.total(work))
    extra = current.expansion.extra
    target[extra.block] += extra.hessian @ errors[extra.block]
    target *= current.lane_scales
    target /= current.dispersion
    target -= fits
    target[:, 0] = -gradient
    step = conjugate_gradients(
        current.hessian_times, precondition, target, most_steps, reduction=1e-4
    )
    fits = fits + step
    fits[:, 0] = 0
    return step[:, 0].copy(), fits


def mean_squares(fits: Floats) -> Floats:
    return np.einsum("ij,ij->i", fits, fits) / (LANES - 1)


def simulated_errors(current: Iterate, noise: Noise, fits: Floats) -> Floats:
    """What each lane's fit has missed of its true coefficients."""
    design = current.design
    signs = design.drawn_signs(noise.draw) if noise.draw else design.signs
    return current.lane_scales * (signs - fits)


def simulated_residuals(
    layout: Layout,
    errors: Floats,
    noise: Noise,
    chunk: AnyChunk,
    coarse: Floats,
    own: RowDerivatives,
) -> Floats:
    """Rows × lanes."""
    residuals = loops.scaled_rows(layout.read(chunk, coarse, errors), own.curvature)
    residuals += noise.draws(chunk, own)
    return residuals


def _residual_sums(layout: Layout, errors: Floats, noise: Noise, batch: ExpandedBatch) -> Floats:
    sums = layout.zeros((LANES,))
    for chunk, own in each_chunk(batch):
        coarse = layout.coarse(chunk)
        residuals = simulated_residuals(layout, errors, noise, chunk, coarse, own)
        layout.add(chunk, coarse, residuals, sums)
    return sums
