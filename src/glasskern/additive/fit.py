"""The additive fit, from arrays to sums of terms and their certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.additive.columns import Column, Input, choose_axes
from glasskern.additive.constrained import solve_shaped
from glasskern.additive.design import Chunk, Design
from glasskern.additive.evidence import choose_smoothing, first_state, smoothed
from glasskern.additive.newton import Iterate, State, solve
from glasskern.additive.overdispersion import choose_excess
from glasskern.additive.pairs import modes_of
from glasskern.additive.passes import Likelihood, column_grams
from glasskern.additive.priors import column_prior
from glasskern.additive.readout import read_out
from glasskern.additive.rows import RawPart, Table
from glasskern.additive.selection import Interactions, add_pairs
from glasskern.additive.shapes import Shapes
from glasskern.additive.softmax import solve_softmax
from glasskern.additive.units import Units, best_constant, choose_units
from glasskern.core.certificate import Certificate
from glasskern.core.losses import Loss, NegativeBinomial
from glasskern.core.progress import Progress, silent
from glasskern.core.records import Score


@dataclass(frozen=True)
class Settings:
    interactions: Interactions = "auto"
    smoothing: float = 1.0
    max_knots: int = 64
    frequency_weights: bool = False
    tol: float = 1e-8
    max_iter: int = 200


@dataclass(frozen=True)
class AdditiveFit:
    """One score, final problem and solution per output. The last two are in `units`."""

    scores: tuple[Score, ...]
    certificate: Certificate
    states: list[State]
    solutions: list[Iterate]
    units: Units

    @property
    def dispersion(self) -> float:
        """In the target's units; for the negative binomial, its a."""
        loss = self.states[0].likelihood.loss
        if isinstance(loss, NegativeBinomial):
            return loss.excess
        return self.units.user_dispersion(self.states[0].dispersion)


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
    """
    progress("placing knots")
    units = choose_units(table, losses[0], settings.frequency_weights)
    axes = choose_axes(table, inputs, settings.max_knots)
    design = Design([each.column for each in inputs], [axis for axis, _ in axes])
    rows = table.map(partial(_place, design, units))
    grams = column_grams(rows, design)
    columns = [
        Column(each, *axis, gram) for each, axis, gram in zip(inputs, axes, grams, strict=True)
    ]
    priors = [column_prior(column.parts, column.gram) for column in columns]

    def with_excess(states: list[State]) -> list[State]:
        is_counts = isinstance(losses[0], NegativeBinomial)
        return [choose_excess(states[0], units.n_rows, progress)] if is_counts else states

    probes = [modes_of(column, np.zeros((1, column.axis.size))).probes for column in columns]
    likelihoods = [
        Likelihood(rows, design, loss, best_constant(table, units, loss), units.n_rows, probes)
        for loss in losses
    ]
    states = [
        choose_smoothing(first_state(each, priors, units.n_rows), units.n_rows, progress)
        for each in likelihoods
    ]
    states = with_excess(
        add_pairs(with_excess(states), columns, settings.interactions, units.n_rows, progress)
    )
    states = [smoothed(state, settings.smoothing) for state in states]

    limits = settings.tol, settings.max_iter, progress
    if len(states) > 1:
        solutions, certificate = solve_softmax(states, *limits)
    else:
        if any(each.is_shaped for each in inputs):
            best, certificate = solve_shaped(
                states[0], Shapes(states[0].likelihood.design, columns), *limits
            )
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
    return AdditiveFit(scores, certificate, states, solutions, units)


def _place(design: Design, units: Units, part: RawPart) -> list[Chunk]:
    return design.place(units.convert(part))
