"""The training set: a schema, and encoded batches that a solver can take."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.given import GivenRows
from glasskern.rows.summaries import column_summaries, column_values
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.sums import Sums
from glasskern.tables.inference import Survey, TableInParts
from glasskern.tables.roles import role_values
from glasskern.tables.schema import Schema
from glasskern.tables.targets import (
    Label,
    class_labels,
    class_places,
    numeric_target,
    sorted_classes,
)


@dataclass(frozen=True)
class TrainingSet:
    """The rows whose weight is not zero. In memory, `kept` marks them among all that were given."""

    schema: Schema
    batches: Batches[Batch]
    n_rows: int
    target: str | None
    classes: tuple[Label, ...]
    kept: Any

    @classmethod
    def of(
        cls,
        given: GivenRows,
        choose_schema: Callable[[GivenRows, float], Schema],
        *,
        classify: bool,
        n_jobs: int | None = None,
    ) -> "TrainingSet":
        """`choose_schema` also gets the mean of a numeric target."""
        classes: tuple[Label, ...] = ()
        mean = 0.0
        if given.target is not None and classify:
            labels = given.batches.total(_labels)[given.target]
            classes = sorted_classes(list(labels), given.target)
        elif given.target is not None:
            mean = given.batches.total(partial(_target_share, given.n_rows))
        schema = choose_schema(given, mean)
        batches = given.batches.map(partial(_encoded, schema, classes))
        if batches.is_in_memory:
            batches = LocalBatches.of(batches.whole, n_jobs)
        return cls(schema, batches, given.n_rows, given.target, classes, given.kept)

    @property
    def whole(self) -> Batch:
        return self.batches.whole

    @cached_property
    def values(self) -> dict[int, ValueWeights]:
        """For each column of numbers, its values without gaps and special codes."""
        codes = {j: c.special for j, c in enumerate(self.schema.columns) if not c.has_levels}
        return column_values(self.batches, codes)

    def with_roles(self, offset: int | None, exposure: int | None) -> Batches[Batch]:
        """The batches, with the columns at these places as their roles."""
        if offset is None and exposure is None:
            return self.batches
        add_roles = partial(_with_roles, self.schema, offset, exposure)
        if isinstance(self.batches, LocalBatches):  # So that a fault is counted over all the rows.
            return LocalBatches.of(add_roles(self.whole), self.batches.n_jobs)
        return self.batches.map(add_roles)

    def record_fields(self) -> dict[str, Any]:
        """The fields that every fitted record takes from its training table."""
        return {
            "schema": self.schema,
            "n_rows": self.n_rows,
            "target": self.target,
            "summaries": column_summaries(self.batches, self.schema, self.values, self.n_rows),
        }


def table_in_parts(given: GivenRows) -> TableInParts:
    """The rows as the choice of a schema takes them."""

    def total(survey: Survey) -> Sums:
        return given.batches.total(partial(_surveyed, survey))

    return TableInParts(given.names, total, is_dask=not given.batches.is_in_memory)


def _surveyed(survey: Survey, batch: Batch) -> Sums:
    return survey(batch.X, batch.weights)


def _labels(batch: Batch) -> Sums:
    return Sums({batch.y.name: Counter(class_labels(batch.y)[1])})


def _target_share(n_rows: int, batch: Batch) -> float:
    return float(np.sum(numeric_target(batch.y) / n_rows))


def _encoded(schema: Schema, classes: tuple[Label, ...], batch: Batch) -> Batch:
    y = batch.y
    if y is not None:
        # A copy, since a view of one column would keep a whole partition in memory.
        y = np.array(class_places(*class_labels(y), classes) if classes else numeric_target(y))
    return Batch(schema.encode(batch.X), y, np.array(batch.weights))


def _with_roles(schema: Schema, offset: int | None, exposure: int | None, batch: Batch) -> Batch:
    found = {
        role: role_values(batch.X, schema, j, role, fitting=True)
        for role, j in (("offset", offset), ("exposure", exposure))
    }
    # Copies, since a view of one column would keep all of X in memory.
    return replace(batch, **{role: v.copy() for role, v in found.items() if v is not None})
