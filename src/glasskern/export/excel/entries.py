"""Formulas from a cell in which a value is typed, by its place on a term's sheet, to its effect."""

from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from glasskern.export.excel.sheets import Formula, Sheet, Working
from glasskern.functions.axes import NumberAxis
from glasskern.model.reading.margins import Margin
from glasskern.model.reading.rating import RatedTerm
from glasskern.runtime.values import Floats
from glasskern.tables.dates import DAY, as_moments, local_changes
from glasskern.tables.schema import Column

# A spreadsheet counts days, and this is its 1 January 1970.
_EPOCH = 25_569
# It keeps 15 digits, so a longer code is matched only as text.
_LONGEST_CODE = 15
_HINTS = {
    "number": "a number",
    "date": "a date",
    "time": "a time of day",
    "duration": "a span of time",
}
# A spreadsheet takes numbers for equal if they agree to about 15 digits.
_RESOLUTION = 1e-13


def level_entry(sheet: Sheet, row: int, column: Column, start: float, working: Working) -> Formula:
    """Encoded as the level's place from 0. Any other label, and then a missing one, follow."""
    other = len(column.levels)
    place = int(start) if start < other else other + 1
    cell = sheet.write(row, 1, column.levels[place] if place < other else None, column.kind)
    text, found = f'{cell}&""', str(other)
    if column.kind == "boolean":
        true = f'OR(UPPER({text})="TRUE",{text}="1")'
        false = f'OR(UPPER({text})="FALSE",{text}="0")'
        words = f'IF({true},"True",IF({false},"False",{text}))'
        text = f'IF(ISLOGICAL({cell}),IF({cell},"True","False"),{words})'
    else:  # A typed TRUE becomes a truth value, which LibreOffice would spell 1.
        text = f'IF(ISLOGICAL({cell}),IF({cell},"TRUE","FALSE"),{text})'
    if column.kind == "code" and other:
        short = (float(v) if len(v) <= _LONGEST_CODE else None for v in column.levels)
        found = f"IFERROR(MATCH({cell}+0,{working.listed(f'{column.name}', short)},0)-1,{other})"
    if other:
        # MATCH would ignore letter case, and take * and ? for wildcards.
        labels = working.listed(str(column.name), column.places)
        places = working.listed(f"{column.name}: level", (k + 1 for k in column.places.values()))
        exact = f"SUMPRODUCT(EXACT({labels},{text})*{places})"
        found = f"IF({exact}>0,{exact}-1,{found})"
        choice: dict[str, Any] = {"validate": "list", "source": f"={labels}", "show_error": False}
        sheet.page.data_validation(row, 1, row, 1, choice)
    code = working.step(str(column.name), Formula(f'IF({cell}&""="",{other + 1},{found})', place))
    note = f'IF({code}={other},"not a listed level","a level")'
    sheet.write(row, 2, Formula(note, "a level"), "hint")
    return code


def number_entry(
    sheet: Sheet, row: int, column: Column, start: float, working: Working, role: str | None
) -> Formula:
    """Dates and times become seconds. What `predict` would refuse becomes #N/A."""
    epoch = _EPOCH if column.kind == "date" else 0
    is_plain = column.kind == "number"
    start = start if is_plain else float(np.round(start, 3))
    zone = column.local_zone
    if zone:
        start += as_moments(np.array([start]), zone)[0].utcoffset().total_seconds()
    cell = sheet.write(row, 1, start if is_plain else start / DAY + epoch, column.kind)
    # To the millisecond, since a fraction of a day is seldom exact, and an edge must be met.
    number = cell if is_plain else f"ROUND(({cell}-{epoch})*{DAY},3)"
    if role == "exposure":
        number = f"IF({cell}<0,NA(),{number})"
    otherwise = "NA()" if role else f'IF(TRIM({cell})="","",NA())'
    hint = _HINTS[column.kind]
    if column.zone:
        hint += f" in {zone or 'UTC'}"
    if role:
        hint += f": the {role}"
    sheet.write(row, 2, hint, "hint")
    text = f"IF(ISNUMBER({cell}),{number},{otherwise})"
    entry = working.step(str(column.name), Formula(text, start))
    if not zone:
        return entry
    starts, offsets = local_changes(zone)
    ahead = NumberAxis(starts, stepped=True).function(np.r_[offsets, 0])
    in_utc = entry - working.curve(ahead, entry)
    text = f'IF({entry}="","",{in_utc})'
    return working.step(f"{column.name}: in UTC", Formula(text, in_utc.value))


