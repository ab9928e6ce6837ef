"""The picture of a forecast: each series' recent past, and then its next steps."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glasskern.describing import wording
from glasskern.describing.sums import target_name
from glasskern.describing.timing import timing_of
from glasskern.model.reading.future import needed_ahead, remembered, timeline_of
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.canvas import CLASSES, INK, MARGIN, Box, Canvas, styled
from glasskern.reporting.sections.fans import SHADES
from glasskern.reporting.sections.series import marked_events
from glasskern.reporting.sections.series_picture import (
    Interval,
    SeriesView,
    draw_series,
    event_key,
)
from glasskern.reporting.sections.typical_rows import series_rows
from glasskern.runtime.values import Floats
from glasskern.runtime.writing import replacing
from glasskern.validation.folds import Rows

_MOST_SERIES = 12
# The past that is shown is so many times as long as the forecast, and shows a year of months twice.
_PAST, _LEAST_PAST = 3, 24
_WIDTH, _HEIGHT, _LONE_HEIGHT = 10.0, 2.6, 4.0  # In inches.


def write_forecast(
    path: Path, record: PredictionRecord, forecast: Any, past: Rows | None, steps: int, level: float
) -> None:
    with styled(), replacing(path) as file:
        figure = forecast_figure(record, forecast, past, steps, level)
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def forecast_figure(
    record: PredictionRecord, forecast: Any, past: Rows | None, steps: int, level: float
) -> Canvas:
    """Of the largest series. Without `past` rows that have dates and series, the fit stands in."""
    keys = list(forecast.columns[:-3])
    past = past if past and set(keys) <= set(past.X.columns) else None
    sizes = forecast["prediction"].abs().to_numpy().reshape(-1, steps).mean(axis=1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_SERIES])
    across, height = (1, _LONE_HEIGHT) if len(shown) == 1 else (2, _HEIGHT)
    canvas = Canvas(figsize=(_WIDTH, math.ceil(len(shown) / across) * height))
    wide, top = (_WIDTH - MARGIN) / across, canvas.get_figheight()
    views = [_view(record, forecast[k * steps : (k + 1) * steps], past) for k in shown]
    for place, view in enumerate(views):
        row, column = divmod(place, across)
        box = Box(column * wide, top - (row + 1) * height, wide, height).inset(left=MARGIN)
        draw_series(canvas, canvas.heading(box, view.title) if view.title else box, view)
    legend = [("actual", INK)] if past else []
    legend += [("forecast" if past else "fit and forecast", CLASSES[0])]
    if forecast["lower"].notna().any():
        legend += [(f"{wording.level_name(level)} prediction interval", SHADES[1])]
    notes = []
    if len(shown) < len(sizes):
        notes.append(f"These are the {len(shown)} largest of {len(sizes):,} series.")
    if not past and needed_ahead(record):
        notes.append("The fitted past holds the other columns at their typical values.")
    canvas.caption(f"The forecast of {target_name(record)}", notes, legend + event_key(views))
    return canvas


def _view(record: PredictionRecord, rows: Any, past: Rows | None) -> SeriesView:
    timeline, frequency = timeline_of(record)
    assert record.time is not None
    time, timing = record.schema.columns[record.time], timing_of(record, record.time)
    dates, own = time.encode(rows[time.name]), _codes(record, rows[:1])
    known = np.array([remembered(record)[j] for j in record.series_columns]).T
    places = np.flatnonzero(_are_equal(known.reshape(len(timeline.codes), -1), own))
    last = timeline.last_dates[places[0]] if len(places) else timeline.last_dates.max()
    before = frequency.at(np.array([last]), np.arange(-max(_PAST * len(rows), _LEAST_PAST), 1))[0]
    lines = rows[["prediction", "lower", "upper"]].set_axis(dates)
    if past:
        is_own = _are_equal(_codes(record, past.X), own) & bool(len(places))
        actual = past.y[is_own].groupby(time.encode(past.X[time.name])[is_own]).mean()
        lines = lines.join(actual.loc[before[0] : dates[-1]].rename("actual"), how="outer")
    elif len(places) and timing.span:
        before = before[before >= timing.span[0]]
        fitted = record.outputs(series_rows(record, places[0], before))["prediction"]
        lines = pd.concat([pd.DataFrame({"prediction": fitted}, before), lines])
    cells = rows.iloc[:1, :-4].astype(object).iloc[0]
    names = [f"{name} {'(missing)' if pd.isna(cell) else cell}" for name, cell in cells.items()]
    return SeriesView(
        title=", ".join(names),
        remark="",
        timing=replace(timing, span=(lines.index[0], last)),
        x=lines.index.to_numpy(),
        names=(target_name(record),),
        predicted=lines[["prediction"]].to_numpy().T,
        actual=lines[["actual"]].to_numpy().T if past else None,
        interval=Interval("", lines["lower"].to_numpy(), lines["upper"].to_numpy()),
        is_share=False,
        events=marked_events(record, places[0], lines.index.to_numpy()) if len(places) else (),
    )


def _codes(record: PredictionRecord, rows: Any) -> Floats:
    """Rows × the columns of the series."""
    columns = [record.schema.columns[j] for j in record.series_columns]
    return np.array([each.encode(rows[each.name]) for each in columns]).T.reshape(len(rows), -1)


def _are_equal(codes: Floats, own: Floats) -> Any:
    return (np.nan_to_num(codes, nan=-1) == np.nan_to_num(own, nan=-1)).all(axis=1)
