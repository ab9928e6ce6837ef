"""Terms: a fitted function of one to three features, and how it stands to the training rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from glasskern.functions.axes import Axis, LevelAxis, NumberAxis, node_inputs
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.grids import Grid, function_on
from glasskern.model.group_errors import GroupErrors
from glasskern.model.paths import Paths
from glasskern.runtime.values import Flags, Floats, Ints, Value
from glasskern.tables.schema import Column

Key = tuple[int, ...]
"""What a term is found by: the places of its features, in rising order."""

UNDERSMOOTHING = 4
"""A contrast's interval widens a prior variance so many times: twice the chosen deviation."""


def key_of(features: Iterable[int]) -> Key:
    return tuple(sorted(features))


class TermUncertainty(Value, frozen=True):
    """A term's share in the posterior variance of its predictor, as effects at its nodes.

    The coefficients of its shared functions are correlated with those of other terms. Such a
    function is a table in `shared`, or the product of one row of each of `factors`, which are
    functions × nodes for each axis. `independent` is the standard deviation of the rest.

    Where they are known, `coefficients` are the fitted ones of the shared functions, and `slack` is
    how much of each one's prior precision a contrast's interval gives up. `level_slack` is the same
    for each level of a category too large to share functions. At a level that training lacked,
    `new_level_excess` is the part of the variance that is no spread between levels, but the
    distance from their mean effect to the one that gives their mean outcome.

    A random effect has `groups`. They then speak for predictions, in the place of `independent`.
    A trend with a state has `paths`, which tie together its `independent` errors in the future.
    """

    shared: tuple[Floats, ...]
    independent: Floats
    factors: tuple[Floats, ...] = ()
    coefficients: Floats | None = None
    slack: Floats | None = None
    level_slack: float = 0.0
    new_level_excess: float = 0.0
    groups: GroupErrors | None = None
    paths: Paths | None = None

    def _check(self) -> None:
        sizes = self.independent.shape
        self._require(all(each.shape == sizes for each in self.shared), "sizes must agree")
        shapes = [(len(self.factors[0]), size) for size in sizes] if self.factors else []
        self._require([each.shape for each in self.factors] == shapes, "sizes must agree")
        each = {None if v is None else v.shape for v in (self.coefficients, self.slack)}
        self._require(each in ({None}, {(self.n_shared,)}), "sizes must agree")
        self._require(self.groups is None or self.groups.suits(sizes), "sizes must agree")

    @property
    def n_shared(self) -> int:
        return len(self.shared) + (len(self.factors[0]) if self.factors else 0)

    def shared_at(self, axes: Sequence[Axis], values: Sequence[Floats]) -> list[Floats]:
        """Each shared function at some rows: first the tables, then the products."""
        found = [function_on(axes, effects)(*values) for effects in self.shared]
        products: Any = 1
        for axis, x, factor in zip(axes, values, self.factors, strict=False):
            nodes, shares = axis.locate(x)
            rises = np.diff(factor, append=factor[:, -1:])
            products = products * (factor[:, nodes] + shares * rises[:, nodes])
        return [*found, *products] if self.factors else found


class TermProfile(Value, frozen=True):
    """What reading a term needs, and predicting does not.

    `weights` is the training rows' weight at each node of `axes`, times any exposure. `importance`
    is the term's standard deviation over those rows. `errors` is the posterior standard deviation
    of its effect at each node. `p_value` tests that the term is 0, in every class if there are
    several. A weak pair has the `shared_variance` that its prior gave it, which a revision keeps.
    A random effect has the `standard_deviation` of its prior; a slope's is per unit of its number.
    `concurvity` is the share of its variance that the other terms could take over. The
    `carried` nodes of a main effect had no rows, and keep their effects from before a refit.
    """

    axes: tuple[Axis, ...]
    weights: Floats
    importance: float
    degrees_of_freedom: float | None = None
    shape: tuple[str, ...] = ()
    errors: Floats | None = None
    uncertainty: TermUncertainty | None = None
    p_value: float | None = None
    shared_variance: float | None = None
    standard_deviation: float | None = None
    concurvity: float | None = None
    carried: tuple[int, ...] = ()

    def _check(self) -> None:
        sizes = tuple(axis.size for axis in self.axes)
        self._require(self.weights.shape == sizes, "there must be one weight per node")
        self._require(self.errors is None or self.errors.shape == sizes, "each node needs an error")
        self._require(self.p_value is None or 0 <= self.p_value <= 1, "a p-value is from 0 to 1")
        if self.uncertainty:
            self._require(self.uncertainty.independent.shape == sizes, "sizes must agree")
            paths = self.uncertainty.paths
            self._require(not paths or paths.suits(self.axes), "the paths must suit the axes")

    def weights_along(self, k: int) -> Floats:
        """The weight at each node of axis k."""
        return self.weights.sum(axis=tuple(j for j in range(len(self.axes)) if j != k))


