"""What a model keeps of its series and their dates, so that it can tell what comes next."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from glasskern.functions.curves import Curve, LevelTable
from glasskern.model.computation import Computation
from glasskern.model.operations import ArrayOperations, Operations, V
from glasskern.runtime.values import Floats, Value, is_increasing, replace
from glasskern.tables.frequency import Frequency
from glasskern.tables.schema import Column


class SeriesFeature(Value, frozen=True, dict=True, tag="series"):
    """The combination of several categories, as one level. One that training lacked is "other".

    Each of the `sources` has so many `sizes` of nodes: its levels, any other label, and missing.
    They join one at a time: the code so far, times the next size, plus the next node, is looked up
    among that step's `keys`. So no number outgrows a float, however many columns there are.
    """

    name: str
    sources: tuple[int, ...]
    sizes: tuple[int, ...]
    keys: tuple[Floats, ...]
    levels: tuple[str, ...]

    def _check(self) -> None:
        agree = len(self.sources) == len(self.sizes) == len(self.keys) + 1 > 1
        self._require(agree, "sizes must agree")
        self._require(all(is_increasing(k) and k.size for k in self.keys), "keys must increase")
        self._require(len(self.keys[-1]) == len(self.levels), "each combination needs a label")

    def suits(self, columns: Sequence[Column]) -> bool:
        sizes = {j: len(each.levels) + 2 for j, each in enumerate(columns) if each.has_levels}
        return tuple(map(sizes.get, self.sources)) == self.sizes

    @cached_property
    def column(self) -> Column:
        return Column(self.name, "text", self.levels)

    def value(self, rows: Computation[V]) -> V:
        return self._joined(rows.ops, [rows.feature(j) for j in self.sources])

    def codes(self, columns: Sequence[Floats]) -> Floats:
        """Its values, from those of its sources alone."""
        return self._joined(ArrayOperations(len(columns[0])), columns)

    def _joined(self, ops: Operations[V], columns: Sequence[V]) -> V:
        code, *nodes = (
            ops.curve(LevelTable(np.arange(size - 2.0), size - 2, size - 1), column)
            for column, size in zip(columns, self.sizes, strict=True)
        )
        for node, size, places in zip(nodes, self.sizes[1:], self._places, strict=True):
            code = ops.curve(places, code * size + node)
        return code

    @cached_property
    def _places(self) -> list[Curve]:
        """From a key to its place, and from any other to their number. A run is one line."""
        curves = []
        for keys in self.keys:
            firsts = np.flatnonzero(np.diff(keys, prepend=-2) > 1)
            ends = keys[np.r_[firsts[1:] - 1, -1]] + 1
            pieces = np.tile([float(len(keys)), 0], (2 * len(firsts) + 1, 1))
            pieces[1::2, 0], pieces[1::2, 1] = firsts, 1
            curves.append(Curve(np.column_stack([keys[firsts], ends]).ravel(), pieces))
        return curves


class Constant(Value, frozen=True):
    """A column's one encoded value in each series. Those at the places `missing` have none."""

    known: Floats
    missing: tuple[int, ...] = ()

    def _check(self) -> None:
        self._require(all(0 <= k < len(self.known) for k in self.missing), "sizes must agree")

    @classmethod
    def of(cls, values: Floats) -> "Constant":
        is_known = np.isfinite(values)
        return cls(np.where(is_known, values, 0), tuple(np.flatnonzero(~is_known).tolist()))

    @property
    def values(self) -> Floats:
        values = self.known.copy()
        values[list(self.missing)] = np.nan
        return values


class Timeline(Value, frozen=True):
    """`series` is the place of the feature whose level tells a row's series, if there are several.

    The training rows had the series `codes`, in which a missing label has the last node, and a
    lone series is 0. Each has one of the `last_dates`. For each column, `types` names its pandas
    type, and `constants` has its values if it never changed within a series. There is no
    `frequency` if no series had two dates.
    """

    frequency: Frequency | None
    series: int | None
    codes: Floats
    last_dates: Floats
    constants: tuple[Constant | None, ...]
    types: tuple[str, ...]

    def _check(self) -> None:
        self._require(is_increasing(self.codes), "the codes must increase")
        arrays = self.last_dates, *(each.known for each in self.constants if each)
        self._require(all(each.shape == self.codes.shape for each in arrays), "sizes must agree")

    def suits(self, features: Sequence[Column], n_columns: int) -> bool:
        has_levels = {None, *(j for j, each in enumerate(features) if each.has_levels)}
        return len(self.types) == len(self.constants) == n_columns and self.series in has_levels

    def without(self, j: int, series: int | None) -> "Timeline":
        """For a record that has lost a column, and has its `series` at a new place."""
        constants, types = (each[:j] + each[j + 1 :] for each in (self.constants, self.types))
        return replace(self, series=series, constants=constants, types=types)
