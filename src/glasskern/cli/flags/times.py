"""`--times`, with which `predict` and `export` add the survival to each time."""

from collections.abc import Sequence
from typing import Any

from glasskern.cli.inputs.lifetime_target import saved_lifetimes
from glasskern.cli.messages import note
from glasskern.estimators.base import fitted_record
from glasskern.tables.cells import from_seconds
from glasskern.tables.lifetimes import read_times

# So many times the last event's time is more often a mistake of unit than a question.
_FAR = 2


def parse_times(given: Sequence[str], model: object) -> list[str] | None:
    """The times as they were written, once the model is known to take them."""
    if not given:
        return None
    columns = saved_lifetimes(fitted_record(model))
    if columns is None:
        raise ValueError(
            f"--times is for a model that was fitted with --event, and {type(model).__name__} is "
            "not one."
        )
    times = [time.strip() for each in given for time in each.split(",")]
    values, last = read_times(times, columns.is_span, "--times"), _last_event(model)
    if far := [time for time, value in zip(times, values, strict=True) if value > _FAR * last]:
        shown = from_seconds(last, "duration") if columns.is_span else f"{last:.6g}"
        note(
            f"Warning: --times {', '.join(far)} is far beyond the last event in training, at "
            f"{shown}. Check the unit. From there on, the last hazard is assumed to hold."
        )
    return times


def _last_event(model: object) -> float:
    """There the baseline hazard has its last knot."""
    record: Any = fitted_record(model)
    baseline = record.predictors[0].term((len(record.schema.columns),))
    return float(baseline.function.knots[-1])
