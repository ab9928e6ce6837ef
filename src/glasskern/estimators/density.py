"""A joint density of a few columns, as a PSD form in Gaussians.

Its marginals, conditionals and moments follow from the fitted form, without another fit.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from msgspec.structs import replace
from sklearn.base import DensityMixin, clone

from glasskern.estimators.shared.density import DensityBase, as_cells, random_numbers, read_value
from glasskern.evaluation import scores
from glasskern.functions.gaussian.density import Density
from glasskern.model.summaries import ColumnSummary
from glasskern.runtime.arguments import check_count
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.frames import as_list, as_name, as_series
from glasskern.tables.schema import Schema

_FAR = 10


class PSDDensity(DensityMixin, DensityBase):
    """A probability density f(x) = φ(x)ᵀAφ(x) with A ⪰ 0: never negative, and of integral 1.

    Results are in the user's units. They are pandas objects if the columns have names, and
    arrays otherwise. A box is `{column: (low, high)}`, with None for an open end.

    Args:
        bounds: A box outside which the density is 0.
        features: "learned" from Gaussian mixtures, or the paper's "gaussian" kernel.
        bandwidth: Of the Gaussian kernel, in standard deviations of each column.
        n_landmarks: The rows on which that kernel is centred; None for all.
        alpha: The trace penalty, against the mean loss.
        random_state: The seed for the features and the held-out rows.
        tol: The gap to reach, relative to the objective or to 1, whichever is larger.
        max_iter: The most steps.
        verbose: Whether to show a progress bar.
    """

    def score_samples(self, X: Any) -> Floats:
        """The log density at each row; −inf outside the bounds."""
        return self._log_density(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        return scores.mean_log_density(self._fitted, self._given(X, y, sample_weight), self._name)

    def sample(self, n_samples: int = 1, *, random_state: Any = None) -> Any:
        """Exact, independent draws."""
        check_count("n_samples", n_samples, least=0)
        return self._as_rows(self._fitted.density.sample(n_samples, random_numbers(random_state)))

    def probability(self, box: Any) -> float:
        """The probability of a box. Columns that it does not name are free."""
        return self._probability(box)

    def marginal(self, columns: Any) -> Self:
        """The fitted density of these columns alone."""
        record = self._fitted
        kept = [record.schema.position(name, "marginal") for name in as_list(columns)]
        if not kept or len(set(kept)) < len(kept):
            raise ValueError(f"marginal needs one or more different columns; got {columns!r}.")
        summaries = tuple(record.summaries[j] for j in kept)
        return self._derived(record.density.marginal(kept), kept, summaries)

    def condition(self, values: Any) -> Self:
        """The fitted density of the other columns, given `{column: value}`."""
        schema, density = self._fitted.schema, self._fitted.density
        if not isinstance(values, Mapping) or not 0 < len(values) < len(schema.columns):
            raise ValueError(
                f"condition needs values for some columns, but not all; got {values!r}."
            )
        fixed = [schema.position(name, "condition") for name in values]
        at = np.array(
            [read_value(v, schema.columns[j]) for j, v in zip(fixed, values.values(), strict=True)]
        )
        low, high = density.support
        for (name, value), j, x in zip(values.items(), fixed, at, strict=True):
            if not (np.isfinite(x) and low[j] <= x <= high[j]):
                raise ValueError(
                    f"Column {name!r} needs a finite value within its bounds; got {value!r}."
                )
            centre, spread = density.centre[density.shown[j]], density.scale[density.shown[j]]
            if abs(x - centre) > _FAR * spread:
                warn(
                    f"Column {name!r} is set to {value!r}, over {_FAR} standard deviations from "
                    "its mean. So far from the data, the conditional density says little."
                )
        rest = [j for j in range(len(schema.columns)) if j not in fixed]
        # No training row need meet the condition, so the columns have no summaries.
        return self._derived(density.given(fixed, at), rest, (None,) * len(rest))

    def mean(self) -> Any:
        """Each column's mean."""
        rows = self._as_rows(self._fitted.density.moments()[0][None])
        return rows.iloc[0].rename("mean") if isinstance(rows, pd.DataFrame) else rows[0]

    def covariance(self) -> Any:
        """The covariance matrix. Dates, times and durations count in seconds."""
        matrix, names = self._fitted.density.moments()[1], self._fitted.schema.names
        is_named = any(isinstance(name, str) for name in names)
        return pd.DataFrame(matrix, index=names, columns=names) if is_named else matrix

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x) at a value or at each of many, for a density of one column."""
        density, (column,) = self._one_column("cdf"), self._fitted.schema.columns
        values = column.encode(as_series(x if np.ndim(x) == 1 else np.ravel(x)))
        if np.isnan(values).any():
            raise ValueError(f"cdf got a gap (NaN) for column {column.name!r}.")
        return density.cdf(values) if np.ndim(x) else float(density.cdf(values)[0])

    def ppf(self, q: Any) -> Any:
        """The quantile at a level or at each of many, for a density of one column."""
        density, (column,) = self._one_column("ppf"), self._fitted.schema.columns
        levels = np.asarray(q, float).ravel()
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"ppf takes levels from 0 to 1; got {q!r}.")
        values = density.ppf(levels)
        if column.kind != "number":
            values = np.array(list(as_cells(values, column)), dtype=object)
        return values if np.ndim(q) else values[0]

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return bool(record.kind == "density")

    def _outputs(self, X: Any) -> dict[str, Any]:
        return {"prediction": np.exp(self._log_density(X))}

    def _one_column(self, method: str) -> Density:
        if len(self._fitted.schema.columns) != 1:
            raise ValueError(f"{method} is for a density of one column. Take a marginal first.")
        return self._fitted.density

    def _derived(
        self, density: Density, kept: list[int], summaries: tuple[ColumnSummary | None, ...]
    ) -> Self:
        schema = self._fitted.schema
        columns = [schema.columns[j] for j in kept]
        # An array's columns are named by position, so those that are left move up.
        is_array = schema.names == list(range(len(schema.names)))
        names = {column.name: j if is_array else column.name for j, column in enumerate(columns)}
        bounds = {
            names[as_name(n)]: ends
            for n, ends in (self.bounds or {}).items()
            if as_name(n) in names
        }
        renamed = Schema(tuple(replace(column, name=names[column.name]) for column in columns))
        model: Self = clone(self).set_params(bounds=bounds or None)
        return model._adopt(
            replace(self._fitted, schema=renamed, density=density, summaries=summaries)
        )
