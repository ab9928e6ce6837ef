"""From the solver's coefficients to a predictor whose terms read true, with their errors."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from glasskern.families.person_periods import PersonPeriods
from glasskern.functions.grids import function_on
from glasskern.gam.design import loops
from glasskern.gam.design.chunks import AnyChunk, Chunk, PersonPeriodChunk, PlacedRows
from glasskern.gam.design.kronecker import Kronecker
from glasskern.gam.design.matrix import Design, Layout
from glasskern.gam.inference.clusters import Absorption, with_groups_absorbed
from glasskern.gam.inference.group_errors import centre_slopes, random_terms
from glasskern.gam.inference.posterior import Posterior, rounded, saved_posterior
from glasskern.gam.smoothing.reml import Smoothing
from glasskern.gam.solver.block import DenseBlock, Preconditioner
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.basis import Margin, TermBasis
from glasskern.gam.terms.kernels import SHARED
from glasskern.gam.units import Units
from glasskern.model.heads.base import LINEAR
from glasskern.model.predictors import Predictor
from glasskern.model.terms import UNDERSMOOTHING, Term, TermProfile, TermUncertainty
from glasskern.runtime import values
from glasskern.runtime.values import Floats, Ints


def read_out(
    state: Smoothing,
    best: Iterate,
    block: DenseBlock,
    units: Units,
    autocorrelation: float,
    absorbed: tuple[DenseBlock, Absorption] | None,
) -> tuple[Predictor, Posterior]:
    """From the chosen smoothing and the optimum. The `autocorrelation` factor multiplies φ.

    `absorbed` is `with_groups_absorbed`, where that is known already.
    """
    design = state.design
    approximation = Preconditioner(block, best.scales, best.dispersion)
    edfs = design.by_term(approximation.edfs)
    if state.simulated is not None:  # The simulation knows how far the coefficients overlap.
        chosen = Preconditioner(block, state.iterate.scales, state.dispersion).edfs
        edfs *= np.minimum(design.by_term(state.edfs) / (design.by_term(chosen) + 1e-9), 1)
    absorption = None
    if design.groupings:
        block, absorption = absorbed or with_groups_absorbed(best, block)
    if absorption or autocorrelation > 1:
        approximation = Preconditioner(block, best.scales, autocorrelation * best.dispersion)
    posterior = Posterior.of(approximation, edfs.sum())
    saved = saved_posterior(best, approximation, edfs.sum())
    return _predictor(state, best, posterior, saved, absorption, edfs, units), posterior


def _predictor(
    state: Smoothing,
    best: Iterate,
    posterior: Posterior,
    saved: Posterior,
    absorption: Absorption | None,
    edfs: Floats,
    units: Units,
) -> Predictor:
    """The terms' intervals come from `posterior`, and those of predictions from `saved`."""
    likelihood, scale = best.expansion.likelihood, units.effect_scale
    design, rows = likelihood.design, likelihood.rows
    weights = rows.total(partial(_weight_sums, design.layout, False))
    _share_among_periods(design, weights)
    shown = weights
    if units.has_exposure:
        shown = rows.total(partial(_weight_sums, design.layout, True))
    cells = likelihood.tables(best.expansion.coefficients)
    cells, errors = _centred(design, cells, weights, posterior)
    centre_slopes(design, best.expansion.coefficients, cells)
    is_alone = len(state.expansion.members) == 1
    random, directions = (
        random_terms(best, absorption, saved, scale, is_alone) if absorption else ({}, None)
    )
    importances = np.sqrt(_sums_of_squares(design, rows, cells, weights) / units.n_rows)
    variances = saved.overlapping_variances(likelihood.n_rows, at_new_rows=True)
    # Where y has no noise, rounding can take a variance below 0.
    independent = np.sqrt(np.maximum(design.variance_tables(variances), 0))
    priors, terms = scale**2 * design.by_term(state.iterate.scales**2), []
    for k, (basis, span) in list(enumerate(zip(design.terms, design.cell_slices, strict=True)))[1:]:
        axes, shape = tuple(margin.axis for margin in basis.margins), basis.shape
        own_weights = shown[span].reshape(shape) / units.weight
        profile = TermProfile(
            axes,
            own_weights if len(axes) == 1 else rounded(own_weights),
            float(scale * importances[k]),
            float(edfs[k]),
            basis.margins[0].effect.shape.words if len(axes) == 1 else (),
            rounded(scale * errors[span].reshape(shape)),
            _uncertainty(best, k, saved, scale, independent[span]),
            shared_variance=float(priors[k]) if SHARED in basis.components else None,
        )
        if own := random.get(k):
            known = TermUncertainty(
                (), own.given, level_slack=_level_slack(best, k, scale), groups=own.groups
            )
            profile = values.replace(
                profile,
                errors=own.errors,
                uncertainty=known,
                standard_deviation=own.standard_deviation,
            )
        features = tuple(margin.effect.column for margin in basis.margins)
        terms.append(Term(features, function_on(axes, scale * cells[span].reshape(shape)), profile))
    root = rounded(scale * saved.root[np.triu_indices(len(saved.root))])
    intercept = float(units.shift + scale * cells[0])
    return Predictor(LINEAR, intercept, tuple(terms), None, root, directions)


