"""A term's margins, one for each of its features, and their nodes as a user knows them.

`curve` lists a node by its value, and a rating table by its place in words. An interaction has a
row for each combination of its margins' rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis, beside
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import from_seconds, label, level_value
from glasskern.tables.schema import Column

SUFFIXES = ("", "_2", "_3")
"""Of the headings of a term's first, second and third column."""


class Place(NamedTuple):
    """The fields that say which values a row of the table is for. A bin has low ≤ x < high."""

    value: str
    kind: str
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True)
class Margin:
    """`weights` holds the training weight at each node of the axis."""

    feature: int
    column: Column
    axis: Axis
    weights: Floats

    def values(self) -> Any:
        """For `curve`, by node: the `value` and `kind` of each that is listed or that rows had."""
        values, kinds = node_labels(self.axis, self.column)
        nodes = np.flatnonzero(np.isin(kinds, ["value", "special"]) | (self.weights > 0))
        if zone := self.column.local_zone:  # Without it, `at` would read them on that clock.
            values = [v and v.tz_localize("UTC").tz_convert(zone) for v in values]
        own = typed(pd.Series(values, dtype=object).take(nodes))
        return pd.DataFrame({"value": own, "kind": np.array(kinds, object)[nodes]})

    @cached_property
    def nodes(self) -> list[int]:
        """Those of a rating table: all but the end of a stepped cycle, which is its start again."""
        axis, nodes = self.axis, list(range(self.axis.size))
        if isinstance(axis, NumberAxis) and axis.stepped and axis.period:
            del nodes[len(axis.knots) - 1]
        return nodes

    @cached_property
    def places(self) -> list[Place]:
        """One for each of `nodes`."""
        axis, missing = self.axis, Place("(gap)", "gap")
        if isinstance(axis, LevelAxis):
            other = "(pooled or new level)" if self.column.pooled else "(new level)"
            levels = [Place(level, "level") for level in self.column.levels]
            return [*levels, Place(other, "unseen"), missing]
        codes = [
            Place(self._shown(code), "special code" if weight else "unseen", code, code)
            for code, weight in zip(axis.special, self.weights[len(axis.knots) : -1], strict=True)
        ]
        return [*(self._bins(axis) if axis.stepped else self._knots(axis)), *codes, missing]

    def _bins(self, axis: NumberAxis) -> list[Place]:
        edges = axis.knots if axis.period else np.r_[-np.inf, axis.knots[1:], np.inf]
        for code in axis.special:  # Which keeps its own effect, so a bin starts just above it.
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


def margins_of(term: Term, columns: Sequence[Column]) -> list[Margin]:
    assert term.profile
    weights = map(term.profile.weights_along, range(len(columns)))
    return list(map(Margin, term.features, columns, term.axes, weights))


def crossed(listings: Sequence[Any]) -> tuple[dict[str, Any], tuple[Ints, ...]]:
    """The columns and the nodes of each combination of these frames' rows, the last the fastest.

    Each frame lists one margin, and has its nodes as the index.
    """
    places = np.indices([len(each) for each in listings]).reshape(len(listings), -1)
    columns = {
        f"{heading}{suffix}": cells.take(at).reset_index(drop=True)
        for each, at, suffix in zip(listings, places, SUFFIXES, strict=False)
        for heading, cells in each.items()
    }
    nodes = (each.index.to_numpy()[at] for each, at in zip(listings, places, strict=True))
    return columns, tuple(nodes)


def node_labels(axis: Axis, column: Column) -> tuple[list[Any], list[str]]:
    """Each node's value as the user knows it (None where it has none), and its kind."""
    if isinstance(axis, NumberAxis):
        values = [from_seconds(point, column.kind) for point in axis.points[:-1]]
        kinds = ["value"] * len(axis.knots) + ["special"] * len(axis.special)
    else:
        values = [*(level_value(level, column.kind) for level in column.levels), None]
        kinds = ["value"] * axis.n_levels + ["pooled"]
    return [*values, None], [*kinds, "missing"]


def typed(values: Any) -> Any:
    """In their own type of storage, unless floats would merge large codes."""
    is_large = any(isinstance(v, int) and abs(v) >= 2**53 for v in values)
    return values if is_large else values.infer_objects()
