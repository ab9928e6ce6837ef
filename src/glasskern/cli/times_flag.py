"""`--times`, with which `predict` and `export` add the survival to each time."""

from collections.abc import Sequence

from glasskern.cli.inputs.lifetime_target import saved_lifetimes
from glasskern.estimators.base import fitted_record
from glasskern.tables.lifetimes import read_times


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
    read_times(times, columns.is_span, "--times")
    return times
