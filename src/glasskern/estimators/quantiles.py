"""Several quantiles of the target at once, which cross at no input.

The distance from each level to the next is a PSD form. Under shapes, the levels are sorted instead.
"""

from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from glasskern.additive.fit import Settings
from glasskern.estimators.requests import read_inputs, with_values
from glasskern.estimators.shared.cautions import warn_if_contradicted
from glasskern.estimators.shared.spread import SpreadBase, warn_if_too_few
from glasskern.evaluation import scores
from glasskern.families.base import Family
from glasskern.families.gaussian import Gaussian
from glasskern.model.certificate import combined
from glasskern.model.heads.quantiles import (
    LevelsHead,
    QuantileHead,
    SortedQuantileHead,
    with_median,
)
from glasskern.model.record import PredictionRecord
from glasskern.psd.conditional.anchors import anchors_of, filled_in
from glasskern.psd.conditional.losses import Quantiles, smoothing_width
from glasskern.psd.conditional.monotone import fit_monotone
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import check_level
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.tables.frames import as_list

_MOST_LEVELS = 99


class MultiQuantileRegressor(SpreadBase):
    """Several quantiles of y that cross at no input: a median, and PSD gaps between the levels.

    It takes the arguments of `HeteroscedasticRegressor`, and these.

    Args:
        quantiles: Different levels between 0 and 1. The median is always fitted.
        shapes: Maps a column to "increasing" or "decreasing", which every level then is.
    """

    _has_skew = True

    def __init__(
        self,
        *,
        quantiles: Any = (0.05, 0.25, 0.5, 0.75, 0.95),
        shapes: Any = None,
        features: str = "learned",
        bandwidth: float | str = "auto",
        n_landmarks: int | str | None = "auto",
        alpha: float | str = "auto",
        interactions: Any = "auto",
        categorical: Any = None,
        special: Any = None,
        groups: Any = None,
        random_state: Any = 0,
        tol: float = 1e-6,
        max_iter: int = 5000,
        verbose: bool = False,
    ) -> None:
        self.quantiles = quantiles
        self.shapes = shapes
        self.features = features
        self.bandwidth = bandwidth
        self.n_landmarks = n_landmarks
        self.alpha = alpha
        self.interactions = interactions
        self.categorical = categorical
        self.special = special
        self.groups = groups
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def predict(self, X: Any) -> Floats:
        """Each row's median."""
        median: Floats = self._outputs(X)["prediction"]
        return median

    def predict_quantiles(self, X: Any) -> Floats:
        """Rows × levels, in the order of `quantiles`."""
        head = cast(LevelsHead, self._fitted.head)
        found = self._fitted.compute(head.quantiles, self._encode(X))
        return np.column_stack([found[level] for level in head.levels])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the pinball loss that is explained (D²), averaged over the levels."""
        return scores.explained_pinball(self._fitted, self._given(X, y, sample_weight), self._name)

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return record.kind in ("quantiles", "sorted quantiles")

    @property
    def _levels(self) -> tuple[float, ...]:
        return tuple(map(float, as_list(self.quantiles)))

    def _check_arguments(self) -> None:
        super()._check_arguments()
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

    def _centre_family(self, y: Floats) -> Family | None:
        # Shaped levels whose effects multiply are fitted to log y, which a zero lacks.
        return Gaussian() if self.shapes and y.min() <= 0 else None

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        inputs, levels = read_inputs(training.schema, self.shapes), with_median(self._levels)
        for each in inputs:
            if each.is_straight:
                raise ValueError(
                    f"Column {training.schema.names[each.column]!r} is to be linear, convex or "
                    "concave, but quantiles can only be held increasing or decreasing."
                )
        fit, rows = self._fit_forms(training, progress), training.whole
        warn_if_too_few(training, levels)
        shares = rows.weights / rows.weights.sum()
        forms, standardised = filled_in(levels, fit.forms, fit.point.outputs, fit.z, shares)
        if not (fit.learned and any(each.is_shaped for each in inputs)):
            coverage = shares @ (fit.z[:, None] <= standardised)
            return PredictionRecord(
                **fit.fields, head=QuantileHead(self._levels, coverage, forms, fit.location)
            )
        settings = Settings(fit.learned.pairs, tol=self.tol, max_iter=self.max_iter)
        monotone = fit_monotone(
            rows,
            with_values(inputs, training),
            fit.learned,
            standardised,
            levels,
            settings,
            progress,
        )
        warn_if_contradicted(monotone.conflicts, training.schema)
        head = SortedQuantileHead(self._levels, shares @ monotone.below, monotone.location)
        named = zip(monotone.predictors, head.level_predictors, strict=True)
        fields: dict[str, Any] = fit.fields | {
            "predictors": (*fit.learned.predictors, *(replace(p, name=name) for p, name in named)),
            "certificate": combined([fit.fields["certificate"], *monotone.certificates]),
        }
        return PredictionRecord(**fields, head=head)
