"""Whether a series' effects add or multiply, by the marginal likelihoods of y and log y."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glasskern.families.gaussian import Gaussian
from glasskern.gam.series import kalman
from glasskern.gam.series.cells import Cells, Observations
from glasskern.gam.series.clock import Clock, Dates
from glasskern.gam.series.pooling import evenly_picked
from glasskern.gam.series.rounds import MOST_OF_LOGS, started
from glasskern.gam.series.states import Series
from glasskern.gam.series.structure import Structure
from glasskern.gam.terms.base import MainEffect
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints

# The choice is made on so many series, and on so many of the latest dates of each.
_MOST_SERIES, _MOST_DATES = 24, 1500
# In log-likelihood: what the log must gain, and what it may lose for each series where it is due.
_CLEAR_GAIN, _MAY_LOSE = 2, 10
# A fall is a forecast under this share of its least value, in over this share of the series.
_FAR_UNDER, _MANY_SERIES = 0.7, 0.2
# Of the logs of the series' mean squared changes: their sizes differ by about half.
_UNEVEN = 0.8
# An event with such a t, found within so many rounds, would choose the link by itself.
_GROSS, _ROUNDS = 6, 3
# The bins of another column.
_MOST_BINS, _ROWS_PER_BIN = 12, 20


def multiplies(rows: Batch, effects: Sequence[MainEffect], clock: Clock, max_knots: int) -> bool:
    """Errors of a slope compound under the log, so that must be clearly likelier.

    It is taken if effects that add would soon give less than 0. And it need only be about as likely
    if they would head for that; or if the series differ in size and change in proportion, so that
    what they share is a factor. Zeros have no log, and no say.
    """
    if rows.y.min() < 0 or not np.ptp(rows.y):
        return False
    rows = rows.rows((rows.y > 0) & ~np.isnan(rows.X[:, clock.time]))
    if not len(rows):
        return False
    rows, codes = _latest(*_some_series(rows, clock.series), clock.time)
    _, structure, dates, places = clock.read(rows, effects, max_knots)
    cells, plain = Cells.of(codes, places), Observations.of(rows, Gaussian())
    logs, dated = replace(plain, y=np.log(plain.y)), {clock.time, clock.series, *clock.cycles}
    others = _coarse_columns(rows, [each.column for each in effects if each.column not in dated])
    (adding, of_plain), (multiplying, of_logs) = (
        _log_likelihood(_without(others, seen, cells), cells, dates, structure, most)
        for seen, most in ((plain, np.inf), (logs, MOST_OF_LOGS))
    )
    # The Jacobian, but for the first level of each series, which is free.
    counts = 1 if cells.are_repeated else 1 / np.bincount(cells.of_rows)[cells.of_rows]
    firsts = cells.means(plain.weights) @ logs.y
    jacobian = np.sum(counts * logs.y) - sum(np.median(firsts[span][:5]) for span in cells.spans)
    if (lowest := np.quantile([_lowest(each) for each in adding], _MANY_SERIES)) < 0:
        return True
    sizes, shares = (np.std(np.log([each.scale for each in own])) for own in (adding, multiplying))
    is_due = lowest < _FAR_UNDER or sizes > max(2 * shares, _UNEVEN)
    least = -_MAY_LOSE * len(adding) if is_due else _CLEAR_GAIN
    return bool(of_logs - of_plain - jacobian > least)


def _log_likelihood(
    seen: Observations, cells: Cells, dates: Dates, structure: Structure, most: float
) -> tuple[list[Series], float]:
    """The series as they were fitted, and their log marginal likelihood up to a constant."""
    working = seen.working(cells, seen.y)[0]
    series = started(structure, cells, dates, seen, working, most)
    for each in series:
        for _ in range(_ROUNDS):
            each.choose_variances(structure.prior, each.working.y[:, None])
            if not each.find_events(each.working.y, least=_GROSS):
                break
    total = sum(each.log_posterior + np.log(each.scale) / 2 for each in series)
    if cells.are_repeated:
        scatter = np.bincount(cells.series_of_rows, (seen.y - working.y[cells.of_rows]) ** 2)
        spare = np.bincount(cells.series_of_rows) - np.bincount(cells.series)
        total -= spare @ np.log(scatter + 1e-20 * np.array([each.scale for each in series])) / 2
    return series, float(total)


def _coarse_columns(rows: Batch, places: list[int]) -> Floats:
    """Rows × functions: each column's ranks, and as many bins of those as the rows can spare."""
    count = int(np.clip(len(rows) / _ROWS_PER_BIN / max(len(places), 1), 1, _MOST_BINS))
    found = [np.empty((len(rows), 0))]
    for j in places:
        values, ranks = np.unique(rows.X[:, j], return_inverse=True)
        bins = ranks * min(count, len(values)) // len(values)
        found += [ranks[:, None] / len(values), bins[:, None] == np.arange(1, bins.max() + 1)]
    return np.hstack(found)


def _without(columns: Floats, seen: Observations, cells: Cells) -> Observations:
    """Less the effects that their changes show. Those would pass for skewed noise."""
    if not columns.size:
        return seen
    order = np.argsort(cells.of_rows, kind="stable")
    follows = np.diff(cells.series_of_rows[order]) == 0
    changes = (np.diff(each[order], axis=0)[follows] for each in (columns, seen.y))
    effects = columns @ np.linalg.lstsq(*changes)[0]
    return replace(seen, y=seen.y - effects + effects.mean())


def _latest(rows: Batch, codes: Ints, time: int) -> tuple[Batch, Ints]:
    cells = Cells.of(codes, np.unique(rows.X[:, time], return_inverse=True)[1])
    ends = np.array([span.stop for span in cells.spans])[cells.series_of_rows]
    is_kept = cells.of_rows >= ends - _MOST_DATES
    return rows.rows(is_kept), codes[is_kept]


def _some_series(rows: Batch, j: int | None) -> tuple[Batch, Ints]:
    """Spread over their totals, so that their names change nothing."""
    if j is None:
        return rows, np.zeros(len(rows), int)
    codes = np.unique(rows.X[:, j], return_inverse=True)[1]
    order = np.argsort(np.bincount(codes, rows.y), kind="stable")
    is_kept = np.isin(codes, evenly_picked(order, _MOST_SERIES))
    return rows.rows(is_kept), codes[is_kept]


def _lowest(series: Series) -> float:
    """Its forecast a third of its span ahead, in the last season's trough, over its least y."""
    model, y, structure = series.model(), series.working.y, series.structure
    last = kalman.states_of(model, kalman.solved(model, y - series.centre))[-1]
    moves = structure.moves(np.array([0, series.elapsed.sum() / 3]))
    level = series.centre + last[0] + moves[1, :, kalman.CARRIED] @ last[1 : structure.passing.stop]
    waves = slice(structure.passing.stop, None)
    trough = np.min(series.rows[-int(np.ceil(structure.year)) :, waves] @ last[waves])
    is_falling = level - series.centre < last[0] or level < np.quantile(y, 0.1)
    return float((level + trough) / y.min()) if is_falling and y.min() > 0 else 1.0
