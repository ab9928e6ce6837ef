"""What `predict --explain` adds for a density: how odd each row is, and which cell makes it so."""

from typing import Any

import numpy as np
import pandas as pd

from glasskern.estimators.base import fitted_record


def is_density(model: Any) -> bool:
    return fitted_record(model).kind in ("density", "table density")


def odd_rows(model: Any, X: Any) -> dict[str, Any]:
    """Rank 1 is the row with the most surprising cell. Equal rows share the lower rank.

    A row's density would rank badly: it is high wherever cells are gaps or round numbers.
    """
    log_density = pd.Series(model.score_samples(X), X.index)
    # A cell's log density depends on its column's unit, so it cannot say which is oddest.
    surprises = model._surprises(X)
    names = np.array([str(name) for name in surprises.columns], dtype=object)
    oddest = names[surprises.fillna(-np.inf).to_numpy().argmax(axis=1)]
    surprise = pd.Series(surprises.max(axis=1).to_numpy(), X.index)
    surprise = surprise.mask(log_density == -np.inf, np.inf)
    return {
        "log_density": log_density,
        "surprise": surprise,
        "rank": surprise.rank(method="min", ascending=False).astype("Int64"),
        "oddest_column": pd.Series(oddest, X.index).where(surprises.notna().any(axis=1)),
        **{f"{name} (log density)": cells for name, cells in model.explain(X).items()},
    }
