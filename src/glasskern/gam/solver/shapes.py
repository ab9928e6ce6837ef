"""Shapes as linear conditions on the coefficients, which then hold at every input.

The model is linear between a column's knots. So it increases in that column if, on each interval,
the curve's rise plus the rises of its interactions is not negative at any cell of their other
columns' nodes. Convexity is the same with changes of slope.

Those cells are far too many to list. So each interval names only its worst, at given coefficients.
"""

import numpy as np

from glasskern.functions.elimination import Elimination
from glasskern.gam.design.matrix import Design
from glasskern.gam.terms.basis import Margin, TermBasis, along_axes
from glasskern.runtime.values import Floats, Ints

# Of one sum of interactions, which each round of cuts adds up anew. This is room for six numbers
# that all interact through triples. Past it the condition is stricter than needed.
_MOST_CELLS = 3_000_000


class _Rises:
    """An interaction's, as a table: `along` the column at `place`, and at the others' `nodes`."""

    def __init__(
        self, term: TermBasis, block: slice, place: int, along: Floats, nodes: dict[int, Ints]
    ) -> None:
        self._term, self._block, self._place = term, block, place
        self._factors = [
            along @ each.fine_functions[each.nodes]
            if each.place == place
            else each.fine_functions[nodes[each.place]]
            for each in term.margins
        ]
        live = np.flatnonzero(term.loadings.any(axis=0))
        self.unknowns, self._live = block.start + live, np.unravel_index(live, term.counts)
        self.others = tuple(sorted({*term.places} - {place}))

    def table(self, coefficients: Floats) -> Floats:
        flat = along_axes(self._factors, self._term.counts, coefficients[self._block])
        axes = [self._term.places.index(j) for j in (self._place, *self.others)]
        return np.ascontiguousarray(flat.reshape([*map(len, self._factors)]).transpose(axes))

    def rows(self, cells: dict[int, Ints]) -> Floats:
        """The rise of each run at its own cell, as runs × `unknowns`."""
        factors = zip(self._term.places, self._factors, self._live, strict=True)
        return np.prod(
            [each[cells.get(j, slice(None))][:, own] for j, each, own in factors], axis=0
        )


class ColumnShape:
    """A column's conditions, each with a ray: a curve of height 1 that moves that one alone.

    One far value makes some intervals 10¹⁰ times as long as others. The rays keep their scale
    there, which no one smooth curve would.
    """

    def __init__(self, design: Design, curve: int) -> None:
        (margin,), self._block = design.terms[curve].margins, design.coefficient_slices[curve]
        assert margin.functions is not None
        place, shape = margin.place, margin.effect.shape
        nodes, knots = margin.effect.shaped_nodes(margin.covariate)
        conditions, rays = _cone(knots, shape.slope, shape.bend)
        self._room = np.sum(conditions * rays, axis=1)
        at_nodes = np.zeros((len(conditions), margin.axis.size))
        at_nodes[:, nodes] = conditions
        # A constant may be added to the knots' effects, which changes no condition.
        free = np.column_stack([margin.functions, np.ones(margin.axis.size)])[nodes]
        self._rays = np.linalg.lstsq(free, rays.T, rcond=None)[0][:-1].T
        self._own = at_nodes @ margin.functions
        self._rises, self._shares, self._elimination = _interactions(design, place, at_nodes)
        own = np.arange(self._block.start, self._block.stop)
        self.unknowns = np.concatenate([own, *(each.unknowns for each in self._rises)])

    def worst(self, coefficients: Floats) -> Floats:
        """Each condition at its worst cell, as conditions × `unknowns`, in units of its ray."""
        cells = self._elimination.least([each.table(coefficients) for each in self._rises])
        rows = (self._shares @ each.rows(at) for each, at in zip(self._rises, cells, strict=True))
        return np.hstack([self._own, *rows]) / self._room[:, None]

    def repair(self, coefficients: Floats, leeway: float) -> None:
        """Change the curve so that each condition has room. A flat curve would rise by `leeway`."""
        slacks = self.worst(coefficients) @ coefficients[self.unknowns]
        lacking = np.maximum(leeway / max(len(slacks), 1) - slacks, 0)
        coefficients[self._block] += lacking @ self._rays


