"""How far off a term may be beyond its data, where it stays flat and the truth may go on.

Its error there is taken to grow in a straight line. The rate is the steepest that the term runs
towards that end, together with the error of that slope.
"""

from collections.abc import Sequence

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats

# Shares of the knots, from an end. A slope over fewer would be mostly noise.
_SPANS = np.array([1 / 8, 1 / 4, 1 / 2])
# An error whose square is still a float.
_LARGEST = 1e150


def onward_slopes(term: Term, k: int) -> Floats | None:
    """The rates along axis k below and above its knots, over the training rows in the other axes.

    None if the axis has no such ends: it holds levels, goes on straight, wraps around, or has
    steps whose outer bins are open.
    """
    axis = term.axes[k]
    if not isinstance(axis, NumberAxis) or axis.straight or axis.stepped or axis.period:
        return None
    if term.errors is None or (last := len(axis.knots) - 1) < 1:
        return None
    effects, errors, weights = (
        np.moveaxis(each, k, 0).reshape(axis.size, -1)
        for each in (term.table(), term.errors, term.weights)
    )
    roots, steps = np.sqrt(weights.sum(axis=0) / weights.sum()), np.ceil(_SPANS * last).astype(int)
    slopes = []
    for end, inner in ((0, steps), (last, last - steps)):
        runs = np.abs(axis.knots[inner] - axis.knots[end])
        rises = np.hypot.reduce(np.abs(effects[inner] - effects[end]) * roots, axis=1)
        error = np.hypot.reduce(np.hypot(errors[end], errors[inner[-1]]) * roots)
        slopes.append(np.hypot(np.max(rises / runs), error / runs[-1]))
    return np.array(slopes)


def onward_errors(term: Term, values: Sequence[Floats]) -> Floats:
    """Ends × rows: the standard deviation that lying beyond each end of each axis adds."""
    found = np.zeros((len(values), 2, len(values[0])))
    for k, (axis, x) in enumerate(zip(term.axes, values, strict=True)):
        if not isinstance(axis, NumberAxis):
            continue
        with np.errstate(over="ignore"):
            beyond = np.fmax([axis.knots[0] - x, x - axis.knots[-1]], 0)  # fmax replaces NaN.
            beyond[:, np.isin(x, axis.special)] = 0
            if beyond.any() and (slopes := onward_slopes(term, k)) is not None:
                found[k] = np.minimum(slopes[:, None] * np.minimum(beyond, 1e308), _LARGEST)
    return found.reshape(2 * len(values), -1)
