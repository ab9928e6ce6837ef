"""What every export shares: which models it takes, and a surface as curves plus a table."""

from typing import Any

import numpy as np

from glasskern.estimators.base import fitted_record
from glasskern.functions.axes import Axis, LevelAxis
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.grids import Surface
from glasskern.model.record import AdditiveRecord
from glasskern.runtime.values import Floats

MOST_PIECES = 200_000


def exportable(model: Any, exporter: str) -> AdditiveRecord:
    record = fitted_record(model)
    if not isinstance(record, AdditiveRecord):
        raise ValueError(f"{exporter} takes a sum of terms, and {type(model).__name__} is none.")
    if (count := count_pieces(record)) > MOST_PIECES:
        raise ValueError(
            f"{exporter} takes at most {MOST_PIECES:,} knots and cells, and this model has "
            f"{count:,}. An exact kernel fit has a knot at every training value; the additive "
            "model has at most max_knots per column."
        )
    return record


def count_pieces(record: AdditiveRecord) -> int:
    functions = [term.function for score in record.scores for term in score.function.terms]
    return sum(len(f.knots) if isinstance(f, Curve) else f.effects.size for f in functions)


def probability_name(label: object) -> str:
    return f"probability_{label}"


def locators(axis: Axis) -> tuple[Curve | LevelTable, Curve | LevelTable]:
    """`axis.locate` as two functions of the column: its slot, and its share of the next one."""
    if isinstance(axis, LevelAxis):
        return axis.function(np.arange(axis.size, dtype=float)), axis.function(np.zeros(axis.size))
    knots, count = axis.knots, len(axis.knots)
    slots = np.r_[0.0, np.arange(count)]
    shares = np.column_stack([np.zeros(count + 1), np.pad(1 / np.diff(knots), 1)])
    if axis.straight and count > 1:
        slots[-1], shares[0, 1], shares[-1] = count - 2, shares[1, 1], (1, shares[-2, 1])
    special_slots = count + np.arange(len(axis.special), dtype=float)
    return (
        Curve(knots, slots[:, None], axis.size - 1.0, axis.special, special_slots),
        Curve(knots, shares, 0.0, axis.special, np.zeros(len(axis.special))),
    )


def cells(surface: Surface) -> Floats:
    """At row·columns + column, the (a, b, c, d) of a + b·u + (c + d·u)·v, for the shares u and v.

    A slot whose share is always 0 has 0 there.
    """
    padded = np.pad(surface.effects, (0, 1), "edge")
    here, below, beside, across = padded[:-1, :-1], padded[1:, :-1], padded[:-1, 1:], padded[1:, 1:]
    down, along = (np.arange(a.size) < len(getattr(a, "knots", ())) - 1 for a in surface.axes)
    twist = ((across - beside) - (below - here)) * np.outer(down, along)
    parts = here, (below - here) * down[:, None], (beside - here) * along, twist
    return np.stack(parts, axis=-1).reshape(-1, 4)


def level_number(level: str) -> float:
    """The number that a level of codes or booleans stands for."""
    return float({"True": "1", "False": "0"}.get(level, level))
