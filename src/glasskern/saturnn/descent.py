"""Training the network while it stays within a ball around its random start.

The method is accelerated projected gradient descent, with backtracking and restarts.
"""

from collections.abc import Iterator

import numpy as np

from glasskern.families.binomial import Binomial
from glasskern.model.certificate import Certificate
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.saturnn.network import Network

# The steps over which the loss must have stopped falling.
_PATIENCE = 10
# A kink that crosses a row raises the loss a little. Treated as overshooting, each such rise
# would cut the rate and the momentum, and training would crawl.
_SLACK = 1e-5


def train(
    network: Network,
    y: Floats,
    weights: Floats,
    max_distance: float | None,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> tuple[Floats, Certificate]:
    """Minimise Σᵢ wᵢ·logloss(yᵢ, ψ(xᵢ; θ)) subject to ‖θ − θ⁰‖ ≤ max_distance.

    The loss has kinks in b, so its gradient need not vanish. Training ends when ten steps have
    lowered the loss by less than tol times its value.
    """
    losses = []
    for theta, loss in descend(network, y, weights, max_distance):  # noqa: B007
        losses.append(loss)
        progress(f"training: loss {loss:.6g}")
        is_still = len(losses) > _PATIENCE and losses[-1 - _PATIENCE] - loss <= tol * loss
        if is_still or len(losses) == max_iter:
            break
    return theta, Certificate(loss, None, is_still, len(losses))


def descend(
    network: Network, y: Floats, weights: Floats, max_distance: float | None
) -> Iterator[tuple[Floats, float]]:
    """The best θ so far and its loss, after each step and without end."""
    best = theta = ahead = network.origin
    least = loss = np.inf
    momentum, rate = 1.0, 1 / weights.sum()
    while True:
        psi = network.at(ahead)
        value, residual, _ = Binomial()(y, psi.at_rows())
        gradient, loss_ahead = network.gradient(psi, -weights * residual), float(weights @ value)
        # The rate grows again, as the loss flattens while the fit improves.
        for rate in 1.2 * rate * 0.5 ** np.arange(20):  # noqa: B020
            trial = _into_ball(ahead - rate * gradient, network.origin, max_distance)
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
        if loss < least:
            best, least = theta, loss
        yield best, least


def _into_ball(theta: Floats, centre: Floats, radius: float | None) -> Floats:
    if radius is None:
        return theta
    away = theta - centre
    distance = np.linalg.norm(away)
    return theta if distance <= radius else centre + away * (radius / distance)
