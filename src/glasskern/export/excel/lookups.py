"""Formulas that find a row's place on a term's sheet, and read its effect there."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from glasskern.export.excel.formulas import Formula
from glasskern.export.excel.working import Working
from glasskern.functions.axes import NumberAxis
from glasskern.model.rating.sides import Side
from glasskern.model.rating.terms import RatedTerm
from glasskern.runtime.values import Floats

# A spreadsheet takes numbers for equal if they agree to about 15 digits.
_RESOLUTION = 1e-13


class Location(NamedTuple):
    """A place among a side's, counted from 0; and between knots, the share of the next one."""

    place: Formula
    share: Formula | None = None


def locate(side: Side, x: Formula, working: Working) -> Location:
    axis, name, gap = side.axis, side.column.name, len(side.nodes) - 1
    if not isinstance(axis, NumberAxis):
        return Location(x)
    n_ordinary = gap - len(axis.special)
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
        place = gap
    elif x.value in axis.special:
        place = n_ordinary + axis.special.tolist().index(x.value)
    found = working.step(f"{name}: place", Formula(f'IF({x}="",{gap},{text})', place))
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
    effects, sizes = term.listed(term.effects[output]), [len(side.nodes) for side in term.sides]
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
    # A gap is last, and has no next place to read.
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
