"""Actual against expected on a table: by the size of the prediction, and term by term."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from glasskern.functions.gaussian.density import Density
from glasskern.model.record import PredictionRecord
from glasskern.model.summaries import without_last_bits
from glasskern.reporting import wording
from glasskern.reporting.dials import PLAIN, Dial, dial_of, with_calendar
from glasskern.reporting.views.marginals import Marginals
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column, Schema
from glasskern.validation.groups import (
    Groups,
    column_groups,
    crossed,
    stretches,
    value_labels,
)

TENTHS, _PER_COLUMN = 10, 8
# The groups on each side of a term of so many columns, which cross to about as many in all.
_PER_SIDE = {1: _PER_COLUMN, 2: 3, 3: 2}
_MASSES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.95])
_RANKED_DRAWS = 4000


MARKED = 2.0
"""A group is marked from so many standard errors. Chance alone marks at most 1 in 20 or so."""


class Line(NamedTuple):
    """A group in words. `places` are those of its two marks, from 0 to 100."""

    label: str
    actual: str
    expected: str
    places: list[float]
    count: int  # type: ignore[assignment]
    miss: float

    @property
    def is_marked(self) -> bool:
        return abs(self.miss) >= MARKED


@dataclass(frozen=True)
class Comparison:
    """One entry per group of rows, which are grouped by the `columns`.

    `counts` ignores weights. `errors` are the standard errors of actual − expected, and `sizes` the
    groups' weights.
    """

    columns: tuple[str, ...]
    measure: str
    is_share: bool
    labels: list[str]
    actual: Floats
    expected: Floats
    counts: Ints
    errors: Floats
    sizes: Floats | None = None

    @property
    def title(self) -> str:
        return " & ".join(self.columns)

    @property
    def misses(self) -> Floats:
        """(actual − expected)/error. It is positive where the model predicts too little."""
        return (self.actual - self.expected) / np.where(self.errors > 0, self.errors, np.inf)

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
    def lines(self) -> list[Line]:
        both = np.array([self.actual, self.expected])
        places = (
            100 * (both - both.min()) / np.ptp(both) if np.ptp(both) else np.full_like(both, 50)
        )
        text = partial(value_text, among=both, is_share=self.is_share)
        found = zip(self.labels, both.T, places.T.tolist(), self.counts, self.misses, strict=True)
        return [
            Line(label, text(actual), text(expected), at, int(count), float(miss))
            for label, (actual, expected), at, count, miss in found
        ]


def value_text(value: float, among: Floats, is_share: bool) -> str:
    """With enough digits to tell apart the values that it stands among."""
    largest, spread = np.abs(among).max(), np.ptp(among)
    if is_share:
        return f"{value:.{1 if largest > 0.02 else 3}%}"
    if largest > 100 * spread > 0:
        return wording.number(value, 3 + int(np.log10(largest / spread)))
    return wording.in_column(value, largest).replace("-", "−")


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

    def by(self, columns: tuple[str, ...], groups: Groups) -> Comparison:
        """A group's variance is the larger of Σ (w·residual)² and Σ w²·(what the model implies).

        The first alone would be far too small in a group that happened to have no event.
        """
        present, places, counts = np.unique(groups.places, return_inverse=True, return_counts=True)
        weights = self.weights / self.weights.max()

        def totals(values: Floats | float) -> Floats:
            return np.bincount(places, weights * values).astype(float)

        size, residuals = totals(self.exposure), self.actual - self.expected
        unit = np.abs(residuals).max() or 1.0  # Squares of large amounts must stay in range.
        squares = (residuals / unit) ** 2
        implied = self._implied_variances(squares, unit)
        errors = unit * np.sqrt(np.maximum(totals(weights * squares), totals(weights * implied)))
        actual, expected = totals(self.actual) / size, totals(self.expected) / size
        labels = [groups.labels[k] for k in present]
        return Comparison(
            columns, self.name, self.is_share, labels, actual, expected, counts, errors / size, size
        )

    def _implied_variances(self, squares: Floats, unit: float) -> Floats | float:
        """p(1 − p) for a share, and φ·μ for counts or costs that may be 0; in squares of `unit`."""
        if self.is_share:
            return self.expected * (1 - self.expected) / unit**2
        if self.actual.min() == 0 and self.expected.min() >= 0 and self.expected.any():
            return self.expected * squares.sum() / self.expected.sum()
        return 0.0

    def calibration(self) -> Comparison:
        places, labels = stretches(self.rates, self.sizes, TENTHS)
        return self.by(
            ("By prediction",),
            Groups(places, [f"{k + 1} of {len(labels)}" for k in range(len(labels))]),
        )

    def by_columns(
        self, schema: Schema, X: Floats, places: Sequence[int], dials: Sequence[Dial] = ()
    ) -> Comparison:
        """By one column of the encoded rows, or by two or three crossed. Each may have a dial."""
        most, sizes = _PER_SIDE[len(places)], self.sizes
        parts = [
            column_groups(schema.columns[j], X[:, j], sizes, most, dials[j] if dials else PLAIN)
            for j in places
        ]
        names = tuple(wording.title(schema.names[j]) for j in places)
        return self.by(names, reduce(crossed, parts))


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
    regions = _of_shares("By region", labels, shares @ inside, _MASSES, inside.sum(axis=0), shares)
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
    return _of_shares(
        wording.title(column.name),
        [f"up to {ends[0]}", *inner, f"past {ends[-1]}"],
        np.bincount(places, shares, size).astype(float),
        np.bincount(np.searchsorted(cuts, draws), masses, size).astype(float),
        np.bincount(places, minlength=size),
        shares,
    )


def _of_shares(
    name: str, labels: list[str], actual: Floats, expected: Floats, counts: Ints, weights: Floats
) -> Comparison:
    """The error is √(p(1 − p)·Σ w²) for weights that sum to 1, and that of the draws behind p."""
    variances = np.maximum(expected * (1 - expected), 0) * (weights @ weights + 1 / _RANKED_DRAWS)
    return Comparison(
        (name,), "share of rows", True, labels, actual, expected, counts, np.sqrt(variances)
    )


def _between_ties(cuts: Floats, x: Floats) -> Floats:
    """Rounded values stand for the stretch around them, so a cut goes halfway between two."""
    values = np.unique(x)
    if not 1 < len(values) < len(x) / 2:
        return cuts
    above = np.searchsorted(values, cuts)
    halfway = np.r_[np.nan, (values[1:] + values[:-1]) / 2, np.nan][above]
    return np.unique(np.where(np.isnan(halfway), cuts, halfway))
