"""How likely a table's rows are under a density or an intensity, and under a plain rival."""

from typing import Any

import numpy as np

from glasskern.model.record import DensityRecord
from glasskern.rows.training import weighted_rows

NAME = "mean log-likelihood"


def rival_scores(record: DensityRecord, X: Any, sample_weight: Any) -> dict[str, float]:
    """Of the best constant rate, or the best Gaussian. Rows in a plane have no best Gaussian."""
    rows, weights, _ = weighted_rows(X, sample_weight)
    if record.total is not None:
        low, high = record.density.support
        return {NAME: float(np.log(weights.sum()) - np.log(high - low).sum() - 1)}
    scale = record.density.scale[list(record.density.shown)]
    Z = record.schema.encode(rows) / scale
    covariance = np.atleast_2d(np.cov(Z, rowvar=False, aweights=weights, ddof=0))
    variances = np.linalg.eigvalsh(covariance)
    if variances[0] <= 1e-12 * max(variances[-1], 1):
        return {}
    return {NAME: float(-np.log(2 * np.pi * np.e * variances).sum() / 2 - np.log(scale).sum())}


def count_outside(record: DensityRecord, X: Any, sample_weight: Any = None) -> int:
    """The rows that lie outside the bounds, and so have no likelihood."""
    values = record.schema.encode(weighted_rows(X, sample_weight)[0])
    low, high = record.density.support
    return int(((values < low) | (values > high)).any(axis=1).sum())
