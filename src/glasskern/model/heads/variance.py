"""The head of a Gaussian whose mean and variance both depend on the row."""

from scipy.special import ndtri

from glasskern.model.computation import Computation
from glasskern.model.heads.base import Head, Layout
from glasskern.model.heads.conformal import ROUNDING, ceiling_score, floor_score
from glasskern.model.heads.forms import Forms
from glasskern.model.heads.location import Location
from glasskern.model.operations import V
from glasskern.runtime.values import Floats, Value

# Of the standardised target. It keeps the variance finite where the PSD form is 0.
LEAST_PRECISION = 0.01


class Residuals(Value, frozen=True):
    """A calibration: the standard deviation's `scale`, and then the rows' sorted (y − mean)/std."""

    scale: float
    scores: Floats

    def _check(self) -> None:
        self._require(self.scale > 0, "the scale must be positive")
        self._require(self.scores.ndim == 1 and len(self.scores), "there must be scores")
        self._require((self.scores[1:] >= self.scores[:-1]).all(), "the scores must be sorted")


class VarianceHead(Head, frozen=True, tag="variance"):
    """(y − centre)/spread has the precision q = 0.01 + the PSD form, and the mean linear/q."""

    forms: Forms
    location: Location = Location()
    calibration: Residuals | None = None

    explained = ()

    def _check(self) -> None:
        fits = len(self.forms.factors) == 1 and self.forms.linear is not None
        self._require(fits, "there must be one PSD form and a linear one")

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.location.predictors_with(self.forms.basis.predictors)

    def suits(self, layout: Layout) -> bool:
        return self.forms.suits(layout)

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        found = self.uncalibrated(rows)
        if self.calibration:
            found["std"] = found["std"] * self.calibration.scale
        return found

    def quantile(self, mean: Floats, std: Floats, level: float) -> Floats:
        """A Gaussian's; or, once calibrated, the conformal one, which errs outwards."""
        if not self.calibration:
            return mean + std * float(ndtri(level))
        outwards, score = (-1, floor_score) if level < 0.5 else (1, ceiling_score)
        offset = std * score(self.calibration.scores, level)
        return mean + offset + outwards * ROUNDING * (abs(mean) + abs(offset))

    def uncalibrated(self, rows: Computation[V]) -> dict[str, V]:
        centre, spread = self.location.centre_and_spread(rows)
        square, linear = self.forms.values(rows)
        precision = square + LEAST_PRECISION
        return {
            "prediction": centre + spread * linear / precision,
            "std": self.location.widened_deviation(rows, spread / rows.ops.sqrt(precision)),
        }
