"""Terms: a fitted function of one to three features, and how it stands to the training rows."""

from collections.abc import Iterable, Sequence

from glasskern.functions.axes import Axis, LevelAxis
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.grids import Grid
from glasskern.runtime.values import Floats, Value
from glasskern.tables.schema import Column

Key = tuple[int, ...]
"""What a term is found by: the places of its features, in rising order."""


def key_of(features: Iterable[int]) -> Key:
    return tuple(sorted(features))


class TermUncertainty(Value, frozen=True):
    """A term's share in the posterior variance of its predictor, as effects at its slots.

    `shared` stacks the functions whose coefficients are correlated with those of other terms.
    `independent` is the standard deviation of the rest.
    """

    shared: tuple[Floats, ...]
    independent: Floats

    def _check(self) -> None:
        shapes = {each.shape for each in self.shared}
        self._require(shapes <= {self.independent.shape}, "sizes must agree")


class TermProfile(Value, frozen=True):
    """What reading a term needs, and predicting does not.

    `weights` is the training rows' weight at each slot of `axes`, times any exposure. `importance`
    is the term's standard deviation over those rows. `errors` is the posterior standard deviation
    of its effect at each slot.
    """

    axes: tuple[Axis, ...]
    weights: Floats
    importance: float
    degrees_of_freedom: float | None = None
    shape: tuple[str, ...] = ()
    errors: Floats | None = None
    uncertainty: TermUncertainty | None = None

    def _check(self) -> None:
        sizes = tuple(axis.size for axis in self.axes)
        self._require(self.weights.shape == sizes, "there must be one weight per slot")
        self._require(self.errors is None or self.errors.shape == sizes, "each slot needs an error")
        if self.uncertainty:
            self._require(self.uncertainty.independent.shape == sizes, "sizes must agree")


class Term(Value, frozen=True):
    """A term that nobody reads, such as one of a monotone quantile, has no profile."""

    features: tuple[int, ...]
    function: Curve | LevelTable | Grid
    profile: TermProfile | None = None

    def _check(self) -> None:
        self._require(len(self.features) == len(self._sides), "each axis needs one feature")
        self._require(len(set(self.features)) == len(self.features), "features must differ")
        if self.profile:
            self._require(len(self.profile.axes) == len(self.features), "sizes must agree")

    @property
    def key(self) -> Key:
        return key_of(self.features)

    @property
    def _sides(self) -> Sequence[Curve | LevelTable | Axis]:
        return self.function.axes if isinstance(self.function, Grid) else [self.function]

    def suits(self, columns: Sequence[Column]) -> bool:
        """Whether it reads features that exist, and that are of its kind."""
        if not all(0 <= j < len(columns) for j in self.features):
            return False
        own = [columns[j] for j in self.features]
        profiled = self.profile.axes if self.profile else ()
        return all(map(_suits, self._sides, own)) and all(map(_suits, profiled, own))


def _suits(side: Curve | LevelTable | Axis, column: Column) -> bool:
    if isinstance(side, LevelTable | LevelAxis):
        count = side.n_levels if isinstance(side, LevelAxis) else len(side.effects)
        return column.has_levels and count == len(column.levels)
    return not column.has_levels
