"""From the solver's coefficients to a predictor whose terms read true, with their bands."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from glasskern.functions.grids import function_on
from glasskern.gam.design import loops
from glasskern.gam.design.chunks import Chunk, PlacedRows
from glasskern.gam.design.matrix import Design, Layout
from glasskern.gam.inference.centring import split_off
from glasskern.gam.inference.posterior import Posterior
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.bases import TermBasis, along_axes
from glasskern.gam.units import Units
from glasskern.model.heads.base import LINEAR
from glasskern.model.predictors import Predictor
from glasskern.model.terms import UNDERSMOOTHING, Term, TermProfile, TermUncertainty
from glasskern.runtime.values import Floats, Ints


def read_out(
    best: Iterate, posterior: Posterior, saved: Posterior, freedoms: Floats, units: Units
) -> Predictor:
    """The bands of the terms come from `posterior`, and those of predictions from `saved`."""
    likelihood, scale = best.expansion.likelihood, units.effect_scale
    design, rows = likelihood.design, likelihood.rows
    weights = rows.total(partial(_weight_sums, design.layout, False))
    _add_staged_weights(design, weights)
    shown = (
        rows.total(partial(_weight_sums, design.layout, True)) if units.has_exposure else weights
    )
    cells, errors = _centred(
        design, likelihood.tables(best.expansion.coefficients), weights, posterior
    )
    importances = np.sqrt(_sums_of_squares(design, rows, cells) / units.n_rows)
    variances = saved.overlapping_variances(likelihood.n_rows, at_new_rows=True)
    # Where y has no noise, rounding can take a variance below 0.
    independent = np.sqrt(np.maximum(design.variance_tables(variances), 0))
    terms = []
    for k, (basis, span) in list(enumerate(zip(design.terms, design.spans, strict=True)))[1:]:
        axes, shape = tuple(side.axis for side in basis.sides), basis.shape
        own_weights = shown[span].reshape(shape) / units.weight
        profile = TermProfile(
            axes,
            own_weights if len(axes) == 1 else _rounded(own_weights),
            float(scale * importances[k]),
            float(freedoms[k]),
            _shape_words(basis),
            _rounded(scale * errors[span].reshape(shape)),
            _uncertainty(best, k, saved, scale, independent[span]),
        )
        features = tuple(side.column.input.column for side in basis.sides)
        terms.append(Term(features, function_on(axes, scale * cells[span].reshape(shape)), profile))
    root = _rounded(scale * saved.root[np.triu_indices(len(saved.root))])
    return Predictor(LINEAR, float(units.shift + scale * cells[0]), tuple(terms), None, root)


def _centred(
    design: Design, cells: Floats, weights: Floats, posterior: Posterior
) -> tuple[Floats, Floats]:
    """The tables with terms centred and curves moved, and each cell's standard deviation."""
    variances = _at_nodes(design, posterior.variances)
    # For each column: the block's coefficients that move its curve, and by how much at each node.
    movers: dict[int, list[tuple[Ints, Floats]]] = {}
    curve_spans = {
        t.places[0]: s for t, s in zip(design.terms, design.spans, strict=True) if len(t.sides) == 1
    }
    for term, block, span in list(zip(design.terms, design.blocks, design.spans, strict=True))[1:]:
        among, own = _within(posterior, block)
        if len(term.sides) == 1:
            (side,), is_reached = term.sides, weights[span] > 0
            if side.functions is not None:
                movers.setdefault(side.place, []).append((among, side.functions[:, own]))
                continue
            root = posterior.root[among]
            if not side.column.input.is_group:  # A new group is an average one, whatever its size.
                mean = np.average(cells[span], weights=weights[span])
                cells[span] -= mean * is_reached
                cells[0] += mean
                # What the levels share is uncertain, but goes to the intercept with their mean.
                root = root - weights[span][own] @ root / weights[span].sum()
            variances[span][own] = np.sum(root**2, axis=1)
            continue
        tables = np.concatenate(
            [cells[span].reshape(*term.shape, 1), _products(term, own)], axis=-1
        )
        constants, curves, rest = split_off(term, weights[span].reshape(term.shape), tables)
        rest = rest.reshape(-1, len(constants))
        cells[0], cells[span] = cells[0] + constants[0], rest[:, 0]
        variances[span] += _variances(rest[:, 1:], posterior.root[among])
        for side, curve in zip(term.sides, curves, strict=True):
            fine = side.refined(curve)
            cells[curve_spans[side.place]] += fine[:, 0]
            movers.setdefault(side.place, []).append((among, fine[:, 1:]))
    for place, found in movers.items():
        among, loadings = (np.hstack(each) for each in zip(*found, strict=True))
        variances[curve_spans[place]] += _variances(loadings, posterior.root[among])
    return cells, np.sqrt(variances)


def _at_nodes(design: Design, variances: Floats) -> Floats:
    """The variance that independent coefficients give each cell. Between knots it is less."""
    cells = design.layout.zeros()
    for term, block, span in zip(design.terms, design.blocks, design.spans, strict=True):
        squares = [None if each is None else each**2 for each in term.to_table]
        cells[span] = along_axes(squares, term.counts, variances[block])
    return cells


