"""Shapes as linear conditions on the coefficients, which then hold at every input.

The model is linear between a column's knots. So it increases in that column if, on each interval,
the curve's rise plus, for each interaction with the column, the least rise over the nodes of its
other columns, is not negative. Convexity is the same with changes of slope.

Each least rise is one more unknown, a *floor*, which all those rises must stay above. A triple
and its pairs offset each other, so they share their floors: the least rise is that of their sum.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from glasskern.gam.design.matrix import Design
from glasskern.gam.terms.basis import Margin, TermBasis
from glasskern.runtime.values import Floats, Ints

# Shared floors have a dense condition for each cell of the terms' common grid. This is room for
# three numbers, or for two and a category of about 60 levels.
_MOST_SHARED_CELLS = 20_000


@dataclass(frozen=True)
class Conditions:
    """matrix·x[unknowns] ≥ 0, where x holds all coefficients and then all floors."""

    unknowns: Ints
    matrix: Floats


@dataclass(frozen=True)
class _Floors:
    """Those of one interaction, or of triples and their pairs, along one column.

    `rises` is floors × other nodes × the coefficients at `unknowns`. `shares` says how much of each
    floor enters each of the curve's conditions.
    """

    places: Ints
    unknowns: Ints
    rises: Floats
    shares: Floats

    @property
    def conditions(self) -> Conditions:
        count, others, size = self.rises.shape
        floors = -np.repeat(np.eye(count), others, axis=0)
        matrix = np.hstack([self.rises.reshape(count * others, size), floors])
        return Conditions(np.r_[self.unknowns, self.places], matrix)


class ColumnShape:
    """A column's conditions, each with a ray: a curve of height 1 that moves that one alone.

    One far value makes some intervals 10¹⁰ times as long as others. The rays keep their scale
    there, which no one smooth curve would.
    """

    def __init__(self, design: Design, curve: int, first_floor: int) -> None:
        (margin,), self.block = design.terms[curve].margins, design.coefficient_slices[curve]
        assert margin.functions is not None
        self.place, shape = margin.place, margin.effect.shape
        nodes, knots = margin.effect.shaped_nodes(margin.covariate)
        conditions, rays = _cone(knots, shape.slope, shape.bend)
        self.room = np.sum(conditions * rays, axis=1)
        at_nodes = np.zeros((len(conditions), margin.axis.size))
        at_nodes[:, nodes] = conditions
        # A constant may be added to the knots' effects, which changes no condition.
        free = np.column_stack([margin.functions, np.ones(margin.axis.size)])[nodes]
        self._rays = np.linalg.lstsq(free, rays.T, rcond=None)[0][:-1].T
        self._floors: list[_Floors] = []
        for group in _sharing_floors(design, margin.place):
            self._floors.append(_floors(design, group, margin.place, at_nodes, first_floor))
            first_floor += len(self._floors[-1].places)
        self.last_floor = first_floor
        own = np.arange(self.block.start, self.block.stop)
        self._own = Conditions(
            np.concatenate([own, *(each.places for each in self._floors)]),
            np.hstack([at_nodes @ margin.functions, *(each.shares for each in self._floors)]),
        )
        self.conditions = [self._own, *(each.conditions for each in self._floors)]

    def repair(self, x: Floats, leeway: float) -> list[Floats]:
        """Set the floors, and change the curve, so that each condition has room. Return the room.

        The leeway is the height that this would add to a flat curve. It is also the share by which
        a repair overshoots, so that the room is in scale with the terms.
        """
        slacks, each = [], leeway / max(len(self.room), 1)
        for floors in self._floors:
            rises = floors.rises @ x[floors.unknowns]
            spare = each * (floors.shares.T @ self.room)[:, None] / len(self._floors)
            spare = spare + leeway * np.ptp(rises, axis=1, keepdims=True)
            x[floors.places] = (rises - spare).min(axis=1)
            slacks.append(np.maximum(rises - x[floors.places, None], spare).ravel())
        slack = self._own.matrix @ x[self._own.unknowns] / self.room
        wanted = np.maximum(slack, each - leeway * slack)
        x[self.block] += (wanted - slack) @ self._rays
        return [wanted * self.room, *slacks]

    def balanced(self, multipliers: list[Floats]) -> list[Floats]:
        """Scaled so that their force on each floor is 0, as the duality gap needs."""
        found = [multipliers[0]]
        for floors, own in zip(self._floors, multipliers[1:], strict=True):
            own = own.reshape(floors.rises.shape[:2])
            found.append(
                (own * (multipliers[0] @ floors.shares / own.sum(axis=1))[:, None]).ravel()
            )
        return found


def column_shapes(design: Design) -> list[ColumnShape]:
    shapes, first_floor = [], design.size
    for k, term in enumerate(design.terms):
        if len(term.margins) == 1 and term.is_shaped:
            shapes.append(ColumnShape(design, k, first_floor))
            first_floor = shapes[-1].last_floor
    return shapes


def _sharing_floors(design: Design, place: int) -> list[list[int]]:
    """The column's interactions, by the floors that they share.

    Each triple joins its pairs, and so the earlier triples that hold them, while there is room.
    """
    terms = design.terms
    own = [k for k, term in enumerate(terms) if len(term.margins) > 1 and place in term.places]
    group_of: dict[int, tuple[int, ...]] = {k: (k,) for k in own}
    links = [(k, j) for k in own for j in own if {*terms[j].places} < {*terms[k].places}]
    # Every pair finds a triple before two triples use up the room.
    for may_be_taken in (False, True):
        for triple, pair in links:
            joined = tuple(sorted({*group_of[triple], *group_of[pair]}))
            cells = prod(map(len, _common_nodes([terms[k] for k in joined]).values()))
            if cells <= _MOST_SHARED_CELLS and (may_be_taken or len(group_of[pair]) == 1):
                group_of |= dict.fromkeys(joined, joined)
    return [list(group) for group in dict.fromkeys(group_of.values())]


def _common_nodes(terms: list[TermBasis]) -> dict[int, Ints]:
    """By place. Each term is linear between these, so their sum is least at one of them."""
    nodes: dict[int, Ints] = {}
    for term in terms:
        for margin in term.margins:
            nodes[margin.place] = np.union1d(nodes.get(margin.place, margin.nodes), margin.nodes)
    return nodes


def _floors(
    design: Design, group: list[int], place: int, conditions: Floats, first: int
) -> _Floors:
    terms = [design.terms[k] for k in group]
    margins = [term.margins[term.places.index(place)] for term in terms]
    units, shares = _runs(np.hstack([_on_coarse_axis(conditions, margin) for margin in margins]))
    ends = np.cumsum([len(margin.nodes) for margin in margins])[:-1]
    others = {j: nodes for j, nodes in _common_nodes(terms).items() if j != place}
    cells = dict(zip(others, np.meshgrid(*others.values(), indexing="ij"), strict=True))
    unknowns, along, across = [], [], []
    for k, term, own_units in zip(group, terms, np.split(units, ends, axis=1), strict=True):
        live = np.flatnonzero(term.loadings.any(axis=0))
        unknowns.append(design.coefficient_slices[k].start + live)
        factors = []
        for margin, own in zip(term.margins, np.unravel_index(live, term.counts), strict=True):
            assert margin.functions is not None
            if margin.place == place:
                along.append(own_units @ margin.functions[:, own])
            else:
                factors.append(margin.fine_functions[:, own][cells[margin.place].ravel()])
        across.append(np.prod(factors, axis=0))
    rises = np.hstack(along)[:, None] * np.unique(np.hstack(across), axis=0)
    return _Floors(first + np.arange(len(rises)), np.concatenate(unknowns), rises, shares)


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
