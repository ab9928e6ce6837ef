"""MultiQuantileRegressor."""

from typing import Any

import numpy as np
from sklearn.metrics import d2_pinball_score

from glasskern.additive.fit import Settings
from glasskern.core.spread import QuantileRecord, stacked, with_median
from glasskern.estimators.requests import read_inputs
from glasskern.estimators.spread_base import SpreadBase
from glasskern.model.certificate import combined
from glasskern.psd.conditional.losses import Quantiles, smoothing_width
from glasskern.psd.conditional.monotone import fit_monotone
from glasskern.rows.training import Training
from glasskern.runtime.arguments import check_level
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.tables.alignment import warn_if_reordered
from glasskern.tables.frames import as_list
from glasskern.tables.targets import row_weights

_MOST_LEVELS = 99


class MultiQuantileRegressor(SpreadBase[QuantileRecord]):
    """Several quantiles of y that cross at no input: a median, and PSD gaps between the levels.

    It takes the arguments of `HeteroscedasticRegressor`, and these.

    Args:
        quantiles: Different levels between 0 and 1. The median is always fitted.
        shapes: Maps a column to "increasing" or "decreasing", which every level then is.
    """

    def __init__(
        self,
        *,
        quantiles: Any = (0.05, 0.25, 0.5, 0.75, 0.95),
        shapes: Any = None,
        features: str = "learned",
        bandwidth: float | str = "auto",
        n_landmarks: int | str | None = "auto",
        alpha: float | str = "auto",
        interactions: Any = "auto",
        categorical: Any = None,
        special: Any = None,
        random_state: Any = 0,
        tol: float = 1e-6,
        max_iter: int = 5000,
        verbose: bool = False,
    ) -> None:
        self.quantiles = quantiles
        self.shapes = shapes
        self.features = features
        self.bandwidth = bandwidth
        self.n_landmarks = n_landmarks
        self.alpha = alpha
        self.interactions = interactions
        self.categorical = categorical
        self.special = special
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def predict(self, X: Any) -> Floats:
        """Each row's median."""
        record = self._fitted
        return record.fitted_quantiles(self._rows(X))[:, record.fitted_levels.index(0.5)]

    def predict_quantiles(self, X: Any) -> Floats:
        """Rows × levels, in the order of `quantiles`."""
        return self._fitted.quantiles(self._rows(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the pinball loss that is explained (D²), averaged over the levels."""
        found = self.predict_quantiles(X)
        values, weights = self._target(y, len(found)), row_weights(sample_weight, len(found))
        warn_if_reordered(X, y, sample_weight)
        each = zip(found.T, self._fitted.levels, strict=True)
        return float(
            np.mean(
                [
                    d2_pinball_score(values, q, sample_weight=weights, alpha=level)
                    for q, level in each
                ]
            )
        )

    @property
    def _levels(self) -> tuple[float, ...]:
        return tuple(map(float, as_list(self.quantiles)))

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if isinstance(self.quantiles, str):
            raise ValueError(
                f"quantiles must be a list such as [0.05, 0.95]; got {self.quantiles!r}."
            )
        for level in as_list(self.quantiles):
            check_level("Each of quantiles", level)
        if len(set(self._levels)) < len(self._levels):
            raise ValueError(f"quantiles has a repeated level: {self.quantiles!r}.")
        if not 0 < len(self._levels) <= _MOST_LEVELS:
            raise ValueError(
                f"quantiles must list 1 to {_MOST_LEVELS} levels; got {len(self._levels)}."
            )

    def _loss(self, z: Floats, weights: Floats, spread: Floats, n_rows: float) -> Quantiles:
        # The pinball loss of y is the spread times that of z.
        shares = weights * spread / (weights @ spread)
        return Quantiles(z, shares, with_median(self._levels), smoothing_width(n_rows))

    def _solve(self, training: Training, progress: Progress) -> QuantileRecord:
        inputs, levels = read_inputs(training.schema, self.shapes), with_median(self._levels)
        for each in inputs:
            if each.bend:
                raise ValueError(
                    f"Column {training.schema.names[each.column]!r} is to be convex or concave, "
                    "but quantiles can only be held increasing or decreasing."
                )
        fit = self._fit_forms(training, progress)
        fields, standardised = fit.fields, stacked(fit.point.outputs, levels.index(0.5))
        below: Any = fit.z[:, None] <= standardised
        if fit.left_out and any(each.is_shaped for each in inputs):
            settings = Settings(fit.left_out.pairs, tol=self.tol, max_iter=self.max_iter)
            models, certificates, below = fit_monotone(
                training, inputs, fit.left_out, standardised, levels, settings, progress
            )
            certificate = combined([fields["certificate"], *certificates])
            fields = fields | {"monotone": models, "certificate": certificate}
        coverage = training.weights @ below / training.weights.sum()
        return QuantileRecord(**fields, levels=self._levels, coverage=coverage)
