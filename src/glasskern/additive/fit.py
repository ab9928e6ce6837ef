"""The additive fit, from arrays to sums of terms and their certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.additive.results.conflicts import CLEAR_COST, Conflict, bulk_range, conflicts_of
from glasskern.additive.results.readout import read_out
from glasskern.additive.selection.dispersion import DispersionRule
from glasskern.additive.selection.evidence import choose_smoothing, first_state, smoothed
from glasskern.additive.selection.overdispersion import choose_excess
from glasskern.additive.selection.pairs import Interactions, add_pairs
from glasskern.additive.solver.constrained import solve_shaped
from glasskern.additive.solver.newton import Iterate, State, solve
from glasskern.additive.solver.passes import Likelihood, column_grams
from glasskern.additive.solver.softmax import solve_softmax
from glasskern.additive.terms.columns import Column, Input, choose_axes
from glasskern.additive.terms.design import Chunk, Design
from glasskern.additive.terms.pairs import modes_of
from glasskern.additive.terms.priors import column_prior
from glasskern.additive.terms.shapes import Shapes
from glasskern.additive.units import Units, best_constant, choose_units
from glasskern.core.losses import Loss, NegativeBinomial
from glasskern.model.certificate import Certificate
from glasskern.model.record import Score
from glasskern.rows.batches import RawPart, Table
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
    """One score, final problem and solution per output. The last two are in `units`.

    `confounded` is a column whose effects cannot be told from the noise.
    """

    scores: tuple[Score, ...]
    certificate: Certificate
    states: list[State]
    solutions: list[Iterate]
    units: Units
    columns: list[Column]
    conflicts: dict[int, Conflict]
    confounded: int | None

    @property
    def dispersion(self) -> float:
        """In the target's units; for the negative binomial, its a."""
        loss = self.states[0].likelihood.loss
        if isinstance(loss, NegativeBinomial):
            return loss.excess
        return self.states[0].dispersion / self.units.solver_dispersion(1.0)


def fit_additive(
    table: Table,
    inputs: Sequence[Input],
    losses: Sequence[Loss],
    settings: Settings,
    progress: Progress = silent,
) -> AdditiveFit:
    """Choose knots, smoothing and pairs, then minimise Σ w·loss / dispersion + ½·cᵀΣ⁻¹c.

    Several losses are those of each class against the rest. They choose the smoothing of one
    softmax model. Smoothing is chosen without the shapes: under them it flattens true curves.

    A convex or concave curve must reach a far value in a straight line, so one mistyped value can
    bend all of it. Where that happens, the fit is done again without knots at such values, and
    that fit is kept if it serves the other rows clearly better.
    """
    fit = _fit(table, inputs, losses, settings, progress)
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
    second = _fit(table, trimmed, losses, settings, progress)
    if is_unsolved and second.certificate.converged:
        return second
    judged = fit.states[0]
    before, after = (
        table.total(partial(_bulk_loss, bulks, fit.units, judged.likelihood.loss, each.scores[0]))
        for each in (fit, second)
    )
    return second if (before - after) / judged.dispersion > CLEAR_COST / 2 else fit


def _bulk_loss(
    bulks: dict[int, tuple[float, float]], units: Units, loss: Loss, score: Score, part: RawPart
) -> float:
    """The loss of the rows that hold no far value, in the solver's units."""
    is_far = [(part.X[:, j] < low) | (part.X[:, j] > high) for j, (low, high) in bulks.items()]
    part = units.convert(part.rows(~np.any(is_far, axis=0)))
    scores = (score.function(part.X, 1) - units.score_shift) / units.effect_scale
    if part.offset is not None:
        scores += part.offset
    return float(part.loss_weights @ loss(part.y, scores).value)


def _fit(
    table: Table,
    inputs: Sequence[Input],
    losses: Sequence[Loss],
    settings: Settings,
    progress: Progress,
) -> AdditiveFit:
    progress("placing knots")
    units = choose_units(table, losses, settings.frequency_weights)
    rule = DispersionRule.of(units, settings.dispersion)
    axes = choose_axes(table, inputs, settings.max_knots)
    design = Design([each.column for each in inputs], [axis for axis, _ in axes])
    rows = table.map(partial(_place, design, units))
    grams = column_grams(rows, design)
    columns = [
        Column(each, *axis, gram) for each, axis, gram in zip(inputs, axes, grams, strict=True)
    ]
    priors = [column_prior(column.parts, column.gram) for column in columns]

    def with_excess(states: list[State]) -> list[State]:
        is_open = isinstance(losses[0], NegativeBinomial) and settings.dispersion is None
        return [choose_excess(states[0], rule, progress)] if is_open else states

    probes = [modes_of(column, np.zeros((1, column.axis.size))).probes for column in columns]
    likelihoods = [
        Likelihood(rows, design, loss, best_constant(table, units, loss), units.n_rows, probes)
        for loss in losses
    ]
    finest = max(columns, key=_levels_in_use)
    rows_per_level = units.n_given / max(_levels_in_use(finest), 1)
    states = [first_state(each, priors, rule) for each in likelihoods]
    if units.is_counts and rows_per_level < _FEW_ROWS_PER_LEVEL:
        # The levels and a large φ explain the rows alike, so the search stays near its start.
        plain = replace(rule, is_fixed=True)
        states = [choose_smoothing(first_state(likelihoods[0], priors, plain), plain, progress)]
    states = [choose_smoothing(state, rule, progress) for state in states]
    states = with_excess(
        add_pairs(with_excess(states), columns, settings.interactions, rule, progress)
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
    scores = tuple(
        read_out(s.likelihood, columns, best, units)
        for s, best in zip(states, solutions, strict=True)
    )
    is_estimated = losses[0].has_dispersion or isinstance(losses[0], NegativeBinomial)
    is_open = is_estimated and settings.dispersion is None and not units.is_counts
    has_no_repeats = _levels_in_use(finest) > max(_NO_REPEATS * units.n_given, 2)
    confounded = finest.input.column if is_open and has_no_repeats else None
    return AdditiveFit(
        scores, certificate, states, solutions, units, columns, conflicts, confounded
    )


def _levels_in_use(column: Column) -> int:
    return int(np.count_nonzero(column.weights)) if column.input.n_levels else 0


def _place(design: Design, units: Units, part: RawPart) -> list[Chunk]:
    return design.place(units.convert(part))
