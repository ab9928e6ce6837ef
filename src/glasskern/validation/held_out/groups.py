"""Holding out whole groups, so that a score speaks of groups that the fit has not seen."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glasskern.cli.inputs.dataset import Dataset
from glasskern.tables.frames import is_dask
from glasskern.tables.schema import Column, Schema


@dataclass(frozen=True)
class HeldGroups:
    """`places` are among the column's levels. A row without a group is never held out."""

    column: Column
    places: Any
    one_in: int

    @classmethod
    def of(cls, schema: Schema, one_in: int) -> "HeldGroups | None":
        """A fixed random share of the groups, if the model has any."""
        column = next((column for column in schema.columns if column.is_group), None)
        if column is None:
            return None
        return cls(column, _share(np.arange(len(column.levels)), one_in), one_in)

    def with_events(self, rows: Dataset) -> "HeldGroups":
        """That share of the groups with an event, and of the rest. If the first are few, none."""
        labels = rows.X[self.column.name][rows.weighted_events > 0]
        if is_dask(labels):  # One part at the end, since more would need a shuffle.
            labels = labels.drop_duplicates(split_out=1).compute()
        found = self.column.encode(labels)
        places = np.arange(len(self.column.levels))
        has_event = np.isin(places, found)
        held = _share(places[has_event], self.one_in)
        if len(held):
            held = np.r_[held, _share(places[~has_event], self.one_in)]
        return replace(self, places=held)

    def part(self, rows: Dataset, *, held: bool) -> Dataset:
        return rows.chosen(self.column.name, partial(self._is_chosen, held))

    def _is_chosen(self, held: bool, groups: Any) -> Any:
        return np.isin(self.column.encode(groups), self.places) == held


def _share(places: Any, one_in: int) -> Any:
    return np.random.default_rng(0).permutation(places)[: len(places) // one_in]
