"""What a term of one column must answer, so that no other code need ask for its kind.

A `MainEffect` is a term as it is asked for, like mgcv's smooth specification. Once the rows are
placed on its axis, it is a `Covariate`, from which it builds its `Prior`.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from glasskern.functions.axes import Axis
from glasskern.gam.terms import kernels
from glasskern.gam.terms.kernels import LEVELS, MISSING, Component, Kernels
from glasskern.model.predictors import Predictor
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.schema import Column


@dataclass(frozen=True)
class Shape:
    """`slope` and `bend` are the signs that are asked of the first and the second derivative.

    With a `bulk`, values outside that range get no knot, and are fitted as if at its nearer end.
    """

    slope: int = 0
    bend: int = 0
    is_linear: bool = False
    bulk: tuple[float, float] | None = None

    @property
    def is_constrained(self) -> bool:
        """Whether it is a set of linear conditions on the coefficients."""
        return bool(self.slope or self.bend)

    @property
    def is_straight(self) -> bool:
        """Whether the terms go on straight beyond the data, where others go flat."""
        return bool(self.bend) or self.is_linear

    @property
    def words(self) -> tuple[str, ...]:
        slope = {1: "increasing", -1: "decreasing"}.get(self.slope)
        bend = "linear" if self.is_linear else {1: "convex", -1: "concave"}.get(self.bend)
        return tuple(word for word in (slope, bend) if word)


class Nodes(NamedTuple):
    """An axis, and the coordinate t in [0, 1] of each knot, by which the prior measures distance.

    Levels have no coordinates. A `tied` node has no effect of its own, but follows others.
    """

    axis: Axis
    coordinates: Floats | None = None
    tied: tuple[int, ...] = ()


class Prior(NamedTuple):
    """Basis `functions` as nodes × functions, or None for an indicator of each node.

    Their coefficients are independent. `loadings` is components × functions: the variance that each
    variance component gives each coefficient, when its own θ is 1.
    """

    functions: Floats | None
    components: tuple[Component, ...]
    loadings: Floats


@dataclass(frozen=True)
class MainEffect:
    """The term of the encoded table's `column`. A new kind writes `for_column`, `nodes`, `kernels`.

    `values` are the column's without its `special` codes. They spare a pass, if they are known.
    If it `awaits_shape`, it is fitted freely as a step towards a model with a shape.
    """

    column: int
    _: KW_ONLY
    shape: Shape = Shape()
    special: tuple[float, ...] = ()
    values: ValueWeights | None = field(default=None, compare=False)
    awaits_shape: bool = False

    needs_values: ClassVar[bool] = True
    """Whether `nodes` reads the `values`."""
    varies_by_period: ClassVar[bool] = False
    """Whether it reads no column, but the period of a person-period. It then comes last."""
    has_clusters: ClassVar[bool] = False
    """Whether the rows are dependent within its `clusters`."""
    is_absorbed: ClassVar[bool] = False
    """Whether it has a coefficient for each cluster. Those stay out of every dense matrix."""
    varies_by_group: ClassVar[bool] = False
    """Whether each group may have a slope or a curve of its own along it."""

    @classmethod
    def for_column(cls, place: int, column: Column, shape: Shape) -> Self | None:
        """The term that this column gets by default, if that is of this kind."""
        return None

    def nodes(self, max_knots: int) -> Nodes:
        raise NotImplementedError

    def kernels(self, gram: Floats, coordinates: Floats | None) -> Kernels:
        """For each variance component, a covariance among the knots or levels that have rows.

        `gram` is their BᵀwB, and `coordinates` are those of `nodes`.
        """
        raise NotImplementedError

    def ordering(self, found: Kernels, gram: Floats, coordinates: Floats | None) -> Floats:
        """The covariance whose eigenfunctions are the basis, from the smoothest to the roughest."""
        return kernels.tilted(kernels.mixture(found), gram.sum(axis=0))

    def prior(self, covariate: "Covariate") -> Prior:
        """Each kernel, kept as its variance along each function. A node without rows has no effect.

        A special code and the missing value each have a function and a component of their own.
        """
        is_ordinary = covariate.free < covariate.n_ordinary
        own, apart = covariate.free[is_ordinary], covariate.free[~is_ordinary]
        every = np.arange(covariate.axis.size)
        hats = self.hats(covariate, every, own)
        prior = Prior(hats[:, :0], (), np.empty((0, 0)))
        if len(own) > 1:
            gram = covariate.gram(hats) / covariate.weights.sum()
            found = covariate.kernels(own, gram)
            mix = self.ordering(found, gram, covariate.coordinates_of(own))
            functions = kernels.eigenfunctions(mix, gram)[1]
            duals = gram @ functions
            loadings = [np.sum(duals * (kernel @ duals), axis=0) for kernel in found.values()]
            prior = Prior(hats @ functions, tuple(found), np.maximum(loadings, 0))
        # Two nodes have one contrast between them, which needs one function.
        for node in apart if len(own) else apart[1:]:
            prior = covariate.with_function(prior, MISSING, every == node, covariate.is_reached)
        return prior

    def hats(self, covariate: "Covariate", nodes: Ints, own: Ints) -> Floats:
        """`nodes` × `own`: the function that is 1 at each of those, none of which is tied."""
        return 1.0 * np.equal.outer(nodes, own)

    def shared_weights(self, weights: Floats) -> Floats:
        """From the weight at each node, all the weight that speaks for its effect."""
        return weights

    def coarse_nodes(self, covariate: "Covariate", most_knots: int) -> Ints:
        """Those that the margin of an interaction keeps."""
        return np.arange(covariate.axis.size)

    def shaped_nodes(self, covariate: "Covariate") -> tuple[Ints, Floats]:
        """The nodes along which a shape must hold, and their values."""
        return np.arange(covariate.n_ordinary), covariate.axis.points[: covariate.n_ordinary]

    def in_steps(self, starts: Floats) -> Self:
        """With an effect that is constant from each of these values to the next."""
        raise NotImplementedError

    def with_level_variance(self, variance: float) -> Self:
        """With its levels' prior variance fixed, in the solver's units."""
        raise NotImplementedError

    def without_slope(self) -> Self:
        free = replace(self.shape, slope=0)
        return replace(self, shape=free, awaits_shape=bool(self.shape.slope))

    def line(self, covariate: "Covariate") -> Floats | None:
        """The value that each knot stands for in a random slope. None if it has no line."""
        return None

    @property
    def barred_columns(self) -> frozenset[int]:
        """Those that its `refusal` knows by their places, and not by their kind."""
        return frozenset()

    def refusal(self, others: Sequence["MainEffect"]) -> str | None:
        """Why it cannot join the others in an interaction, as the end of a sentence."""
        if self.shape.is_straight and any(other.shape.is_constrained for other in others):
            return (
                "joins a linear, convex or concave column with another shaped one. Beyond the "
                "data, both shapes could not hold"
            )
        return None

    @property
    def tells_series_apart(self) -> bool:
        """Whether each of its nodes may be a time series with a trend of its own."""
        return False

    def clusters(self, covariate: "Covariate", positions: Floats) -> tuple[Ints, np.ndarray]:
        """For rows at these positions on the axis: each one's cluster, and whether it has one."""
        raise NotImplementedError

    def may_explain_spread(self, n_rows: int) -> bool:
        """Whether a location-scale model may have it in its spread too."""
        return True

    def extended(self, predictor: Predictor) -> Predictor:
        """The fitted predictor, with this term's reach beyond the data if its axis lacks that."""
        return predictor


