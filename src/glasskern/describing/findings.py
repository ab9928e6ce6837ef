"""What a model with states found in its series, in words: the latest slope, and the events."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from glasskern.describing import wording
from glasskern.describing.effect_scales import RATIO
from glasskern.describing.models import drivers
from glasskern.describing.timing import link_of, timing_of
from glasskern.model.features import YEAR
from glasskern.model.paths import Event
from glasskern.model.reading.events import series_label
from glasskern.model.record import PredictionRecord, Record
from glasskern.tables.dates import DAY, HOUR

# A slope is told by the longest of these that training spans.
_UNITS = {"a year": YEAR, "a week": 7 * DAY, "a day": DAY, "an hour": HOUR, "a minute": 60}
# From a factor of so much, a percentage is hard to read.
_LARGE_FACTOR = 10
# A level that rises by more was 0 before, and its factor means nothing.
_LAUNCH_FACTOR = 1000


class EventLine(NamedTuple):
    """`series` is empty if the model has only one."""

    date: str
    kind: str
    size: str
    series: str


def largest_events(events: Iterable[Event], most: int) -> list[Event]:
    return sorted(events, key=lambda each: -abs(each.effect))[:most]


def event_lines(record: Record, most: int) -> tuple[list[EventLine], int]:
    """All of them by date, or of more than `most` the largest first; and how many there are."""
    model = record.as_prediction()
    if not (model and model.events) or model.time is None:
        return [], 0
    every, timing = model.events, timing_of(model, model.time)
    events = list(every) if len(every) <= most else largest_events(every, most)
    lines = [
        EventLine(timing.label(e.moment), e.kind, _size(model, e), _whose(model, e)) for e in events
    ]
    return lines, len(every)


def latest_slope(record: PredictionRecord) -> str:
    """Over the first step of the future. Of several series: the median, the least and the most."""
    timeline, time = record.timeline, record.time
    if time is None or not (record.has_states and timeline and timeline.frequency):
        return ""
    # A quantile model may be a sum for each level, and then has no one trend.
    if not (model := drivers(record)) or (time,) not in model.keys:
        return ""
    first, last = timing_of(record, time).span or (0, 0)
    n_open = len(timeline.frequency.open_times)  # Then steps are uneven, so a week is taken.
    count = n_open or len(timeline.frequency.days) or 1
    dates = timeline.frequency.at(np.array([last]), np.array([0, count]))[0]
    values = {time: np.repeat(dates, len(timeline.codes))}
    if timeline.series is not None:
        values[timeline.series] = np.tile(timeline.codes, 2).astype(float)
    terms = [model.term(key) for key in model.keys if time in key and key in record.state_keys]
    levels = np.sum([t.function(*(values[j] for j in t.features)) for t in terms], axis=0)
    unit = next((name for name, size in _UNITS.items() if size <= last - first), "a minute")
    step = 7 * DAY if n_open else count * timeline.frequency.seconds
    slopes = np.diff(levels.reshape(2, -1), axis=0) * _UNITS[unit] / step
    low, middle, high = (_change(record, each) for each in np.quantile(slopes, [0, 0.5, 1]))
    spread = f" in the median series, and from {low} to {high} among them" * (slopes.size > 1)
    return f"{middle} {unit}{spread}"


def _size(record: PredictionRecord, event: Event) -> str:
    is_steep = event.kind != "outlier" and event.effect > np.log(_LAUNCH_FACTOR)
    return (
        "up from about 0"
        if is_steep and link_of(record) == "log"
        else _change(record, event.effect)
    )


def _change(record: PredictionRecord, effect: float) -> str:
    """A percentage under a log link, and one of the odds under a logit."""
    link, sign = link_of(record), "+" if effect >= 0 else "-"
    if link == "identity":
        return sign + wording.number(abs(effect))
    whose = " in the odds" * (link == "logit")
    if effect > np.log(_LARGE_FACTOR):
        return f"{wording.number(RATIO.values(effect).item())} times{whose}"
    return f"{sign}{wording.number(100 * abs(np.expm1(effect)))}%{whose}"


def _whose(record: PredictionRecord, event: Event) -> str:
    if record.series is None:
        return ""
    if event.series is None:
        return "all series"
    series = record.features[record.series]
    label = series_label(series, event.series)
    return f"{wording.title(series.name)} {wording.printable(label)}"
