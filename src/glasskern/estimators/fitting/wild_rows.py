"""Naming the rows whose targets are wild, as mistyped ones are. A mean must follow such rows.

A heavy tail has large errors too, but each has another not far below it. Wild errors stand apart:
a wide empty range lies between them and all the others. The errors are counted in narrow bins of
their logs, which add up over any number of rows.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.families.base import Family
from glasskern.gam.design.chunks import Chunk
from glasskern.gam.fit import AdditiveFit
from glasskern.model.computation import predictor_values
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.rows.training import TrainingSet
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.runtime.words import listed

# The bins run from 10^−_DECADES to 10^_DECADES of the target's spread. The empty range is a decade:
# if the tail has a variance, that is in under 1% of tables.
_BINS_PER_DECADE, _DECADES = 20, 16
_N_BINS = 2 * _DECADES * _BINS_PER_DECADE
# Wild rows are fewer than this share. More are a part of the outcome like any other.
_MOST_SHARE = 0.2
# Among fewer other rows that are not 0, as with rare costs, any may stand apart.
_LEAST_EVENTS = 30
# Wild errors hold at least this share of the squares about a constant. In a nearly exact fit, a
# harmless one may stand apart.
_LEAST_HARM = 0.005
# A message names so many rows, and counts the rest.
_MOST_NAMED = 50
# More wild rows than both are likelier a kind of outcome, which a variance must hold.
_MOST_CUT_SHARE, _MOST_CUT_ROWS = 0.02, 3
_FOLLOWED = "A mean must follow such rows, so they blur every effect."


def warn_of_wild_rows(fit: AdditiveFit, training: TrainingSet) -> None:
    """Rows are judged by the family's own loss, so that a large count may have a large error."""
    expansion, units = fit.solutions[0].expansion, fit.units
    likelihood = replace(expansion.likelihood, rows=expansion.likelihood.rows.in_order())
    total = partial(likelihood.total, expansion.coefficients)
    errors = _Errors(fit.family, likelihood.base, np.zeros((2, 1)))
    lengths, medians = zip(*total(errors.medians), strict=True)
    centres = np.quantile(medians, 0.5, axis=0, weights=lengths, method="inverted_cdf")
    errors = replace(errors, centres=centres[:, None])
    first = _first_wild_bin(total(partial(errors.tallies, -units.centre / units.scale)))
    if first is not None:
        found = zip(total(partial(errors.wild, first)), np.cumsum([0, *lengths]), strict=False)
        _warn(np.concatenate([own + start for own, start in found]), training, _FOLLOWED)


def warn_of_wild_readings(fitted: Predictor, rows: Batch, training: TrainingSet) -> None:
    """For a series under a log link. Outliers that it has set aside are a part of what it fits."""
    logs = predictor_values(fitted, np.asarray(rows.X))
    logs = logs if rows.offset is None else logs + rows.offset
    if (is_wild := _are_wild(rows.exposures * np.exp(logs), rows)).any():
        _warn(np.flatnonzero(is_wild), training, _FOLLOWED)


def without_wild_rows(means: Floats, training: TrainingSet) -> TrainingSet:
    """For a table in memory, by squared error. A few wild targets are cut to the others' range.

    A variance would else grow around those rows, and take the mean with it.
    """
    y, is_wild = training.whole.y, _are_wild(means, training.whole)
    if not is_wild.any():
        return training
    if is_wild.sum() > max(_MOST_CUT_SHARE * len(y), _MOST_CUT_ROWS):
        _warn(np.flatnonzero(is_wild), training, _FOLLOWED)
        return training
    consequence = "Such rows were fitted as if at the nearest target of any other."
    _warn(np.flatnonzero(is_wild), training, consequence)
    tamed = replace(training.whole, y=np.clip(y, y[~is_wild].min(), y[~is_wild].max()))
    return replace(training, batches=LocalBatches.of(tamed))


def _are_wild(means: Floats, rows: Batch) -> np.ndarray:
    errors = np.array([rows.y - means, rows.y])
    errors -= np.median(errors, axis=1, keepdims=True)
    errors /= np.abs(errors).max() or 1.0  # So that no square leaves the range of a float.
    first = _first_wild_bin(_tallies(errors, rows.y != 0, rows.weights))
    return _bins(errors) >= (_N_BINS if first is None else first)


@dataclass(frozen=True)
class _Errors:
    """The deviance residuals of the fit and of the constant `base`, less their `centres`.

    Those are their medians, since wild rows draw a mean away from all the others.
    """

    family: Family
    base: float
    centres: Floats

    def of(self, chunk: Chunk, linear: Floats) -> Floats:
        constant = np.full(len(chunk), self.base) + (0 if chunk.offset is None else chunk.offset)
        values, residuals, _ = zip(
            *(self.family(chunk.y, f) for f in (linear, constant)), strict=True
        )
        sizes = np.sqrt(2 * np.array(values) * chunk.loss_weights / chunk.weights)
        return np.copysign(sizes, residuals) - self.centres

    def medians(self, chunk: Chunk, linear: Floats) -> list[tuple[int, Floats]]:
        return [(len(chunk), np.median(self.of(chunk, linear), axis=1))]

    def tallies(self, zero: float, chunk: Chunk, linear: Floats) -> Floats:
        return _tallies(self.of(chunk, linear), chunk.y != zero, chunk.weights)

    def wild(self, first: int, chunk: Chunk, linear: Floats) -> list[Ints]:
        return [np.flatnonzero(_bins(self.of(chunk, linear)) >= first)]


def _first_wild_bin(tallies: Floats) -> int | None:
    """The lowest bin above an empty decade, of those that leave most rows below."""
    filled = np.flatnonzero(tallies[0])
    rows, events, squares, constant = np.cumsum(tallies[:, filled], axis=1)
    is_wild = (
        (np.diff(filled) > _BINS_PER_DECADE)
        & (rows[:-1] > (1 - _MOST_SHARE) * rows[-1])
        & (events[:-1] >= _LEAST_EVENTS)
        & (squares[-1] - squares[:-1] > _LEAST_HARM * constant[-1])
    )
    return int(filled[1:][is_wild][0]) if is_wild.any() else None


def _tallies(errors: Floats, is_event: np.ndarray, weights: Floats) -> Floats:
    """For each bin: its rows, those that are not 0, and the squares of both kinds of error."""
    bins, each = _bins(errors), (None, is_event, *(weights * errors**2))
    return np.array([np.bincount(bins, values, _N_BINS) for values in each], float)


def _bins(errors: Floats) -> Ints:
    """By the lesser of a row's errors under the fit and a constant: wild rows bend the fit."""
    logs = np.log10(np.abs(errors).min(axis=0) + 1e-300)
    return np.clip((logs + _DECADES) * _BINS_PER_DECADE, 0, _N_BINS - 1).astype(np.intp)


def _warn(positions: Ints, training: TrainingSet, consequence: str) -> None:
    rows = "the row" if len(positions) == 1 else f"the {len(positions):,} rows"
    if training.index is None:
        places = listed([f"{each:,}" for each in positions.tolist()], _MOST_NAMED)
        where = f"is wild in {rows} at position {places} (from 0, among those with weight)"
    else:
        values = listed([f"{each:.10g}" for each in np.unique(training.whole.y[positions])])
        labels = listed(list(map(repr, training.index[positions].tolist())), _MOST_NAMED)
        where = f"is {values} in {rows} with index {labels}"
    warn(
        f"The target {training.target!r} {where}, far from what the other rows predict. "
        f"{consequence} Mend or drop any that are mistyped."
    )
