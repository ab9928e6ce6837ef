"""From the solver's coefficients to terms that read true, with their bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import block_diag, cholesky
from scipy.linalg.lapack import dtrtri

from glasskern.additive.solver.newton import Iterate
from glasskern.additive.solver.passes import Likelihood
from glasskern.additive.solver.posterior import Posterior
from glasskern.additive.terms import loops
from glasskern.additive.terms.columns import ColumnBasis
from glasskern.additive.terms.design import Chunk, Design, Pair, tridiagonal
from glasskern.additive.units import Units
from glasskern.functions.axes import Axis, NumberAxis
from glasskern.functions.grids import function_on
from glasskern.model.heads.base import LINEAR
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile, TermUncertainty
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats

# The directions whose ties to other terms a saved model keeps.
_MOST_SHARED = 300
_LOOSE = 0.01
# In rows. Without it, the chance make-up of a few rows at a knot would put a kink in the curve.
_STIFFNESS = 300
_SHAPE_WORDS = {"slope": ("", "increasing", "decreasing"), "bend": ("", "convex", "concave")}


@dataclass(frozen=True)
class _Split:
    """A pair's products, each split into a constant, a curve per column, and a pure surface."""

    raw: Floats
    surfaces: Floats
    constants: Floats
    curves: tuple[Floats, Floats]
    weights: Floats


def read_out(
    likelihood: Likelihood, columns: Sequence[ColumnBasis], best: Iterate, units: Units
) -> Predictor:
    design, posterior, scale = likelihood.design, best.posterior, units.effect_scale
    coefficients = [best.point.coefficients[block] for block in design.blocks]
    tables = _pair_tables(likelihood, "counts")
    splits = [_split(p, columns, table) for p, table in zip(design.pairs, tables, strict=True)]

    # Each term's effects are linear in some blocks of coefficients, by matrices of slots × block.
    maps: list[dict[int, Floats]] = [{1 + j: np.eye(c.axis.size)} for j, c in enumerate(columns)]
    intercept = coefficients[0][0] + likelihood.base
    for k, (pair, split) in enumerate(zip(design.pairs, splits, strict=True), 1 + len(columns)):
        maps.append({k: split.surfaces})
        maps[pair.first][k], maps[pair.second][k] = split.curves
        intercept += split.constants @ coefficients[k]
    members = [[c] for c in columns] + [[columns[p.first], columns[p.second]] for p in design.pairs]
    weights = [c.weights for c in columns] + [split.weights for split in splits]
    effects = [
        scale * np.reshape(sum(matrix @ coefficients[k] for k, matrix in each.items()), at.shape)
        for each, at in zip(maps, weights, strict=True)
    ]
    importances = np.sqrt(_sums_of_squares(likelihood, members, effects) / units.n_rows)

    raw = [np.eye(c.axis.size) for c in columns] + [split.raw for split in splits]
    all_axes = [
        (own[0].axis,) if len(own) == 1 else tuple(c.coarse_axis for c in own) for own in members
    ]
    uncertainties, root = _uncertainty(posterior, raw, all_axes, scale)
    shown = _exposures(likelihood, columns) if units.has_exposure else weights
    terms = []
    for k, (own, axes) in enumerate(zip(members, all_axes, strict=True)):
        profile = TermProfile(
            axes,
            shown[k] / units.weight,
            float(importances[k]),
            float(posterior.degrees_of_freedom[1 + k]),
            _shape(own),
            _rounded(scale * np.sqrt(posterior.variances(maps[k]))).reshape(weights[k].shape),
            uncertainties[k],
        )
        features = tuple(c.input.column for c in own)
        terms.append(Term(features, function_on(axes, effects[k]), profile))
    return Predictor(LINEAR, float(units.shift + scale * intercept), tuple(terms), None, root)


def _exposures(likelihood: Likelihood, columns: Sequence[ColumnBasis]) -> list[Floats]:
    """Each term's weight times exposure, at its slots."""
    design = likelihood.design
    bands = likelihood.rows.total(partial(_exposure_bands, design))
    by_column = [tridiagonal(bands[b]).sum(axis=0) for b in design.blocks[1 : 1 + len(columns)]]
    by_pair = [
        columns[pair.first].refinement.T @ table @ columns[pair.second].refinement
        for pair, table in zip(design.pairs, _pair_tables(likelihood, "sizes"), strict=True)
    ]
    return by_column + by_pair


def _pair_tables(likelihood: Likelihood, field: str) -> list[Floats]:
    """For each pair, the sum of a field of `Chunk` at its slots."""
    design = likelihood.design
    if not design.pairs:
        return []
    return list(likelihood.rows.total(partial(_pair_sums, design, field)).values())


def _sums_of_squares(
    likelihood: Likelihood, members: list[list[ColumnBasis]], effects: list[Floats]
) -> Floats:
    """Σ w·effect² over the training rows, for each term."""
    terms = list(zip(members, effects, strict=True))
    squares = np.array([e @ own[0].gram @ e for own, e in terms if len(own) == 1])
    tables = [
        np.pad(own[0].refinement @ e @ own[1].refinement.T, (0, 1))
        for own, e in terms
        if len(own) == 2
    ]
    if tables:
        squares = np.r_[
            squares, likelihood.rows.total(partial(_pair_squares, likelihood.design, tables))
        ]
    return np.maximum(squares, 0)