def _within(posterior: Posterior, block: slice) -> tuple[Ints, Ints]:
    """A term's correlated coefficients: their places among all those, and within the term."""
    among = np.arange(*np.searchsorted(posterior.chosen, (block.start, block.stop)))
    return among, posterior.chosen[among] - block.start


def _variances(loadings: Floats, root: Floats) -> Floats:
    return np.maximum(np.einsum("ij,ij->i", loadings @ (root @ root.T), loadings), 0)


def _factors(term: TermBasis, own: Ints) -> list[Floats]:
    """For each axis, nodes × these coefficients."""
    each = zip(term.sides, np.unravel_index(own, term.counts), strict=True)
    return [
        np.empty((side.count, 0)) if side.functions is None else side.functions[:, k]
        for side, k in each
    ]


def _products(term: TermBasis, own: Ints) -> Floats:
    """The table of each of these coefficients, along the last axis."""
    return reduce(lambda table, factor: table[..., None, :] * factor, _factors(term, own))


def _uncertainty(
    best: Iterate, k: int, saved: Posterior, scale: float, independent: Floats
) -> TermUncertainty:
    design = best.design
    term, block = design.terms[k], design.blocks[k]
    own, rest = _within(saved, block)[1], _rounded(scale * independent).reshape(term.shape)
    if term.sides[0].functions is None and (widest := scale * best.scales[block].max()):
        return TermUncertainty((), rest, level_slack=float((1 - 1 / UNDERSMOOTHING) / widest**2))
    if not len(own):
        return TermUncertainty((), rest)
    factors = tuple(_rounded(each.T) for each in _factors(term, own))
    coefficients = scale * best.expansion.coefficients[block][own]
    slack = _slack_shares(term)[own] / (scale * best.scales[block][own]) ** 2
    return TermUncertainty((), rest, factors, coefficients, slack)


def _slack_shares(term: TermBasis) -> Floats:
    """The share of each coefficient's prior precision that a contrast's interval gives up.

    A line, a level, a gap and a special code give up all of it, and so are as in a GLM.
    """
    return np.where(term.is_wave, 1 - 1 / UNDERSMOOTHING, 1.0)


def _sums_of_squares(design: Design, rows: PlacedRows, cells: Floats) -> Floats:
    """Σ w·effect² over the training rows, for each term."""
    squares = np.zeros(len(design.terms))
    for k, (term, span) in enumerate(zip(design.terms, design.spans, strict=True)):
        if len(term.sides) == 1:
            squares[k] = term.sides[0].column.gram(cells[span, None]).item()
        elif term.is_staged:
            side, shares = term.sides[0], term.sides[1].column.weights
            by_stage = side.column.gram(side.refined(cells[span].reshape(term.shape))).diagonal()
            squares[k] = np.average(by_stage, weights=shares)
    if design.order > 1:
        plain = [k for k, term in enumerate(design.terms) if term.sides and not term.is_staged]
        squares[plain] += rows.total(partial(_interaction_squares, design.layout, cells))
    return np.maximum(squares, 0)


def _interaction_squares(layout: Layout, cells: Floats, chunks: list[Chunk]) -> Floats:
    squares = np.zeros(len(layout.terms))
    for chunk in chunks:
        coarse = layout.coarse(chunk)
        for k in np.flatnonzero(layout.terms[:, loops.ORDER] > 1):
            effects = replace(layout, terms=layout.terms[k : k + 1]).read(chunk, coarse, cells)
            squares[k] += chunk.weights @ (effects - cells[0]) ** 2
    return squares


def _weight_sums(layout: Layout, with_exposure: bool, chunks: list[Chunk]) -> Floats:
    def sizes(chunk: Chunk) -> Floats:
        if with_exposure and chunk.exposure is not None:
            return chunk.weights * chunk.exposure
        return chunk.weights

    return np.maximum(layout.sums((chunk, sizes(chunk)) for chunk in chunks), 0)


def _add_staged_weights(design: Design, weights: Floats) -> None:
    """Every row counts at every stage, so that a pair with time is centred at each time."""
    for term, span in zip(design.terms, design.spans, strict=True):
        if term.is_staged:
            margins = [s.column.weights @ s.refined(np.eye(len(s.nodes))) for s in term.sides]
            product = reduce(np.multiply.outer, margins).ravel()
            weights[span] = product * weights[0] / product.sum()


def _rounded(values: Floats) -> Floats:
    """To the digits of a float32, which halves their room in a model file."""
    mantissa, exponent = np.frexp(values)
    rounded: Floats = np.ldexp(mantissa.astype(np.float32).astype(float), exponent)
    return np.where(np.abs(values) > 1e-12 * np.abs(values).max(initial=0), rounded, 0.0)


def _shape_words(term: TermBasis) -> tuple[str, ...]:
    """What was asked of a curve's shape, as a record keeps it."""
    if len(term.sides) > 1:
        return ()
    asked, words = term.sides[0].column.input, []
    if asked.slope:
        words.append("increasing" if asked.slope > 0 else "decreasing")
    if asked.bend:
        words.append("convex" if asked.bend > 0 else "concave")
    if asked.is_linear:
        words.append("linear")
    return tuple(words)
