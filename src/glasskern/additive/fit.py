"""The additive fit, from arrays to sums of terms and their certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.additive.results.conflicts import CLEAR_COST, Conflict, bulk_range, conflicts_of
from glasskern.additive.results.readout import read_out
from glasskern.additive.selection.dispersion import DispersionRule
from glasskern.additive.selection.evidence import choose_smoothing, first_state, smoothed
from glasskern.additive.selection.overdispersion import choose_overdispersion
from glasskern.additive.selection.pairs import Interactions, add_pairs
from glasskern.additive.solver.constrained import solve_shaped
from glasskern.additive.solver.newton import Iterate, State, solve
from glasskern.additive.solver.passes import Likelihood, column_grams
from glasskern.additive.solver.softmax import solve_softmax
from glasskern.additive.terms.columns import ColumnBasis, Input, choose_axes
from glasskern.additive.terms.design import Chunk, Design
from glasskern.additive.terms.pairs import modes_of
from glasskern.additive.terms.priors import column_prior
from glasskern.additive.terms.shapes import Shapes
from glasskern.additive.units import Units, best_constant, choose_units
from glasskern.families.base import Family
from glasskern.model.certificate import Certificate
from glasskern.model.computation import predictor_values
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.progress import Progress, silent

_FEW_ROWS_PER_LEVEL = 3
# Levels per row, past which too few rows share a level to show the noise.
_NO_REPEATS = 0.9


@dataclass(frozen=True)
class Settings:
    interactions: Interactions = "auto"
    smoothing: float = 1.0
    max_knots: int = 64
    frequency_weights: bool = False
    tol: float = 1e-8
    max_iter: int = 200
    dispersion: float | None = None
    """In the target's units; for the negative binomial, its a. None is to estimate it."""


@dataclass(frozen=True)
class AdditiveFit:
    """One predictor, final problem and solution per output. The last two are in `units`.

    `confounded` is a column whose effects cannot be told from the noise.
    """

    predictors: tuple[Predictor, ...]
    certificate: Certificate
    states: list[State]
    solutions: list[Iterate]
    units: Units
    columns: list[ColumnBasis]
    conflicts: dict[int, Conflict]
    confounded: int | None

    @property
    def dispersion(self) -> float:
        """In the target's units; for the negative binomial, its a."""
        state = self.states[0]
        dispersion = state.dispersion / self.units.solver_dispersion(1.0)
        return state.likelihood.family.shown_dispersion(dispersion)


def fit_additive(
    table: Batches[Batch],
    inputs: Sequence[Input],
    families: Sequence[Family],
    settings: Settings,
    progress: Progress = silent,
) -> AdditiveFit:
    """Choose knots, smoothing and pairs, then minimise Σ w·loss / dispersion + ½·cᵀΣ⁻¹c.

    Several families are those of each class against the rest. They choose the smoothing of one
    softmax model. Smoothing is chosen without the shapes: under them it flattens true curves.

    A convex or concave curve must reach a far value in a straight line, so one mistyped value can
    bend all of it. Where that happens, the fit is done again without knots at such values, and
    that fit is kept if it serves the other rows clearly better.
    """
    fit = _fit(table, inputs, families, settings, progress)
    is_unsolved = not fit.certificate.converged
    bulks = {
        column.input.column: bulk
        for column in fit.columns
        if column.input.bend
        and (fit.conflicts[column.input.column].cost > CLEAR_COST / 2 or is_unsolved)
        and (bulk := bulk_range(column))
    }
    if not bulks:
        return fit
    trimmed = [replace(each, bulk=bulks.get(each.column)) for each in inputs]
    second = _fit(table, trimmed, families, settings, progress)
    if is_unsolved and second.certificate.converged:
        return second
    judged = fit.states[0]
    before, after = (
        table.total(
            partial(_bulk_loss, bulks, fit.units, judged.likelihood.family, each.predictors[0])
        )
        for each in (fit, second)
    )
    return second if (before - after) / judged.dispersion > CLEAR_COST / 2 else fit


