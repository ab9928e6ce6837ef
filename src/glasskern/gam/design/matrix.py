"""The design matrix B, which is never formed.

B·c goes from coefficients to the terms' tables, which is done once, and from the tables to the
rows, which is a pass. Bᵀ goes back the same way. Vectors of either kind may have lanes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from math import prod
from operator import attrgetter

import numpy as np
from scipy import sparse

from glasskern.gam.design import loops
from glasskern.gam.design.chunks import AnyChunk, PersonPeriodChunk
from glasskern.gam.design.hashes import numbered_hashes, signs_of
from glasskern.gam.design.kronecker import Kronecker
from glasskern.gam.design.lanes import aligned_empty, aligned_zeros
from glasskern.gam.terms.basis import Margin, TermBasis
from glasskern.gam.terms.kernels import Component
from glasskern.gam.terms.random_effect import fineness
from glasskern.runtime.splitmix import mixed
from glasskern.runtime.values import Floats, Ints

# Half of the coefficients whose covariances a model keeps.
_MOST_PARAMETRIC = 150
# The rows whose `DesignColumns` are written out at a time, which bounds the memory.
WRITTEN_ROWS = 1024


@dataclass(frozen=True)
class Layout:
    """All that a pass needs of a design. The first cell is the intercept's.

    `terms` has a row for each term, whose fields `loops` names. A term of one column reads the
    chunk's own positions. The others read those on coarser axes: each is of one of the `columns`,
    and from its place in `starts`, `maps` holds where that column's own nodes lie on it.
    Terms whose last axis is the period are listed in `by_period`, and only person-periods read
    them.
    """

    n_cells: int
    terms: Ints
    by_period: Ints
    columns: Ints
    starts: Ints
    maps: Floats

    def zeros(self, lanes: tuple[int, ...] = ()) -> Floats:
        return aligned_zeros((self.n_cells, *lanes))

    def of_curves(self) -> "Layout":
        """Without the interactions."""
        terms, by_period = (
            each[each[:, loops.ORDER] == 1] for each in (self.terms, self.by_period)
        )
        return replace(self, terms=terms, by_period=by_period, columns=self.columns[:0])

    def coarse(self, chunk: AnyChunk) -> Floats:
        out = np.empty((len(self.columns), len(chunk.rows)))
        loops.coarse_positions(chunk.rows.positions, self.columns, self.starts, self.maps, out)
        return out

    def read(self, chunk: AnyChunk, coarse: Floats, cells: Floats) -> Floats:
        """The sum of all tables at each row, or at each person-period."""
        out = aligned_empty((len(chunk.rows), *cells.shape[1:]))
        loops.read_tables(chunk.rows.positions, coarse, self.terms, cells, out)
        if isinstance(chunk, PersonPeriodChunk):
            return self.at_periods(chunk, coarse, cells, out)
        return out

    def at_periods(
        self, chunk: PersonPeriodChunk, coarse: Floats, cells: Floats, of_rows: Floats
    ) -> Floats:
        """The rows' values, plus the tables that vary by period."""
        owners, periods, _ = chunk.person_periods
        out = aligned_empty((len(chunk), *cells.shape[1:]))
        loops.read_periods(coarse, self.by_period, owners, periods, cells, of_rows, out)
        return out

    def add(self, chunk: AnyChunk, coarse: Floats, values: Floats, cells: Floats) -> None:
        """The transpose of `read`."""
        if isinstance(chunk, PersonPeriodChunk):
            of_rows = aligned_zeros((len(chunk.rows), *values.shape[1:]))
            owners, periods, _ = chunk.person_periods
            loops.add_periods(coarse, self.by_period, owners, periods, values, cells, of_rows)
            values = of_rows
        cells[0] += np.ones(len(values)) @ values
        loops.add_to_tables(chunk.rows.positions, coarse, self.terms, values, cells)

    def sums(self, chunks_and_values: Iterable[tuple[AnyChunk, Floats]]) -> Floats:
        """`add` over several chunks, without lanes."""
        cells = self.zeros()
        for chunk, values in chunks_and_values:
            self.add(chunk, self.coarse(chunk), values, cells)
        return cells


