"""An additive estimator's arguments and rows, once they are read for the solver."""

from typing import Any, NamedTuple

from glasskern.estimators.arguments.calendar import Calendar
from glasskern.gam.fit import Settings
from glasskern.gam.terms.base import MainEffect
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.training import TrainingSet
from glasskern.tables.schema import Schema


class Task(NamedTuple):
    """What the solver is given, whatever the family, and the place of any offset."""

    batches: Batches[Batch]
    main_effects: list[MainEffect]
    settings: Settings
    offset: int | None
    features: Schema
    calendar: Calendar

    def record_fields(self, training: TrainingSet) -> dict[str, Any]:
        dated = {"derived": self.calendar.features, "time": self.calendar.time}
        return training.record_fields() | dated | {"timeline": self.calendar.timeline}
