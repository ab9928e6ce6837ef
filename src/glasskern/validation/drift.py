"""`drift`: new rows against those of training, from the model alone."""

from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.rows.given import given_rows
from glasskern.runtime.warning import warn
from glasskern.validation.stability import measure_drift


def drift(model: Any, X: Any, *, sample_weight: Any = None) -> Any:
    """Say how far the rows of X have moved from the training rows. X may be a Dask frame.

    Returns a frame indexed by column name, with "(prediction)" last. `psi` is the population
    stability index. `missing`, `unseen` and `out_of_range` are the shares of X with a gap, with a
    level that has no effect of its own, and with a number beyond those of training.
    `effect_shift` is what the column's shift adds to the mean linear predictor.

    A figure that an older model file cannot give is NaN, and a warning says why.
    """
    record, name = fitted_record(model), type(model).__name__
    rows = given_rows(X, None, sample_weight, name, needs_target=False)
    frame, lacks = measure_drift(record, rows, name)
    if lacks:
        warn(" ".join(lacks))
    return frame
