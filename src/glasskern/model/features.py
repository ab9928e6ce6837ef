"""Features: the numbers and levels that terms read.

A record's first features are the columns of its table, in their order. Its derived features follow.
A new kind of feature is one more class here, with a `column` and a `value`, in the union.
"""

from typing import TYPE_CHECKING

from glasskern.model.calendar import CalendarFeature
from glasskern.model.operations import V
from glasskern.runtime.values import Value
from glasskern.tables.schema import Column

if TYPE_CHECKING:
    from glasskern.model.computation import Computation

TIME = "(time)"


class PredictorFeature(Value, frozen=True, tag="predictor"):
    """The value of an earlier predictor, as when the spread depends on the centre."""

    name: str
    predictor: str

    @property
    def column(self) -> Column:
        """How it is shown and which terms suit it, as if it were a column of the table."""
        return Column(self.name, "number")

    @property
    def needed_predictors(self) -> tuple[str, ...]:
        return (self.predictor,)

    def value(self, rows: "Computation[V]") -> V:
        return rows.predictor(self.predictor)


class TimeFeature(Value, frozen=True, tag="time"):
    """A survival model's time since the start. Every row is read `at` one and the same."""

    at: float
    is_span: bool = False

    @property
    def column(self) -> Column:
        return Column(TIME, "duration" if self.is_span else "number")

    @property
    def needed_predictors(self) -> tuple[str, ...]:
        return ()

    def value(self, rows: "Computation[V]") -> V:
        return rows.ops.total(self.at, [])


DerivedFeature = PredictorFeature | TimeFeature | CalendarFeature
