"""What the series of one table lend each other: the prior on their variances, by empirical Bayes."""

from collections.abc import Sequence

import numpy as np

from glasskern.gam.series.states import Series, Working
from glasskern.gam.series.structure import Prior
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats

# So many series give the prior to within a tenth of its deviation.
_MOST_LENDERS = 100
# Steps of the EM algorithm. It creeps on towards a variance of 0, where that no longer matters.
_STEPS = 4
# The prior that a lone series has counts for so many series.
_OWN_WORTH = 2
# A series with fewer changes of its own takes a part of its scale from the others.
_FEW_CHANGES = 6
# A change counts as at most so many times the size that nine in ten stay under.
_LARGEST_CHANGE = 5
# Where the known noise explains all the changes, the states keep this share of their square.
_LEAST_SHARE = 0.02


def pooled_scales(series: Sequence[Working]) -> Floats:
    """Each one's mean squared change, beyond what its known noise explains."""
    scales = np.array([_scale(each) for each in series])
    sizes = np.array([max(np.abs(each.y).max(), 1e-100) for each in series])
    if not scales.any():  # Nothing ever changes, and any scale gives the same fit.
        return (1e-6 * sizes) ** 2
    changes = np.array([len(each.y) - 1 for each in series]) * (scales > 0)
    typical, shares = np.median(scales[scales > 0]), np.minimum(changes / _FEW_CHANGES, 1)
    return np.where(scales > 0, scales, typical) ** shares * typical ** (1 - shares)


def _scale(working: Working) -> float:
    """Changes count by their precision, and an outlier's is held in."""
    y, known, unit = working
    if not (squares := np.diff(y) ** 2).any():
        return 0.0
    noise = known[1:] + known[:-1]
    weights = 1 / (noise + np.median(squares) + 1e-9 * squares.max())
    usual = np.sort(squares)[int(0.9 * (len(squares) - 1))] or squares.max()
    mean = weights @ np.minimum(squares, _LARGEST_CHANGE**2 * usual)
    return float(max(mean - weights @ noise, _LEAST_SHARE * mean) / weights.sum())


def pooled_prior(series: Sequence[Series], columns: Sequence[Floats], n_jobs: int | None) -> Prior:
    """The series that were not asked start from its means."""
    prior = own = series[0].structure.prior
    if len(series) == 1:
        return prior
    # By their scales, so that their names and their order change nothing.
    order = np.argsort([each.scale for each in series], kind="stable")
    chosen = order[np.unique(np.linspace(0, len(order) - 1, _MOST_LENDERS).round().astype(int))]
    for _ in range(_STEPS):
        list(map_in_order(lambda k: series[k].choose_variances(prior, columns[k]), chosen, n_jobs))  # noqa: B023
        logs = np.array([series[k].logs for k in chosen])
        errors = np.sum([series[k].log_variances for k in chosen], axis=0)
        total = len(chosen) + _OWN_WORTH
        means = (logs.sum(axis=0) + _OWN_WORTH * own.means) / total
        squares = np.sum((logs - means) ** 2, axis=0) + errors + _OWN_WORTH * own.deviations**2
        prior = Prior(means, np.sqrt(squares / total))
    inverse = np.mean([series[k].inverse for k in chosen], axis=0)
    for k in np.setdiff1d(order, chosen):
        if series[k].inverse is None:
            series[k].logs, series[k].inverse = prior.means, inverse
    return prior
