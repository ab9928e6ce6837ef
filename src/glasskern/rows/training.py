"""The training set: a schema, and encoded batches that a solver can take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from glasskern.rows.batches import Batch, Batches, LocalBatches
from glasskern.rows.columns import compact, encoded_without_copy
from glasskern.rows.copies import with_copies
from glasskern.rows.given import GivenRows
from glasskern.rows.summaries import column_summaries, column_values
from glasskern.rows.surveys import survey_storages
from glasskern.rows.target_kinds import TargetFacts, TargetKind
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.sums import Sums
from glasskern.tables.lifetimes import LifetimeColumns
from glasskern.tables.schema import Schema, role_values
from glasskern.tables.targets import Label


@dataclass(frozen=True)
class TrainingSet:
    """The rows whose weight is not zero.

    In memory, `kept` marks them among all that were given, and `index` holds their labels.
    """

    schema: Schema
    batches: Batches[Batch]
    n_rows: int
    target: str | None
    classes: tuple[Label, ...]
    kept: Any
    index: Any = None
    lifetime_columns: LifetimeColumns | None = None
    is_weighted: bool = False
    dtypes: Any = ()

    @classmethod
    def of(
        cls,
        given: GivenRows,
        choose_schema: Callable[[GivenRows, float], Schema],
        *,
        kind: TargetKind,
        n_jobs: int | None = None,
        shares_columns: bool = False,
    ) -> "TrainingSet":
        """`choose_schema` also gets the mean of a numeric target, or the share of events.

        A fit that reads X only by columns may ask that it `shares_columns` with a frame in memory.
        """
        facts, index = TargetFacts(), None
        if given.target is not None:
            on_dask = not given.batches.is_in_memory
            survey = partial(_target_survey, kind, given.target, given.n_rows, on_dask)
            found = given.batches.total(survey)
            facts = kind.facts(found[given.target], given.target, given.n_rows)
            given = replace(given, storages=found[None])
        schema = choose_schema(given, facts.mean)
        batches: Batches[Batch]
        if given.batches.is_in_memory:
            whole = given.batches.whole
            X = encoded_without_copy(schema, whole.X) if shares_columns else schema.encode(whole.X)
            weights = compact(whole.weights) if shares_columns else np.array(whole.weights)
            rows = Batch(X, _target(kind, facts, whole.y), weights)
            batches, index = LocalBatches.of(rows, n_jobs), whole.X.index
        else:
            batches = given.batches.map(partial(_encoded, schema, kind, facts)).held()
        return cls(
            schema,
            batches,
            given.n_rows,
            given.target,
            facts.classes,
            given.kept,
            index,
            facts.lifetime_columns,
            given.is_weighted,
            given.dtypes,
        )

    @property
    def whole(self) -> Batch:
        return self.batches.whole

    @cached_property
    def values(self) -> dict[int, ValueWeights]:
        """For each column of numbers, its values but for missing ones and special codes."""
        codes = {j: c.special for j, c in enumerate(self.schema.columns) if not c.has_levels}
        return column_values(self.batches, codes)

    def with_copies(self, frequency_weights: bool) -> "TrainingSet":
        """With rows that are copies of one another marked as such."""
        shape = self.n_rows, len(self.schema.columns)
        batches = with_copies(self.batches, self.values, shape, frequency_weights)
        marked = replace(self, batches=batches)
        vars(marked)["values"] = self.values  # They are the same, and dear to count.
        return marked

    def with_roles(self, offset: int | None, exposure: int | None) -> Batches[Batch]:
        """The batches, with the columns at these places as their roles."""
        if offset is None and exposure is None:
            return self.batches
        return self.batches.changed(partial(_with_roles, self.schema, offset, exposure))

    def record_fields(self) -> dict[str, Any]:
        """The fields that every fitted record takes from its training table, in two passes."""
        return {
            "schema": self.schema,
            "n_rows": self.n_rows,
            "target": self.target,
            "is_weighted": self.is_weighted,
            "summaries": column_summaries(self.batches, self.schema, self.values, self.n_rows),
        }


def _target_survey(
    kind: TargetKind, name: str, n_rows: int, with_storages: bool, batch: Batch
) -> Sums:
    """Under the target's name, the survey of its kind; under None, that of the storages.

    Each pass over a Dask frame reads its source, so this one also does the schema's first.
    """
    storages = survey_storages(batch) if with_storages else Sums()
    return Sums({name: kind.survey(batch, n_rows), None: storages})


def _target(kind: TargetKind, facts: TargetFacts, y: Any) -> Any:
    return None if y is None else kind.encode(y, facts)


def _encoded(schema: Schema, kind: TargetKind, facts: TargetFacts, batch: Batch) -> Batch:
    return Batch(schema.encode(batch.X), _target(kind, facts, batch.y), np.array(batch.weights))


def _with_roles(schema: Schema, offset: int | None, exposure: int | None, batch: Batch) -> Batch:
    found = {
        role: role_values(batch.X, schema, j, role, fitting=True)
        for role, j in (("offset", offset), ("exposure", exposure))
    }
    # Copies, since a view of one column would keep all of X in memory.
    return replace(batch, **{role: v.copy() for role, v in found.items() if v is not None})
