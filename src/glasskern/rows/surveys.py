"""What the choice of a schema needs to know of the rows: how cells are stored, and their levels.

The surveys of batches add up, so a table in memory and one in many parts get the same schema.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasskern.rows.batches import Batch
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.tables.cells import (
    LEVEL_KINDS,
    Kind,
    as_labels,
    as_numbers,
    numbers_and_zones,
    ordered_labels,
    stored_kind,
)
from glasskern.tables.dates import read_moments
from glasskern.tables.frames import Name, as_name
from glasskern.tables.levels import common_order
from glasskern.tables.pooling import RowMeaning

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# So many rows settle most questions about a column, and spare a pass over the rest.
_FIRST_ROWS = 100


def survey_storages(batch: Batch) -> Sums:
    return Sums({name: Storage.of(cells, name) for name, cells in batch.X.items()})


@dataclass(frozen=True)
class Storage:
    """How some cells of a column are stored. Missing values say nothing against others.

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
        """The column's one zone. UTC stands for several, such as a winter and a summer offset."""
        return "UTC" if len(self.zones) > 1 else next(iter(self.zones), "")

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


def survey_levels(kinds: dict[Name, Kind], meaning: RowMeaning, batch: Batch) -> Sums:
    """Each level's rows, under `name`; and Σ weight × exposure, under `name, "information"`."""
    counts = batch.weights if meaning.frequency_weights else None
    information = batch.weights * _exposures(batch.X, kinds, meaning)
    sums = Sums()
    for name, kind in kinds.items():
        if kind in LEVEL_KINDS:
            places, labels = as_labels(batch.X[name], kind)
            for key, amounts in ((name, counts), ((name, "information"), information)):
                sums[key] = _by_label(labels, np.bincount(places, amounts, len(labels)))
    return sums


def _exposures(frame: Any, kinds: dict[Name, Kind], meaning: RowMeaning) -> Floats | float:
    """A faulty exposure counts as 1 here, as do faulty cells. The fit refuses them by name."""
    name = as_name(meaning.exposure)
    if meaning.exposure is None or kinds.get(name) not in ("number", "duration"):
        return 1.0
    values = as_numbers(frame[name], kinds[name], name)
    return np.where(np.isfinite(values) & (values > 0), values, 1)


def _by_label(labels: list[str | None], sums: Any) -> Counter[str]:
    found: Counter[Any] = Counter(dict(zip(labels, sums.tolist(), strict=True)))
    if len(found) < len(labels):  # Cells that differ may have one label, as 1 and "1" do.
        found = Counter()
        for text, amount in zip(labels, sums.tolist(), strict=True):
            found[text] += amount
    del found[None]
    return found
