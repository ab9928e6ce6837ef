"""One side of a rated term: its bands, knots or levels, in words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis, beside
from glasskern.runtime.values import Floats
from glasskern.tables.cells import from_seconds, label
from glasskern.tables.schema import Column


class Place(NamedTuple):
    """The fields that say which values a row of the table is for. A band has low ≤ x < high."""

    value: str
    kind: str
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Side:
    """`weights` holds the training weight at each node of the axis."""

    feature: int
    column: Column
    axis: Axis
    weights: Floats

    @cached_property
    def nodes(self) -> list[int]:
        """Those that are listed: all but the end of a stepped cycle, which is its start again."""
        axis, nodes = self.axis, list(range(self.axis.size))
        if isinstance(axis, NumberAxis) and axis.stepped and axis.period:
            del nodes[len(axis.knots) - 1]
        return nodes

    @cached_property
    def places(self) -> list[Place]:
        """One for each of `nodes`."""
        axis, gap = self.axis, Place("(gap)", "gap")
        if isinstance(axis, LevelAxis):
            other = "(pooled or new level)" if self.column.pooled else "(new level)"
            return [*(Place(v, "level") for v in self.column.levels), Place(other, "unseen"), gap]
        codes = [
            Place(self._shown(code), "special code" if weight else "unseen", code, code)
            for code, weight in zip(axis.special, self.weights[len(axis.knots) : -1], strict=True)
        ]
        return [*(self._bands(axis) if axis.stepped else self._knots(axis)), *codes, gap]

    def _bands(self, axis: NumberAxis) -> list[Place]:
        edges = axis.knots if axis.period else np.r_[-np.inf, axis.knots[1:], np.inf]
        for code in axis.special:  # Which keeps its own effect, so a band starts just above it.
            edges = np.where(edges == beside(code, 1), code, edges)
        cycle = f" (repeats every {label(axis.period)})" if axis.period else ""
        return [Place(self._span(*ends) + cycle, "band", *ends) for ends in pairwise(edges)]

    def _span(self, low: float, high: float) -> str:
        if np.isinf(low):
            return "any value" if np.isinf(high) else f"under {self._shown(high)}"
        end = "and over" if np.isinf(high) else f"to under {self._shown(high)}"
        return f"{self._shown(low)} {end}"

    def _knots(self, axis: NumberAxis) -> list[Place]:
        notes = [["interpolate"] for _ in axis.knots]
        if axis.period:
            notes[-1].append(f"repeats every {label(axis.period)}")
        else:
            onwards = "straight on" if axis.straight and len(notes) > 1 else "flat"
            notes[0].append(f"{onwards} below")
            notes[-1].append(f"{onwards} above")
        return [
            Place(f"{shown} ({'; '.join(note)})", "knot", knot, knot)
            for knot, shown, note in zip(axis.knots, self._labels(axis.knots), notes, strict=True)
        ]

    def _labels(self, knots: Floats) -> list[str]:
        """Where an edit jumps, it leaves a knot right beside the user's value, the rounder one."""
        labels = [self._shown(knot) for knot in knots]
        for k, (low, high) in enumerate(pairwise(knots.tolist())):
            if high <= beside(low, 1) or low >= beside(high, -1):
                if len(repr(low)) > len(repr(high)):
                    labels[k] = f"just under {labels[k + 1]}"
                else:
                    labels[k + 1] = f"just over {labels[k]}"
        return labels

    def _shown(self, value: float) -> str:
        if self.column.kind == "number":
            return repr(float(value)).removesuffix(".0")
        shown = label(from_seconds(value, self.column.kind))
        return f"{shown} UTC" if self.column.zone else shown
