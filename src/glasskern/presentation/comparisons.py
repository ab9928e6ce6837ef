"""Actual against expected on a table: by the size of the prediction, and term by term."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from glasskern.functions.gaussian.density import Density
from glasskern.model.bins import without_last_bits
from glasskern.model.record import PredictionRecord
from glasskern.presentation import wording
from glasskern.presentation.dials import PLAIN, Dial, dial_of, with_calendar
from glasskern.presentation.groups import Groups, column_groups, crossed, stretches, value_labels
from glasskern.presentation.views.marginals import Marginals
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column, Schema

_TENTHS, _PER_COLUMN = 10, 8
# The groups on each side of a term of so many columns, which cross to about as many in all.
_PER_SIDE = {1: _PER_COLUMN, 2: 3, 3: 2}
_MASSES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.95])
_RANKED_DRAWS = 4000


@dataclass(frozen=True)
class Comparison:
    """One entry per group of rows. `counts` ignores weights, as chance mostly does."""

    title: str
    measure: str
    is_share: bool
    labels: list[str]
    actual: Floats
    expected: Floats
    counts: Ints
    sizes: Floats | None = None

    @property
    def lift(self) -> list[dict[str, Any]]:
        """From the last group down: its value over that of all, and the shares reached so far.

        That has a meaning only for an outcome that is never negative.
        """
        if self.sizes is None or self.actual.min() < 0 or not self.actual.any():
            return []
        sizes, totals = self.sizes / self.sizes.sum(), self.actual * self.sizes
        lifts = self.actual / (self.actual @ sizes)
        reached, found = np.cumsum(sizes[::-1]), np.cumsum(totals[::-1]) / totals.sum()
        lines = zip(self.labels[::-1], lifts[::-1], reached, found, strict=True)
        return [
            {"label": label, "lift": lift, "bar": lift / lifts.max(), "weight": w, "outcome": o}
            for label, lift, w, o in lines
        ]

    @property
    def lines(self) -> list[dict[str, Any]]:
        """Each group in words, and where its two marks lie between 0 and 100."""
        both = np.array([self.actual, self.expected])
        places = (
            100 * (both - both.min()) / np.ptp(both) if np.ptp(both) else np.full_like(both, 50)
        )
        largest = np.abs(both).max()
        is_narrow = largest > 100 * np.ptp(both) > 0

        def text(value: float) -> str:
            if self.is_share:
                return f"{value:.{1 if largest > 0.02 else 3}%}"
            if is_narrow:
                return wording.number(value, 3 + int(np.log10(largest / np.ptp(both))))
            return wording.in_column(value, largest).replace("-", "−")

        return [
            {"label": label, "texts": list(map(text, values)), "places": at, "count": int(count)}
            for label, values, at, count in zip(
                self.labels, both.T, places.T.tolist(), self.counts, strict=True
            )
        ]


class Comparisons(NamedTuple):
    """With `picks_classes`, each term is shown for one class of several."""

    calibration: list[Comparison]
    terms: list[Comparison]
    picks_classes: bool = False
    is_by_draws: bool = False


@dataclass(frozen=True)
class Outcome:
    """What happened and what was expected, per row.

    A group's value is its weighted total over its weighted exposure.
    """

    name: str
    is_share: bool
    actual: Floats
    expected: Floats
    weights: Floats
    exposure: Floats | float = 1.0

    @property
    def sizes(self) -> Floats:
        return self.weights * self.exposure

    @property
    def rates(self) -> Floats:
        """What was expected per unit of exposure, by which rows are sorted."""
        return without_last_bits(self.expected / self.exposure)

    def by(self, title: str, groups: Groups) -> Comparison:
        present, places, counts = np.unique(groups.places, return_inverse=True, return_counts=True)
        actual, expected, size = (
            np.bincount(places, self.weights * part).astype(float)
            for part in (self.actual, self.expected, self.exposure)
        )
        labels = [groups.labels[k] for k in present]
        return Comparison(
            title, self.name, self.is_share, labels, actual / size, expected / size, counts, size
        )

    def calibration(self) -> Comparison:
        places, labels = stretches(self.rates, self.sizes, _TENTHS)
        return self.by("By prediction", Groups(places, [str(k + 1) for k in range(len(labels))]))

    def by_columns(
        self, schema: Schema, X: Floats, places: Sequence[int], dials: Sequence[Dial] = ()
    ) -> Comparison:
        """By one column of the encoded rows, or by two or three crossed. Each may have a dial."""
        most, sizes = _PER_SIDE[len(places)], self.sizes
        parts = [
            column_groups(schema.columns[j], X[:, j], sizes, most, dials[j] if dials else PLAIN)
            for j in places
        ]
        title = " & ".join(wording.title(schema.names[j]) for j in places)
        return self.by(title, reduce(crossed, parts))


def dialled(record: PredictionRecord, X: Floats) -> tuple[Schema, Floats, list[Dial]]:
    """The columns and then the calendar's features: their schema, values and dials."""
    X = with_calendar(record, X)
    places = range(X.shape[1])
    return Schema(record.features[: len(places)]), X, [dial_of(record, j) for j in places]


