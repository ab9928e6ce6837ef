"""A series and its forecast, with the end of training marked."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from glasskern.describing import wording
from glasskern.describing.models import interval_name, middle_name
from glasskern.describing.sums import target_name
from glasskern.describing.timing import Timing, calendar_features, timing_of
from glasskern.metrics.metrics import Predictions
from glasskern.model.features import YEAR
from glasskern.model.reading.regression import is_huber
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.axes import coordinates, mark_future, values_across
from glasskern.reporting.drawing.canvas import (
    CLASSES,
    INK,
    MARGIN,
    TITLE,
    Box,
    Canvas,
    PageCanvas,
    make_readable,
)
from glasskern.reporting.drawing.readouts import Readout, Readouts
from glasskern.reporting.sections.columns import typical_values
from glasskern.reporting.sections.fans import SHADES, quantiles_at
from glasskern.reporting.sections.typical_rows import (
    MOST_POINTS,
    in_whole_periods,
    periods,
    rows_along,
    usual_moments,
)
from glasskern.reporting.terms.cards import Picture
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.dates import DAY
from glasskern.validation.comparisons import Outcome
from glasskern.validation.scorers import mean_outcome, scorer_of
from glasskern.validation.validation import HeldOutRows

_MOST_SERIES = 4
# A close-up reaches so far each way, by the shortest cycle: enough to see it come round.
_REACH = {"day": 7 * DAY, "week": 56 * DAY, "month": YEAR / 2, "year": 2 * YEAR}
# A share of fewer rows is mostly noise.
_ROWS_PER_SHARE, _FEWEST_SHARES = 20, 12
_HEIGHT, _CARD_WIDTH = 2.6, 4.4  # In inches.
# A line breaks where the rows pause for this many of their usual steps.
_PAUSE = 20


@dataclass(frozen=True)
class Interval:
    """A prediction interval."""

    name: str
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class SeriesView:
    """`predicted` and any `actual` are lines × points. `remark` says what a point stands for."""

    title: str
    remark: str
    timing: Timing
    x: Floats
    names: tuple[str, ...]
    predicted: Floats
    actual: Floats | None
    interval: Interval | None
    is_share: bool


def series_views(record: PredictionRecord, given: Batch | None = None) -> list[SeriesView]:
    """The whole span of each series, and any close-up. Without rows, at typical values."""
    if record.time is None:
        return []
    timing, views = timing_of(record, record.time), []
    for name, batch in _series(record, record.time, given).items():
        moments, found = batch.X[:, record.time], _forecast(record, batch)
        for part, rows in _spans(record, timing, moments).items():
            if given is None:
                rows[rows.copy()] = in_whole_periods(moments[rows], timing)
            title = f"{name}: {part}" if name else part.capitalize()
            views.append(_view(title, timing, moments, *found, rows, has_actual=given is not None))
    return views


def add_series(canvas: Canvas, record: PredictionRecord) -> None:
    """Above all that the figure holds, if the model has a time."""
    if not (views := series_views(record)):
        return
    width, height = canvas.get_figwidth(), _HEIGHT + TITLE
    across = min(len(views), 2 if width > 7 else 1)
    canvas.grow(math.ceil(len(views) / across) * height)
    top, wide = canvas.get_figheight(), (width - MARGIN) / across
    for place, view in enumerate(views):
        row, column = divmod(place, across)
        cell = Box(column * wide, top - (row + 1) * height, wide, height)
        box = canvas.heading(cell.inset(left=MARGIN, right=MARGIN / 2), view.title, view.remark)
        _draw_series(canvas, box, view)
    held = ", at typical values" * (len(record.schema.columns) > 1)
    legend = [(wording.one_line(name, 30), colour) for name, colour in _key(views[0])]
    canvas.caption(f"The fitted series and its forecast{held}", legend=legend)


def series_sections(record: PredictionRecord, test: HeldOutRows | None) -> list[dict[str, Any]]:
    """The test rows beside their forecast, and the model's own unless that is the same one."""
    shown: list[tuple[PredictionRecord, Batch | None]] = []
    if test and test.batch:
        shown.append((test.scorer.record, test.batch))
    if not shown or (test and test.second_fit):
        shown.append((record, None))
    return [_section(own, views) for own, rows in shown if (views := series_views(own, rows))]