class Design:
    """The first term is the intercept.

    For each term, it has a slice of the coefficients, of the cells, and of the variance components.
    """

    def __init__(self, terms: Sequence[TermBasis]) -> None:
        self.terms = tuple(terms)
        self.coefficient_slices = _consecutive(prod(term.counts) for term in terms)
        self.cell_slices = _consecutive(prod(term.shape) for term in terms)
        self.component_slices = _consecutive(len(term.components) for term in terms)
        self.size = self.coefficient_slices[-1].stop
        self.order = max(len(term.margins) for term in terms)

    @cached_property
    def layout(self) -> Layout:
        coarse_axes: dict[tuple[int, bytes], tuple[int, Margin]] = {}
        rows: dict[bool, list[list[int]]] = {False: [], True: []}
        spare = 2
        for term, span in zip(self.terms[1:], self.cell_slices[1:], strict=True):
            read = list(term.places)
            for k, margin in enumerate(term.margins if len(read) > 1 else ()):
                if not margin.effect.varies_by_period:
                    key = margin.place, margin.nodes.tobytes()
                    read[k] = coarse_axes.setdefault(key, (len(coarse_axes), margin))[0]
            strides = prod(term.shape[1:]), prod(term.shape[2:])
            padded = [*read, 0, 0][:3]
            rows[term.varies_by_period].append([len(read), span.start, *padded, *strides])
            spare = max(spare, sum(strides) + 2)
        margins = [margin for _, margin in coarse_axes.values()]
        maps = [margin.fine_positions for margin in margins]
        return Layout(
            self.cell_slices[-1].stop + spare,
            np.array(rows[False], np.int64).reshape(-1, loops.N_FIELDS),
            np.array(rows[True], np.int64).reshape(-1, loops.N_FIELDS),
            np.array([margin.place for margin in margins], np.int64),
            np.cumsum([0, *map(len, maps)]),
            np.concatenate([*maps, [0.0]]),
        )

    @cached_property
    def loadings(self) -> sparse.csr_array:
        """All terms' variance components × all coefficients."""
        values = np.concatenate([term.loadings.ravel() for term in self.terms])
        each = [
            np.arange(b.start, b.stop)
            for t, b in self._each(self.coefficient_slices)
            for _ in t.components
        ]
        ends = np.cumsum([0, *map(len, each)])
        return sparse.csr_array((values, np.concatenate(each), ends), (len(each), self.size))

    @property
    def may_overlap(self) -> bool:
        """Whether weak coefficients of different terms can stand in for each other.

        Products can, and the levels of large categories. The quick waves of curves hardly do.
        """
        n_large = sum(margin.functions is None for term in self.terms for margin in term.margins)
        return self.order > 1 or n_large > 1

    @cached_property
    def groupings(self) -> list["Grouping"]:
        """One for each column of groups, from the one with the most groups down."""
        found = []
        margins = [t.margins[0] for t in self.terms if t.is_random and len(t.margins) == 1]
        for margin in sorted(margins, key=lambda each: fineness(each.covariate), reverse=True):
            own = [k for k, t in enumerate(self.terms) if t.places[:1] == (margin.place,)]
            blocks = [np.r_[self.coefficient_slices[k]].reshape(margin.count, -1) for k in own]
            numbers = (self.terms[k].margins[1] for k in own[1:])
            functions = [(each, k) for each in numbers for k in range(each.count)]
            factors = np.full((1 + len(functions), 3), -1)
            factors[1:, 0] = np.arange(len(functions))
            n_groups, columns = margin.covariate.n_own_levels, DesignColumns.of(functions, factors)
            found.append(Grouping(margin.place, n_groups, own, np.hstack(blocks), columns))
        return found

    def grouping(self, place: int) -> "Grouping":
        return next(each for each in self.groupings if each.place == place)

    def shares_of(self, grouping: "Grouping") -> tuple[Ints, Floats]:
        """The components of its groups, and their loadings as components × a group's functions."""
        of_groups = self.loadings[:, grouping.coefficients[: grouping.n_groups].ravel()]
        components = np.flatnonzero(of_groups.sum(axis=1))
        loadings = of_groups[components].toarray()
        return components, loadings.reshape(len(components), -1, grouping.n_functions).max(axis=1)

    @cached_property
    def is_random(self) -> np.ndarray:
        """For each coefficient, whether it is a group's."""
        sizes = [prod(term.counts) for term in self.terms]
        return np.repeat([term.is_random for term in self.terms], sizes)

    @cached_property
    def unabsorbed_clusters(self) -> Margin | None:
        """A margin along which rows are dependent, with no term to account for that."""
        margins = (term.margins[0] for term in self.terms[1:])
        return next(
            (m for m in margins if m.effect.has_clusters and not m.effect.is_absorbed), None
        )

    @property
    def has_clusters(self) -> bool:
        return bool(self.groupings or self.unabsorbed_clusters)

    @cached_property
    def parametric(self) -> np.ndarray:
        """Which coefficients a GLM would have too: lines, levels, missing values and codes.

        A wide table has too many, and then keeps the first few of each term.
        """
        ranks = np.full(self.size, np.inf)
        for term, block in self._each(self.coefficient_slices):
            if len(term.margins) == 1 and term.margins[0].functions is not None:
                ranks[block] = np.where(term.is_wave, np.inf, np.cumsum(~term.is_wave))
        return ranks < np.sort(np.r_[ranks, np.inf])[min(_MOST_PARAMETRIC, self.size)]

    @cached_property
    def components(self) -> list[Component]:
        return [each for term in self.terms for each in term.components]

    @cached_property
    def component_traits(self) -> tuple[Ints, Floats, np.ndarray]:
        """For each component: a number for its kind, its handicap, and whether it is fixed."""
        traits = ((each.name, each.handicap, each.is_fixed) for each in self.components)
        names, handicaps, is_fixed = map(np.array, zip(*traits, strict=True))
        return np.unique(names, return_inverse=True)[1], handicaps, is_fixed

    @cached_property
    def signs(self) -> Floats:
        return self.drawn_signs(0)

    def drawn_signs(self, draw: int) -> Floats:
        """Coefficients × lanes: fixed draws from the prior, in units of its deviations."""
        return signs_of(self._hashes, draw)

    @cached_property
    def _hashes(self) -> Ints:
        """One for each coefficient, whatever the order of its term's margins."""
        sums = []
        for term in self.terms:
            each = [numbered_hashes(m.covariate.seed ^ len(m.nodes), m.count) for m in term.margins]
            sums.append(reduce(np.add.outer, each, np.zeros(1, np.uint64)).ravel())
        return mixed(np.concatenate(sums))

    def scales(self, variances: Floats) -> Floats:
        """Each coefficient's prior standard deviation."""
        return np.sqrt(variances @ self.loadings)

    def tables(self, coefficients: Floats) -> Floats:
        """The cells of all terms' tables, end to end."""
        return self._functions.apply(coefficients, self.layout.zeros(coefficients.shape[1:]))

    def projected(self, cells: Floats) -> Floats:
        """The transpose of `tables`."""
        out = np.zeros((self.size, *cells.shape[1:]))
        return self._functions.apply(cells, out, transposed=True)

    def diagonal(self, cells: Floats) -> Floats:
        """About that of BᵀWB, from the sums of W at the cells."""
        return np.maximum(self._squares.apply(cells, np.zeros(self.size), transposed=True), 0)

    def variance_tables(self, variances: Floats) -> Floats:
        """The transpose of `diagonal`: about the variance that independent coefficients give."""
        return self._squares.apply(variances, self.layout.zeros())

    @cached_property
    def _functions(self) -> Kronecker:
        return Kronecker(self.terms, attrgetter("functions"))

    @cached_property
    def _squares(self) -> Kronecker:
        return Kronecker(self.terms, attrgetter("squares"))

    def by_term(self, per_coefficient: Floats) -> Floats:
        return np.array([per_coefficient[block].sum() for block in self.coefficient_slices])

    def columns(self, chosen: Ints) -> "DesignColumns":
        """These columns of B, for the coefficients at rising places."""
        functions: dict[tuple[Margin, int], int] = {}
        factors = np.full((len(chosen), 3), -1)
        ends = np.searchsorted(chosen, [block.stop for block in self.coefficient_slices])
        for (term, block), first, last in zip(
            self._each(self.coefficient_slices), [0, *ends], ends, strict=False
        ):
            if term.margins and last > first:
                indices = np.unravel_index(chosen[first:last] - block.start, term.counts)
                for axis, (margin, own) in enumerate(zip(term.margins, indices, strict=True)):
                    found = [
                        functions.setdefault((margin, k), len(functions)) for k in own.tolist()
                    ]
                    factors[first:last, axis] = found
        return DesignColumns.of(list(functions), factors)

    def _each(self, slices: Sequence[slice]) -> "zip[tuple[TermBasis, slice]]":
        return zip(self.terms, slices, strict=True)