def _centred(
    design: Design, cells: Floats, weights: Floats, posterior: Posterior
) -> tuple[Floats, Floats]:
    """The tables with terms centred and curves moved, and each cell's standard deviation."""
    squared = Kronecker(design.terms, _squared)
    variances = squared.apply(posterior.variances, design.layout.zeros())
    # For each column: the block's coefficients that move its curve, and by how much at each node.
    movers: dict[int, list[tuple[Ints, Floats]]] = {}
    _, *terms = zip(design.terms, design.coefficient_slices, design.cell_slices, strict=True)
    curve_spans = {term.places[0]: span for term, _, span in terms if len(term.margins) == 1}
    for term, block, span in terms:
        if term.is_random:
            continue
        among, own = _within(posterior, block)
        if term.margins[0].functions is None:  # Indicators, whose tables would be far too many.
            root, is_reached = posterior.root[among], weights[span] > 0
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
        constants, curves, rest = term.split_off(weights[span].reshape(term.shape), tables)
        rest = rest.reshape(-1, len(constants))
        cells[0], cells[span] = cells[0] + constants[0], rest[:, 0]
        variances[span] += _variances(rest[:, 1:], posterior.root[among])
        for margin, curve in zip(term.margins, curves, strict=True):
            fine = margin.refined(curve)
            cells[curve_spans[margin.place]] += fine[:, 0]
            movers.setdefault(margin.place, []).append((among, fine[:, 1:]))
    for place, found in movers.items():
        among, loadings = (np.hstack(each) for each in zip(*found, strict=True))
        variances[curve_spans[place]] += _variances(loadings, posterior.root[among])
    return cells, np.sqrt(variances)


def _squared(margin: Margin) -> Floats | None:
    """For the variance that independent coefficients give a node. Between knots it is less."""
    return None if margin.functions is None else margin.functions**2


def _within(posterior: Posterior, block: slice) -> tuple[Ints, Ints]:
    """A term's correlated coefficients: their places among all those, and within the term."""
    among = np.arange(*np.searchsorted(posterior.chosen, (block.start, block.stop)))
    return among, posterior.chosen[among] - block.start


def _variances(loadings: Floats, root: Floats) -> Floats:
    return np.maximum(np.einsum("ij,ij->i", loadings @ (root @ root.T), loadings), 0)


def _factors(term: TermBasis, own: Ints) -> list[Floats]:
    """For each axis, nodes × these coefficients."""
    each = zip(term.margins, np.unravel_index(own, term.counts), strict=True)
    return [
        np.empty((margin.count, 0)) if margin.functions is None else margin.functions[:, k]
        for margin, k in each
    ]


def _products(term: TermBasis, own: Ints) -> Floats:
    """The table of each of these coefficients, along the last axis."""
    return reduce(lambda table, factor: table[..., None, :] * factor, _factors(term, own))


def _uncertainty(
    best: Iterate, k: int, saved: Posterior, scale: float, independent: Floats
) -> TermUncertainty:
    design = best.design
    term, block = design.terms[k], design.coefficient_slices[k]
    own, rest = _within(saved, block)[1], rounded(scale * independent).reshape(term.shape)
    if not len(own):
        return TermUncertainty((), rest, level_slack=_level_slack(best, k, scale))
    factors = tuple(rounded(each.T) for each in _factors(term, own))
    coefficients = scale * best.expansion.coefficients[block][own]
    slack = _slack_shares(term)[own] / (scale * best.scales[block][own]) ** 2
    return TermUncertainty((), rest, factors, coefficients, slack)


def _level_slack(best: Iterate, k: int, scale: float) -> float:
    """For a category whose levels are its functions; else 0."""
    widest = best.scales[best.design.coefficient_slices[k]].max(initial=0)
    has_levels = all(margin.functions is None for margin in best.design.terms[k].margins)
    return float((1 - 1 / UNDERSMOOTHING) / (scale * widest) ** 2) if has_levels and widest else 0.0


def _slack_shares(term: TermBasis) -> Floats:
    """The share of each coefficient's prior precision that a contrast's interval gives up.

    A line, a level, a missing value and a special code give up all of it, and so are as in a GLM.
    """
    return np.where(term.is_wave, 1 - 1 / UNDERSMOOTHING, 1.0)


def _sums_of_squares(design: Design, rows: PlacedRows, cells: Floats, weights: Floats) -> Floats:
    """Σ w·effect² over the training rows, for each term."""
    squares = np.zeros(len(design.terms))
    for k, (term, span) in enumerate(zip(design.terms, design.cell_slices, strict=True)):
        if len(term.margins) == 1:
            squares[k] = term.margins[0].covariate.gram(cells[span, None]).item()
        elif term.varies_by_period and len(term.margins) > 2:  # As if the rows lay on the knots.
            squares[k] = weights[span] @ cells[span] ** 2
        elif term.varies_by_period:
            margin, shares = term.margins[0], term.margins[1].covariate.weights
            curves = margin.refined(cells[span].reshape(term.shape))
            squares[k] = np.average(margin.covariate.gram(curves).diagonal(), weights=shares)
    if design.order > 1:
        plain = [
            k for k, term in enumerate(design.terms) if term.margins and not term.varies_by_period
        ]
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

    def in_first_period(chunk: Chunk) -> AnyChunk:
        if not len(layout.by_period):
            return chunk
        places = np.arange(len(chunk), dtype=np.uint32), np.zeros(len(chunk), np.uint8)
        return PersonPeriodChunk(chunk, PersonPeriods(*places, chunk.y))

    return np.maximum(layout.sums((in_first_period(chunk), sizes(chunk)) for chunk in chunks), 0)


def _share_among_periods(design: Design, weights: Floats) -> None:
    """Every row counts in every period, so that a pair with time is centred at each time."""
    for term, span in zip(design.terms, design.cell_slices, strict=True):
        if term.varies_by_period:
            shares = term.margins[-1].covariate.weights
            weights[span] = np.outer(weights[span][:: len(shares)], shares / shares.sum()).ravel()
