"""What the density and the intensity share: bounds, fitting, and rows in the user's terms."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from glasskern.estimators.arguments.boxes import read_box
from glasskern.estimators.base import Estimator
from glasskern.functions.gaussian.density import Density, Limits, as_arrays
from glasskern.functions.warp import Warp, warped
from glasskern.model.record import DensityRecord
from glasskern.psd.density.fit import fit_learned, fit_on_landmarks
from glasskern.psd.density.mixtures import StandardPoints
from glasskern.psd.settings import PSDArguments
from glasskern.psd.standard_units import centre_and_scale
from glasskern.rows.far_values import far_value_warp
from glasskern.rows.observations import without_copies
from glasskern.rows.training import TrainingSet
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.arguments import check_seed
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.frames import quote_columns
from glasskern.tables.restoring import as_cells
from glasskern.tables.schema import Column, Schema

_MOST_COLUMNS = 50


@dataclass(kw_only=True, eq=False, repr=False)
class DensityBase(PSDArguments, Estimator[DensityRecord]):
    bounds: Any = None
    features: str = "learned"
    bandwidth: float | str = "auto"
    n_landmarks: int | str | None = "auto"
    alpha: float | str = "auto"
    random_state: Any = 0
    tol: float = 1e-5
    max_iter: int = 5000
    verbose: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of X, which are numbers or dates with none missing. y is not used."""
        return super().fit(X, y, sample_weight)

    def _limits(self, training: TrainingSet) -> Limits:
        return read_box({} if self.bounds is None else self.bounds, training.schema, "bounds")

    def _total(self, training: TrainingSet) -> float | None:
        return None

    def _checked_limits(self, training: TrainingSet) -> Limits:
        names = training.schema.names
        if len(names) > _MOST_COLUMNS:
            raise ValueError(
                f"{self._name} takes at most {_MOST_COLUMNS} columns; got {len(names)}."
            )
        limits = self._limits(training)
        for name, x, first, last in zip(names, training.whole.X.T, *as_arrays(limits), strict=True):
            if first == last:
                raise ValueError(f"The bounds of column {name!r} have no width.")
            if outside := np.count_nonzero((x < first) | (x > last)):
                raise ValueError(
                    f"The bounds of column {name!r} must hold all its values, but {outside:,} lie "
                    f"outside: they run from {np.nanmin(x):.8g} to {np.nanmax(x):.8g}."
                )
        return limits

    def _solve(self, training: TrainingSet, progress: Progress) -> Any:
        X, limits = training.whole.X, self._checked_limits(training)
        shown = tuple(range(X.shape[1]))
        if self.bandwidth == "auto":
            rows, weights = without_copies(X, training.whole.weights)
        else:  # Nothing then counts rows, so a weight of 2 is the row twice.
            rows, row_of = np.unique(X, axis=0, return_inverse=True)
            weights = np.asarray(np.bincount(row_of.ravel(), training.whole.weights), float)
        warps = tuple(map(self._warp, training.schema.columns, rows.T, repeat(weights)))
        warps = warps if any(warps) else ()
        low, high = (warped(end, warps) for end in as_arrays(limits))
        points = StandardPoints.of(warped(rows, warps), weights, low, high)
        _warn_if_flat(points, training.schema)
        fitter = fit_learned if self.features == "learned" else fit_on_landmarks
        form, certificate, choices = fitter(points, self._settings(), progress)
        return DensityRecord(
            **training.record_fields(),
            certificate=certificate,
            choices=choices,
            density=Density(form, points.centre, points.scale, limits, shown, warps),
            takes_missing=False,
            total=self._total(training),
        )

    def _warp(self, column: Column, x: Floats, weights: Floats) -> Warp | None:
        """Learned features have their own widths, so only a few very far values trouble them."""
        warp = far_value_warp(ValueWeights.of(x, weights))
        if warp and self.features == "learned":
            low, high = np.quantile(np.unique(x), [0.05, 0.95])
            (_,), (spread,) = centre_and_scale(x[:, None], weights)
            return warp if spread > high - low else None
        return warp

    def _log_density(self, X: Any) -> Floats:
        return self._fitted.density.log_density(self._encode(X))

    def _probability(self, box: Any) -> float:
        limits = read_box(box, self._fitted.schema, "box")
        return self._fitted.density.probability(*as_arrays(limits))

    def _as_rows(self, X: Floats) -> Any:
        """A frame if the columns have names, else an array."""
        columns = self._fitted.schema.columns
        if not any(isinstance(column.name, str) or column.kind != "number" for column in columns):
            return X
        pairs = zip(columns, X.T, strict=True)
        return pd.DataFrame({column.name: as_cells(x, column) for column, x in pairs})


def random_numbers(random_state: Any) -> np.random.RandomState:
    check_seed(random_state)
    return check_random_state(random_state)


def _warn_if_flat(points: StandardPoints, schema: Schema) -> None:
    """Rows that lie in a plane have no density, so the fit's thickness across it is arbitrary."""
    if len(points.Z) <= points.Z.shape[1] + 1:
        return
    variances, directions = np.linalg.eigh(points.Z.T @ points.Z / len(points.Z))
    is_involved = (np.abs(directions[:, variances < 1e-10]) > 1e-3).any(axis=1)
    if is_involved.any():
        columns = quote_columns([schema.names[j] for j in np.flatnonzero(is_involved)])
        warn(
            f"The rows lie in a plane, through {columns}: one is constant, or a linear function of "
            "others. The density is finite, but its height is arbitrary. Drop such a column."
        )
