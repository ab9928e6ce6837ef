"""The survey of how each column is stored: its kind, time zones and any declared order."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.tables.cells import (
    Kind,
    as_labels,
    numbers_and_zones,
    ordered_labels,
    stored_kind,
)
from glasskern.tables.frames import Name
from glasskern.tables.levels import common_order
from glasskern.tables.moments import common_zone, read_moments

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# So many rows settle most questions about a column, and spare a pass over the rest.
_FIRST_ROWS = 100


def survey_storages(frame: Any, weights: Floats) -> Sums:
    return Sums({name: Storage.of(cells, name) for name, cells in frame.items()})


@dataclass(frozen=True)
class Storage:
    """How some cells of a column are stored. Gaps alone say nothing against other cells.

    `orders` holds the labels of an ordered category as each part lists them, and None for a part
    that has no order.
    """

    kind: Kind
    is_filled: bool
    spells_dates: bool = False
    zones: frozenset[str] = frozenset()
    orders: frozenset[tuple[str, ...] | None] = frozenset([None])

    @property
    def zone(self) -> str:
        return common_zone(self.zones)

    @property
    def places(self) -> dict[str, int]:
        """Each label's place in the order, if the parts settle one."""
        listed = [order for order in self.orders if order is not None]
        merged = common_order(listed) if len(listed) == len(self.orders) else None
        return {label: k for k, label in enumerate(merged or ())}

    @classmethod
    def of(cls, cells: Any, name: Name) -> "Storage":
        kind = stored_kind(cells, name)
        orders = frozenset([ordered_labels(cells, kind)])
        if kind == "date":
            zones = numbers_and_zones(cells, kind, name)[1]
            return cls(kind, bool(zones), zones=frozenset(zones - {""}), orders=orders)
        if kind != "text":
            is_filled = bool(pd.notna(cells.array[:1]).any() or cells.notna().any())
            return cls(kind, is_filled, orders=orders)
        if any(not _ISO_DATE.match(text) for text in _labels_of(cells.iloc[:_FIRST_ROWS])):
            return cls(kind, True, orders=orders)
        present = _labels_of(cells)
        zones = _zones_of_spelled_dates(present)
        return cls(kind, bool(present), bool(zones), frozenset(zones - {""}), orders)

    def __add__(self, other: "Storage") -> "Storage":
        if not (self.is_filled and other.is_filled):
            return other if other.is_filled else self
        if self.kind == other.kind:
            zones = self.zones | other.zones
            spells_dates = self.spells_dates and other.spells_dates
            return Storage(self.kind, True, spells_dates, zones, self.orders | other.orders)
        are_numbers = {self.kind, other.kind} == {"number", "boolean"}
        return Storage("number" if are_numbers else "text", True)


def _labels_of(cells: Any) -> list[str]:
    return [text for text in as_labels(cells, "text")[1] if text is not None]


def _zones_of_spelled_dates(labels: list[str]) -> set[str]:
    """Empty unless all labels are ISO 8601 dates, which `pandas.read_csv` leaves as text."""
    if not (labels and all(_ISO_DATE.match(text) for text in labels)):
        return set()
    seconds, zones = read_moments(pd.Series(labels, dtype=object))
    return set() if np.isnan(seconds).any() else zones
