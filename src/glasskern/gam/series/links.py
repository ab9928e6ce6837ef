"""Whether a series' effects add or multiply, by the marginal likelihood of y against that of log y."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glasskern.families.gaussian import Gaussian
from glasskern.gam.series import kalman
from glasskern.gam.series.cells import Cells, Observations
from glasskern.gam.series.clock import Clock
from glasskern.gam.series.rounds import MOST_OF_LOGS, started
from glasskern.gam.series.states import Series
from glasskern.gam.terms.base import MainEffect
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats

# The choice is made on so many series, and on so many of the latest dates of each.
_MOST_SERIES, _MOST_DATES = 24, 1500
# With this share of zeros, effects that add would keep predicting less than that.
_MANY_ZEROS = 0.05
# In log-likelihood: what the log must gain, and what it may lose if a series would head for 0.
_CLEAR_GAIN, _TO_AVOID_ZERO = 2, 10
# That is a forecast under this share of its least value, in over this share of the series.
_FAR_UNDER, _MANY_SERIES = 0.7, 0.2


def multiplies(rows: Batch, effects: Sequence[MainEffect], clock: Clock, max_knots: int) -> bool:
    """Errors of a slope compound under the log, so that must be clearly likelier.

    But it need only be about as likely if a straight line would soon head for 0.
    """
    if rows.y.min() < 0 or not np.ptp(rows.y):
        return False
    if np.mean(rows.y == 0) > _MANY_ZEROS:
        return True
    rows = rows.rows((rows.y > 0) & ~np.isnan(rows.X[:, clock.time]))
    if not len(rows):
        return False
    codes = np.zeros(len(rows), int)
    if clock.series is not None:
        rows, codes = _some_series(rows, clock.series)
    _, structure, dates, places = clock.read(rows, effects, max_knots)
    cells = Cells.of(codes, places)
    is_late = np.concatenate(
        [np.arange(s.start, s.stop) >= s.stop - _MOST_DATES for s in cells.spans]
    )
    is_kept = is_late[cells.of_rows]
    cells, plain = (
        Cells.of(codes[is_kept], places[is_kept]),
        Observations.of(rows, Gaussian()).rows(is_kept),
    )
    logs, found = replace(plain, y=np.log(plain.y)), []
    for seen, most in ((plain, np.inf), (logs, MOST_OF_LOGS)):
        working = seen.working(cells, seen.y)[0]
        series = started(structure, cells, dates, working, most)
        for each in series:
            each.choose_variances(structure.prior, each.working.y[:, None])
        scatter = np.bincount(cells.series_of_rows, (seen.y - working.y[cells.of_rows]) ** 2)
        spare = np.bincount(cells.series_of_rows) - np.bincount(cells.series)
        within = spare @ np.log(scatter, np.zeros(len(spare)), where=scatter > 0) / 2
        found.append(
            (series, sum(each.evidence + np.log(each.scale) / 2 for each in series) - within)
        )
    (adding, of_plain), (multiplying, of_logs) = found
    # The first level of each series is free, so the likelihood has one observation less.
    counts = np.where(
        scatter[cells.series_of_rows] > 0, 1, 1 / cells.sums(np.ones(len(logs.y)))[cells.of_rows]
    )
    gain = of_logs - of_plain - counts @ logs.y + sum(each.centre for each in multiplying)
    falls = np.mean([_falls(each) for each in adding]) > _MANY_SERIES
    return bool(gain > (-_TO_AVOID_ZERO * len(adding) if falls else _CLEAR_GAIN))


def _some_series(rows: Batch, j: int) -> tuple[Batch, np.ndarray]:
    """Spread over their totals, so that their names change nothing."""
    codes = np.unique(rows.X[:, j], return_inverse=True)[1]
    order = np.argsort(np.bincount(codes, rows.y), kind="stable")
    is_kept = np.isin(
        codes, order[np.linspace(0, len(order) - 1, _MOST_SERIES).round().astype(int)]
    )
    return rows.rows(is_kept), codes[is_kept]


def _falls(series: Series) -> bool:
    """Whether its forecast, within a third of its span, falls far under its least value."""
    model, y, structure = series.model(), series.working.y, series.structure
    last = kalman.states_of(model, kalman.solved(model, y - series.centre))[-1]
    moves = structure.moves(np.array([0, series.gaps.sum() / 3]))
    change: Floats = moves[1, :, kalman.CARRIED] @ last[1 : structure.passing.stop]
    latest = y[-int(np.ceil(structure.period)) :].min()
    return bool(change < 0 and latest + change < _FAR_UNDER * y.min())
