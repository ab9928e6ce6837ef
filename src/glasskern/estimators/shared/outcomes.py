"""The regressor's predictive distribution: its intervals, quantiles, centiles and draws."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from glasskern.estimators.base import Estimator
from glasskern.estimators.shared.calibration import encoded_rows
from glasskern.estimators.shared.partitionwise import partitionwise, worker_copy
from glasskern.model.reading import outcomes
from glasskern.model.reading.confidence import refuse_edited
from glasskern.model.reading.regression import outcome_of
from glasskern.model.record import PredictionRecord
from glasskern.runtime.arguments import check_count, check_level, check_seed
from glasskern.runtime.splitmix import mixed
from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.tables.cells import as_labels, unwrapped
from glasskern.tables.frames import as_frame, is_dask_frame

# The draws of one call take at most 4 GB.
_MOST_DRAWN = 500_000_000
# In deviations. Even exponential noise has its mean nearer to its centre than this.
_NOTABLE_SHIFT = 1


class OutcomeDistribution(Estimator[PredictionRecord]):
    @partitionwise
    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """The prediction interval of each row's outcome, as rows × 2.

        It leaves as much chance below as above, and allows for the noise and for the fit's own
        uncertainty. The bounds of a count are whole numbers, and both belong to the interval, so
        it covers at least the `level`.
        """
        check_level("level", level)
        return self.predict_quantiles(X, [(1 - level) / 2, (1 + level) / 2])

    @partitionwise
    def predict_quantiles(self, X: Any, quantiles: Any) -> Floats:
        """Rows × levels: the least outcome at which the `cdf` reaches each of these levels."""
        levels = np.ravel(np.array(quantiles, object)).tolist()
        for level in levels or [quantiles]:
            check_level("Each of quantiles", level)
        return outcomes.quantiles(self._with_errors, self._encode(X), levels, self._n_jobs)

    def cdf(self, X: Any, y: Any) -> Floats:
        """Each row's P(Y ≤ y), for one y in each row or one for all."""
        if is_dask_frame(X):
            return X.map_partitions(worker_copy(self).cdf, y, meta=np.empty(0))
        record = self._with_errors
        matrix, y = encoded_rows(self, X, np.full(len(as_frame(X)), y) if np.isscalar(y) else y)
        found = outcomes.at_rows(record, matrix, lambda law, y: [law.cdf(y)], y, self._n_jobs)
        return found[:, 0]

    def sample(self, X: Any, n_draws: int = 1, *, random_state: Any = None) -> Floats:
        """Simulated outcomes, as rows × draws.

        Within a draw, the rows share one set of coefficients from the posterior, and those of one
        group share its effect, be it a new one. So a total over the rows has the right spread.
        """
        check_count("n_draws", n_draws)
        check_seed(random_state)
        seed = int(check_random_state(random_state).randint(2**31))
        _warn_of_tails(self._with_errors)
        if not is_dask_frame(X):
            return self._draws(X, n_draws, seed)
        draws = worker_copy(self)._draws
        meta = draws(X._meta, n_draws, seed)
        return X.map_partitions(draws, n_draws, seed, meta=meta, enforce_metadata=False)

    def _draws(self, X: Any, n_draws: int, seed: int, partition_info: Any = None) -> Floats:
        """Dask gives the `partition_info`. Each partition has its own noise."""
        record, matrix = self._with_errors, self._encode(X)
        if len(matrix) * n_draws > _MOST_DRAWN:
            raise ValueError(
                f"{n_draws:,} draws of {len(matrix):,} rows are more than the {_MOST_DRAWN:,} "
                "numbers that sample gives at once. Call it several times, each with all the rows "
                "and another random_state."
            )
        noise = np.random.default_rng([seed, partition_info["number"] if partition_info else 0])
        labels = _label_hashes(record, X)
        for j, hashes in labels.items():  # Rows whose group is missing are independent.
            is_missing = np.isnan(matrix[:, j])
            hashes[is_missing] = noise.integers(2**63, size=is_missing.sum())
        for j in range(len(record.schema.columns), len(record.features)):
            if record.features[j].has_levels:  # Holidays, or series that several columns name.
                labels[j] = np.zeros(len(matrix), np.uint64)
                for k in labels.keys() & record.sources_of(j):
                    labels[j] = mixed(labels[j]) + labels[k]
        return outcomes.draws(record, matrix, labels, n_draws, seed, noise)

    @property
    def _with_errors(self) -> PredictionRecord:
        refuse_edited(self._fitted)
        return self._fitted


def _warn_of_tails(record: PredictionRecord) -> None:
    outcome = outcome_of(record)
    if abs(shift := outcome.mean_residual) > _NOTABLE_SHIFT:
        warn(
            f"The draws of {record.target!r} have outliers as the training rows did, so their mean "
            f"is {shift:+.3g} robust deviations from the prediction. To simulate without those "
            "that are mistyped, mend or drop them and fit again."
        )
    if outcome.variance_ratio > 1:
        warn(
            f"The target {record.target!r} has a heavier tail than its family: the training rows "
            f"have {outcome.variance_ratio:.3g} times the variance of these draws. So totals "
            "spread too little. Cap the largest outcomes and treat the excess apart, or look for "
            "a better family in the checks of validate."
        )


def _label_hashes(record: PredictionRecord, X: Any) -> dict[int, Ints]:
    """For each category. Encoding gives all new labels one code."""
    frame, found = pd.DataFrame(record.schema.select(X), copy=False), {}
    for j, column in enumerate(record.schema.columns):
        if column.has_levels:
            places, labels = as_labels(unwrapped(frame.iloc[:, j]), column.kind)
            found[j] = pd.util.hash_array(np.array(list(map(str, labels)), object))[places]
    return found
