"""What `fit`, `discretize` and `refit` tell about a table and a model."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from glasskern.cli.messages import say, say_rows, say_table
from glasskern.cli.reading.lifetimes import LifetimeTarget
from glasskern.cli.reading.targets import Target
from glasskern.describing import wording
from glasskern.describing.findings import event_lines, latest_slope
from glasskern.describing.models import family_lines
from glasskern.describing.sums import strata_name
from glasskern.describing.timing import calendar_features, holiday_feature
from glasskern.estimators.base import fitted_record
from glasskern.functions.axes import NumberAxis
from glasskern.model.certificate import Certificate
from glasskern.model.features import TIME, YEAR
from glasskern.model.reading.future import needed_ahead
from glasskern.model.reading.regression import has_hurdle
from glasskern.runtime.words import counted, listed
from glasskern.tables.causes import cause_numbers
from glasskern.tables.cells import from_seconds
from glasskern.tables.dates import DAY
from glasskern.tables.frames import as_list, is_dask, quote_columns
from glasskern.tables.frequency import Frequency
from glasskern.tables.schema import Column
from glasskern.validation.family_advice import family_advice
from glasskern.validation.folds import Rows
from glasskern.validation.held_out import HeldOut
from glasskern.validation.scorers import scorer_of

# So many of each keep the summary to about a screen. The report has them all.
_TOP_TERMS, _TOP_EVENTS, _LEVELS_SHOWN, _CLASSES_SHOWN = 10, 5, 4, 10
# The steps of the suggested forecast: a year of months.
_STEPS = 12
# The mean's terms need a name only beside a hurdle.
_PREDICTORS = {
    "mean": " of the log size, if it is not 0",
    "dispersion": " of the log dispersion",
    "zero": " of the log-odds of 0",
}


def say_task(model: Any, target: Target | None, rows: Rows) -> None:
    """The target, the family, and the columns that play a role."""
    if target:
        say()
        say(f"Task: {target.task} of {target.column.name!r}, with {type(model).__name__}")
        y = None if is_dask(rows.y) else rows.y  # Counting would take a pass.
        if isinstance(target, LifetimeTarget):
            _say_lifetimes(model, target, y)
        elif target.classes:
            _say_classes(target, y)
    family = model.get_params().get("family", "")
    is_chosen = family == "auto" or (family is None and model.time is not None)
    for line in family_lines(fitted_record(model), is_chosen):
        say(line)
    if model.get_params().get("power") == "auto":
        say(f"Power: {model.power_:.3g}, estimated")
    for role in ("exposure", "offset", "groups"):
        if (name := getattr(model, role, None)) is not None:
            is_trials = role == "exposure" and model.family_ == "binomial"
            title = "Trials" if is_trials else role.capitalize()
            say(f"{title}: {', '.join(map(repr, as_list(name)))}")
    if rows.weights is not None:
        say(f"Weights: {rows.weights.name!r}, in fitting and in scoring")
    if "time" in model.get_params():
        _say_dates(model)
        _say_shared_dates(fitted_record(model), rows.X)


def say_terms(model: Any) -> None:
    record: Any = fitted_record(model)
    readable = record.head.readable if record.as_prediction() else {}
    if not (readable or scorer_of(record).is_sum_of_terms):
        return
    for predictor in readable or ["mean"]:
        terms = model.summary(predictor=predictor)
        lines = [
            (str(term), f"{row['importance']:.4g}", "" if row["shape"] == "free" else row["shape"])
            for term, row in terms.head(_TOP_TERMS).iterrows()
        ]
        if record.causes:
            whose = f" of the log hazard of cause {predictor}"
        else:
            whose = _PREDICTORS[predictor] if predictor != "mean" or has_hurdle(record) else ""
        say_table(f"Top terms{whose}, by the standard deviation of their effect:", lines)
        if random := list(terms["standard_deviation"].dropna().items()):
            title = f"Random effects{whose}, with their standard deviations between groups:"
            say_table(title, [(str(term), f"{each:.4g}") for term, each in random])


def say_advice(held_out: HeldOut) -> None:
    """Where another family would clearly fit better, by the flags that give it."""
    if advice := family_advice(held_out.scorer.record, held_out.rows):
        given = advice.arguments.items()
        flags = " ".join(f"--{name}" if v is True else f"--{name} {v}" for name, v in given)
        say()
        say(f"{flags or '--model quantiles'} would clearly fit those rows better: {advice.reason}.")


def say_bins(model: Any) -> None:
    record: Any = fitted_record(model)
    lines = []
    for term in record.predictors[0].terms:
        axis, column = term.profile.axes[0], record.features[term.features[0]]
        if len(term.features) > 1 or column.name == TIME:
            continue
        if isinstance(axis, NumberAxis) and axis.stepped:
            starts = axis.knots[:-1] if axis.period else axis.knots  # A cycle ends where it began.
            edges = ", ".join(_shown(edge, column) for edge in starts[1:])
            lines.append((str(column.name), counted(len(starts), "band"), edges))
    say("Bands, and the edges between them; a value on an edge is in the band above:")
    say_rows(lines)
    for column in (each for each in record.schema.columns if each.merged):
        say(f"Groups of {column.name}:")
        say_rows([(column.group_names[group[0]], ", ".join(group)) for group in column.merged])


def say_certificate(certificate: Certificate) -> None:
    outcome = "converged" if certificate.converged else "stopped short"
    gap = "" if certificate.gap is None else f", at most {certificate.gap:.2g} above the optimum"
    say()
    say(
        f"Certificate: {outcome} after {counted(certificate.iterations, 'step')}; "
        f"objective {certificate.objective:.6g}{gap}"
    )


def say_how_to_forecast(model: Any, path: Path, data: Path | None, unlabelled: Any) -> None:
    record = fitted_record(model).as_prediction()
    if record and record.timeline and record.timeline.frequency:
        files = shlex.join(str(each) for each in (path, data) if each)
        plot = "" if record.classes else " --plot forecast.png"
        needed = [record.schema.names[j] for j in needed_ahead(record)]
        steps = min(_steps_given(record, unlabelled) or _STEPS, _STEPS) if needed else _STEPS
        say(f"To forecast: glasskern forecast {files} --steps {steps}{plot}")
        if needed:
            say(f"For each step, that needs a row with {quote_columns(needed)} and no target.")


def _steps_given(record: Any, unlabelled: Any) -> int:
    """The fewest future dates that a series has, of those that have any."""
    if unlabelled is None:
        return 0
    time = record.schema.columns[record.time]
    dates = time.encode(unlabelled[time.name])
    future = unlabelled[dates > record.timeline.last_dates.max()]
    if not (len(future) and (names := [record.schema.names[j] for j in record.series_columns])):
        return int(future[time.name].nunique())
    return int(future.groupby(names, dropna=False, observed=True)[time.name].nunique().min())


def _say_shared_dates(record: Any, X: Any) -> None:
    if record.time is None or record.classes or is_dask(X):  # Counting would take a pass.
        return
    keys = X[[record.schema.names[j] for j in (*record.series_columns, record.time)]]
    if count := int(keys[keys.iloc[:, -1].notna()].duplicated(keep=False).sum()):
        shared = "series and date" if record.series_columns else "date"
        say(
            f"{count:,} rows share their {shared} with another, so a forecast is the mean of a "
            "row, and not the date's total. For totals, add up each date's rows first."
        )


def _step(frequency: Frequency) -> str:
    if frequency.months:
        years, months = divmod(frequency.months, 12)
        return counted(frequency.months, "month") if months else counted(years, "year")
    if frequency.days:
        return f"days {', '.join(map(str, frequency.days))} of each month"
    skips = ", without the times of the week that training skips" * bool(len(frequency.open_times))
    days, rest = divmod(frequency.seconds, DAY)
    return (wording.elapsed(frequency.seconds, True) if rest else counted(int(days), "day")) + skips


def _say_dates(model: Any) -> None:
    """The trend, the cycles, and the clock that those follow."""
    record: Any = fitted_record(model)
    if record.time is not None:
        say(f"Time: {record.schema.names[record.time]!r}")
        if timeline := record.timeline:
            if timeline.frequency:
                say(f"Step: {_step(timeline.frequency)}")
            if names := [repr(record.schema.names[j]) for j in record.series_columns]:
                say(f"Series: {len(timeline.codes):,}, by {', '.join(names)}")
        say(f"Trend: {_trend(record)}")
    for j, column in enumerate(record.schema.columns):
        if own := [each.cycle for each in calendar_features(record).values() if each.source == j]:
            zone = column.shown_zone
            clock = f", by the clock of {zone}" if zone else ""
            clock += ", which has the same offsets from UTC" if column.clock else ""
            say(f"Cycles of {column.name!r}: {', '.join(own)}{clock}")
        elif j == record.time:
            say(f"Cycles of {column.name!r}: none")
    if holidays := holiday_feature(record):
        say(f"Holidays: {listed(holidays.levels[1:])}")
    if record.time is not None and record.has_states:
        _say_events(record)
    dates = [str(column.name) for column in record.schema.columns if column.kind == "date"]
    if dates and record.time is None:
        say(
            f"{dates[0]!r} holds dates. To forecast, with a trend, cycles and a score on the "
            f"latest rows, give --time {shlex.quote(dates[0])}."
        )


def _say_events(record: Any) -> None:
    lines, count = event_lines(record, _TOP_EVENTS)
    some = f", of which these are the {len(lines)} largest" * (len(lines) < count)
    say(f"Breaks and outliers: {count:,}{some}" if count else "Breaks and outliers: none")
    if lines:
        say_rows(lines)


def _trend(record: Any) -> str:
    if slope := latest_slope(record):
        return f"its latest slope is {slope}"
    terms = [t for each in record.predictors for t in each.terms if record.time in t.features]
    curves = [term.function for term in terms if len(term.features) == 1]
    slopes = [np.diff(curve(curve.knots[-1] + np.array([0, YEAR])))[0] for curve in curves]
    if len(terms) == len(slopes) and not any(slopes):
        return "stays level past the last date"
    if len(record.predictors) > 1:
        return "carries on past the last date"
    varying = ", and by a slope for each series" if len(terms) > 1 else ""
    return f"carries on past the last date, by {slopes[0]:+.3g} a year on the link scale{varying}"


def _say_lifetimes(model: Any, target: LifetimeTarget, y: Any) -> None:
    record: Any = fitted_record(model)
    event = target.event.name
    if record.causes:
        shown, whole = [repr(cause) for cause in record.causes], ""
        if y is not None:
            numbers = cause_numbers(y[event], record.causes)
            shown = [f"{cause} in {np.sum(numbers == k):,}" for k, cause in enumerate(shown, 1)]
            whole = f" of {counted(len(y), 'row')}"
        say(f"Causes in {event!r}: {', '.join(shown)}{whole}")
    else:
        count = "" if y is None else f", in {int(y[event].sum()):,} of {counted(len(y), 'row')}"
        say(f"Event: {event!r}{count}")
    for name in record.part_names:
        if strata := strata_name(record.part(name)):
            whose = f" of cause {name}" * bool(record.causes)
            found = ", since the data demand them" * (model.strata is None)
            say(f"Strata{whose}: {strata!r}, whose levels have their own baselines{found}")
    if target.entry:
        say(f"Entry: {target.entry.name!r}")
    is_span = target.column.kind == "duration"
    horizon = model.horizon_ if is_span else f"{model.horizon_:.6g}"
    whose = " of any cause" * bool(record.causes)
    say(f"Horizon: {horizon}; a prediction is the cumulative hazard{whose} up to then")


def _say_classes(target: Target, y: Any) -> None:
    classes, counts = target.classes, None if y is None else y.value_counts()
    if len(classes) == 2:
        other, positive = target.column.levels
        count = "" if y is None else f", in {(y == classes[1]).sum():,} of {counted(len(y), 'row')}"
        say(f"Positive class: {positive!r}{count} (the other is {other!r})")
    elif target.is_ordered:  # All of them, since a wrong order would go unnoticed otherwise.
        shown = [repr(c) if counts is None else f"{c!r} in {counts.get(c, 0):,}" for c in classes]
        say(f"{len(shown):,} ordered classes, from the lowest: {', '.join(shown)}")
    elif counts is not None:
        shown = [f"{name!r} in {count:,}" for name, count in counts.head(_CLASSES_SHOWN).items()]
        rest = ", ..." if len(counts) > _CLASSES_SHOWN else ""
        say(f"{len(counts):,} classes, in {counted(len(y), 'row')}: {', '.join(shown)}{rest}")


def column_row(column: Column, cells: Any) -> tuple[str, str, str, str]:
    values = column.encode(cells)
    present = values[~np.isnan(values)]
    if column.has_levels:
        between = " < " if column.ordered else ", "
        shown = between.join(repr(level[:24]) for level in column.levels[:_LEVELS_SHOWN])
        rest = len(column.levels[_LEVELS_SHOWN:]) + column.pooled
        held = f"{shown} and {rest:,} more" if rest else shown
        held = held if shown else f"{rest:,} rare levels, pooled"
    elif len(present):
        held = " to ".join(_shown(end, column) for end in (present.min(), present.max()))
        held += " UTC" if column.zone else ""
    else:
        held = "empty"
    n_missing = len(values) - len(present)
    return str(column.name), column.kind, held, f"{n_missing:,} missing" if n_missing else ""


def _shown(value: float, column: Column) -> str:
    if column.kind == "number":
        return f"{value:.8g}"
    return str(from_seconds(value, column.kind)).removesuffix(" 00:00:00")
