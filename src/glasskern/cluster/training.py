"""From a Dask frame to a schema, classes, and encoded rows that stay on the workers."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glasskern.rows.cluster.checks import checked_total
from glasskern.rows.cluster.partitions import Partition, Partitions
from glasskern.rows.cluster.parts import Parts
from glasskern.rows.training import Training
from glasskern.runtime.sums import Sums
from glasskern.tables.inference import Survey, TableInParts
from glasskern.tables.schema import Schema
from glasskern.tables.targets import (
    Label,
    class_labels,
    class_places,
    numeric_target,
    sorted_classes,
)


@dataclass(frozen=True)
class ClusterTraining:
    """What `Training` is to a table in memory. Each of `parts` is the `Training` of a partition."""

    schema: Schema
    parts: Parts
    n_rows: int
    target: str
    classes: tuple[Label, ...]

    @classmethod
    def of(
        cls,
        rows: Partitions,
        choose_schema: Callable[[TableInParts], Schema],
        *,
        classify: bool,
    ) -> "ClusterTraining":
        labels = checked_total(rows.parts, partial(_target_labels, classify))[rows.target]
        classes = sorted_classes(list(labels), rows.target) if classify else ()

        def total(survey: Survey) -> Any:
            return checked_total(rows.parts, partial(_surveyed, survey))

        schema = choose_schema(TableInParts(rows.names, total))
        parts = rows.parts.map(partial(_encoded, schema, classes))
        return cls(schema, parts, rows.n_rows, rows.target, classes)

    def total(self, function: Callable[[Training], Any]) -> Any:
        return checked_total(self.parts, function)

    def record_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("schema", "n_rows", "target", "classes")}


def _target_labels(classify: bool, part: Partition) -> Sums:
    if not classify:
        numeric_target(part.y)
    return Sums({part.y.name: Counter(class_labels(part.y)[1] if classify else ())})


def _surveyed(survey: Survey, part: Partition) -> Sums:
    return survey(part.frame, part.weights)


def _encoded(schema: Schema, classes: tuple[Label, ...], part: Partition) -> Training:
    y = class_places(*class_labels(part.y), classes) if classes else numeric_target(part.y)
    # Copies, since a view of one column would keep the whole partition in memory.
    y, weights, kept = np.array(y), np.array(part.weights), np.ones(len(part), bool)
    return Training(schema, schema.encode(part.frame), y, weights, kept, part.y.name, classes)
