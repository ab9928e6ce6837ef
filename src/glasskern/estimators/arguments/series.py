"""The argument `series`: the columns that tell series apart, and the timeline that follows."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from glasskern.estimators.arguments.calendar import Calendar
from glasskern.estimators.arguments.columns import read_main_effects
from glasskern.gam.terms.base import Shape
from glasskern.gam.terms.kinds import main_effect
from glasskern.model.record import PredictionRecord
from glasskern.model.timeline import SeriesFeature
from glasskern.rows.series import DatedRows, find_series, series_feature
from glasskern.rows.training import TrainingSet
from glasskern.runtime.warning import warn
from glasskern.tables.frames import as_list, quote_columns


def with_series(
    calendar: Calendar, training: TrainingSet, series: Any, revised: PredictionRecord | None = None
) -> Calendar:
    """With its series and its timeline. A record that is being `revised` keeps its series."""
    if (time := calendar.time) is None:
        return calendar
    schema, batches = training.schema, training.batches
    if revised:
        sources = revised.series_columns
    elif series is None:
        places = [each.column for each in calendar.main_effects if each.tells_series_apart]
        columns = schema.columns
        candidates = [j for j in places if j < len(columns) and not columns[j].is_group]
        if not (sources := find_series(batches, time, candidates, training.n_rows)):
            _warn_of_numbered_series(calendar, training, candidates, ())
    else:
        sources = tuple(schema.position(name, "series") for name in as_list(series))
        if sources:
            _warn_of_numbered_series(calendar, training, sources, sources)
    place = sources[0] if sources else None
    if len(sources) > 1:
        known = (f for f in (revised.derived if revised else ()) if isinstance(f, SeriesFeature))
        feature = next(known, None) or series_feature(batches, schema, sources)
        if feature.name in schema.names:
            raise ValueError(f"Column {feature.name!r} has the name of the series. Rename it.")
        place = len(schema.columns) + len(calendar.features)
        main_effects = [*calendar.main_effects, main_effect(place, feature.column, Shape())]
        calendar = replace(
            calendar, main_effects=main_effects, features=(*calendar.features, feature)
        )
        batches = batches.map(calendar.widened)
    rows = DatedRows(calendar.schema(schema), time, place)
    return replace(calendar, timeline=rows.timeline(batches, tuple(map(str, training.dtypes))))


def _warn_of_numbered_series(
    calendar: Calendar, training: TrainingSet, categories: Sequence[int], named: Sequence[int]
) -> None:
    """Whole numbers are never taken for series, since they may as well be hours or sizes."""
    assert calendar.time is not None
    columns, terms = training.schema.columns, {each.column for each in calendar.main_effects}
    numbers = [j for j, column in enumerate(columns) if column.kind == "number" and j in terms]
    if not numbers:
        return
    found = find_series(training.batches, calendar.time, [*categories, *numbers], training.n_rows)
    if set(found) > set(named):
        names = [columns[j].name for j in found]
        warn(
            f"Rows share their dates, and are told apart by {quote_columns(names)}. They are "
            f"fitted as readings of one series. If they are several, give series={names!r}, or "
            f"--series {shlex.quote(','.join(map(str, names)))}."
        )


def series_of(
    training: TrainingSet, arguments: Mapping[str, Any]
) -> tuple[Calendar, tuple[int, ...]]:
    """Without a fit: a calendar of no cycles, and the places of the series' columns."""
    time = training.schema.position(arguments["time"], "time")
    if training.schema.columns[time].kind != "date":
        raise ValueError(f"time names column {arguments['time']!r}, which must hold dates.")
    main_effects = read_main_effects(training.schema, arguments.get("shapes"))
    calendar = with_series(Calendar(main_effects, time=time), training, arguments["series"])
    joined = (each.sources for each in calendar.features if isinstance(each, SeriesFeature))
    return calendar, next(joined, () if calendar.series is None else (calendar.series,))
