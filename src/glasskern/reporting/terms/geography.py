"""Which pairs are a longitude and a latitude, and the shape of their map."""

import math
import re

from glasskern.functions.axes import NumberAxis
from glasskern.model.reading.effects import Effects
from glasskern.model.terms import Key
from glasskern.runtime.values import Floats

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# The words for each, and its range in degrees. Some tables count longitude from 0 to 360.
_LONGITUDE = {"longitude", "lon", "long", "lng"}, -180, 360
_LATITUDE = {"latitude", "lat"}, -90, 90


def map_axes(model: Effects, key: Key) -> list[int] | None:
    """The places of a pair's longitude and latitude, if the rest of their names agree.

    So the latitude of a pickup and the longitude of a drop-off make no map.
    """

    def rest_of_name(k: int, known: set[str], low: float, high: float) -> list[str] | None:
        column, axis = model.columns(key)[k], model.term(key).axes[k]
        words = [word.lower() for word in _WORD.findall(str(column.name))]
        if not (known & {*words} and column.kind == "number" and isinstance(axis, NumberAxis)):
            return None
        is_degrees = len(axis.knots) > 2 and low <= axis.knots[0] and axis.knots[-1] <= high
        return [word for word in words if word not in known] if is_degrees else None

    for across, up in ((0, 1), (1, 0)) if len(key) == 2 else ():
        rest = rest_of_name(across, *_LONGITUDE)
        if rest is not None and rest == rest_of_name(up, *_LATITUDE):
            return [across, up]
    return None


def map_aspect(longitudes: Floats, latitudes: Floats) -> float:
    """Height over width, between these ends. A degree east is cos(latitude) of one north."""
    width = (longitudes[1] - longitudes[0]) * math.cos(math.radians(latitudes.mean()))
    return float((latitudes[1] - latitudes[0]) / width)
