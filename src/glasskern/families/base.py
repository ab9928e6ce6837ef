"""What the solver and the metrics may ask of a family, and the answers that most families share.

A family's loss is half its deviance, as a function of the linear predictor η. It is convex in η and
never negative, which the certificate relies on.

A family may have K predictors. If its loss is convex in all of them together, it gives its `joint`
derivatives. If not, it gives a `working` GLM for each.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from glasskern.model.certificate import Certificate
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.outcome import LawName, Outcome, VarianceName
from glasskern.model.operations import LARGEST_LOG
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats

# Past this η a loss goes on along its tangent, so that no product of means leaves the range.
LARGEST_FITTED_LOG = 200
# Stands for a mean of 0, which has no logarithm.
_TINY = 1e-300


class Derivatives(NamedTuple):
    """Per row: the loss, minus its derivative in η, and its second derivative."""

    value: Floats
    residual: Floats
    curvature: Floats


class Fitted(NamedTuple):
    """One predictor, as it was last fitted to its working GLM: that `family`, and the target `y`.

    `linear` is its η at each training row, and `left_out` is that as if the row had been left out.
    """

    family: "Family"
    y: Floats
    predictor: Predictor
    certificate: Certificate
    interactions: list[tuple[int, ...]]
    linear: Floats
    left_out: Floats


class Family:
    predictors: tuple[str, ...] = (LINEAR,)
    """Their names. The first is the one that the `link` speaks of."""
    title: ClassVar[str]
    """Its name in a sentence."""
    link: ClassVar[Literal["identity", "log", "logit"]]
    is_canonical: ClassVar[bool] = True
    """Whether the link is the canonical one, under which the fitted total is the actual one."""
    is_shift_invariant: ClassVar[bool] = False
    """Whether a number that is added to all the predictors changes nothing."""
    is_scale_free: ClassVar[bool] = False
    """Whether the loss reads only y/μ, so that no square of y need be a float."""
    has_dispersion: ClassVar[bool] = False
    """Whether a scale φ of the noise divides the loss."""
    has_overdispersion: ClassVar[bool] = False
    """Whether the loss itself holds a parameter of the noise."""
    takes_power: ClassVar[bool] = False
    """Whether it reads the estimator's argument `power`."""
    is_quadratic: ClassVar[bool] = False
    """Whether the loss is a parabola in η, so that its Hessian never changes."""
    least_noise: ClassVar[float] = 0.3
    """The share of the model's variance that a row's own noise is never taken to be under."""
    is_count: ClassVar[bool] = False
    """Whether one row may stand for many events."""
    is_truncated: ClassVar[bool] = False
    """Whether it counts events given that there is one, as beyond a hurdle."""

    @classmethod
    def of(cls, power: float, dispersion: float | None) -> Self:
        """From the estimator's arguments, most of which a family has no use for."""
        return cls()

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        raise NotImplementedError

    @property
    def is_share(self) -> bool:
        """Whether y is a share of trials, whose number is the exposure."""
        return self.link == "logit"

    @property
    def per_predictor(self) -> Sequence["Family"]:
        """For each predictor, a family of that one alone."""
        return [self]

    @property
    def separated(self) -> "Family":
        """The sum of the losses `per_predictor`, in which no predictor stands in for another."""
        return self

    def joint(self, y: Floats, linear: Floats) -> tuple[Derivatives, Callable[[Floats], Floats]]:
        """At η as K × rows: the derivatives in each predictor, and the Hessians' product."""
        raise NotImplementedError

    def working(self, k: int, rows: Batch, latest: Sequence[Fitted]) -> tuple[Batch, "Family"]:
        """The GLM of predictor k with the others held. At first, `latest` has only earlier ones."""
        raise NotImplementedError

    def check_target(self, y: Floats, name: str | None) -> None:
        """Refuse a target outside the family's range. y is per unit of any exposure."""

    def check_events(self, n_events: int, name: str | None) -> None:
        """Refuse a training table with so few `events`."""

    def events(self, y: Floats) -> np.ndarray:
        """The rows that a fit could memorise."""
        return np.ones(len(y), bool)

    def outcome(self, y: Floats) -> Floats:
        """What the mean is a mean of."""
        return y

    def linear_at(self, mean: float) -> float:
        """The link function."""
        raise NotImplementedError

    def mean_at(self, linear: Floats) -> Floats:
        """Its inverse."""
        raise NotImplementedError

    @property
    def variance_function(self) -> tuple[VarianceName, float]:
        """As an `Outcome` has it: its name, and the power of the mean where that is small."""
        raise NotImplementedError

    @property
    def variance_power(self) -> float:
        """The p of a variance that grows like μᵖ."""
        return self.variance_function[1]

    def first_outcome(
        self, dispersion: float, *, are_whole: bool, has_zeros: bool, trials: float = 1.0
    ) -> Outcome:
        """Whole numbers get a law of whole numbers, and amounts a point mass if they have zeros."""
        variance, power = self.variance_function
        law: LawName = "tweedie" if has_zeros else "gamma"
        if self.link == "identity":
            law = "normal"
        elif variance == "binomial":
            law = "successes" if are_whole else "shares"
        elif power == 1 and are_whole:
            law = "positive counts" if self.is_truncated else "counts"
        own_power = power if 1 < power < 2 else 1.5
        return Outcome(law, variance, float(dispersion), False, power, trials, own_power)

    def with_dispersion(self, dispersion: float) -> Self:
        """With that held, if it is a parameter of the loss."""
        return self

    def as_rates(self, batch: Batch) -> Batch:
        """y is a total over its exposure e, so fit y/e with e times the precision."""
        if batch.exposure is None:
            return batch
        return replace(batch, y=batch.y / batch.exposure).with_precisions(batch.exposure)

    def standardisation(self, mean: float, deviation: float) -> tuple[float, float]:
        """A centre and a scale of y that would change nothing but the units of the fit."""
        return 0.0, 1.0

    def predictor_units(self, centre: float, scale: float) -> tuple[float, float]:
        """The shift and the factor that take η back from a standardised y to the user's."""
        return 0.0, 1.0

    def dispersion_unit(self, scale: float) -> float:
        """By how much φ grows when y is multiplied by the scale."""
        return 1.0

    def log_deviation(self, mean: Floats) -> Floats:
        """The log of the standard deviation of y at each mean, up to a constant."""
        raise NotImplementedError

    def least_dispersion(self, is_whole: bool) -> float:
        """What φ cannot fall below, given whether every y is a whole number."""
        return 0.0

    def information(self, residual: Floats, curvature: Floats, weights: Floats) -> Floats:
        """Fisher's: the mean curvature at each row's η. Like both, it is times the weights."""
        return curvature

    def dispersion_weights(self, information: Floats, dispersion: float) -> Floats | float:
        """How much each squared Pearson residual says of φ, up to a factor."""
        return 1.0

    def shown_dispersion(self, dispersion: float) -> float:
        """`dispersion_`, given the fitted φ."""
        return dispersion

    @property
    def needs_estimate(self) -> bool:
        """Whether its loss holds parameters that are yet to be estimated from a fit."""
        return False

    def estimation_sums(
        self, y: Floats, linear: Floats, weights: Floats, inflations: Floats | float
    ) -> Floats:
        """What `reestimated` needs of the rows, whose squared residuals are to be inflated."""
        raise NotImplementedError

    def reestimated(self, sums: Floats) -> Self:
        """The family that those sums call for, or itself if it is close enough."""
        raise NotImplementedError

    def deviances(self, y: Floats, linear: Floats, exposure: Floats | None) -> Floats:
        """Twice each row's loss, with its exposure entering as it does in a fit."""
        rates = self.as_rates(Batch(None, y, np.ones(len(y)), linear, exposure))
        offset = np.zeros(len(y)) if rates.offset is None else rates.offset
        return 2 * rates.loss_weights * self(rates.y, offset).value

    def constant_sums(
        self, y: Floats, weights: Floats, offset: Floats | None, exposure: Floats | None
    ) -> Floats:
        """Two sums whose ratio is the mean of the best model without terms."""
        raise NotImplementedError

    def constant(self, sums: Floats) -> float:
        """That model's intercept."""
        return self.linear_at(sums[0] / sums[1])


