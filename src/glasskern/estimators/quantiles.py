"""Several quantiles of the target at once, which cross at no input.

The distance from each level to the next is a PSD form. Under shapes, the levels are sorted instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from glasskern.estimators.arguments.bounds import chosen_bounds, given_ends, refuse_outside
from glasskern.estimators.fitting.cautions import warn_if_contradicted
from glasskern.estimators.shared.calibration import calibrated, encoded_rows, refuse_too_few
from glasskern.estimators.shared.spread import SpreadBase, SpreadTask, warn_if_too_few
from glasskern.gam.fit import Settings
from glasskern.gam.location_scale.monotone import fit_monotone
from glasskern.gam.location_scale.point_masses import FittedMasses, fit_point_masses
from glasskern.gam.terms.base import MainEffect
from glasskern.metrics import scores
from glasskern.model.certificate import combined
from glasskern.model.heads.centiles import centiles
from glasskern.model.heads.conformal import level_shift
from glasskern.model.heads.quantiles import QuantileHead, SortedQuantileHead, with_median
from glasskern.model.record import PredictionRecord
from glasskern.psd.conditional.anchors import anchors_of, filled_in
from glasskern.psd.conditional.losses import Quantiles, smoothing_width
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import check_level
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace
from glasskern.tables.frames import as_list
from glasskern.tables.schema import Schema

# Every centile.
_MOST_LEVELS = 99
# A few steps of arithmetic move a number below 1 by no more than this.
_ROUNDING_ERROR = 1e-15


@dataclass(kw_only=True, eq=False, repr=False)
class MultiQuantileRegressor(SpreadBase):
    """Several quantiles of y that cross at no input: a median, and PSD spacings of the levels.

    It takes the arguments of `HeteroscedasticRegressor`, and these.

    Args:
        quantiles: Different levels between 0 and 1. The median is always fitted.
        shapes: Maps a column to "increasing" or "decreasing", which every level then is.
        bounds: `(low, high)`, which no quantile leaves, with None for an open end; or None. With
            "auto", no quantile is negative if y never is, nor past an end at which y has a mass.
    """

    _has_quantiles = True

    quantiles: Any = (0.05, 0.25, 0.5, 0.75, 0.95)
    shapes: Any = None
    bounds: Any = "auto"

    def predict(self, X: Any) -> Floats:
        """Each row's median."""
        median: Floats = self._outputs(X)["prediction"]
        return median

    def predict_quantiles(self, X: Any) -> Floats:
        """Rows × levels, in the order of `quantiles`."""
        found = self._fitted.compute(self._head.quantiles, self._encode(X))
        return np.column_stack([found[level] for level in self._head.levels])

    def cdf(self, X: Any, y: Any) -> Floats:
        """Each row's P(Y ≤ y): which centile its outcome is. At a fitted quantile, that level."""
        record, head = self._fitted, self._head
        if len(head.fitted_levels) == 1:
            raise ValueError(
                "cdf needs a spread, and this model has only the median. Fit it with more levels, "
                "such as quantiles=(0.05, 0.25, 0.5, 0.75, 0.95)."
            )
        matrix, outcomes = encoded_rows(self, X, y)
        masses = head.point_masses
        log_odds = record.compute(
            lambda rows: {mass.value: rows.predictor(mass.predictor) for mass in masses}, matrix
        )
        point_masses = [(mass, log_odds[mass.value]) for mass in masses]
        return centiles(outcomes, record.compute(head.quantiles, matrix), head.bounds, point_masses)

    def calibrate(self, X: Any, y: Any) -> Self:
        """A new model whose levels are conformal, by rows that this one was not fitted on.

        It takes the place of any earlier calibration.
        """
        record, head = self._fitted, self._head
        matrix, outcomes = encoded_rows(self, X, y)
        outermost = max(head.fitted_levels, key=lambda level: abs(level - 0.5))
        refuse_too_few(len(outcomes), outermost, f"The level {outermost}")
        bounds, advice = head.bounds, "No interval could cover those. Fit again with wider bounds."
        refuse_outside(outcomes, bounds.ends, record.target, advice)
        # An interval must be able to reach an end on which a row lies.
        if bounds.ends[0] in outcomes:
            bounds = replace(bounds, low_margin=0.0)
        if bounds.ends[1] in outcomes:
            bounds = replace(bounds, high_margin=0.0)
        unit, *quantiles = record.compute(
            lambda rows: dict(enumerate([head.shift_unit(rows), *head.uncalibrated(rows)])), matrix
        ).values()
        shifts = tuple(
            level_shift(outcomes, quantile, unit, level, bounds)
            for level, quantile in zip(head.fitted_levels, quantiles, strict=True)
        )
        return calibrated(self, replace(head, shifts=shifts, bounds=bounds), len(outcomes))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the pinball loss that is explained (D²), averaged over the levels."""
        return scores.explained_pinball(self._fitted, self._given(X, y, sample_weight), self._name)

    def _interval(self, X: Any, level: float) -> Floats:
        levels = self._head.levels
        pairs = {
            round(high - low, 9): [k, m]
            for k, low in enumerate(levels)
            for m, high in enumerate(levels)
            if low < high and np.isclose(low + high, 1, rtol=0, atol=1e-9)
        }
        if round(level, 9) not in pairs:
            offered = " or ".join(f"{each:g}" for each in sorted(pairs))
            otherwise = f", or ask for the level {offered}" if offered else ""
            raise ValueError(
                f"An interval of level {level:g} needs the quantiles {(1 - level) / 2:g} and "
                f"{(1 + level) / 2:g}, and this model has {', '.join(map(str, sorted(levels)))}. "
                f"Fit it with those{otherwise}."
            )
        return self.predict_quantiles(X)[:, pairs[round(level, 9)]]

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return record.kind in ("quantiles", "sorted quantiles")

    def _adopt(self, record: PredictionRecord) -> Self:
        super()._adopt(record)
        self.bounds_ = self._head.bounds.ends
        return self

    @property
    def _head(self) -> QuantileHead | SortedQuantileHead:
        return cast(QuantileHead | SortedQuantileHead, self._fitted.head)

    @property
    def _levels(self) -> tuple[float, ...]:
        """The levels asked for, as decimals unless that would merge two of them."""
        given = tuple(map(float, as_list(self.quantiles)))
        decimals = tuple(map(_as_decimal, given))
        return decimals if len(set(decimals)) == len(given) else given

    def _check_arguments(self) -> None:
        super()._check_arguments()
        given_ends(self.bounds)
        if isinstance(self.quantiles, str):
            raise ValueError(
                f"quantiles must be a list such as [0.05, 0.95]; got {self.quantiles!r}."
            )
        for level in as_list(self.quantiles):
            check_level("Each of quantiles", level)
        if len(set(self._levels)) < len(self._levels):
            raise ValueError(f"quantiles has a repeated level: {self.quantiles!r}.")
        if not 0 < len(self._levels) <= _MOST_LEVELS:
            raise ValueError(
                f"quantiles must list 1 to {_MOST_LEVELS} levels; got {len(self._levels)}."
            )

    def _loss(
        self, z: Floats, weights: Floats, spread: Floats, n_rows: float, is_skewed: bool = False
    ) -> Quantiles:
        # The pinball loss of y is the spread times that of z.
        shares = weights * spread / (weights @ spread)
        return Quantiles(
            z, shares, anchors_of(with_median(self._levels)), smoothing_width(n_rows, is_skewed)
        )

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        rows, task = training.whole, self._task(training)
        _refuse_other_shapes(task.main_effects, training.schema, task.calendar.time)
        # With a given kernel a weight of 2 is the row twice, which a learned point mass would undo.
        is_given = self.bandwidth != "auto"
        bounds = chosen_bounds(self.bounds, rows.y, rows.weights, training.target, is_given)
        massed = FittedMasses((), (), rows.y)
        if not is_given:
            massed = fit_point_masses(task.rows, task.free_effects, bounds, progress)
        record, below = self._fit_levels(training, task.with_target(massed.latent), progress)
        head = cast(QuantileHead | SortedQuantileHead, record.head)
        head = replace(head, bounds=bounds, point_masses=massed.masses)
        if (on_bound := np.isin(rows.y, bounds.ends)).any():  # Their latent y does not tell.
            found = record.compute(head.quantiles, rows.X[on_bound])
            below[on_bound] = rows.y[on_bound, None] <= np.column_stack(list(found.values()))
            head = replace(head, coverage=rows.weights @ below / rows.weights.sum())
        return replace(record, head=head, predictors=(*record.predictors, *massed.predictors))

    def _fit_levels(
        self, training: TrainingSet, task: SpreadTask, progress: Progress
    ) -> tuple[PredictionRecord, Any]:
        """The record without bounds, and which left-out rows lie below each level."""
        main_effects, rows, levels = task.main_effects, task.rows, with_median(self._levels)
        fit = self._fit_forms(training, task, progress)
        warn_if_too_few(training, levels)
        shares = rows.weights / rows.weights.sum()
        forms, standardised = filled_in(levels, fit.forms, fit.point.outputs, fit.z, shares)
        if not (fit.learned and any(each.shape.is_constrained for each in main_effects)):
            below = fit.z[:, None] <= standardised
            free = QuantileHead(self._levels, shares @ below, forms, fit.location)
            return PredictionRecord(**fit.fields, head=free), below
        settings = Settings(fit.learned.pairs, tol=self.tol, max_iter=self.max_iter)
        monotone = fit_monotone(
            rows, main_effects, fit.learned, standardised, levels, settings, progress
        )
        warn_if_contradicted(monotone.conflicts, training.schema)
        head = SortedQuantileHead(self._levels, shares @ monotone.below, monotone.location)
        fitted = [each.without_profiles() for each in monotone.predictors]
        named = zip(fitted, head.level_predictors, strict=True)
        fields: dict[str, Any] = fit.fields | {
            "predictors": (*fit.learned.predictors, *(replace(p, name=name) for p, name in named)),
            "certificate": combined([fit.fields["certificate"], *monotone.certificates]),
        }
        return PredictionRecord(**fields, head=head), monotone.below


def _as_decimal(level: float) -> float:
    """The level without the error of arithmetic: np.linspace gives 0.39999999999999997 for 0.4.

    A level names an output, and one that is all but 0.5 would be fitted beside the median.
    """
    short = round(level, 6)
    return short if 0 < short < 1 and abs(short - level) <= _ROUNDING_ERROR else level


def _refuse_other_shapes(
    main_effects: Sequence[MainEffect], schema: Schema, time: int | None
) -> None:
    for each in main_effects:
        if each.shape.is_straight:
            raise ValueError(
                f"Column {schema.names[each.column]!r} is to be linear, convex or concave, but "
                "quantiles can only be held increasing or decreasing."
            )
        if each.column == time and each.shape.is_constrained:
            raise ValueError(
                f"Column {schema.names[each.column]!r} is the time, along which intervals widen. "
                "So its levels cannot all be monotone in it. AdditiveRegressor takes that shape."
            )