@dataclass(frozen=True)
class DesignColumns:
    """A few columns of B, written out. Each is a product of up to three functions of one column."""

    places: Ints
    starts: Ints
    values: Floats
    factors: Ints

    @classmethod
    def of(cls, functions: Sequence[tuple[Margin, int]], factors: Ints) -> "DesignColumns":
        """`factors` names three of `functions` for each column, with −1 for the constant."""
        starts, values, length = [], [], 0
        for margin, k in functions:
            starts.append(-1 - k if margin.functions is None else length)
            if margin.functions is not None:
                values.append(margin.fine_functions[:, k])
                length += len(values[-1])
        places = np.array([margin.place for margin, _ in functions], np.int64)
        return cls(places, np.array(starts, np.int64), np.concatenate([*values, [0.0]]), factors)

    def at(self, positions: Floats) -> Floats:
        """These columns × rows."""
        functions = np.empty((len(self.places) + 1, positions.shape[1]))
        functions[-1] = 1
        loops.read_functions(positions, self.places, self.starts, self.values, functions)
        out = np.empty((len(self.factors), positions.shape[1]))
        loops.multiply_functions(functions, self.factors, out)
        return out


@dataclass(frozen=True)
class Grouping:
    """The random effects of the column at `place`, whose first `n_groups` nodes are groups.

    `terms` are the places in the design of its intercepts and then of its slopes. `coefficients` is
    nodes × functions, and `columns` are those functions, of which the first is the constant.
    """

    place: int
    n_groups: int
    terms: list[int]
    coefficients: Ints
    columns: DesignColumns

    @property
    def n_functions(self) -> int:
        return int(self.coefficients.shape[1])

    def at(self, positions: Floats) -> tuple[Ints, Floats]:
        """Each row's node, and the functions × rows."""
        return positions[self.place].astype(np.intp), self.columns.at(positions)


def _consecutive(lengths: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *lengths]).tolist())]
