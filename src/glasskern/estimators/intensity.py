"""The rate of events over time or space: their expected total, times their density in a window."""

from typing import Any

import numpy as np

from glasskern.estimators.shared.density import DensityBase, random_numbers
from glasskern.functions.gaussian.density import Limits
from glasskern.functions.warp import Warp
from glasskern.metrics import scores
from glasskern.psd.calendar import calendar_warp
from glasskern.rows.training import TrainingSet
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.clocks import local_times
from glasskern.tables.dates import DAY
from glasskern.tables.frames import quote_columns
from glasskern.tables.schema import Column


class PSDIntensity(DensityBase):
    """The rate of events in a window of time or space, as a PSD model. Each row is one event.

    It maximises the Poisson likelihood Σᵢ wᵢ·log f(xᵢ) − ∫f. That is a density on the window,
    times the total weight of the events.

    Args:
        bounds: The window that was observed, as `{column: (low, high)}`. An end that is not
            given is taken from the data, with a warning.
        features: "learned" from Gaussian mixtures, or the paper's "gaussian" kernel.
        bandwidth: Of the Gaussian kernel, in standard deviations of each column.
        n_landmarks: The rows on which that kernel is centred; None for all.
        alpha: The trace penalty, against the mean loss.
        random_state: The seed for the features and the held-out rows.
        tol: The duality gap to reach, relative to the objective or to 1, whichever is larger.
        max_iter: The most steps.
        verbose: Whether to show a progress bar.
    """

    def predict(self, X: Any) -> Floats:
        """Events per unit of each column (per second, for dates); 0 outside the window."""
        return np.exp(self._log_density(X)) * self._expected

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The Poisson log-likelihood of these events as one realisation, per event."""
        rows = self._given(X, y, sample_weight)
        return scores.poisson_log_likelihood(self._fitted, rows, self._name)

    def expected_count(self, box: Any) -> float:
        """The mean number of events in a box. Columns that it does not name span the window."""
        return self._probability(box) * self._expected

    def sample(self, *, random_state: Any = None) -> Any:
        """One realisation: a Poisson number of events in the window."""
        rng = random_numbers(random_state)
        return self._as_rows(self._fitted.density.sample(rng.poisson(self._expected), rng))

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        if record.kind != "intensity":
            return False
        return bool(record.total > 0 and np.isfinite(record.density.support).all())

    def _outputs(self, X: Any) -> dict[str, Any]:
        return {"prediction": self.predict(X)}

    @property
    def _expected(self) -> float:
        return self._fitted.total or 0.0

    def _total(self, training: TrainingSet) -> float:
        return float(training.whole.weights.sum())

    def _warp(self, column: Column, x: Floats, weights: Floats) -> Warp | None:
        clock = _calendar(x, weights, column.zone) if column.kind == "date" else None
        far = super()._warp(column, clock(x) if clock else x, weights)
        return clock.then(far) if clock and far else clock or far

    def _limits(self, training: TrainingSet) -> Limits:
        given, X = super()._limits(training), training.whole.X
        if len(X) == 1 and any(None in ends for ends in given):
            raise ValueError("The range of 1 sample is no window. Give bounds for every column.")
        guessed = [
            name for name, ends in zip(training.schema.names, given, strict=True) if None in ends
        ]
        if guessed:
            warn(
                f"bounds gives no window for {quote_columns(guessed)}, so the data's range stands "
                "in. A rate is too high if more than that was observed."
            )
        return tuple(
            (float(x.min()) if low is None else low, float(x.max()) if high is None else high)
            for x, (low, high) in zip(X.T, given, strict=True)
        )


def _calendar(x: Floats, weights: Floats, zone: str | None) -> Warp | None:
    """Events that are dated by the week or the month have none, and stay spread over that time."""
    moments, places = np.unique(x, return_inverse=True)
    times = local_times(moments, zone) % DAY
    slot = 0 if (times % 1).any() else int(np.gcd.reduce(times.astype(int), initial=DAY))
    if slot == DAY and (np.diff(moments) > 2 * DAY).all():
        return None
    return calendar_warp(moments, np.asarray(np.bincount(places, weights), float), zone, slot)
