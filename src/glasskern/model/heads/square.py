"""The head of a regression that is never negative: the prediction is one PSD form."""

from glasskern.model.computation import Computation
from glasskern.model.heads.base import Head
from glasskern.model.heads.bases import Forms
from glasskern.model.operations import V
from glasskern.tables.schema import Schema


class SquareHead(Head, frozen=True, tag="square"):
    forms: Forms

    def _check(self) -> None:
        fits = len(self.forms.factors) == 1 and self.forms.linear is None
        self._require(fits, "there must be one PSD form, and no other")

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.forms.basis.predictors

    def suits(self, schema: Schema) -> bool:
        return self.forms.basis.suits(schema)

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        return {"prediction": self.forms.values(rows)[0]}
