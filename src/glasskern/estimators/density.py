"""A joint density of a table, as a PSD form in Gaussians and, for discrete states, shares.

Its marginals, conditionals and moments follow from the fitted form, without another fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin, clone

from glasskern.estimators.arguments.boxes import read_events, read_possible, read_value
from glasskern.estimators.fitting import table_density
from glasskern.estimators.shared.density import DensityBase, random_numbers
from glasskern.metrics import scores
from glasskern.model.new_rows import refuse_missing_values
from glasskern.model.record import TableDensityRecord
from glasskern.model.summaries import ColumnSummary
from glasskern.psd.table.fit import fit_table
from glasskern.rows.given import GivenRows
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import check_choice, check_count, check_flag
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace
from glasskern.runtime.warning import warn
from glasskern.tables.frames import as_list, as_name, as_series
from glasskern.tables.restoring import as_cells, in_type, with_missing_filled
from glasskern.tables.schema import Column, Schema

# In standard deviations. A condition further from its column's mean gets a warning.
_FAR = 10
# Draws that show how likely a cell of each column usually is.
_USUAL_ROWS = 300


@dataclass(kw_only=True, eq=False, repr=False)
class PSDDensity(DensityMixin, DensityBase):
    """A probability density f(x) = φ(x)ᵀAφ(x) with A ⪰ 0: never negative, and of integral 1.

    Results are in the user's units. They are pandas objects if the columns have names, and
    arrays otherwise. A box is `{column: (low, high)}`, with None for an open end. X may hold text,
    booleans, dates and missing values.

    Args:
        bounds: A box outside which the density is 0.
        discrete: Whether whole numbers, rounded decimals and repeated values carry mass. "auto" is
            True if a column has text, missing values, dates, whole numbers or a point mass.
        categorical: Columns of numbers that are labels.
        frequency_weights: Whether a row of weight w is w rows, as in a histogram.
        features: "learned" from Gaussian mixtures, or the paper's "gaussian" kernel.
        bandwidth: Of the Gaussian kernel, in standard deviations of each column.
        n_landmarks: The rows on which that kernel is centred; None for all.
        alpha: The trace penalty, against the mean loss.
        random_state: The seed for the features and the held-out rows.
        tol: The duality gap to reach, relative to the objective or to 1, whichever is larger.
        max_iter: The most steps.
        verbose: Whether to show a progress bar.
    """

    _takes_any_table = True
    _is_table = False
    """Set on the copy that is fitted, with `_is_discrete` and `_types`."""

    discrete: bool | str = "auto"
    categorical: Any = None
    frequency_weights: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of X. y is not used."""
        return super().fit(X, y, sample_weight)

    def score_samples(self, X: Any) -> Floats:
        """The log density at each row, in which discrete cells have mass; −inf outside bounds."""
        return self._log_density(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        return scores.mean_log_density(self._fitted, self._given(X, y, sample_weight), self._name)

    def sample(self, n_samples: int = 1, *, random_state: Any = None) -> Any:
        """Exact, independent draws."""
        check_count("n_samples", n_samples, least=0)
        X = self._fitted.density.sample(n_samples, random_numbers(random_state))
        if not (table := self._table) or isinstance(self._as_rows(X[:0]), np.ndarray):
            return self._as_rows(X)
        each = zip(table.schema.columns, table.types, X.T, strict=True)
        return pd.DataFrame({column.name: in_type(x, column, name) for column, name, x in each})

    def impute(self, X: Any) -> Any:
        """A copy of X whose missing values are filled, given the values that each row has.

        A category gets its likeliest level. A number gets its mean, rounded as the column is.
        """
        schema = self._fitted.schema
        rows = schema.encode(X, self._name)
        if table := self._table:
            with_levels = [j for j, column in enumerate(schema.columns) if column.has_levels]
            filled = table.density.filled(rows, with_levels)
        else:
            filled = self._fitted.density.filled(rows)
        return with_missing_filled(X, schema, rows, filled)

    def explain(self, X: Any, *, by: str = "column") -> Any:
        """A frame of each cell's log density, given the rest of its row.

        `by` is as in the additive models, but a density has no terms, so it takes only "column".
        """
        check_choice("by", by, ("column",))
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self._explained(self._encode(X)), index, self._fitted.schema.names)

    def probability(self, box: Any) -> float:
        """The probability of a box. Columns that it does not name are free.

        A category takes a level or a list of them, a discrete number may take one value, and None
        is a missing value.
        """
        if table := self._table:
            return table.density.probability(read_events(box, table))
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
        """The fitted density of the other columns, given `{column: value}`. None is missing."""
        schema, density = self._fitted.schema, self._fitted.density
        if not isinstance(values, Mapping) or not 0 < len(values) < len(schema.columns):
            raise ValueError(
                f"condition needs values for some columns, but not all; got {values!r}."
            )
        fixed = [schema.position(name, "condition") for name in values]
        at = np.array(
            [self._fixed_value(j, v) for j, v in zip(fixed, values.values(), strict=True)]
        )
        rest = [j for j in range(len(schema.columns)) if j not in fixed]
        # No training row need meet the condition, so the columns have no summaries.
        return self._derived(density.given(fixed, at), rest, (None,) * len(rest))

    def mean(self) -> Any:
        """The mean of each column but the categories, where it is not missing."""
        numbers = self._numbers("mean")
        rows = numbers._as_rows(numbers._fitted.density.moments()[0][None])
        return rows.iloc[0].rename("mean") if isinstance(rows, pd.DataFrame) else rows[0]

    def covariance(self) -> Any:
        """The covariance matrix of those columns. Dates, times and durations count in seconds."""
        numbers = self._numbers("covariance")
        matrix, names = numbers._fitted.density.moments()[1], numbers._fitted.schema.names
        is_named = any(isinstance(name, str) for name in names)
        return pd.DataFrame(matrix, index=names, columns=names) if is_named else matrix

    def cdf(self, x: Any) -> Any:
        """P(X ≤ x) at a value or at each of many, for a density of one column."""
        column = self._one_column("cdf")
        values = column.encode(as_series(x if np.ndim(x) == 1 else np.ravel(x)))
        if np.isnan(values).any():
            raise ValueError(f"cdf got a missing value (NaN) for column {column.name!r}.")
        found = self._fitted.density.cdf(values)
        return found if np.ndim(x) else float(found[0])

    def ppf(self, q: Any) -> Any:
        """The quantile at a level or at each of many, for a density of one column."""
        column = self._one_column("ppf")
        levels = np.asarray(q, float).ravel()
        if not ((levels >= 0) & (levels <= 1)).all():
            raise ValueError(f"ppf takes levels from 0 to 1; got {q!r}.")
        values = self._fitted.density.ppf(levels)
        if column.kind != "number":
            values = np.array(list(as_cells(values, column)), dtype=object)
        return values if np.ndim(q) else values[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allows_table
        return tags

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        return bool(record.kind in ("density", "table density"))

    def _outputs(self, X: Any) -> dict[str, Any]:
        return {"prediction": np.exp(self._log_density(X))}

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_flag("frequency_weights", self.frequency_weights)
        if not (isinstance(self.discrete, bool | np.bool_) or self.discrete == "auto"):
            raise ValueError(f'discrete must be True, False or "auto"; got {self.discrete!r}.')

    def _schema(self, given: GivenRows, mean_target: float) -> Schema:
        """Also chooses between a density of Gaussians alone and that of a table.

        Plain numbers get the first, unless they are discrete, counted by weights, or skewed.
        """
        plain = None if as_list(self.categorical) else table_density.plain_numbers(given)
        if self.discrete != "auto":
            self._is_discrete = bool(self.discrete)
        else:
            self._is_discrete = not plain or (
                self._allows_table and table_density.holds_discrete_values(*plain)
            )
        self._types = tuple(map(str, given.batches.whole.X.dtypes))
        self._is_table = not plain or self._is_discrete or self.frequency_weights
        if self._is_table and not self._allows_table:
            if not plain:  # Text and missing values have refusals that name their column.
                schema = super()._schema(given, mean_target)
                refuse_missing_values(schema.encode(given.batches.whole.X), schema, self._name)
            raise ValueError(
                'features="gaussian" and alpha are for continuous numbers, and do not go with '
                "discrete, categorical or frequency_weights."
            )
        if plain and not self._is_discrete:
            self._is_table |= self._allows_table and table_density.is_skewed(plain[1])
            return plain[0]
        return table_density.table_schema(given, self.categorical, self.frequency_weights)

    def _solve(self, training: TrainingSet, progress: Progress) -> Any:
        if not self._is_table:
            return super()._solve(training, progress)
        weights, are_frequencies = training.whole.weights, self.frequency_weights
        if are_frequencies and weights.sum() < len(weights) / 2:
            warn(
                f"With frequency_weights, the weights count rows, but they add up to "
                f"{weights.sum():.3g} for {len(weights):,} rows. Give counts, not shares."
            )
        limits, settings = self._checked_limits(training), self._settings()
        density, certificate = fit_table(
            training, limits, self._is_discrete, are_frequencies, settings, progress
        )
        return TableDensityRecord(
            **training.record_fields(),
            certificate=certificate,
            density=density,
            types=self._types,
            choices={"alpha": 0.0},
        )

    @property
    def _allows_table(self) -> bool:
        """Whether the arguments suit a table's density, which has no kernel and no penalty."""
        return bool(self.features == "learned" and self.alpha == "auto")

    @property
    def _table(self) -> TableDensityRecord | None:
        record: object = self._fitted
        return record if isinstance(record, TableDensityRecord) else None

    def _explained(self, X: Floats) -> Floats:
        """log p(xⱼ | the rest) = log p(x) − log p(x without column j), as rows × columns."""
        density, columns = self._fitted.density, range(X.shape[1])
        joint = density.log_density(X)
        if len(columns) == 1:
            return joint[:, None]
        others = ([k for k in columns if k != j] for j in columns)
        rests = np.column_stack([density.marginal(own).log_density(X[:, own]) for own in others])
        with np.errstate(invalid="ignore"):  # Given a cell outside the bounds, there is no answer.
            return joint[:, None] - rests

    def _surprises(self, X: Any) -> Any:
        """How far each cell's `explain` is below its column's usual one, which has no unit."""
        drawn = self._fitted.density.sample(_USUAL_ROWS, np.random.RandomState(0))
        logs, explained = self._explained(drawn), self.explain(X)
        if not self._table:
            return logs.mean(axis=0) - explained
        return table_density.usual_logs(self._table, drawn, logs, self._encode(X)) - explained

    def _fixed_value(self, j: int, value: Any) -> float:
        column, density = self._fitted.schema.columns[j], self._fitted.density
        if table := self._table:
            return read_possible(value, column, table.density.axes[j])
        x, (low, high) = read_value(value, column), density.support
        if not (np.isfinite(x) and low[j] <= x <= high[j]):
            raise ValueError(
                f"Column {column.name!r} needs a finite value within its bounds; got {value!r}."
            )
        if abs(density.standard(np.array([x]), [density.shown[j]])[0]) > _FAR:
            warn(
                f"Column {column.name!r} is set to {value!r}, over {_FAR} standard deviations from "
                "its mean. So far from the data, the conditional density says little."
            )
        return x

    def _numbers(self, method: str) -> Self:
        columns = self._fitted.schema.columns
        if not (names := [column.name for column in columns if not column.has_levels]):
            raise ValueError(f"{method} is for numbers, and every column here is a category.")
        return self if len(names) == len(columns) else self.marginal(names)

    def _one_column(self, method: str) -> Column:
        column, *others = self._fitted.schema.columns
        if others:
            raise ValueError(f"{method} is for a density of one column. Take a marginal first.")
        if column.has_levels:
            raise ValueError(
                f"Column {column.name!r} is a category. Use probability, not {method}."
            )
        return column

    def _derived(
        self, density: Any, kept: list[int], summaries: tuple[ColumnSummary | None, ...]
    ) -> Self:
        """A fitted estimator for a marginal or a conditional density of the `kept` columns."""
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
        labels = [names[n] for n in map(as_name, as_list(self.categorical)) if n in names]
        model: Self = clone(self).set_params(bounds=bounds or None, categorical=labels or None)
        changes: dict[str, Any] = {"schema": renamed, "density": density, "summaries": summaries}
        if table := self._table:
            changes["types"] = tuple(table.types[j] for j in kept)
        return model._adopt(replace(self._fitted, **changes))