class Location(NamedTuple):
    """A place among a margin's, counted from 0; and between knots, the share of the next one."""

    place: Formula
    share: Formula | None = None


def locate(margin: Margin, x: Formula, working: Working) -> Location:
    axis, name, missing = margin.axis, margin.column.name, len(margin.nodes) - 1
    if not isinstance(axis, NumberAxis):
        return Location(x)
    n_ordinary = missing - len(axis.special)
    points = _told_apart(axis.knots)[:n_ordinary]
    knots = working.listed(f"{name}: {'edges' if axis.stepped else 'knots'}", points)
    within = working.remainder(x, axis.period) if axis.period else x
    if axis.aliases:
        within = _without_aliases(within, axis, f"{name}", working)
    is_smooth = not axis.stepped and n_ordinary > 1
    last = n_ordinary - (2 if is_smooth else 1)  # A line needs a next knot.

    text = f"IF({within}<INDEX({knots},1),0,MIN(MATCH({within},{knots},1)-1,{last}))"
    place = int(np.clip(np.searchsorted(points, within.value, "right") - 1, 0, last))
    if len(axis.special):
        codes = working.listed(f"{name}: special codes", axis.special)
        text = f"IFERROR(MATCH({x},{codes},0)+{n_ordinary - 1},{text})"
    if np.isnan(x.value):
        place = missing
    elif x.value in axis.special:
        place = n_ordinary + axis.special.tolist().index(x.value)
    found = working.step(f"{name}: place", Formula(f'IF({x}="",{missing},{text})', place))
    if not is_smooth:
        return Location(found)

    left, right = f"INDEX({knots},{found}+1)", f"INDEX({knots},{found}+2)"
    text, share = f"({within}-{left})/({right}-{left})", 0.0
    if place < n_ordinary:
        share = float((within.value - points[place]) / (points[place + 1] - points[place]))
    if not axis.straight:
        text, share = f"MAX(0,MIN(1,{text}))", min(max(share, 0.0), 1.0)
    between = Formula(f"IF({found}<{n_ordinary},{text},0)", share)
    return Location(found, working.step(f"{name}: share of the next knot", between))


def effect_at(term: RatedTerm, output: int, cells: str, locations: list[Location]) -> Formula:
    """Σ over the corners around the row of (the product of their shares)·(their effect)."""
    effects, sizes = term.effects[output], [len(margin.nodes) for margin in term.margins]
    parts = []
    for corner in product(*map(_ends, locations)):
        row = Formula.of(1)
        for k, (place, _) in enumerate(corner):
            row = row + (place * prod(sizes[k + 1 :]) if sizes[k + 1 :] else place)
        part = Formula(f"INDEX({cells},{row})", float(effects[int(row.value) - 1]))
        for _, share in corner:
            part = part if share is None else part * share
        parts.append(part)
    return sum(parts[1:], parts[0])


def _without_aliases(x: Formula, axis: NumberAxis, name: str, working: Working) -> Formula:
    """A float32 beside a step is read as the number that it stands for."""
    aliases = working.listed(f"{name}: as a float32", axis.aliases)
    meant = working.listed(f"{name}: stands for", axis.aliases.values())
    text = f"IFERROR(INDEX({meant},MATCH({x},{aliases},0)),{x})"
    return Formula(text, axis.aliases.get(x.value, x.value))


def _ends(location: Location) -> list[Location]:
    place, share = location
    if share is None:
        return [location]
    # The missing value is last, and has no next place to read.
    following = place + Formula(f"IF({share}=0,0,1)", int(share.value != 0))
    return [Location(place, Formula.of(1) - share), Location(following, share)]


def _told_apart(knots: Floats) -> Floats:
    """An edit leaves a knot one float from the user's value. The less round one is moved away."""
    knots = knots.copy()
    for k in np.flatnonzero(np.diff(knots) < _RESOLUTION * np.abs(knots[1:])):
        low, high = float(knots[k]), float(knots[k + 1])
        if len(repr(low)) > len(repr(high)):
            knots[k] = high - _RESOLUTION * abs(high)
        else:
            knots[k + 1] = low + _RESOLUTION * abs(low)
    # It also takes the floats next to 0 for 0.
    tiny = np.finfo(float).tiny
    return np.where(np.abs(knots) < tiny, np.sign(knots) * 1e-300, knots)