def refusal(effects: Sequence[MainEffect]) -> str | None:
    """Why these cannot interact, or None if they can."""
    found = (each.refusal([*effects[:k], *effects[k + 1 :]]) for k, each in enumerate(effects))
    return next(filter(None, found), None)


@dataclass(frozen=True)
class Covariate:
    """A main effect with its `Nodes`, and where the training rows lie among them.

    For the hat basis B and the rows' weights w, `tridiagonal` holds BᵀwB at (s, s) and (s, s + 1).
    `seed` is a hash of what the column holds.
    """

    effect: MainEffect
    axis: Axis
    coordinates: Floats | None
    tied: tuple[int, ...]
    tridiagonal: Floats
    seed: int

    @cached_property
    def weights(self) -> Floats:
        """The training weight at each node. A row between two knots is shared."""
        return self.tridiagonal.sum(axis=1) + np.r_[0, self.tridiagonal[:-1, 1]]

    @property
    def has_levels(self) -> bool:
        return self.coordinates is None

    @property
    def n_ordinary(self) -> int:
        """The number of first nodes that are knots, or levels with the pooled one."""
        return self.axis.size - 1 if self.coordinates is None else len(self.coordinates)

    @property
    def n_own_levels(self) -> int:
        """The number of a factor's nodes before those of the pooled levels and missing values."""
        return self.n_ordinary - 1

    @property
    def n_reached_levels(self) -> int:
        return int(np.count_nonzero(self.weights)) if self.has_levels else 0

    @cached_property
    def is_reached(self) -> np.ndarray:
        """For each node, whether the rows say anything of its effect."""
        is_reached = self.effect.shared_weights(self.weights) > 0
        if not self.has_levels:
            is_reached[list(self.tied)] = is_reached[: self.n_ordinary].any()
        return is_reached

    @cached_property
    def free(self) -> Ints:
        """The nodes with an effect of their own."""
        return np.setdiff1d(np.flatnonzero(self.is_reached), self.tied).astype(int)

    def coordinates_of(self, nodes: Ints) -> Floats | None:
        return None if self.coordinates is None else self.coordinates[nodes]

    def gram(self, functions: Floats) -> Floats:
        """Σ w·f·g over the training rows, for functions given as nodes × functions."""
        beside = functions[:-1].T @ (self.tridiagonal[:-1, 1:] * functions[1:])
        return functions.T @ (self.tridiagonal[:, :1] * functions) + beside + beside.T

    def kernels(self, nodes: Ints, gram: Floats) -> Kernels:
        """The term's among these nodes, each centred and of variance 1 over the rows."""
        # Two values mean the same whether they are stored as numbers, booleans or text.
        found: Kernels = {LEVELS: np.eye(2)}
        if len(nodes) != 2:
            found = self.effect.kernels(gram, self.coordinates_of(nodes))
        return {each: kernels.standardised(kernel, gram) for each, kernel in found.items()}

    def with_function(
        self, prior: Prior, component: Component, values: np.ndarray, where: np.ndarray
    ) -> Prior:
        """With one more function and component. It is centred over the rows on some nodes."""
        assert prior.functions is not None
        centred = where * (values - np.average(values, weights=self.weights * where))
        variance = self.gram(centred[:, None]).item() / self.weights.sum()
        loadings = np.pad(prior.loadings, (0, 1))
        loadings[-1, -1] = 1
        functions = np.column_stack([prior.functions, centred / np.sqrt(variance)])
        return Prior(functions, (*prior.components, component), loadings)
