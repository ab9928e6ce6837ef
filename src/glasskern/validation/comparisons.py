"""Actual against expected: by the size of the prediction, term by term, and where it is worst."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from glasskern.describing import wording
from glasskern.describing.sums import importances
from glasskern.describing.timing import timing_of
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.model.summaries import without_last_bits
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column
from glasskern.validation.groups import TENTHS, Grouping, Totals

# The groups along each column of a term of so many, which cross to about as many in all.
GROUPS_PER_COLUMN = {1: 8, 2: 3, 3: 2}
MARKED = 2.0
"""A group is marked from so many standard errors. Chance alone marks at most 1 in 20 or so."""

_MOST_LISTED = 5
# The chance that a faultless model has any group that is called beyond chance.
_FALSE_ALARMS = 0.05


class Line(NamedTuple):
    """A group in words. `places` are those of its marks, from 0 to 100."""

    label: str
    places: list[float]
    count: int  # type: ignore[assignment]
    miss: float
    actual: str
    expected: str
    against: str = ""

    @property
    def is_marked(self) -> bool:
        return abs(self.miss) >= MARKED


@dataclass(frozen=True)
class Comparison:
    """One entry per group of rows, which are grouped by the `columns`.

    `counts` ignores weights. `errors` are the standard errors of actual − expected, and `sizes` the
    groups' weights. `against` is what a challenger expected.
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
    against: Floats | None = None

    @property
    def values(self) -> Floats:
        """The actual ones, the expected ones and any challenger's, as rows."""
        rows = self.actual, self.expected, self.against
        return np.array([row for row in rows if row is not None])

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
        values, misses, lines = self.values, self.misses, []
        places = np.full_like(values, 50)
        if spread := np.ptp(values):
            places = 100 * (values - values.min()) / spread
        for k, label in enumerate(self.labels):
            texts = [_value_text(value, values, self.is_share) for value in values[:, k]]
            lines.append(Line(label, places[:, k].tolist(), self.counts[k], misses[k], *texts))
        return lines


def _value_text(value: float, among: Floats, is_share: bool) -> str:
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
    """What happened and what was expected, per row; and `against`, what a challenger expected.

    A group's value is its weighted total over its weighted exposure. `variances` are the model's
    own, where it has them. A share of one trial needs none.
    """

    name: str
    is_share: bool
    actual: Floats
    expected: Floats
    weights: Floats
    exposure: Floats | float = 1.0
    against: Floats | None = None
    variances: Floats | None = None

    @property
    def sizes(self) -> Floats:
        return self.weights * self.exposure

    @property
    def rates(self) -> Floats:
        """What was expected per unit of exposure, by which rows are sorted."""
        return without_last_bits(self.expected / self.exposure)

    @cached_property
    def weighted(self) -> dict[str, Floats]:
        """What is added up in each group."""
        values = {"actual": self.actual, "expected": self.expected, "against": self.against}
        given = {name: self.weights * own for name, own in values.items() if own is not None}
        return {"weight": self.sizes, **given}

    def by(self, groupings: Sequence[Grouping], X: Sequence[Floats]) -> Comparison:
        """A group's variance is the larger of Σ (w·residual)² and Σ w²·(what the model implies).

        The first alone would be far too small in a group that happened to have no event. Such a
        group has at least the model's own variance too, as its claims may be rare but large.
        """
        residuals = self.actual - self.expected
        unit = np.abs(residuals).max() or 1.0  # Squares of large amounts must stay in range.
        squares = (residuals / unit) ** 2
        variances = {"observed": squares, "implied": self._implied_variances(squares, unit)}
        variances["own"] = 0.0 if self.variances is None else self.variances / unit / unit
        weighted = self.weighted | {name: self.weights**2 * own for name, own in variances.items()}
        table = Totals.of(groupings, X, weighted).table(groupings)
        variance = np.maximum(table["observed"], table["implied"])
        variance = np.maximum(variance, table["own"] * (table["actual"] == 0)) / table["weight"]
        return Comparison(
            columns=tuple(wording.title(grouping.column.name) for grouping in groupings),
            measure=self.name,
            is_share=self.is_share,
            labels=table["group"],
            actual=table["actual"],
            expected=table["expected"],
            counts=table["rows"],
            errors=unit * np.sqrt(variance),
            sizes=table["weight"],
            against=table.get("against"),
        )

    def _implied_variances(self, squares: Floats, unit: float) -> Floats | float:
        """p(1 − p) for a share, and φ·μ for counts or costs that may be 0; in squares of `unit`."""
        if self.is_share and self.variances is not None:
            return self.variances / unit**2
        if self.is_share:
            return self.expected * (1 - self.expected) / unit**2
        if self.actual.min() == 0 and (means := np.maximum(self.expected, 0)).any():
            return means * squares.sum() / means.sum()
        return 0.0

    def in_tenths(self, heading: str, x: Floats) -> Comparison:
        return self.by([Grouping.of(Column(heading, "number"), x, self.sizes, TENTHS)], [x])

    def calibration(self) -> Comparison:
        found = self.in_tenths("By prediction", self.rates)
        count = len(found.labels)
        return replace(found, labels=[f"{k + 1} of {count}" for k in range(count)])


