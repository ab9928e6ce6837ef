"""The argument `series`: the columns that tell series apart, and the timeline that follows."""

from collections.abc import Mapping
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
from glasskern.tables.frames import as_list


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
        sources = find_series(batches, time, candidates, training.n_rows)
    else:
        sources = tuple(schema.position(name, "series") for name in as_list(series))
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