def by_each_column(
    outcomes: Sequence[Outcome], schema: Schema, X: Floats, dials: Sequence[Dial] = ()
) -> Comparisons:
    """For a model without terms. A share that is the same for all rows needs no calibration."""
    places = range(len(schema.columns))
    return Comparisons(
        [outcome.calibration() for outcome in outcomes if not outcome.is_share],
        [outcome.by_columns(schema, X, (j,), dials) for j in places for outcome in outcomes],
    )


def by_draws(density: Density, schema: Schema, X: Floats, weights: Floats) -> Comparisons:
    """Shares of the rows. Weighted draws stand in for integrals, whose cost has no bound."""
    (draws, masses), shares = Marginals(density).draws, weights / weights.sum()
    terms = [
        _by_stretches(column, X[:, j], shares, draws[:, j], masses)
        for j, column in enumerate(schema.columns)
    ]
    even = np.searchsorted(np.cumsum(masses), (np.arange(_RANKED_DRAWS) + 0.5) / _RANKED_DRAWS)
    floors = np.quantile(density.log_density(draws[even]), 1 - _MASSES)
    inside = density.log_density(X)[:, None] >= floors
    labels = [f"densest {mass:.0%}" for mass in _MASSES]
    regions = Comparison(
        "By region", "share of rows", True, labels, shares @ inside, _MASSES, inside.sum(axis=0)
    )
    return Comparisons([regions], terms, is_by_draws=True)


def _by_stretches(
    column: Column, x: Floats, shares: Floats, draws: Floats, masses: Floats
) -> Comparison:
    """Each holds about as much of the model's mass."""
    levels = np.arange(1, _PER_COLUMN) / _PER_COLUMN
    cuts = np.unique(np.quantile(draws, levels, weights=masses, method="inverted_cdf"))
    cuts = _between_ties(cuts, x)
    ends, size = value_labels(cuts, column.kind), len(cuts) + 1
    inner = [f"{low} to {high}" for low, high in pairwise(ends)]
    places = np.searchsorted(cuts, x)
    return Comparison(
        wording.title(column.name),
        "share of rows",
        True,
        [f"up to {ends[0]}", *inner, f"past {ends[-1]}"],
        np.bincount(places, shares, size).astype(float),
        np.bincount(np.searchsorted(cuts, draws), masses, size).astype(float),
        np.bincount(places, minlength=size),
    )


def _between_ties(cuts: Floats, x: Floats) -> Floats:
    """Rounded values stand for the stretch around them, so a cut goes halfway between two."""
    values = np.unique(x)
    if not 1 < len(values) < len(x) / 2:
        return cuts
    above = np.searchsorted(values, cuts)
    halfway = np.r_[np.nan, (values[1:] + values[:-1]) / 2, np.nan][above]
    return np.unique(np.where(np.isnan(halfway), cuts, halfway))