class LogLinkFamily(Family):
    """A family of a target that is never negative, with the mean μ = exp(η)."""

    link = "log"
    is_canonical = False

    @property
    def variance_power(self) -> float:
        return 1

    @property
    def allows_zero(self) -> bool:
        return self.variance_power < 2

    def check_target(self, y: Floats, name: str | None) -> None:
        if outside := np.count_nonzero(y < 0 if self.allows_zero else y <= 0):
            fault = "negative" if self.allows_zero else "0 or negative"
            raise ValueError(
                f"The target {name!r} is {fault} in {outside:,} of its rows, which the "
                f"{self.title} family does not allow."
            )

    def check_events(self, n_events: int, name: str | None) -> None:
        if not n_events:
            raise ValueError(f"The target {name!r} is 0 in every row, so it has no log.")

    def events(self, y: Floats) -> np.ndarray:
        return y > 0

    def linear_at(self, mean: float) -> float:
        return float(np.log(max(mean, _TINY)))

    def mean_at(self, linear: Floats) -> Floats:
        return np.exp(np.clip(linear, -LARGEST_LOG, LARGEST_LOG))

    @property
    def variance_function(self) -> tuple[VarianceName, float]:
        return "power", float(self.variance_power)

    def predictor_units(self, centre: float, scale: float) -> tuple[float, float]:
        return float(np.log(scale)), 1.0

    def constant_sums(
        self, y: Floats, weights: Floats, offset: Floats | None, exposure: Floats | None
    ) -> Floats:
        """Σ w·y·exp((1 − p)·o) and Σ w·e·exp((2 − p)·o), for the offset o and the exposure e."""
        p, offset = self.variance_power, np.zeros(len(y)) if offset is None else offset
        exposed = weights if exposure is None else weights * exposure
        return np.array(
            [weights @ (y * np.exp((1 - p) * offset)), exposed @ np.exp((2 - p) * offset)]
        )
