"""Preconditioned conjugate gradients, with full reorthogonalisation."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import daxpy, dgemv

from glasskern.runtime.values import Floats

Operator = Callable[[Floats], Floats]


def conjugate_gradients(
    product: Operator,
    precondition: Operator,
    target: Floats,
    most_steps: int,
    *,
    reduction: float = 0.0,
    least_square: float = 0.0,
) -> Floats:
    """About A⁻¹·target. Lanes are solved as one vector, so an unfinished solve errs alike in all.

    It ends when the residual r has rᵀP⁻¹r below `reduction` of its start, or rᵀr below
    `least_square`. Each residual is made orthogonal to the earlier ones. Without that, an
    unfinished solve magnifies rounding until the order of the rows changes the model.
    """
    shape, residual = target.shape, target.flatten()
    residuals, duals = np.empty((2, most_steps, target.size))
    solution, direction = np.zeros((2, target.size))
    first = last = np.inf
    for step in range(most_steps):
        if step:
            shares = duals[:step] @ residual
            residual = dgemv(-1, residuals[:step].T, shares, 1, residual, overwrite_y=True)
        preconditioned = precondition(residual.reshape(shape)).ravel()
        energy = float(residual @ preconditioned)
        first = first if step else energy
        if not energy > reduction * first or (step and residual @ residual <= least_square):
            break
        residuals[step] = residual
        np.divide(preconditioned, energy, out=duals[step])
        direction *= energy / last
        direction += preconditioned
        image = product(direction.reshape(shape)).ravel()
        length, last = energy / (direction @ image), energy
        solution, residual = daxpy(direction, solution, a=length), daxpy(image, residual, a=-length)
    return solution.reshape(shape)