def by_terms(
    record: PredictionRecord, X: Floats, outcomes: list[Outcome], shown: Effects
) -> list[Comparison]:
    """For each term of `shown` whose features these rows have: not a survival model's time."""
    X = _with_calendar(record, X)
    known = {column.name: j for j, column in enumerate(record.features[: X.shape[1]])}
    found = []
    for key in shown.by_importance():
        names = [column.name for column in shown.columns(key)]
        if all(name in known for name in names):
            outcome = outcomes[importances(shown, key).argmax()]
            found.append(_by_features(record, X, outcome, [known[name] for name in names]))
    return found


def by_each_column(record: PredictionRecord, X: Floats, outcomes: list[Outcome]) -> Comparisons:
    """For a model without terms. A share that is the same for all rows needs no calibration."""
    X = _with_calendar(record, X)
    return Comparisons(
        [outcome.calibration() for outcome in outcomes if not outcome.is_share],
        [_by_features(record, X, each, [j]) for j in range(X.shape[1]) for each in outcomes],
    )


def _by_features(
    record: PredictionRecord, X: Floats, outcome: Outcome, places: list[int]
) -> Comparison:
    most, features = GROUPS_PER_COLUMN[len(places)], record.features
    groupings = [
        Grouping.of(features[j], X[:, j], outcome.sizes, most, timing_of(record, j)) for j in places
    ]
    return outcome.by(groupings, [X[:, j] for j in places])


def _with_calendar(record: PredictionRecord, X: Floats) -> Floats:
    """The encoded rows, and then the leading derived features: those of dates and series."""
    places = [j for j in range(X.shape[1], len(record.features)) if record.sources_of(j)]
    return np.column_stack([X, *record.feature_values(places, X)]) if places else X


class Miss(NamedTuple):
    comparison: Comparison
    line: Line
    is_beyond_chance: bool


class Misses(NamedTuple):
    """`worst` has at most one group of each comparison. Of all `n_groups`, `n_marked` are off."""

    worst: list[Miss]
    n_groups: int
    n_marked: int

    @property
    def n_by_chance(self) -> int:
        return round(2 * ndtr(-MARKED) * self.n_groups)


def worst_misses(comparisons: Sequence[Comparison]) -> Misses:
    """Among n groups, a miss is beyond chance from Φ⁻¹(1 − 0.05/2n) errors: Bonferroni's bound."""
    sizes = [np.abs(each.misses) for each in comparisons]
    n_groups = sum(map(len, sizes))
    beyond = -ndtri(_FALSE_ALARMS / (2 * max(n_groups, 1)))
    ranked = sorted(zip(comparisons, sizes, strict=True), key=lambda pair: -pair[1].max())
    worst = [
        Miss(comparison, comparison.lines[own.argmax()], bool(own.max() >= beyond))
        for comparison, own in ranked[:_MOST_LISTED]
        if own.max() >= MARKED
    ]
    return Misses(worst, n_groups, sum(int((own >= MARKED).sum()) for own in sizes))
