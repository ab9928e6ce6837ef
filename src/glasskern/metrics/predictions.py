"""What a record says of one batch. Several metrics read it, and each thing is worked out once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.classes import ClassHead
from glasskern.model.heads.quantiles import LevelsHead
from glasskern.model.record import DensityRecord, PredictionRecord, Record
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.tables.schema import role_values


@dataclass(frozen=True)
class Predictions:
    """The batch is encoded. Whoever chooses a metric knows which of these the record can give."""

    record: Record
    batch: Batch
    n_jobs: int | None = None

    @cached_property
    def outputs(self) -> dict[str, Any]:
        return self._model.outputs(self.batch.X, self.n_jobs)

    @cached_property
    def linear(self) -> Floats:
        """The linear predictor, with any offset."""
        return self._model.linear_predictors(self.batch.X, self.n_jobs)[LINEAR]

    @cached_property
    def log_odds(self) -> Floats:
        """Rows × classes."""
        head = cast(ClassHead, self._model.head)
        found = self._model.compute(
            lambda rows: dict(enumerate(head.log_odds(rows))), self.batch.X, self.n_jobs
        )
        return np.column_stack(list(found.values()))

    @cached_property
    def quantiles(self) -> dict[float, Floats]:
        """By fitted level, in rising order."""
        head = cast(LevelsHead, self._model.head)
        return self._model.compute(head.quantiles, self.batch.X, self.n_jobs)

    @cached_property
    def log_densities(self) -> Floats:
        return cast(DensityRecord, self.record).density.log_density(self.batch.X)

    def role(self, name: str) -> Floats | None:
        """The rows' "offset" or "exposure". As in a fit, an exposure of 0 is refused."""
        j = self._model.roles.get(name)
        return role_values(self.batch.X, self.record.schema, j, name, fitting=True)

    @property
    def _model(self) -> PredictionRecord:
        return cast(PredictionRecord, self.record)