def _bulk_loss(
    bulks: dict[int, tuple[float, float]],
    units: Units,
    family: Family,
    predictor: Predictor,
    part: Batch,
) -> float:
    """The loss of the rows that hold no far value, in the solver's units."""
    is_far = [(part.X[:, j] < low) | (part.X[:, j] > high) for j, (low, high) in bulks.items()]
    part = units.convert(part.rows(~np.any(is_far, axis=0)))
    scores = (predictor_values(predictor, part.X, 1) - units.shift) / units.effect_scale
    if part.offset is not None:
        scores += part.offset
    return float(part.loss_weights @ family(part.y, scores).value)


def _fit(
    table: Batches[Batch],
    inputs: Sequence[Input],
    families: Sequence[Family],
    settings: Settings,
    progress: Progress,
) -> AdditiveFit:
    progress("placing knots")
    units = choose_units(table, families, settings.frequency_weights)
    rule = DispersionRule.of(units, settings.dispersion)
    axes = choose_axes(table, inputs, settings.max_knots)
    design = Design([each.column for each in inputs], [axis for axis, _ in axes])
    rows = table.map(partial(_place, design, units)).held()
    grams = column_grams(rows, design)
    columns = [
        ColumnBasis(each, *axis, gram) for each, axis, gram in zip(inputs, axes, grams, strict=True)
    ]
    priors = [column_prior(column.parts, column.gram) for column in columns]

    def with_overdispersion(states: list[State]) -> list[State]:
        is_open = families[0].has_overdispersion and settings.dispersion is None
        return [choose_overdispersion(states[0], rule, progress)] if is_open else states

    probes = [modes_of(column, np.zeros((1, column.axis.size))).probes for column in columns]
    likelihoods = [
        Likelihood(rows, design, family, best_constant(table, units, family), units.n_rows, probes)
        for family in families
    ]
    finest = max(columns, key=_levels_in_use)
    rows_per_level = units.n_given / max(_levels_in_use(finest), 1)
    states = [first_state(each, priors, rule) for each in likelihoods]
    if units.least_dispersion and rows_per_level < _FEW_ROWS_PER_LEVEL:
        # The levels and a large φ explain the rows alike, so the search stays near its start.
        plain = replace(rule, is_fixed=True)
        states = [choose_smoothing(first_state(likelihoods[0], priors, plain), plain, progress)]
    states = [choose_smoothing(state, rule, progress) for state in states]
    states = with_overdispersion(
        add_pairs(with_overdispersion(states), columns, settings.interactions, rule, progress)
    )
    states = [smoothed(state, settings.smoothing) for state in states]

    limits, conflicts = (settings.tol, settings.max_iter, progress), {}
    if len(states) > 1:
        solutions, certificate = solve_softmax(states, *limits)
    elif any(each.is_shaped for each in inputs):
        design, free = states[0].likelihood.design, states[0].point.coefficients
        best, certificate, forces = solve_shaped(states[0], Shapes(design, columns), *limits)
        solutions = [best]
        conflicts = conflicts_of(design, columns, free, best.point.coefficients, forces)
    else:
        best, certificate = solve(states[0], *limits)
        solutions = [best]
    states = [
        replace(state, point=best.point) for state, best in zip(states, solutions, strict=True)
    ]
    predictors = tuple(
        read_out(s.likelihood, columns, best, units)
        for s, best in zip(states, solutions, strict=True)
    )
    is_estimated = families[0].has_dispersion or families[0].has_overdispersion
    # Counts start from φ = 1. Beside other columns, one with a level per row may still be an ID.
    is_anchored = bool(units.least_dispersion) and len(columns) == 1
    is_free = is_estimated and settings.dispersion is None and not is_anchored
    has_no_repeats = _levels_in_use(finest) > max(_NO_REPEATS * units.n_given, 2)
    confounded = finest.input.column if is_free and has_no_repeats else None
    return AdditiveFit(
        predictors, certificate, states, solutions, units, columns, conflicts, confounded
    )


def _levels_in_use(column: ColumnBasis) -> int:
    return int(np.count_nonzero(column.weights)) if column.input.n_levels else 0


def _place(design: Design, units: Units, part: Batch) -> list[Chunk]:
    return design.place(units.convert(part))