def _split(pair: Pair, columns: Sequence[ColumnBasis], table: Floats) -> _Split:
    """Take out what the pair holds of a main effect, by least squares over the training rows.

    With a shaped column only the constant goes: the rest would bend its curve the wrong way.
    """
    one, other = columns[pair.first], columns[pair.second]
    weights = one.refinement.T @ table @ other.refinement
    left, right = pair.left[one.coarse_slots], pair.right[other.coarse_slots]
    raw = left[:, None, pair.picks[:, 0]] * right[None, :, pair.picks[:, 1]]
    constants = pair.project(table) / table.sum()
    rows, across = weights.sum(axis=1), weights.sum(axis=0)
    curves = np.zeros((len(rows) + len(across), len(pair.picks)))
    if one.input.is_shaped or other.input.is_shaped:
        surfaces = raw - constants
    else:
        weighted = weights[:, :, None] * (raw - constants)
        margins = np.r_[rows, across]
        # The ridge settles what the rows leave open, and centres both curves.
        gram = np.block([[np.diag(rows), weights], [weights.T, np.diag(across)]])
        gram += np.diag(1e-3 * margins + (margins == 0))
        gram += _STIFFNESS * block_diag(_bending(one.coarse_axis), _bending(other.coarse_axis))
        curves = np.linalg.solve(gram, np.vstack([weighted.sum(axis=1), weighted.sum(axis=0)]))
        surfaces = raw - constants - curves[: len(rows), None] - curves[None, len(rows) :]
        surfaces *= np.outer(rows > 0, across > 0)[:, :, None]
    moved = one.refinement @ curves[: len(rows)], other.refinement @ curves[len(rows) :]
    return _Split(
        raw.reshape(weights.size, -1), surfaces.reshape(weights.size, -1), constants, moved, weights
    )


def _bending(axis: Axis) -> Floats:
    """The sum of squared second differences over the knots, as a matrix."""
    bends = np.diff(np.eye(axis.size)[: len(getattr(axis, "knots", ()))], 2, axis=0)
    return bends.T @ bends


def _uncertainty(
    posterior: Posterior, raw: list[Floats], all_axes: list[tuple[Axis, ...]], scale: float
) -> tuple[list[TermUncertainty], Floats]:
    """Keep the ties among the most entangled directions; take the others as independent.

    Between knots, the errors of those others are interpolated, which overstates them a little.
    """
    shapes = [tuple(axis.size for axis in axes) for axes in all_axes]
    is_interpolated = [any(isinstance(a, NumberAxis) for a in axes) for axes in all_axes]
    coupling = posterior.coupling
    entanglement = np.sum(coupling**2, axis=0) + np.sum(coupling**2, axis=1) - 2
    entanglement[0] = np.inf  # The intercept.
    for span, needs_all in zip(posterior.tied_spans[1:], is_interpolated, strict=True):
        entanglement[span] += needs_all * 2 * _LOOSE
    chosen = np.argsort(-entanglement, kind="stable")[:_MOST_SHARED]
    chosen = np.sort(chosen[entanglement[chosen] > _LOOSE])
    root = dtrtri(cholesky(coupling[np.ix_(chosen, chosen)], check_finite=False))[0] * scale
    root[0] *= posterior.terms[0].scaled[0, 0]
    terms = []
    for term, span, table, shape in zip(
        posterior.terms[1:], posterior.tied_spans[1:], raw, shapes, strict=True
    ):
        functions = table @ term.scaled
        is_shared = np.isin(span.start + np.arange(functions.shape[1]), chosen[chosen < span.stop])
        alone = scale * np.linalg.norm(functions[:, ~is_shared], axis=1)
        shared = tuple(_rounded(each).reshape(shape) for each in functions.T[is_shared])
        terms.append(TermUncertainty(shared, _rounded(alone).reshape(shape)))
    return terms, _rounded(root[np.triu_indices(len(root))])


def _rounded(values: Floats) -> Floats:
    """To the digits of a float32, which halves their room in a model file."""
    mantissa, exponent = np.frexp(values)
    rounded: Floats = np.ldexp(mantissa.astype(np.float32).astype(float), exponent)
    return np.where(np.abs(values) > 1e-12 * np.abs(values).max(initial=0), rounded, 0.0)


def _shape(columns: list[ColumnBasis]) -> tuple[str, ...]:
    if len(columns) > 1:
        return ()
    return tuple(
        word
        for name, words in _SHAPE_WORDS.items()
        if (word := words[getattr(columns[0].input, name)])
    )


def _exposure_bands(design: Design, chunks: list[Chunk]) -> Floats:
    return design.bands(chunks, [chunk.sizes for chunk in chunks])


def _pair_sums(design: Design, field: str, chunks: list[Chunk]) -> Sums:
    per_row = [getattr(chunk, field) for chunk in chunks]
    return Sums(enumerate(design.table_sums(pair, chunks, per_row) for pair in design.pairs))


def _pair_squares(design: Design, tables: list[Floats], chunks: list[Chunk]) -> Floats:
    squares = np.zeros(len(tables))
    for k, (pair, table) in enumerate(zip(design.pairs, tables, strict=True)):
        for chunk in chunks:
            effects = np.zeros(len(chunk.y))
            loops.add_surface(
                chunk.positions[pair.first],
                chunk.positions[pair.second],
                table,
                effects,
            )
            squares[k] += chunk.counts @ effects**2
    return squares
