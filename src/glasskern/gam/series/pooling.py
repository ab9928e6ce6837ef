"""What the series of one table share: an empirical Bayes prior, and how they move."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glasskern.families.poisson import Poisson
from glasskern.gam.series.cells import Cells, Observations
from glasskern.gam.series.states import Series, Working
from glasskern.gam.series.structure import Hyperprior
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats, Ints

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
# Of a variance. What other terms leave of an exact series is rounding, which needs no state.
_ROUNDING = 1e-8
# One is exact if the series share their dates. More settle those that overlap only in part.
_TWO_WAY_STEPS = 8
# Of the series, by their rows. Unrelated ones are forecast better by themselves.
_HELPED_SHARE = 0.75


def pooled_scales(series: Sequence[Working], sizes: Floats, is_linear: bool) -> Floats:
    """Each one's mean squared change, beyond what its known noise explains.

    `sizes` are their variances before any other term was taken off, or 0 if they never change.
    """
    scales = np.maximum([_scale(each, is_linear) for each in series], _ROUNDING * sizes)
    scales *= sizes > 0
    if not scales.any():  # Any scale gives the same fit.
        return np.full(len(series), _ROUNDING)
    changes = np.array([len(each.y) - 1 for each in series]) * (scales > 0)
    typical, shares = np.median(scales[scales > 0]), np.minimum(changes / _FEW_CHANGES, 1)
    return np.where(scales > 0, scales, typical) ** shares * typical ** (1 - shares)


def _scale(working: Working, is_linear: bool) -> float:
    """Changes count by their precision, and an outlier's is held in. A rare count's is not."""
    y, known, _ = working
    if not (squares := np.diff(y) ** 2).any():
        return 0.0
    noise = known[1:] + known[:-1]
    weights = 1 / (noise + np.median(squares) + 1e-9 * squares.max())
    usual = np.sort(squares)[int(0.9 * (len(squares) - 1))] or squares.max()
    mean = weights @ (np.minimum(squares, _LARGEST_CHANGE**2 * usual) if is_linear else squares)
    return float(max(mean - weights @ noise, _LEAST_SHARE * mean) / weights.sum())


def pooled_prior(
    series: Sequence[Series], columns: Sequence[Floats], n_jobs: int | None
) -> Hyperprior:
    """The series that were not asked start from its means."""
    prior = own = series[0].structure.prior
    if len(series) == 1:
        return prior
    # By their scales, so that their names and their order change nothing.
    order = np.argsort([each.scale for each in series], kind="stable")
    chosen = evenly_picked(order, _MOST_LENDERS).tolist()
    for _ in range(_STEPS):
        list(map_in_order(lambda k: series[k].choose_variances(prior, columns[k]), chosen, n_jobs))  # noqa: B023
        logs = np.array([series[k].logs for k in chosen])
        errors = np.sum([series[k].log_variances for k in chosen], axis=0)
        total = len(chosen) + _OWN_WORTH
        means = (logs.sum(axis=0) + _OWN_WORTH * own.means) / total
        squares = np.sum((logs - means) ** 2, axis=0) + errors + _OWN_WORTH * own.deviations**2
        prior = Hyperprior(means, np.sqrt(squares / total))
    inverse = np.mean([series[k].inverse for k in chosen], axis=0)
    for k in np.setdiff1d(order, chosen):
        if series[k].inverse is None:
            series[k].start_from(prior.means)
            series[k].inverse = inverse
    return prior


def evenly_picked(order: Ints, most: int) -> Ints:
    return order[np.unique(np.linspace(0, len(order) - 1, most).round().astype(int))]


def as_one_series(
    seen: Observations, cells: Cells, together: Cells, year: float
) -> tuple[Observations, Floats] | None:
    """With each row's dispersion about what all series do at its date; and its series' level.

    They come from a two-way fit of series and dates. A series' own wandering is no noise, so the
    dispersion is half the mean squared change in its residuals. None if the series don't move
    together: if the others' mean tells most of them nothing, over one step or over a season.
    """
    if seen.family.has_overdispersion:
        seen = replace(seen, family=Poisson())
    series, dates = cells.series_of_rows, together.of_rows
    order = np.argsort(cells.of_rows, kind="stable")

    def changes(residuals: Floats, lag: int) -> Floats:
        """Each row's half square, or NaN."""
        later, earlier, found = order[lag:], order[:-lag], np.full(len(order), np.nan)
        squares = (residuals[later] - residuals[earlier]) ** 2 / 2
        found[later] = np.where(series[later] == series[earlier], squares, np.nan)
        return found

    levels = own_levels = seen.effects_of(series)[series]
    alone, information = seen.pearson(seen.offset + levels)
    weighted = replace(
        seen, weights=seen.weights / seen.dispersions_from(changes(alone, 1), information, cells)
    )
    for _ in range(_TWO_WAY_STEPS):
        common = weighted.shifted(levels).effects_of(dates)[dates]
        levels = seen.shifted(common).effects_of(series)[series]
    residuals, information = seen.pearson(seen.offset + levels + common)
    kept = 1 - weighted.weights * information / together.sums(weighted.weights * information)[dates]
    kept = np.where(kept > 0.01, kept, np.nan)  # A date's only row says nothing.
    left_out = residuals / kept
    if seen.family.link == "log" and not seen.is_linear:
        # In the units of `alone`. A large count raises its date's mean, and would seem foretold.
        left_out *= np.exp(seen.family.variance_function[1] / 2 * (levels + common - own_levels))

    def helps(lag: int) -> bool:
        gains = changes(alone, lag) - changes(left_out, lag)
        votes = np.bincount(series, ~np.isnan(gains))
        is_helped = np.bincount(series, np.nan_to_num(gains)) > 0
        return bool(votes @ is_helped > _HELPED_SHARE * votes.sum())

    season_in_dates = min(year / 2, np.median(np.bincount(cells.series)) / 4)
    season = season_in_dates * len(order) / len(cells.series)
    if not (helps(1) or helps(max(int(season), 1))):
        return None
    squares = changes(residuals / np.sqrt(kept), 1)
    return replace(seen, dispersions=seen.dispersions_from(squares, information, cells)), levels