def _section(record: PredictionRecord, views: list[SeriesView]) -> dict[str, Any]:
    assert record.time is not None
    first, names, j = views[0], record.schema.names, _series_column(record)
    timing, name = first.timing, "forecast" if first.actual is None else "backtest"
    pictures = []
    for k, view in enumerate(views):
        canvas = PageCanvas(_CARD_WIDTH + MARGIN, _HEIGHT + MARGIN)
        _draw_series(canvas, Box(0, 0, _CARD_WIDTH, _HEIGHT), view)
        label = f"The series and its forecast. {view.title}"
        caption = wording.phrases(view.title, view.remark)
        pictures.append(Picture(f"{name}-{k}", label, canvas, caption, _key(view)))
    return {
        "id": name,
        "time": wording.title(names[record.time]),
        "column": None if j is None else wording.title(names[j]),
        "last": wording.phrases(timing.label(timing.last), timing.note),
        "held": typical_values(record, left_out=(record.time, j)),
        "has_actual": first.actual is not None,
        "has_classes": len(first.names) > 1,
        "has_mean_interval": any(view.interval and view.remark for view in views),
        "pictures": pictures,
    }


def _series_column(record: PredictionRecord) -> int | None:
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
    if (j := _series_column(record)) is None:
        return {"": batch.rows(is_shown)} if is_shown.any() else {}
    column, summary = record.schema.columns[j], record.summaries[j]
    names = [*column.levels, "(other)", "(missing)"]
    codes = np.nan_to_num(batch.X[:, j], nan=len(names) - 1).astype(np.intp)
    sizes = summary.shares if given is None and summary else np.bincount(codes, is_shown)
    series = {}
    for k in np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SERIES]):
        if sizes[k]:
            own = batch.rows(is_shown if given is None else is_shown & (codes == k))
            if given is None:
                own.X[:, j] = k
            series[f"{wording.title(column.name)} {wording.printable(names[k])}"] = own
    return series


def _typical_rows(record: PredictionRecord, time: int) -> Batch:
    X = rows_along(record, time, usual_moments(record, time))
    for role, j in record.roles.items():
        X[:, j] = role == "exposure"
    return Batch(X, np.zeros(len(X)), np.ones(len(X)))


def _spans(record: PredictionRecord, timing: Timing, moments: Floats) -> dict[str, np.ndarray]:
    """The rows of each picture. A close-up is where the rows come nearest the end of training."""
    spans = {"the whole span": np.ones(len(moments), bool)}
    cycles = [each for each in calendar_features(record).values() if each.source == record.time]
    reach = min((_REACH[each.cycle] for each in cycles), default=np.inf)
    if np.ptp(moments) > 4 * reach:
        nearest = moments[np.abs(moments - timing.last).argmin()]
        start = np.clip(nearest - reach, moments.min(), moments.max() - 2 * reach)
        spans["close up"] = (start <= moments) & (moments <= start + 2 * reach)
    return spans


def _forecast(record: PredictionRecord, batch: Batch) -> tuple[list[Outcome], Interval | None]:
    """For each row: a line's outcome and its prediction, and any prediction interval."""
    if is_huber(record):  # A series shows its outliers as they are.
        return [mean_outcome(Predictions(record, batch))], None
    if (scorer := scorer_of(record)).is_sum_of_terms:
        return scorer.leading(scorer.outcomes(batch)), None
    lines, name = quantiles_at(record, batch.X), f"{middle_name(record)} {target_name(record)}"
    widest = Interval(f"{interval_name(record)} band", lines[min(lines)], lines[max(lines)])
    middle = Outcome(name, False, batch.y, lines[0.5], batch.weights)
    return [middle], widest if len(lines) > 1 else None


