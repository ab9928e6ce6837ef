"""Actual against expected on a table: by the size of the prediction, and term by term."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from glasskern.core.spread import SpreadRecord, VarianceRecord
from glasskern.model.record import AdditiveRecord, DensityRecord, NonNegativeRecord, Record
from glasskern.presentation import spread_scores, wording
from glasskern.presentation.groups import Groups, column_groups, crossed, stretches, value_labels
from glasskern.presentation.scores import scored_rows
from glasskern.presentation.views.marginals import Marginals
from glasskern.presentation.views.overview import by_importance
from glasskern.presentation.views.terms import shown_outputs
from glasskern.rows.roles import role_values
from glasskern.rows.training import weighted_rows
from glasskern.runtime.values import Floats, Ints

_TENTHS, _PER_COLUMN, _PER_SIDE = 10, 8, 3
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
    calibration: list[Comparison]
    terms: list[Comparison]


@dataclass(frozen=True)
class _Outcome:
    """Per row. A group's value is its weighted total over its weighted exposure."""

    name: str
    is_share: bool
    actual: Floats
    expected: Floats
    weights: Floats
    exposure: Floats | float = 1.0

    def by(self, title: str, groups: Groups) -> Comparison:
        present, places, counts = np.unique(groups.places, return_inverse=True, return_counts=True)
        actual, expected, size = (
            np.bincount(places, self.weights * part)
            for part in (self.actual, self.expected, self.exposure)
        )
        labels = [groups.labels[k] for k in present]
        return Comparison(
            title, self.name, self.is_share, labels, actual / size, expected / size, counts
        )

    def calibration(self) -> Comparison:
        sizes = self.weights * self.exposure
        places, labels = stretches(self.expected / self.exposure, sizes, _TENTHS)
        return self.by("By prediction", Groups(places, [str(k + 1) for k in range(len(labels))]))


def comparisons(model: Any, record: Record, X: Any, y: Any, sample_weight: Any) -> Comparisons:
    if isinstance(record, DensityRecord):
        rows, weights, _ = weighted_rows(X, sample_weight)
        return _of_density(record, record.schema.encode(rows), weights)
    rows, truth, weights = scored_rows(record, X, y, sample_weight)
    encoded, columns = record.schema.encode(rows), record.schema.columns

    def by_columns(outcome: _Outcome, places: tuple[int, ...]) -> Comparison:
        most, sizes = _PER_COLUMN if len(places) == 1 else _PER_SIDE, weights * outcome.exposure
        parts = [column_groups(columns[j], encoded[:, j], sizes, most) for j in places]
        title = " & ".join(wording.title(columns[j].name) for j in places)
        return outcome.by(title, parts[0] if len(parts) == 1 else crossed(*parts))

    if isinstance(record, AdditiveRecord):
        outcomes, terms = _additive_outcomes(record, encoded, truth, weights), []
        for position in by_importance(record):
            moved = np.argmax([score.profiles[position].importance for score in record.scores])
            term = record.scores[0].function.terms[position]
            terms.append(by_columns(outcomes[moved], term.columns))
        return Comparisons([outcomes[k].calibration() for k in shown_outputs(record)], terms)
    if isinstance(record, SpreadRecord):
        outcomes = _spread_outcomes(record, encoded, truth, weights)
    else:
        assert isinstance(record, NonNegativeRecord)
        outcomes = [_Outcome(_mean_name(record), False, truth, model.predict(rows), weights)]
    return Comparisons(
        [outcome.calibration() for outcome in outcomes if not outcome.is_share],
        [by_columns(outcome, (j,)) for j in range(len(columns)) for outcome in outcomes],
    )


def _mean_name(record: Record) -> str:
    return f"mean {wording.cell(record.target or 'y')}"


def _additive_outcomes(
    record: AdditiveRecord, X: Floats, y: Floats, weights: Floats
) -> list[_Outcome]:
    """One per score."""
    means = record.means(record.score_rows(X), X)
    if record.classes:
        shares = enumerate(means.T) if means.ndim == 2 else [(1, means)]
        return [
            _Outcome(f"share of {wording.cell(record.classes[k])}", True, y == k, share, weights)
            for k, share in shares
        ]
    exposure = role_values(X, record.schema, record.exposure, "exposure", fitting=True)
    if exposure is None:
        return [_Outcome(_mean_name(record), False, y, means, weights)]
    name = wording.effect_unit(record).removeprefix("the log of expected ")
    return [_Outcome(name, False, y, means, weights, exposure)]


def _spread_outcomes(record: SpreadRecord, X: Floats, y: Floats, weights: Floats) -> list[_Outcome]:
    """One for the middle, and one for the widest band."""
    levels, fitted = spread_scores.shown_levels(record), spread_scores.shown_quantiles(record, X)
    middle, ones = fitted[:, levels.tolist().index(0.5)], np.ones(len(y))
    if isinstance(record, VarianceRecord):
        outcomes = [_Outcome(_mean_name(record), False, y, middle, weights)]
    else:
        outcomes = [
            _Outcome("share up to the median", True, ones * (y <= middle), ones / 2, weights)
        ]
    if mass := levels[-1] - levels[0]:
        inside = ones * (fitted[:, 0] <= y) * (y <= fitted[:, -1])
        name = f"share in the {spread_scores.level_name(mass)} band"
        outcomes.append(_Outcome(name, True, inside, mass * ones, weights))
    return outcomes


def _of_density(record: DensityRecord, X: Floats, weights: Floats) -> Comparisons:
    """Weighted draws stand in for integrals, whose cost has no bound."""
    draws, masses = Marginals(record.density).draws
    shares, is_share = weights / weights.sum(), record.total is None
    terms = []
    for j, column in enumerate(record.schema.columns):
        levels = np.arange(1, _PER_COLUMN) / _PER_COLUMN
        cuts = np.unique(np.quantile(draws[:, j], levels, weights=masses, method="inverted_cdf"))
        cuts = _between_ties(cuts, X[:, j])
        ends, size = value_labels(cuts, column.kind), len(cuts) + 1
        inner = [f"{low} to {high}" for low, high in pairwise(ends)]
        places = np.searchsorted(cuts, X[:, j])
        expected = np.bincount(np.searchsorted(cuts, draws[:, j]), masses, size)
        terms.append(
            Comparison(
                wording.title(column.name),
                "share of rows" if is_share else "events",
                is_share,
                [f"up to {ends[0]}", *inner, f"past {ends[-1]}"],
                np.bincount(places, shares if is_share else weights, size).astype(float),
                expected.astype(float) * (record.total or 1),
                np.bincount(places, minlength=size),
            )
        )
    even = np.searchsorted(np.cumsum(masses), (np.arange(_RANKED_DRAWS) + 0.5) / _RANKED_DRAWS)
    floors = np.quantile(record.density.log_density(draws[even]), 1 - _MASSES)
    inside = record.density.log_density(X)[:, None] >= floors
    labels = [f"densest {mass:.0%}" for mass in _MASSES]
    regions = Comparison(
        "By region", "share of rows", True, labels, shares @ inside, _MASSES, inside.sum(axis=0)
    )
    return Comparisons([regions], terms)


def _between_ties(cuts: Floats, x: Floats) -> Floats:
    """Rounded values stand for the stretch around them, so a cut goes halfway between two."""
    values = np.unique(x)
    if not 1 < len(values) < len(x) / 2:
        return cuts
    above = np.searchsorted(values, cuts)
    halfway = np.r_[np.nan, (values[1:] + values[:-1]) / 2, np.nan][above]
    return np.unique(np.where(np.isnan(halfway), cuts, halfway))
