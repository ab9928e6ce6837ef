"""AdditiveClassifier and AdditiveRegressor."""

from typing import Any

from sklearn.base import RegressorMixin

from glasskern.additive.fit import Input, Settings, fit_additive
from glasskern.additive.rows import LocalTable
from glasskern.core.additive_form import AdditiveForm, AdditiveFormClassifier
from glasskern.core.arguments import check_count, check_flag, check_n_jobs, check_positive
from glasskern.core.losses import Gaussian, Logistic, Loss, mean_of
from glasskern.core.progress import Progress
from glasskern.core.records import AdditiveRecord
from glasskern.core.training import Training
from glasskern.runtime.values import Floats
from glasskern.tables.inference import infer_schema
from glasskern.tables.schema import Schema


class _Additive(AdditiveForm):
    _takes_any_table = True

    def __init__(
        self,
        *,
        interactions: Any = 0,
        categorical: Any = None,
        special: Any = None,
        smoothing: float = 1.0,
        max_knots: int = 64,
        frequency_weights: bool = False,
        n_jobs: int | None = None,
        tol: float = 1e-8,
        max_iter: int = 200,
        verbose: bool = False,
    ) -> None:
        self.interactions = interactions
        self.categorical = categorical
        self.special = special
        self.smoothing = smoothing
        self.max_knots = max_knots
        self.frequency_weights = frequency_weights
        self.n_jobs = n_jobs
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _loss(self) -> Loss:
        raise NotImplementedError

    def _check_arguments(self) -> None:
        if self.interactions != 0:
            raise ValueError(f"interactions must be 0; got {self.interactions!r}.")
        check_positive("smoothing", self.smoothing)
        check_count("max_knots", self.max_knots, least=2)
        check_flag("frequency_weights", self.frequency_weights)
        check_n_jobs(self.n_jobs)

    def _schema(self, frame: Any, weights: Floats) -> Schema:
        counts = weights if self.frequency_weights else None
        return infer_schema(
            frame, categorical=self.categorical, special=self.special, counts=counts
        )

    def _solve(self, training: Training, progress: Progress) -> AdditiveRecord:
        inputs = [
            Input(j, len(column.levels) if column.has_levels else None, column.special)
            for j, column in enumerate(training.schema.columns)
        ]
        settings = Settings(
            self.smoothing, self.max_knots, self.frequency_weights, self.tol, self.max_iter
        )
        table = LocalTable.of(training.X, training.y, training.weights, self.n_jobs)
        loss = self._loss()
        fit = fit_additive(table, inputs, loss, settings, progress)
        return AdditiveRecord(
            **training.record_fields(),
            certificate=fit.certificate,
            choices={"dispersion": float(fit.dispersion)} if loss.has_dispersion else {},
            link=loss.link,
            scores=(fit.score,),
        )


class AdditiveClassifier(AdditiveFormClassifier, _Additive):
    """The log-odds of `classes_[1]` as a sum of one curve per column."""

    def _loss(self) -> Loss:
        return Logistic()


class AdditiveRegressor(RegressorMixin, _Additive):
    """The mean of y as a sum of one curve per column."""

    def predict(self, X: Any) -> Floats:
        """The fitted mean of each row."""
        return mean_of(self._scores(X), self._fitted.link)

    def _loss(self) -> Loss:
        return Gaussian()
