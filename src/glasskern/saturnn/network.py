"""The network ψ(x) = [β₀ + Σₖ βₖ·relu(sₖ·x[vₖ] + bₖ)] / √p, and its training.

It stays within a ball around its random start. The method is accelerated projected gradient descent
(FISTA: Beck and Teboulle, 2009), with backtracking and restarts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glasskern.families.binomial import Binomial
from glasskern.functions.curves import Curve
from glasskern.model.certificate import Certificate
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.saturnn.neurons import Neurons, SortedColumn, Start

# The steps over which the loss must have stopped falling.
_PATIENCE = 10
# A kink that crosses a row raises the loss a little. Treated as overshooting, each such rise
# would cut the rate and the momentum, and training would crawl.
_SLACK = 1e-5


@dataclass(frozen=True)
class Expansion:
    """constant + Σₖ rampsₖ·relu(aₖ(x)) + stepsₖ·1{aₖ(x) > 0}, with the neurons by column."""

    constant: float
    columns: list[tuple[Neurons, Floats, Floats]]

    def at_rows(self) -> Floats:
        effects = (neurons.at_rows(ramps, steps) for neurons, ramps, steps in self.columns)
        return np.add(sum(effects), self.constant)

    def curves(self) -> Iterator[tuple[Curve, Floats]]:
        """Each column's curve, and its values at the rows."""
        for neurons, ramps, steps in self.columns:
            yield neurons.curve(ramps, steps), neurons.at_rows(ramps, steps)


class Network:
    """θ is one vector: β₀, then β, then b."""

    def __init__(self, columns: list[SortedColumn], start: Start) -> None:
        self._columns, self._start, self._width = columns, start, len(start.signs)
        self.origin: Floats = np.r_[start.beta_0, start.beta, start.biases]

    def at(self, theta: Floats) -> Expansion:
        """ψ(·; θ)"""
        return self._expansion(theta, self._split(theta)[1], np.zeros(self._width))

    def linearized(self, theta: Floats) -> Expansion:
        """ψ(·; θ⁰) + ∇ψ(·; θ⁰)·(θ − θ⁰)"""
        start = self._start
        return self._expansion(
            theta, start.biases, start.beta * (self._split(theta)[1] - start.biases)
        )

    def gradient(self, psi: Expansion, per_row: Floats) -> Floats:
        """Σᵢ per_rowᵢ·∇ψ(xᵢ; θ), where psi is `at(θ)`."""
        gradient = np.empty(len(self.origin))
        gradient[0] = per_row.sum() / np.sqrt(self._width)
        in_beta, in_biases = self._split(gradient)
        for (neurons, scaled_beta, _), span in zip(psi.columns, self._start.spans, strict=True):
            ramps, steps = neurons.over_rows(per_row)
            in_beta[span], in_biases[span] = ramps / np.sqrt(self._width), scaled_beta * steps
        return gradient

    def _expansion(self, theta: Floats, biases: Floats, steps: Floats) -> Expansion:
        root, signs = np.sqrt(self._width), self._start.signs
        ramps, steps = self._split(theta)[0] / root, steps / root
        columns = [
            (Neurons(column, signs[span], biases[span]), ramps[span], steps[span])
            for column, span in zip(self._columns, self._start.spans, strict=True)
        ]
        return Expansion(float(theta[0] / root), columns)

    def _split(self, theta: Floats) -> tuple[Floats, Floats]:
        return theta[1 : 1 + self._width], theta[1 + self._width :]


def train(
    network: Network,
    y: Floats,
    weights: Floats,
    max_distance: float,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> tuple[Floats, Certificate]:
    """Minimise Σᵢ wᵢ·logloss(yᵢ, ψ(xᵢ; θ)) subject to ‖θ − θ⁰‖ ≤ max_distance.

    The loss has kinks in b, so its gradient need not vanish. Training ends when ten steps have
    lowered the least loss so far by less than tol times its value.
    """
    best = theta = ahead = origin = network.origin
    least, loss, momentum, rate = [np.inf], np.inf, 1.0, 1 / weights.sum()
    while True:
        psi = network.at(ahead)
        value, residual, _ = Binomial()(y, psi.at_rows())
        gradient, loss_ahead = network.gradient(psi, -weights * residual), float(weights @ value)
        # The rate grows again, as the loss flattens while the fit improves.
        for rate in 1.2 * rate * 0.5 ** np.arange(20):  # noqa: B020
            trial = ahead - rate * gradient
            if (distance := np.linalg.norm(away := trial - origin)) > max_distance:
                trial = origin + away * (max_distance / distance)
            step = trial - ahead
            trial_loss = float(weights @ Binomial()(y, network.at(trial).at_rows()).value)
            if trial_loss <= loss_ahead * (1 + _SLACK) + gradient @ step + step @ step / (2 * rate):
                break
        if trial_loss < loss * (1 + 10 * _SLACK):
            last, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
            ahead = trial + (last - 1) / momentum * (trial - theta)
            theta, loss = trial, trial_loss
        else:
            ahead, momentum = theta, 1.0
        best = theta if loss < least[-1] else best
        least.append(min(loss, least[-1]))
        progress(f"training: loss {least[-1]:.6g}")
        steps = len(least) - 1
        is_still = steps > _PATIENCE and least[-1 - _PATIENCE] - least[-1] <= tol * least[-1]
        if is_still or steps == max_iter:
            return best, Certificate(least[-1], None, is_still, steps)
