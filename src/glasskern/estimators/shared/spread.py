"""What the quantile and the variance model share.

Both standardise y by each row's centre and spread, and model what is left by PSD forms and one
linear form.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import block_diag
from sklearn.base import RegressorMixin

from glasskern.estimators.arguments.calendar import Calendar
from glasskern.estimators.arguments.columns import read_main_effects, requested_schema, with_values
from glasskern.estimators.arguments.dates import read_date_arguments
from glasskern.estimators.arguments.named_terms import asked_interactions, read_interactions
from glasskern.estimators.arguments.states import clock_of, pools_series
from glasskern.estimators.shared.forecasts import Forecasts
from glasskern.gam.fit import Settings
from glasskern.gam.location_scale.added_variance import onward_variances
from glasskern.gam.location_scale.fit import CentreAndSpread, learn_centre_and_spread
from glasskern.gam.terms.base import MainEffect
from glasskern.model.features import PredictorFeature
from glasskern.model.heads.base import CENTRE, LOG_SPREAD, SKEW
from glasskern.model.heads.forms import Forms
from glasskern.model.heads.location import Location
from glasskern.model.heads.mean import MeanHead
from glasskern.model.new_levels import with_new_levels
from glasskern.model.predictors import Predictor
from glasskern.psd.conditional.basis import (
    ChosenBasis,
    learned_basis,
    spread_of_y,
    with_priors,
)
from glasskern.psd.conditional.kernel_search import choose_kernel
from glasskern.psd.conditional.losses import Quantiles, Variance
from glasskern.psd.settings import PSDArguments
from glasskern.psd.solver.features import BasisMatrix
from glasskern.psd.solver.low_rank import solve
from glasskern.psd.solver.problem import Point
from glasskern.psd.standard_units import centre_and_scale, snapped
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.rows.inference import numbers_only_schema
from glasskern.rows.target_kinds import Numbers, TargetKind
from glasskern.rows.training import TrainingSet
from glasskern.rows.weights import effective_rows
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.tables.pooling import RowMeaning
from glasskern.tables.schema import Schema

# The arguments of the additive models behind learned features, with their defaults.
_ONLY_FOR_LEARNED = {
    "interactions": "auto",
    **dict.fromkeys(("categorical", "special", "shapes", "groups")),
    **dict.fromkeys(("time", "series", "cycles", "holidays")),
}


@dataclass(frozen=True)
class SpreadTask:
    """The rows with their calendar's features after their columns, and the terms of both.

    `main_effects` have the user's shapes, which the centre and the spread are fitted without.
    """

    rows: Batch
    main_effects: list[MainEffect]
    calendar: Calendar

    @property
    def free_effects(self) -> list[MainEffect]:
        return [each.without_slope() for each in self.main_effects]

    def with_target(self, y: Floats) -> "SpreadTask":
        return replace(self, rows=replace(self.rows, y=y))


@dataclass(frozen=True)
class SpreadFit:
    """The fields of a record but for its head, the head's forms, and what they were solved from."""

    fields: dict[str, Any]
    forms: Forms
    point: Point
    z: Floats
    learned: CentreAndSpread | None

    @property
    def location(self) -> Location:
        return self.learned.location if self.learned else Location()