class Term(Value, frozen=True):
    """A term that nobody reads, such as one of a monotone quantile, has no profile.

    Its nodes are those of its profile's axes: knots or levels, special codes, the missing value.
    """

    features: tuple[int, ...]
    function: Curve | LevelTable | Grid
    profile: TermProfile | None = None

    def _check(self) -> None:
        self._require(len(self.features) == len(self._margins), "each axis needs one feature")
        self._require(len(set(self.features)) == len(self.features), "features must differ")
        if self.profile:
            self._require(len(self.profile.axes) == len(self.features), "sizes must agree")

    @property
    def key(self) -> Key:
        return key_of(self.features)

    @property
    def axes(self) -> tuple[Axis, ...]:
        assert self.profile
        return self.profile.axes

    @property
    def weights(self) -> Floats:
        assert self.profile
        return self.profile.weights

    @property
    def errors(self) -> Floats | None:
        return self.profile.errors if self.profile else None

    @property
    def uncertainty(self) -> TermUncertainty | None:
        return self.profile.uncertainty if self.profile else None

    @property
    def group_errors(self) -> GroupErrors | None:
        return self.uncertainty.groups if self.uncertainty else None

    @property
    def paths(self) -> Paths | None:
        return self.uncertainty.paths if self.uncertainty else None

    @property
    def is_new(self) -> Flags:
        """For each node of its first axis, a category: whether it stands for unknown levels."""
        assert self.profile
        is_new: Flags = self.profile.weights_along(0) == 0
        is_new[-2] = True
        return is_new

    def cells(self, fixed: Mapping[int, float] | None = None) -> dict[int, Floats]:
        """Each feature's value at each combination of nodes, with some `fixed` at one value."""
        points = [
            np.full(axis.size, fixed[j]) if fixed and j in fixed else node_inputs(axis)
            for j, axis in zip(self.features, self.axes, strict=True)
        ]
        mesh = np.meshgrid(*points, indexing="ij")
        return {j: each.ravel() for j, each in zip(self.features, mesh, strict=True)}

    def table(self, fixed: Mapping[int, float] | None = None) -> Floats:
        """Its effect at those `cells`."""
        return self.function(*self.cells(fixed).values()).reshape(self.weights.shape)

    def held(self, node: int) -> "Term":
        """An interaction as a function of its other features, with the last at one node."""
        grid = self.function
        assert isinstance(grid, Grid)
        effects = np.ascontiguousarray(grid.effects[..., node])
        return Term(self.features[:-1], function_on(grid.axes[:-1], effects))

    def inputs_at(self, nodes: Sequence[Ints]) -> list[Floats]:
        """The values of its features at these nodes of each axis."""
        return [node_inputs(axis)[at] for axis, at in zip(self.axes, nodes, strict=True)]

    def cells_across(self, places: tuple[int, ...]) -> tuple[list[Floats], Floats]:
        """The inputs and the shares of the training rows' cells, summed along these axes."""
        weights = self.weights.sum(axis=places, keepdims=True)
        nodes = np.nonzero(weights)
        return self.inputs_at(nodes), weights[nodes] / weights.sum()

    @property
    def _margins(self) -> Sequence[Curve | LevelTable | Axis]:
        return self.function.axes if isinstance(self.function, Grid) else [self.function]

    def suits(self, columns: Sequence[Column]) -> bool:
        """Whether it reads features that exist, and that are of its kind."""
        if not all(0 <= j < len(columns) for j in self.features):
            return False
        own = [columns[j] for j in self.features]
        profiled = self.axes if self.profile else ()
        return all(map(_suits, self._margins, own)) and all(map(_suits, profiled, own))


def has_unweighed_knots(term: Term) -> bool:
    """Whether an edit put knots among the rows, so that the term's weights miss its mean effect."""
    if not term.profile or term.errors is not None or len(term.axes) > 1:
        return False
    (axis,) = term.axes
    if not isinstance(axis, NumberAxis) or axis.stepped:
        return False
    return not np.trim_zeros(term.weights[: len(axis.knots)]).all()


def _suits(margin: Curve | LevelTable | Axis, column: Column) -> bool:
    if isinstance(margin, LevelTable | LevelAxis):
        count = margin.n_levels if isinstance(margin, LevelAxis) else len(margin.effects)
        return column.has_levels and count == len(column.levels)
    return not column.has_levels
