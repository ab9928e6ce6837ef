"""What the pictures of a series and its forecast show, worked out without a plotting library."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glasskern.model.features import YEAR
from glasskern.model.record import PredictionRecord
from glasskern.reporting import wording
from glasskern.reporting.dials import Dial, calendar_features, dial_of
from glasskern.reporting.views.fans import Band
from glasskern.reporting.views.periods import (
    MOST_POINTS,
    in_whole_periods,
    periods,
    usual_moments,
)
from glasskern.reporting.views.slices import rows_along
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.tables.dates import DAY
from glasskern.validation.comparisons import Outcome

_MOST_SERIES = 4
# A close-up reaches so far each way, by the shortest cycle: enough to see it come round.
_REACH = {"day": 7 * DAY, "week": 56 * DAY, "year": 2 * YEAR}
# A share of fewer rows is mostly noise.
_ROWS_PER_SHARE, _FEWEST_SHARES = 20, 12


class Forecast(NamedTuple):
    """For each row: a line's outcome and its prediction, and any band around that."""

    outcomes: list[Outcome]
    band: Band | None = None


@dataclass(frozen=True)
class SeriesView:
    """`predicted` and any `actual` are lines × points. `remark` says what a point stands for."""

    title: str
    remark: str
    dial: Dial
    x: Floats
    names: tuple[str, ...]
    predicted: Floats
    actual: Floats | None
    band: Band | None
    is_share: bool


def series_views(
    record: PredictionRecord, forecast: Callable[[Batch], Forecast], given: Batch | None = None
) -> list[SeriesView]:
    """The whole span of each series, and any close-up. Without rows, at typical values."""
    assert record.time is not None
    dial, views = dial_of(record, record.time), []
    for name, batch in _series(record, record.time, given).items():
        moments, found = batch.X[:, record.time], forecast(batch)
        for part, rows in _stretches(record, dial, moments).items():
            if given is None:
                rows[rows.copy()] = in_whole_periods(moments[rows], dial)
            title = f"{name}: {part}" if name else part.capitalize()
            views.append(_view(title, dial, moments, found, rows, has_actual=given is not None))
    return views


def series_column(record: PredictionRecord) -> int | None:
    """The category whose pair with the trend matters most."""
    pairs = [
        (term.profile.importance, j)
        for predictor in record.predictors
        for term in predictor.terms
        if term.profile and len(term.key) == 2 and record.time in term.key
        for j in term.key
        if record.features[j].has_levels
    ]
    return max(pairs)[1] if pairs else None


def _series(record: PredictionRecord, time: int, given: Batch | None) -> dict[str, Batch]:
    """The rows of the commonest levels that tell series apart, or else all as one."""
    batch = _typical_rows(record, time) if given is None else given
    is_shown = ~np.isnan(batch.X[:, time]) & (batch.weights > 0)
    if (j := series_column(record)) is None:
        return {"": _rows(batch, is_shown)} if is_shown.any() else {}
    column, summary = record.schema.columns[j], record.summaries[j]
    names = [*column.levels, "(other)", "(missing)"]
    codes = np.nan_to_num(batch.X[:, j], nan=len(names) - 1).astype(np.intp)
    sizes = summary.shares if given is None and summary else np.bincount(codes, is_shown)
    series = {}
    for k in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SERIES]):
        if sizes[k]:
            own = _rows(batch, is_shown if given is None else is_shown & (codes == k))
            if given is None:
                own.X[:, j] = k
            series[f"{wording.title(column.name)} {wording.printable(names[k])}"] = own
    return series


def _typical_rows(record: PredictionRecord, time: int) -> Batch:
    X = rows_along(record, time, usual_moments(record, time))
    for role, j in record.roles.items():
        X[:, j] = role == "exposure"
    return Batch(X, np.zeros(len(X)), np.ones(len(X)))


def _rows(batch: Batch, chosen: np.ndarray) -> Batch:
    return Batch(batch.X[chosen], batch.y[chosen], batch.weights[chosen])


def _stretches(record: PredictionRecord, dial: Dial, moments: Floats) -> dict[str, np.ndarray]:
    """The rows of each picture. A close-up is where the rows come nearest the end of training."""
    stretches = {"the whole span": np.ones(len(moments), bool)}
    cycles = [each for each in calendar_features(record).values() if each.source == record.time]
    reach = min((_REACH[each.cycle] for each in cycles), default=np.inf)
    if np.ptp(moments) > 4 * reach:
        nearest = moments[np.abs(moments - dial.last).argmin()]
        start = np.clip(nearest - reach, moments.min(), moments.max() - 2 * reach)
        stretches["close up"] = (start <= moments) & (moments <= start + 2 * reach)
    return stretches


def _view(
    title: str, dial: Dial, moments: Floats, found: Forecast, rows: np.ndarray, has_actual: bool
) -> SeriesView:
    first, most = found.outcomes[0], MOST_POINTS
    if first.is_share and has_actual:
        most = int(np.clip(rows.sum() // _ROWS_PER_SHARE, _FEWEST_SHARES, most))
    groups, weights = periods(moments[rows], dial, most), first.weights[rows]

    def mean(values: Floats | float) -> Floats:
        return groups.means(np.broadcast_to(values, rows.shape)[rows], weights)

    remark = "means of the rows at each date" if len(groups.middles) < rows.sum() else ""
    band, exposure = found.band, mean(first.exposure)
    return SeriesView(
        title=title,
        remark=f"means over {groups.length}" if groups.length else remark,
        dial=dial,
        x=groups.middles,
        names=tuple(each.name for each in found.outcomes),
        predicted=np.array([mean(each.expected) for each in found.outcomes]) / exposure,
        actual=np.array([mean(o.actual) for o in found.outcomes]) / exposure
        if has_actual
        else None,
        band=band and Band(band.name, mean(band.lower), mean(band.upper)),
        is_share=first.is_share,
    )
