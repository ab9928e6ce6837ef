"""A cell in which a column's value is typed, and the formula that encodes it."""

from typing import Any

import numpy as np

from glasskern.export.excel.formulas import Formula
from glasskern.export.excel.sheets import Sheet
from glasskern.export.excel.working import Working
from glasskern.functions.axes import NumberAxis
from glasskern.model.calendar import DAY
from glasskern.tables.moments import as_moments
from glasskern.tables.schema import Column
from glasskern.tables.zones import local_changes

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


def level_entry(sheet: Sheet, row: int, column: Column, start: float, working: Working) -> Formula:
    """Encoded as the level's slot, counted from 0, and with a slot for a gap too."""
    other = len(column.levels)
    slot = int(start) if start < other else other + 1
    cell = sheet.write(row, 1, column.levels[slot] if slot < other else None, column.kind)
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
        slots = working.listed(f"{column.name}: slot", (k + 1 for k in column.places.values()))
        exact = f"SUMPRODUCT(EXACT({labels},{text})*{slots})"
        found = f"IF({exact}>0,{exact}-1,{found})"
        choice: dict[str, Any] = {"validate": "list", "source": f"={labels}", "show_error": False}
        sheet.page.data_validation(row, 1, row, 1, choice)
    code = working.step(str(column.name), Formula(f'IF({cell}&""="",{other + 1},{found})', slot))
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
