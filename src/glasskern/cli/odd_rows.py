"""What `predict --explain` adds for a density: how odd each row is, and which cell makes it so."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.estimators.base import fitted_record


def is_density(model: Any) -> bool:
    return fitted_record(model).kind in ("density", "table density")


def odd_rows(model: Any, X: Any) -> dict[str, Any]:
    """Rank 1 is the row of the lowest density. Equal rows share the lower rank."""
    log_density = pd.Series(model.score_samples(X), X.index)
    # A cell's log density depends on its column's unit, so it cannot say which is oddest.
    surprises = model._surprises(X)
    names = np.array([str(name) for name in surprises.columns], dtype=object)
    oddest = names[surprises.fillna(-np.inf).to_numpy().argmax(axis=1)]
    return {
        "log_density": log_density,
        "rank": log_density.rank(method="min").astype("Int64"),
        "oddest_column": pd.Series(oddest, X.index).where(surprises.notna().any(axis=1)),
        **{f"{name} (log density)": cells for name, cells in model.explain(X).items()},
    }
