"""The head of a Gaussian whose mean and variance both depend on the row."""

from glasskern.model.computation import Computation
from glasskern.model.heads.base import CENTRE, LOG_SPREAD, Head
from glasskern.model.heads.bases import Forms
from glasskern.model.heads.location import Location
from glasskern.model.operations import V
from glasskern.tables.schema import Schema

# Of the standardised target. It keeps the variance finite where the PSD form is 0.
LEAST_PRECISION = 0.01


class VarianceHead(Head, frozen=True, tag="variance"):
    """(y − centre)/spread has the precision q = 0.01 + the PSD form, and the mean linear/q."""

    forms: Forms
    location: Location = Location()

    def _check(self) -> None:
        fits = len(self.forms.factors) == 1 and self.forms.linear is not None
        self._require(fits, "there must be one PSD form and a linear one")

    @property
    def predictors(self) -> tuple[str, ...]:
        others = *self.forms.basis.predictors, *self.location.predictors
        return tuple(dict.fromkeys((CENTRE, LOG_SPREAD, *others)))

    def suits(self, schema: Schema) -> bool:
        return self.forms.basis.suits(schema)

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        centre, spread = self.location.centre_and_spread(rows)
        square, linear = self.forms.values(rows)
        precision = square + LEAST_PRECISION
        return {
            "prediction": centre + spread * linear / precision,
            "std": self.location.widened_deviation(rows, spread / rows.ops.sqrt(precision)),
        }