def column_shapes(design: Design) -> list[ColumnShape]:
    curves = (k for k, term in enumerate(design.terms) if len(term.margins) == 1 and term.is_shaped)
    return [ColumnShape(design, k) for k in curves]


def _interactions(
    design: Design, place: int, conditions: Floats
) -> tuple[list[_Rises], Floats, Elimination]:
    """The column's, with the shares of `_runs`."""
    terms = {
        k: term
        for k, term in enumerate(design.terms)
        if len(term.margins) > 1 and place in term.places
    }
    if not terms:
        return [], np.zeros((len(conditions), 0)), Elimination([], {}, 0)
    # Each term is linear between these nodes, so their sum is least at one of them.
    nodes: dict[int, Ints] = {}
    for margin in (margin for term in terms.values() for margin in term.margins):
        nodes[margin.place] = np.union1d(nodes.get(margin.place, margin.nodes), margin.nodes)
    margins = [term.margins[term.places.index(place)] for term in terms.values()]
    units, shares = _runs(np.hstack([_on_coarse_axis(conditions, margin) for margin in margins]))
    alongs = np.split(units, np.cumsum([len(margin.nodes) for margin in margins])[:-1], axis=1)
    rises = [
        _Rises(term, design.coefficient_slices[k], place, along, nodes)
        for (k, term), along in zip(terms.items(), alongs, strict=True)
    ]
    sizes = {j: len(each) for j, each in nodes.items()}
    most_cells = _MOST_CELLS // max(len(units), 1)
    return rises, shares, Elimination([each.others for each in rises], sizes, most_cells)


def _on_coarse_axis(conditions: Floats, margin: Margin) -> Floats:
    """Between its knots a term does not bend, so what is found there is rounding."""
    refinement = margin.refined(np.eye(len(margin.nodes)))
    coarse = conditions @ refinement
    rounding = 1e-12 * (np.abs(conditions) @ refinement).max(axis=1, initial=0)
    coarse[np.abs(coarse).max(axis=1, initial=0) <= rounding] = 0
    return coarse


def _runs(coarse: Floats) -> tuple[Floats, Floats]:
    """On coarser axes, a run of the curve's conditions is one and the same, up to its size.

    Return one condition for each run, and the sizes as conditions × runs.
    """
    sizes = np.abs(coarse).max(axis=1, initial=0)
    reached = np.flatnonzero(sizes)
    units = coarse[reached] / sizes[reached, None]
    supports = np.abs(units) > 0
    is_new = np.r_[True, (supports[1:] != supports[:-1]).any(axis=1)][: len(units)]
    is_new[1:] |= np.abs(np.diff(units, axis=0)).max(axis=1, initial=0) > 1e-6
    shares = np.zeros((len(coarse), np.count_nonzero(is_new)))
    shares[reached, np.cumsum(is_new) - 1] = sizes[reached]
    return units[is_new], shares


def _cone(knots: Floats, slope: int, bend: int) -> tuple[Floats, Floats]:
    """The conditions on a curve's values at the knots, and their rays: both conditions × knots."""
    n = len(knots)
    rises = np.diff(np.eye(n), axis=0)
    if not bend or n == 1:
        return slope * rises, slope * np.triu(np.ones((n - 1, n)), 1)
    slopes = rises / np.diff(knots)[:, None]
    conditions = bend * np.diff(slopes, axis=0)
    # From each knot, a hinge that rises to 1 at the last knot, or at the first.
    to_last = np.maximum(knots - knots[:-1, None], 0) / (knots[-1] - knots[:-1, None])
    to_first = np.maximum(knots[1:, None] - knots, 0) / (knots[1:, None] - knots[0])
    # A bent curve is monotone if it is so at its flatter end.
    if slope == bend:
        conditions, rays = np.vstack([slope * slopes[0], conditions]), bend * to_last
    elif slope:
        conditions, rays = np.vstack([conditions, slope * slopes[-1]]), bend * to_first
    else:
        rays = bend * (to_last[1:] + to_first[:-1])
    return conditions / np.abs(conditions).max(axis=1, keepdims=True, initial=0), rays
