"""SATURNN's neurons, and sums over them that never form the rows × neurons activations.

A neuron is a hinge in one column. Once that column is sorted, a sum of hinges is a running total.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from glasskern.functions.curves import Curve
from glasskern.functions.lookup import count_at_most
from glasskern.runtime.jit import compiled
from glasskern.runtime.values import Floats, Ints
from glasskern.saturnn.scaling import Scale


@dataclass(frozen=True)
class Start:
    """The random draw θ⁰ = (β₀, β, b), and the signs. Column j has the neurons spans[j]."""

    spans: list[slice]
    signs: Floats
    beta_0: float
    beta: Floats
    biases: Floats

    @classmethod
    def draw(cls, width: int, n_columns: int, radius: float, random_state: Any) -> "Start":
        """Columns and signs are uniform, β₀ and β standard normal, and b uniform on [−r, r].

        The signs of β are not independent: they make neighbouring neurons cancel, so that ψ starts
        near 0. Training would else spend its distance on undoing a random function. The tangent
        kernel reads only β², and so is the paper's.
        """
        rng = check_random_state(random_state)
        counts = np.bincount(rng.randint(n_columns, size=width), minlength=n_columns)
        spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *counts]).tolist())]
        signs = rng.choice([-1.0, 1.0], width)
        beta_0, beta = rng.normal(), rng.normal(size=width)
        biases = rng.uniform(-radius, radius, width)
        for span in spans:
            for sign in (-1, 1):
                alike = span.start + np.flatnonzero(signs[span] == sign)
                as_activated = alike[np.argsort(-biases[alike])]
                beta[as_activated] = _cancelling(beta[as_activated])
        return cls(spans, signs, beta_0, beta, biases)


class SortedColumn:
    """A training column, scaled and sorted once."""

    def __init__(self, x: Floats, scale: Scale) -> None:
        self.scale = scale
        self.values, places = np.unique(scale(x), return_inverse=True)
        self.value_of_row = places.astype(np.uint32)


class Neurons:
    """Neurons aₖ(x) = sₖ·x + bₖ on one column. Each is active on one end of its sorted values."""

    def __init__(self, column: SortedColumn, signs: Floats, biases: Floats) -> None:
        self._column, self._signs, self._biases = column, signs, biases
        # A rising neuron is active on values[cut:], and a falling one on values[:cut].
        kinks = np.where(signs > 0, -biases, np.nextafter(biases, -np.inf))
        self._cuts = count_at_most(column.values, kinks)

    def at_rows(self, ramps: Floats, steps: Floats) -> Floats:
        """Σₖ rampsₖ·relu(aₖ(x)) + stepsₖ·1{aₖ(x) > 0} at each training row."""
        column = self._column
        at_values = _sum_neurons(column.values, self._cuts, self._signs, self._biases, ramps, steps)
        return at_values.take(column.value_of_row)

    def over_rows(self, per_row: Floats) -> tuple[Floats, Floats]:
        """Σᵢ per_rowᵢ·relu(aₖ(xᵢ)) and Σᵢ per_rowᵢ·1{aₖ(xᵢ) > 0}, for each neuron."""
        column = self._column
        return _sum_rows(
            column.values, column.value_of_row, per_row, self._cuts, self._signs, self._biases
        )

    def curve(self, ramps: Floats, steps: Floats) -> Curve:
        """The function of `at_rows`, at any x in the user's units."""
        scale, signs = self._column.scale, self._signs
        offsets = ramps * self._biases + steps
        if not (len(signs) and scale.slope):
            return Curve(np.array([scale.middle]), np.full((2, 1), offsets @ (self._biases > 0)))
        kinks = scale.middle - signs * self._biases / scale.slope
        # A piece holds its left end, but a rising neuron is not yet active on its kink.
        knots, knot_of = np.unique(
            np.where(signs > 0, np.nextafter(kinks, np.inf), kinks), return_inverse=True
        )
        slopes = np.cumsum(np.r_[-ramps[signs < 0].sum(), np.bincount(knot_of, ramps)])
        heights = np.cumsum(np.r_[offsets[signs < 0].sum(), np.bincount(knot_of, signs * offsets)])
        anchors = scale(np.r_[knots[0], knots])
        return scale.curve(knots, np.column_stack([heights + slopes * anchors, slopes]))


@compiled
def _cancelling(slopes: Floats) -> Floats:
    """Each slope with the sign that takes their running total back towards 0."""
    signed, total = np.empty(len(slopes)), 0.0
    for k, slope in enumerate(slopes):
        signed[k] = -slope if slope * total > 0 else slope
        total += signed[k]
    return signed


@compiled
def _sum_neurons(
    values: Floats, cuts: Ints, signs: Floats, biases: Floats, ramps: Floats, steps: Floats
) -> Floats:
    changes = np.zeros((len(values) + 1, 2))
    slope = height = 0.0
    for k in range(len(signs)):
        offset, is_falling = ramps[k] * biases[k] + steps[k], (1 - signs[k]) / 2
        slope -= is_falling * ramps[k]
        height += is_falling * offset
        changes[cuts[k], 0] += ramps[k]
        changes[cuts[k], 1] += signs[k] * offset
    sums = np.empty(len(values))
    for i in range(len(values)):
        slope += changes[i, 0]
        height += changes[i, 1]
        sums[i] = height + slope * values[i]
    return sums


@compiled
def _sum_rows(
    values: Floats, value_of_row: Ints, per_row: Floats, cuts: Ints, signs: Floats, biases: Floats
) -> tuple[Floats, Floats]:
    below = np.zeros((len(values) + 1, 2))
    for i in range(len(per_row)):
        below[value_of_row[i] + 1, 0] += per_row[i]
    for i in range(len(values)):
        below[i + 1, 1] = below[i, 1] + below[i + 1, 0] * values[i]
        below[i + 1, 0] += below[i, 0]
    ramps, steps = np.empty(len(signs)), np.empty(len(signs))
    for k in range(len(signs)):
        is_rising = (1 + signs[k]) / 2
        steps[k] = is_rising * below[-1, 0] - signs[k] * below[cuts[k], 0]
        ramps[k] = is_rising * below[-1, 1] - below[cuts[k], 1] + biases[k] * steps[k]
    return ramps, steps
