"""One series under a Gaussian working model: its variances, and its events."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from glasskern.gam.series import kalman
from glasskern.gam.series.structure import DRIFT, Hyperprior, Structure
from glasskern.runtime.values import Floats

# The variances are chosen on the latest dates. More would cost time and change little.
_WINDOW = 4000
# A search ends when a step promises so little log-likelihood, or after so many steps.
_SMALL_GAIN, _MOST_STEPS = 0.005, 60
# In log variance. A longer step leaves the range in which the curvature is known.
_LONGEST_STEP = 3.0
# Of the mean squared change. With less noise, rounding would be all that is left to fit.
_LEAST_NOISE = 1e-6
# A large event makes echoes elsewhere, so those under this share of its t wait for the next round.
_BESIDE_LARGEST = 0.6
# So do those within so many dates of a larger one.
_APART = 6
# An event's t must pass this, and by so much the largest that chance gives as many dates.
_LEAST_T, _OVER_CHANCE = 3.5, 0.5
# Of the mean squared change. Wide enough to leave the first level free, and yet leave it digits.
_FIRST_LEVEL = 1e4
# A robust fit takes this share of the dates to be no outliers. Under normal noise, their |t| is
# under this size.
_CLEAN_SHARE, _CLEAN_SIZE = 0.8, 1.28
# A count that falls to 0 has fallen to about this share of its mean.
_ALL_BUT_ZERO = 0.01


class Working(NamedTuple):
    """Each date's y, whose noise has the variance `known` + θ·`unit` for a θ that is estimated."""

    y: Floats
    known: Floats
    unit: Floats

    def of(self, dates: slice) -> "Working":
        return Working(self.y[dates], self.known[dates], self.unit[dates])