@dataclass(kw_only=True, eq=False, repr=False)
class SpreadBase(RegressorMixin, PSDArguments, Forecasts):
    features: str = "learned"
    bandwidth: float | str = "auto"
    n_landmarks: int | str | None = "auto"
    alpha: float | str = "auto"
    interactions: Any = "auto"
    categorical: Any = None
    special: Any = None
    groups: Any = None
    time: Any = None
    series: Any = None
    cycles: Any = None
    holidays: Any = None
    random_state: Any = 0
    tol: float = 1e-6
    max_iter: int = 5000
    verbose: bool = False
    _has_quantiles: ClassVar[bool] = False

    def _loss(
        self, z: Floats, weights: Floats, spread: Floats, n_rows: float, is_skewed: bool = False
    ) -> Variance | Quantiles:
        raise NotImplementedError

    @property
    def _takes_any_table(self) -> bool:  # type: ignore[override]
        return self.features != "gaussian"

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if self.features == "gaussian":
            for name, default in _ONLY_FOR_LEARNED.items():
                given = getattr(self, name, None)
                if not (isinstance(given, str | None) and given == default):
                    raise ValueError(
                        f'{name} is for features="learned"; the Gaussian kernel has none.'
                    )
        asked_interactions(self.interactions)

    def _schema(self, given: GivenRows, mean_target: float) -> Schema:
        if self.features == "gaussian":
            reader = 'features="gaussian" (unlike "learned")'
            return numbers_only_schema(given.batches.whole.X, reader)
        return requested_schema(given, RowMeaning(), vars(self))

    def _task(self, training: TrainingSet) -> SpreadTask:
        main_effects = read_main_effects(training.schema, getattr(self, "shapes", None))
        max_knots = Settings().max_knots
        calendar = read_date_arguments(self, training, main_effects, max_knots, has_states=True)
        rows = calendar.widened(training.whole)
        rows = replace(rows, X=np.asarray(rows.X))
        return SpreadTask(rows, with_values(calendar.main_effects, training), calendar)

    def _target_kind(self) -> TargetKind:
        return Numbers(is_squared=self.features != "gaussian")

    def _fit_forms(self, training: TrainingSet, task: SpreadTask, progress: Progress) -> SpreadFit:
        rows, calendar, learned = task.rows, task.calendar, None
        n_rows, fields = effective_rows(rows.weights, rows.copies), training.record_fields()
        if self.features == "learned":
            learned = self._centre_and_spread(training, task, progress)
            z, spread, predictors = learned.z, spread_of_y(learned), learned.predictors
            basis = learned_basis(learned, rows.weights, n_rows, self._settings().alpha)
            fields["events"] = learned.series.events if learned.series else ()
            centre_feature = PredictorFeature(_centre_name(training.schema), CENTRE)
            fields |= {"derived": (*calendar.features, centre_feature), "time": calendar.time}
            fields["timeline"] = calendar.timeline
        else:
            (centre,), (scale,) = centre_and_scale(rows.y[:, None], rows.weights)
            scale = scale or 1e-12 * abs(centre) or 1e-12
            predictors = (
                Predictor(CENTRE, float(centre)),
                Predictor(LOG_SPREAD, float(np.log(scale))),
            )
            z, spread = snapped((rows.y - centre) / scale), np.ones(len(rows))
            basis = self._kernel_basis(training, z, n_rows, progress)
        is_skewed = any(each.name == SKEW for each in predictors)
        loss = self._loss(z, rows.weights, spread, n_rows, is_skewed)
        if learned and self.alpha == "auto":
            basis = with_priors(basis, loss, learned, rows)
        start = loss.start(basis.rows, basis.alpha)
        point, certificate = solve(
            start, loss.gap, self.tol, self.max_iter, progress, least_scale=1.0
        )
        fields |= {
            "certificate": certificate,
            "choices": basis.choices,
            "predictors": predictors,
            "takes_missing": self._takes_any_table,
        }
        factors = tuple(basis.mixing @ point.factors)
        forms = Forms(basis.function, factors, basis.mixing @ point.linear)
        return SpreadFit(fields, forms, point, z, learned)

    def _centre_and_spread(
        self, training: TrainingSet, task: SpreadTask, progress: Progress
    ) -> CentreAndSpread:
        """With the variance that new levels, values beyond the data and a forecast add."""
        rows, main_effects, calendar = task.rows, task.free_effects, task.calendar
        asked = asked_interactions(self.interactions)
        pairs = read_interactions(asked, calendar.schema(training.schema), main_effects)
        is_pooled = pools_series(calendar, self.series, pairs, main_effects)
        learned = learn_centre_and_spread(
            rows,
            main_effects,
            pairs,
            training.whole.y,
            progress,
            for_quantiles=self._has_quantiles,
            clock=clock_of(calendar, training.schema, is_pooled),
        )
        is_log = learned.location.link == "log"
        terms = onward_variances(learned.predictors[0], task.main_effects, learned.unit, is_log)
        learned = learned.with_variance(terms)
        centre, *others = learned.predictors
        mean = MeanHead("log" if learned.family.link == "log" else "identity", "gaussian")
        centres = with_new_levels([centre], calendar.schema(training.schema).columns, mean.pooled)
        return replace(learned, predictors=(*centres, *others))

    def _kernel_basis(
        self, training: TrainingSet, z: Floats, n_rows: float, progress: Progress
    ) -> ChosenBasis:
        X, weights, ones = training.whole.X, training.whole.weights, np.ones(len(z))

        def held_out_loss(phi: Floats, alpha: float, fit: Ints, held: Ints) -> float:
            loss, held_loss = (self._loss(z[i], weights[i], ones[i], n_rows) for i in (fit, held))
            start = loss.start(BasisMatrix.of(phi[fit]), alpha)
            point, _ = solve(start, loss.gap, tol=3e-3, max_iter=100, least_scale=1.0)
            held_problem = held_loss.start(BasisMatrix.of(phi[held]), alpha).problem
            return held_loss(Point(held_problem, point.z).outputs)[0] * float(weights[held].sum())

        basis = choose_kernel(
            X, z, weights, self._settings(), held_out_loss, progress, constant=True
        )
        return replace(basis, mixing=block_diag(1, basis.mixing))


def warn_if_too_few(training: TrainingSet, levels: Sequence[float]) -> None:
    """A new outcome passes the largest of n with probability 1/(n + 1): rows show no rarer tail."""
    n_rows = effective_rows(training.whole.weights, training.whole.copies)
    outermost = max(levels, key=lambda level: round(abs(level - 0.5), 12))
    needed = np.ceil(1 / min(outermost, 1 - outermost) - 1 - 1e-6)
    if round(n_rows) < needed:
        counted = "has" if round(n_rows) == len(training.whole) else "has weights worth"
        warn(
            f"Too few rows for an interval: the table {counted} {n_rows:.0f}, and the "
            f"{outermost:g} quantile needs at least {needed:,.0f}. Expect the interval to cover "
            "less than it says."
        )


def _centre_name(schema: Schema) -> str:
    name = "(centre)"
    while name in schema.names:
        name = f"({name})"
    return name
