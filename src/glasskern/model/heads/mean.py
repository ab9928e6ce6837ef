"""The head of a regression: the mean is one predictor through a link, times any exposure."""

from collections.abc import Sequence
from typing import Literal

from glasskern.model.computation import Computation
from glasskern.model.heads.base import LINEAR, Head, log_mean_exp
from glasskern.model.operations import V
from glasskern.model.predictors import Predictor
from glasskern.runtime.values import Floats


class MeanHead(Head, frozen=True, tag="mean"):
    """`family` and `power` say how the model is scored, and change no prediction."""

    link: Literal["identity", "log"]
    family: str
    power: float = 1.5
    exposure_column: int | None = None

    has_one_mean = True

    @property
    def exposure(self) -> int | None:
        return self.exposure_column

    @property
    def family_and_power(self) -> tuple[str, float]:
        return self.family, self.power

    @property
    def has_ratios(self) -> bool:
        return self.link == "log"

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        return {"prediction": self.mean_at(rows, rows.predictor(LINEAR))}

    def pooled(self, predictors: Sequence[Predictor], effects: Floats, shares: Floats) -> Floats:
        return log_mean_exp(effects, shares) if self.link == "log" else effects @ shares

    def mean_at(self, rows: Computation[V], linear: V) -> V:
        """The mean of these rows at any value of the linear predictor."""
        rate = rows.ops.exp(linear) if self.link == "log" else linear
        return rate if self.exposure is None else rate * rows.feature(self.exposure)