def _view(
    title: str,
    timing: Timing,
    moments: Floats,
    outcomes: list[Outcome],
    interval: Interval | None,
    rows: np.ndarray,
    has_actual: bool,
) -> SeriesView:
    first, most = outcomes[0], MOST_POINTS
    if first.is_share and has_actual:
        most = int(np.clip(rows.sum() // _ROWS_PER_SHARE, _FEWEST_SHARES, most))
    groups, weights = periods(moments[rows], timing, most), first.weights[rows]

    def mean(values: Floats | float) -> Floats:
        return groups.means(np.broadcast_to(values, rows.shape)[rows], weights)

    remark = "means of the rows at each date" if len(groups.middles) < rows.sum() else ""
    exposure = mean(first.exposure)
    actual = np.array([mean(each.actual) for each in outcomes]) / exposure
    return SeriesView(
        title=title,
        remark=f"means over {groups.length}" if groups.length else remark,
        timing=timing,
        x=groups.middles,
        names=tuple(each.name for each in outcomes),
        predicted=np.array([mean(each.expected) for each in outcomes]) / exposure,
        actual=actual if has_actual else None,
        interval=interval and Interval(interval.name, mean(interval.lower), mean(interval.upper)),
        is_share=first.is_share,
    )


def _key(view: SeriesView) -> list[tuple[str, str]]:
    """The words and the colour of each line and interval."""
    key = list(zip(view.names, CLASSES, strict=False))
    if len(key) == 1:
        key = [(f"predicted {view.names[0]}", CLASSES[0])]
        if view.actual is not None:
            key.append(("actual", INK))
    return [*key, (view.interval.name, SHADES[1])] if view.interval else key


def _draw_series(canvas: Canvas, box: Box, view: SeriesView) -> None:
    axes = canvas.axes_in(box.inset(left=0.6, bottom=0.42), view.title)
    steps, last = np.diff(view.x), view.timing.last
    usual = np.median(steps) if len(steps) else 0.0
    pauses: Ints = np.flatnonzero(steps > _PAUSE * usual) + 1

    def broken(values: Floats) -> Floats:
        return np.insert(values, pauses, np.nan)

    x, marker = broken(coordinates(view.x, "date")), "o" if len(view.x) == 1 else ""
    if interval := view.interval:
        lower, upper = broken(interval.lower), broken(interval.upper)
        axes.fill_between(x, lower, upper, color=SHADES[0], linewidth=0)
    for k, (line, colour) in enumerate(zip(view.predicted, CLASSES, strict=False)):
        axes.plot(x, broken(line), color=colour, linewidth=1.3, marker=marker, zorder=3)
        if view.actual is not None:
            colour, width = (INK, 0.5) if len(view.names) == 1 else (colour, 0)
            axes.plot(x, broken(view.actual[k]), ".-", color=colour, lw=width, ms=3 - 3 * width)
    ends = view.x[[0, -1]] if len(steps) else view.x + np.array([-1, 1]) * DAY
    if ends[0] - np.ptp(ends) <= last <= ends[1] + np.ptp(ends):
        ends = np.array([min(ends[0], last), max(ends[1], last)])
    values_across(axes, ends, "date", box.width, has_margin=False, timing=view.timing)
    axes.set_xlim(*coordinates(ends + np.array([-0.02, 0.02]) * np.ptp(ends), "date"))
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.08 * (high - low))
    mark_future(axes, view.timing, "forecast")
    if view.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    make_readable(axes, _readouts, view)


def _readouts(view: SeriesView) -> Readouts:
    digits = wording.digits_for(view.predicted)

    def texts(line: Floats) -> list[str]:
        return [wording.percent(v) if view.is_share else wording.number(v, digits) for v in line]

    lines = {}
    for k, name in enumerate(view.names):
        lines[f"predicted {name}"] = texts(view.predicted[k])
        if view.actual is not None:
            lines[f"actual {name}"] = texts(view.actual[k])
    if interval := view.interval:
        ends = zip(texts(interval.lower), texts(interval.upper), strict=True)
        lines[interval.name] = [f"{low} to {high}" for low, high in ends]
    readouts = []
    for k, x in enumerate(coordinates(view.x, "date")):
        points = [(x, height) for height in view.predicted[:, k]]
        label = view.timing.label(round(view.x[k]))
        readouts.append(Readout(points, label, [line[k] for line in lines.values()]))
    return Readouts(readouts, list(lines))
