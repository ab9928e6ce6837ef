"""Naming the rows whose targets are wild, as mistyped ones are. A mean must follow such rows.

A heavy tail has large errors too, but each has another not far below it. Wild errors stand apart:
a wide empty range lies between them and all the others. The errors are counted in narrow bins of
their logs, which add up over any number of rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from glasskern.additive.fit import AdditiveFit
from glasskern.additive.terms.passes.chunks import Chunk
from glasskern.families.base import Family
from glasskern.rows.batches import LocalBatches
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


def warn_of_wild_rows(fit: AdditiveFit, training: TrainingSet) -> None:
    """Rows are judged by the family's own loss, so that a large count may have a large error."""
    expansion, units = fit.solutions[0].expansion, fit.units
    likelihood = replace(expansion.likelihood, rows=expansion.likelihood.rows.in_order())
    of_chunk = partial(_chunk_tallies, fit.family, likelihood.base, -units.centre / units.scale)
    first = _first_wild_bin(likelihood.total(expansion.coefficients, of_chunk))
    if first is not None:
        are_wild = likelihood.total(expansion.coefficients, partial(_chunk_wild, fit.family, first))
        starts = np.cumsum([0, *(length for _, length in are_wild)])
        positions = np.concatenate(
            [own + at for (own, _), at in zip(are_wild, starts, strict=False)]
        )
        _warn(positions, training, "A mean must follow such rows, so they blur every effect.")


def without_wild_rows(means: Floats, training: TrainingSet) -> TrainingSet:
    """For a table in memory, by squared error. A wild target is cut to the others' range.

    A variance would else grow around those rows, and take the mean with it.
    """
    y, weights = training.whole.y, training.whole.weights
    scale = np.abs(y - np.median(y)).max() or 1.0  # So that no square leaves the range of a float.
    errors = (y - means) / scale
    first = _first_wild_bin(_tallies(errors, (y - np.median(y)) / scale, y != 0, weights))
    if first is None:
        return training
    is_wild = _bins(errors) >= first
    consequence = "Such rows were fitted as if at the nearest target of any other."
    _warn(np.flatnonzero(is_wild), training, consequence)
    tamed = replace(training.whole, y=np.clip(y, y[~is_wild].min(), y[~is_wild].max()))
    return replace(training, batches=LocalBatches.of(tamed))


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


def _tallies(errors: Floats, constant: Floats, is_event: np.ndarray, weights: Floats) -> Floats:
    """For each bin: its rows, those that are not 0, and the squares of both kinds of error."""
    bins, each = _bins(errors), (None, is_event, weights * errors**2, weights * constant**2)
    return np.array([np.bincount(bins, values, _N_BINS) for values in each], float)


def _bins(errors: Floats) -> Ints:
    """By distance from the median error, since wild rows draw a mean away from all the others."""
    logs = np.log10(np.abs(errors - np.median(errors)) + 1e-300)
    return np.clip((logs + _DECADES) * _BINS_PER_DECADE, 0, _N_BINS - 1).astype(np.intp)


def _deviance_residuals(family: Family, chunk: Chunk, linear: Floats) -> Floats:
    value, residual, _ = family(chunk.y, linear)
    return np.copysign(np.sqrt(2 * value * chunk.loss_weights / chunk.weights), residual)


def _chunk_tallies(
    family: Family, base: float, zero: float, chunk: Chunk, linear: Floats
) -> Floats:
    constant = np.full(len(chunk), base) if chunk.offset is None else base + chunk.offset
    errors, constant = (_deviance_residuals(family, chunk, each) for each in (linear, constant))
    return _tallies(errors, constant, chunk.y != zero, chunk.weights)


def _chunk_wild(family: Family, first: int, chunk: Chunk, linear: Floats) -> list[tuple[Ints, int]]:
    bins = _bins(_deviance_residuals(family, chunk, linear))
    return [(np.flatnonzero(bins >= first), len(chunk))]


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
