"""`forecast`: predictions for the steps after each series' last date."""

from typing import Any

import numpy as np

from glasskern.estimators.base import Estimator
from glasskern.model.reading.future import future_rows
from glasskern.model.record import PredictionRecord
from glasskern.runtime.arguments import check_count, check_level
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn


class Forecasts(Estimator[PredictionRecord]):
    def forecast(self: Any, steps: int, X: Any = None, *, level: float = 0.9) -> Any:
        """A frame of the series, the dates, `prediction`, `lower` and `upper` for the next steps.

        Each series goes on from its own last date, at the frequency of the training dates. The
        model needs a `time`.

        Args:
            steps: How many dates ahead.
            X: The future of the columns that changed within a series; the others are remembered.
                With dates, its rows may be in any order, and those that are not needed are
                ignored. Without, each series has `steps` rows, in order. Without the columns of
                the series, all share the rows. A new series starts after the table's last date.
            level: The share of outcomes that the prediction interval is to cover. A quantile model
                needs the two levels at its ends.
        """
        check_count("steps", steps)
        check_level("level", level)
        rows = future_rows(self._fitted, steps, X)
        if self._fitted.is_edited:
            warn("This model was edited, so its forecast has no interval.")
            lower, upper = np.full((2, len(rows)), np.nan)
        else:
            lower, upper = self._interval(rows, level).T
        found = {"prediction": self.predict(rows), "lower": lower, "upper": upper}
        return beside_dates(self._fitted, rows, found)

    def _interval(self: Any, X: Any, level: float) -> Floats:
        bounds: Floats = self.predict_interval(X, level)
        return bounds


def beside_dates(record: PredictionRecord, rows: Any, outputs: dict[str, Any]) -> Any:
    """The rows' series and dates, and then the outputs."""
    assert record.time is not None
    names = [record.schema.names[j] for j in (*record.series_columns, record.time)]
    if twice := [name for name in names if name in outputs]:
        raise ValueError(f"Column {twice[0]!r} has the name of a forecast's own. Rename it.")
    return rows[names].assign(**outputs)
