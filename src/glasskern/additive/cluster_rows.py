"""The training rows on the workers of a Dask cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from glasskern.rows.batches import Part, RawPart, Result, Rows, Table
from glasskern.rows.cluster.parts import Parts
from glasskern.rows.refinement import refined_value_weights
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class ClusterRows(Rows[Part]):
    parts: Parts

    def map(self, function: Callable[[Part], Result]) -> "ClusterRows[Result]":
        return ClusterRows(self.parts.map(function).held())

    def total(self, function: Callable[[Part], Result]) -> Result:
        total: Result = self.parts.total(function)
        return total


@dataclass(frozen=True)
class ClusterTable(ClusterRows[RawPart], Table):
    """Its few passes read the source again, so that the placed rows are the only copy."""

    def value_weights(
        self, columns: Sequence[int], skipped: Sequence[Floats]
    ) -> list[ValueWeights]:
        return refined_value_weights(self, columns, skipped)
