"""The survey of a category's levels: how many rows each has, and how much they tell."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.tables.cells import (
    LEVEL_KINDS,
    Kind,
    as_labels,
    as_numbers,
)
from glasskern.tables.frames import Name, as_name
from glasskern.tables.pooling import (
    RowMeaning,
)


@dataclass(frozen=True)
class Tally:
    """By level, its `rows` and its `information`: Σ weight × exposure, or Σ weight without one."""

    rows: Counter[str]
    information: Counter[str]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.rows + other.rows, self.information + other.information)


def survey_levels(
    kinds: dict[Name, Kind], meaning: RowMeaning, frame: Any, weights: Floats
) -> Sums:
    """A `Tally` for each column whose kind has levels."""
    counts = weights if meaning.frequency_weights else None
    information = weights * _exposures(frame, kinds, meaning)
    tallies = Sums()
    for name, kind in kinds.items():
        if kind in LEVEL_KINDS:
            places, labels = as_labels(frame[name], kind)
            tallies[name] = Tally(
                _by_label(labels, np.bincount(places, counts, len(labels))),
                _by_label(labels, np.bincount(places, information, len(labels))),
            )
    return tallies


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
