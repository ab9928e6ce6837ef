"""What the quantile and the variance model share: their frame, and the way to their record."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.linalg import block_diag
from sklearn.base import RegressorMixin

from glasskern.core.spread import KernelFrame, SpreadRecord
from glasskern.estimators.additive_form import warn_past_last_date
from glasskern.estimators.base import Estimator
from glasskern.estimators.requests import read_inputs, read_interactions, shaped_schema
from glasskern.model.record import Histogram
from glasskern.psd.conditional.centre_and_spread import LeftOut, learn_frame
from glasskern.psd.conditional.kernel_search import choose_kernel
from glasskern.psd.conditional.losses import Quantiles, Variance
from glasskern.psd.density.points import centre_and_scale, snapped
from glasskern.psd.settings import PSDArguments
from glasskern.psd.solver.features import Basis, Features
from glasskern.psd.solver.low_rank import solve
from glasskern.psd.solver.problem import Point
from glasskern.rows.batches import RawPart
from glasskern.rows.training import Training, evidence_scale, read_target
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.inference import TableInParts, numbers_only_schema
from glasskern.tables.pooling import RowMeaning
from glasskern.tables.scales import warn_if_squeezed
from glasskern.tables.schema import Schema

RecordType = TypeVar("RecordType", bound=SpreadRecord)

# The penalty on learned features weighs as much as this many rows.
_PRIOR_ROWS = 20


@dataclass(frozen=True)
class SpreadFit:
    """The fields of a `SpreadRecord`, and what they were solved from."""

    fields: dict[str, Any]
    point: Point
    z: Floats
    left_out: LeftOut | None


class SpreadBase(RegressorMixin, PSDArguments, Estimator[RecordType]):
    interactions: Any
    categorical: Any
    special: Any

    def _loss(
        self, z: Floats, weights: Floats, spread: Floats, n_rows: float
    ) -> Variance | Quantiles:
        raise NotImplementedError

    @property
    def _takes_any_table(self) -> bool:  # type: ignore[override]
        return self.features != "gaussian"

    def _check_arguments(self) -> None:
        super()._check_arguments()
        defaults = {"interactions": "auto", "categorical": None, "special": None, "shapes": None}
        for name, default in defaults.items():
            given = getattr(self, name, None)
            if self.features == "gaussian" and not (
                isinstance(given, str | None) and given == default
            ):
                raise ValueError(f'{name} is for features="learned"; the Gaussian kernel has none.')

    def _schema(self, frame: Any, weights: Floats) -> Schema:
        if self.features == "gaussian":
            return numbers_only_schema(frame, 'features="gaussian" (unlike "learned")')
        table, shapes = TableInParts.whole(frame, weights), getattr(self, "shapes", None)
        return shaped_schema(table, self.categorical, self.special, shapes, RowMeaning())

    def _rows(self, X: Any) -> Floats:
        record = self._fitted
        if isinstance(record.frame, KernelFrame):
            return self._encode(X, record.schema)
        rows = self._encode(X, record.schema, record.frame.centre)
        warn_past_last_date(record.frame.centre.function, record.schema, rows)
        return rows

    def _target(self, y: Any, n_rows: int) -> Floats:
        return read_target(y, np.ones(n_rows, bool), classify=False, reader=self._name)[0]

    def _fit_forms(self, training: Training, progress: Progress) -> SpreadFit:
        X, y, weights = training.X, training.y, training.weights
        n_rows, left_out = weights.sum() * evidence_scale(weights), None
        if self.features == "learned":
            inputs = read_inputs(training.schema, None)
            interactions = read_interactions(self.interactions, training.schema, inputs)
            left_out = found = learn_frame(RawPart(X, y, weights), inputs, interactions, progress)
            spread, size = np.exp(found.log_spread), found.frame.size
            z = (y - found.centre) / spread
            rows = Features(
                len(X),
                size,
                lambda some: found.frame.features(*(each[some] for each in found.inputs)),
            )
            basis = Basis(
                found.frame, np.eye(size), rows, self._settings().alpha or _PRIOR_ROWS / n_rows, {}
            )
        else:
            spread = np.ones(len(y))
            z, basis = self._kernel_basis(training, n_rows, progress)
        loss = self._loss(z, weights, spread, n_rows)
        start = loss.start(basis.rows, basis.alpha)
        point, certificate = solve(
            start, loss.gap, self.tol, self.max_iter, progress, least_scale=1.0
        )
        fields = {
            "certificate": certificate,
            "choices": basis.choices,
            "frame": basis.function,
            "factors": tuple(basis.mixing @ point.factors),
            "linear": basis.mixing @ point.linear,
        }
        return SpreadFit(training.record_fields() | fields | _survey(training), point, z, left_out)

    def _kernel_basis(
        self, training: Training, n_rows: float, progress: Progress
    ) -> tuple[Floats, Basis]:
        X, y, weights = training.X, training.y, training.weights
        warn_if_squeezed([np.unique(x) for x in X.T], training.schema.names)
        (centre,), (spread,) = centre_and_scale(y[:, None], weights)
        spread = spread or 1e-12 * abs(centre) or 1e-12
        z, ones = snapped((y - centre) / spread), np.ones(len(y))

        def held_out_loss(phi: Floats, alpha: float, fit: Ints, held: Ints) -> float:
            losses = [
                self._loss(z[rows], weights[rows], ones[rows], n_rows) for rows in (fit, held)
            ]
            features = [Features.of(phi[rows]) for rows in (fit, held)]
            point, _ = solve(
                losses[0].start(features[0], alpha), losses[0].gap, 3e-3, 100, least_scale=1.0
            )
            outputs = Point(losses[1].start(features[1], alpha).problem, point.z).outputs
            return losses[1](outputs)[0] * float(weights[held].sum())

        basis = choose_kernel(X, weights, self._settings(), held_out_loss, progress, constant=True)
        frame = KernelFrame(float(centre), float(spread), basis.function)
        mixing = block_diag(1, basis.mixing)
        return z, Basis(frame, mixing, basis.rows, basis.alpha, basis.other_choices)


def _survey(training: Training) -> dict[str, Any]:
    """A typical row and each column's histogram, for pictures of the model."""
    typical: list[float] = []
    histograms: list[Histogram | None] = []
    for column, x in zip(training.schema.columns, training.X.T, strict=True):
        kept = ~np.isnan(x) & ~np.isin(x, column.special)
        x, weights = x[kept], training.weights[kept]
        histogram = Histogram.of(x, weights) if len(x) and not column.has_levels else None
        histograms.append(histogram)
        typical.append(
            histogram.median
            if histogram
            else float(np.bincount(x.astype(int), weights, 1).argmax())
        )
    return {"typical": np.array(typical), "histograms": tuple(histograms)}
