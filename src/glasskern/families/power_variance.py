"""What the families with the variance φ·μᵖ share: Poisson (p = 1), Tweedie and gamma (p = 2)."""

import numpy as np

from glasskern.families.base import LARGEST_FITTED_LOG, Derivatives, LogLinkFamily
from glasskern.model.operations import LARGEST_LOG
from glasskern.runtime.values import Floats


class PowerVarianceFamily(LogLinkFamily):
    """The loss is ∫ (y − t)/tᵖ dt from μ to y, which is μ^(2 − p) times a function of y/μ."""

    has_dispersion = is_scale_free = True

    def loss_at_unit_mean(self, ratio: Floats) -> Floats:
        """That function: the loss at μ = 1 and y = `ratio`."""
        raise NotImplementedError

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        p = self.variance_power
        within = np.clip(linear, -LARGEST_FITTED_LOG, LARGEST_FITTED_LOG)
        ratio, size = y / np.exp(within), np.exp((2 - p) * within)
        residual, curvature = size * (ratio - 1), size * (2 - p + (p - 1) * ratio)
        value = size * self.loss_at_unit_mean(ratio) + residual * (within - linear)
        return Derivatives(np.maximum(value, 0), residual, curvature)

    def deviances(self, y: Floats, linear: Floats, exposure: Floats | None) -> Floats:
        """Each row in units of its y, or else of its mean, as the loss needs a moderate η."""
        scale = np.where(y > 0, y, np.exp(np.clip(linear, -LARGEST_LOG, LARGEST_LOG)))
        in_units = super().deviances(y / scale, linear - np.log(scale), exposure)
        return scale ** (2 - self.variance_power) * in_units

    def standardisation(self, mean: float, deviation: float) -> tuple[float, float]:
        return 0.0, mean

    def dispersion_unit(self, scale: float) -> float:
        return float(scale ** (2 - self.variance_power))

    def log_deviation(self, mean: Floats) -> Floats:
        """(p/2)·log μ"""
        return self.variance_power / 2 * np.log(mean)

    def least_dispersion(self, is_whole: bool) -> float:
        """1 for counts: a fit that memorises rare events would else take them for free of noise."""
        return float(is_whole and self.variance_power == 1)

    def information(self, residual: Floats, curvature: Floats, weights: Floats) -> Floats:
        return np.maximum(curvature - (self.variance_power - 1) * residual, 0)

    def dispersion_weights(self, information: Floats, dispersion: float) -> Floats:
        """One over the variance of r²: m/(m/φ + p·(2p − 1)/2), from the family's kurtosis.

        m is the information, e·μ^(2 − p) with the exposure e. Where events are common, the weights
        are equal, which gives Pearson's mean. Where they are rare, one event at a tiny mean would
        make that explode, and for counts these give Σ (y − μ)² / Σ μ.
        """
        p = self.variance_power
        return information / (information / dispersion + p * (2 * p - 1) / 2)