@dataclass
class Series:
    """Where its fit stands. `logs` are those of its variance components over `scale`.

    Its first level lies about `centre`. `events` has the variance of any outlier, break and shock
    at each date, as 3 × dates. The noise's component is in terms of a `typical_unit`.
    `log_variances` are the posterior's of the logs, `log_posterior` is its height at them, and
    `inverse` is where BFGS stood.
    """

    structure: Structure
    rows: Floats
    elapsed: Floats
    moves: Floats
    working: Working
    scale: float
    centre: float
    typical_unit: float
    logs: Floats
    events: Floats
    log_variances: Floats = field(default_factory=lambda: np.zeros(1))
    log_posterior: float = 0.0
    inverse: Floats | None = None

    @classmethod
    def of(
        cls,
        structure: Structure,
        rows: Floats,
        steps: Floats,
        working: Working,
        scale: float,
        most: float,
    ) -> "Series":
        """The state's own scale is at `most` so much, however noisy the series is."""
        elapsed = np.diff(steps, prepend=steps[0])
        moves = structure.moves(elapsed)
        unit = min(most / scale, 1) / np.mean(1 / working.unit)
        sizes = min(scale, most), float(np.median(working.y[:5])), unit
        events = np.zeros((3, len(elapsed)))
        found = cls(structure, rows, elapsed, moves, working, *sizes, structure.prior.means, events)
        found.start_from(structure.prior.means)
        return found

    def start_from(self, logs: Floats) -> None:
        """But with room for the drift from end to end. From far less, no gradient leads there."""
        rise = np.median(self.working.y[-5:]) - self.centre
        drift = (rise / max(self.elapsed.sum(), 1)) ** 2 / self.scale
        self.logs = logs.copy()
        self.logs[DRIFT] = np.log(np.exp(logs[DRIFT]) + drift)

    def variances(self, logs: Floats) -> Floats:
        """Those of the state at first, of its shocks, and of the noise."""
        found: Floats = np.exp(logs) @ self.structure.loadings
        found[0] = _FIRST_LEVEL
        found[-1] = (found[-1] + _LEAST_NOISE) / self.typical_unit
        return self.scale * found

    @property
    def dispersion(self) -> float:
        """The θ of its working model."""
        return float(self.variances(self.logs)[-1])

    @property
    def noise(self) -> Floats:
        """The part of each date's that is estimated."""
        return self.dispersion * self.working.unit

    def model(self, logs: Floats | None = None) -> kalman.Model:
        variances, size = self.variances(self.logs if logs is None else logs), self.structure.size
        noise = self.working.known + variances[-1] * self.working.unit + self.events[0]
        first, shocks = variances[:size], variances[size:-1]
        jumps, shaken = self.events[1:], self.structure.shaken
        return kalman.Model(
            self.rows, self.elapsed, self.moves, first, shocks, noise, jumps, shaken
        )

    def choose_variances(self, prior: Hyperprior, columns: Floats) -> None:
        """The mode of their posterior, by BFGS from where they stand.

        The first of the `columns` is y less the other terms. The rest stand for those terms' error.
        """
        own = self._latest()
        columns = columns[-len(own.elapsed) :].copy()
        columns[:, 0] -= self.centre if own is self else columns[0, 0]
        logs, (value, gradient, curvature) = self.logs, own._objective(self.logs, prior, columns)
        inverse = np.diag(1 / curvature) if self.inverse is None else self.inverse
        for _ in range(_MOST_STEPS):
            step = -inverse @ gradient
            if -(step @ gradient) < 2 * _SMALL_GAIN:
                break
            step *= min(_LONGEST_STEP / np.abs(step).max(), 1)
            for _ in range(8):
                trial = own._objective(logs + step, prior, columns)
                if trial[0] < value:
                    break
                step /= 3
            else:
                break
            change = trial[1] - gradient
            if (product := step @ change) > 0:
                shear = np.eye(len(step)) - np.outer(step, change / product)
                inverse = shear @ inverse @ shear.T + np.outer(step, step / product)
            logs, (value, gradient, curvature) = logs + step, trial
        self.logs, self.log_variances, self.log_posterior = logs, 1 / curvature, -value
        self.inverse = inverse

    def _objective(
        self, logs: Floats, prior: Hyperprior, columns: Floats
    ) -> tuple[float, Floats, Floats]:
        """Minus the log posterior, its gradient, and about its curvature in each log variance."""
        model = self.model(logs)
        filtered = kalman.gains_of(model)
        missed = kalman.innovations(model, filtered.gains, columns)
        scores = kalman.scores_of(model, filtered, missed, False)
        of_noise = (
            self.working.unit @ each / self.typical_unit
            for each in (scores.noise_fits, scores.precisions[0])
        )
        loadings, sizes = self.structure.loadings, self.scale * np.exp(logs)
        fits, means = (
            sizes * (loadings[:, :-1] @ each + loadings[:, -1] * noise)
            for each, noise in zip(scores[:2], of_noise, strict=True)
        )
        z = (logs - prior.means) / prior.deviations
        squares = np.einsum("ij,ij->i", missed, missed) / filtered.variances
        value = (np.log(filtered.variances).sum() + squares.sum() + z @ z) / 2
        gradient = (means - fits) / 2 + z / prior.deviations
        return float(value), gradient, np.maximum(means, 0) / 4 + prior.deviations**-2

    def _latest(self) -> "Series":
        if len(self.elapsed) <= _WINDOW:
            return self
        rows, elapsed, moves, *working = (
            each[-_WINDOW:].copy() for each in (self.rows, self.elapsed, self.moves, *self.working)
        )
        elapsed[0], moves[0], events = 0, self.moves[0], self.events[:, -_WINDOW:].copy()
        return replace(
            self, rows=rows, elapsed=elapsed, moves=moves, events=events, working=Working(*working)
        )

    def scores(self, y: Floats) -> kalman.Scores:
        model = self.model()
        filtered = kalman.gains_of(model)
        missed = kalman.innovations(model, filtered.gains, y[:, None] - self.centre)
        return kalman.scores_of(model, filtered, missed, False)

    def find_events(
        self, y: Floats, is_linear: bool = True, is_robust: bool = False, least: float = _LEAST_T
    ) -> bool:
        """Admit the clearest events, and drop faded ones. Return whether any changed.

        An event's score u has the variance D, so its size is u/D, whose square becomes its variance
        s. Its t-statistic is then u/√(D·(1 − s·D)) (de Jong and Penzer, 1998).
        """
        scores = self.scores(y)
        u, D, is_old = scores.events, np.maximum(scores.precisions, 1e-300), self.events > 0
        t, sizes = np.abs(u) / np.sqrt(D * np.maximum(1 - self.events * D, 1e-9)), np.abs(u / D)
        if is_robust:  # The noise is as large as the outliers make it, until they are admitted.
            t[0] /= np.clip(np.quantile(t[0], _CLEAN_SHARE) / _CLEAN_SIZE, 0.5, 1)
        if not is_linear:  # As a deviance residual, a count above a tiny mean lies far less out.
            x = np.maximum(sizes, 1e-4)
            is_linked = is_old & [[False], [True], [True]]
            t = np.where(is_linked, t, t * np.sqrt(2 * ((1 + x) * np.log1p(x) - x)) / x)
            logs = np.abs(np.log(np.maximum(1 + u / D, _ALL_BUT_ZERO)))
            sizes = np.where(is_linked, sizes, logs)
            sizes[0] = np.maximum(logs[0], x[0])  # An outlier's working response stays far out.
        t[1:, :2] = t[1:, -1] = 0  # There, a break or a shock is no more than an outlier.
        least = max(least, np.sqrt(2 * np.log(len(y))) + _OVER_CHANCE)
        fresh = np.where(is_old, 0, t)
        is_new = fresh > max(least, _BESIDE_LARGEST * fresh.max())
        if is_new.any():
            is_new &= fresh == maximum_filter1d(fresh.max(axis=0), 2 * _APART + 1)
            # Until the variances have let go of it, a break can't be told from a shock.
            is_new[1:] = is_new[1:].any(axis=0)
            self.inverse = None
        is_kept = is_old & (t > least - 1)
        is_kept[1:] = np.where(is_old[1:].all(axis=0), t[1:] == t[1:].max(axis=0), is_kept[1:])
        self.events = np.where(is_new | is_kept, sizes**2, 0)
        return bool(is_new.any() or (is_kept != is_old).any())
