"""The additive fit, from batches of rows to predictors and their certificate.

The recipe: place the rows on knots, choose the curves' smoothing, add interactions, solve the final
convex problem, and read the terms out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from glasskern.families.base import Family
from glasskern.families.staged import StagedFamily
from glasskern.gam.design.matrix import Design
from glasskern.gam.design.placing import place_rows
from glasskern.gam.far_values import bulk_loss, bulk_range
from glasskern.gam.inference.conflicts import CLEAR_COST, Conflict, conflicts_of
from glasskern.gam.inference.dependence import variance_inflation
from glasskern.gam.inference.groups import with_groups_absorbed
from glasskern.gam.inference.leverage import LeftOut
from glasskern.gam.inference.posterior import Posterior, saved_posterior
from glasskern.gam.inference.readout import read_out
from glasskern.gam.inference.significance.p_values import with_p_values
from glasskern.gam.selection.baseline import with_refined_baseline
from glasskern.gam.selection.dispersion import DispersionRule
from glasskern.gam.selection.interactions import Interactions, add_interactions
from glasskern.gam.selection.overdispersion import choose_overdispersion, family_called_for
from glasskern.gam.selection.smoothing import Smoothing, choose_smoothing
from glasskern.gam.solver.barrier import solve_shaped
from glasskern.gam.solver.block import DenseBlock, Preconditioner
from glasskern.gam.solver.likelihood import Likelihood
from glasskern.gam.solver.newton import Iterate, solve
from glasskern.gam.solver.softmax import solve_softmax
from glasskern.gam.terms.bases import INTERCEPT
from glasskern.gam.terms.columns import Input, PlacedColumn, stage_column
from glasskern.gam.terms.curves import curve_basis
from glasskern.gam.units import Units, best_constant, choose_units
from glasskern.model.certificate import Certificate
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Key, key_of
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime.progress import Progress, silent
from glasskern.runtime.values import Floats

# With fewer, a category's effects are hard to tell from a large dispersion.
_FEW_ROWS_PER_LEVEL = 3
# Levels per row, past which too few rows share a level to show the noise.
_NO_REPEATS = 0.9
# For a solve that only p-values read. They take one more Newton step themselves.
_TESTING_TOL, _TESTING_STEPS = 1e-4, 20


@dataclass(frozen=True)
class Settings:
    """`dispersion` is in the target's units, and None is to estimate it.

    `smoothing` holds for every term but those in `term_smoothing`, by their columns in the table.
    With `inference`, terms get p-values; or in a series, bands that allow for dependent rows.
    """

    interactions: Interactions = "auto"
    smoothing: float = 1.0
    max_knots: int = 64
    tol: float = 1e-8
    max_iter: int = 200
    dispersion: float | None = None
    max_order: int = 2
    term_smoothing: Mapping[Key, float] = field(default_factory=dict)
    inference: bool = False


@dataclass(frozen=True)
class AdditiveFit:
    """One predictor and one solution, in `units`, per output.

    `confounded` is a column whose effects cannot be told from the noise. `posterior` is the first
    output's, with any binding shapes held fixed.
    """

    predictors: tuple[Predictor, ...]
    certificate: Certificate
    solutions: list[Iterate]
    posterior: Posterior
    units: Units
    columns: list[PlacedColumn]
    conflicts: dict[int, Conflict]
    confounded: int | None
    own_dispersion: float

    @property
    def family(self) -> Family:
        return self.solutions[0].expansion.likelihood.family

    @property
    def dispersion(self) -> float:
        """In the target's units; for the negative binomial, its a."""
        dispersion = self.own_dispersion / self.units.solver_dispersion(1.0)
        return self.family.shown_dispersion(dispersion)

    @property
    def interactions(self) -> list[tuple[int, ...]]:
        """The pairs and triples of the model, as places among the inputs."""
        terms = self.solutions[0].design.terms
        return [term.places for term in terms if len(term.sides) > 1]

    def left_out_predictors(self) -> Floats:
        """Each training row's linear predictor as if it had been left out, in the user's units."""
        left_out = LeftOut(self.solutions[0], self.posterior).values()
        return self.units.shift + self.units.effect_scale * left_out

    def left_out_error(self) -> float:
        """Σ w·(rate − left-out mean)², in the target's units."""
        left_out = LeftOut(self.solutions[0], self.posterior)
        return self.units.scale**2 * left_out.squared_error(self.family.link == "log")


def fit_additive(
    batches: Batches[Batch],
    inputs: Sequence[Input],
    families: Sequence[Family],
    settings: Settings,
    progress: Progress = silent,
    *,
    is_last_use: bool = False,
) -> AdditiveFit:
    """Choose knots, smoothing and interactions, then minimise Σ w·loss/φ + ½·cᵀΣ⁻¹c.

    Several families are those of each class against the rest. They choose the smoothing of one
    softmax model. Smoothing is chosen without the shapes: under them it flattens true curves.

    Where `far_values` may have bent a convex or concave curve, the fit is done again without knots
    at them, and that fit is kept if it serves the other rows clearly better.

    If this `is_last_use` of the batches, a cluster drops each as soon as it is placed.
    """
    is_last_use &= not any(each.bend for each in inputs)
    fit = _fit(batches, inputs, families, settings, progress, is_last_use)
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
    second = _fit(batches, trimmed, families, settings, progress)
    if is_unsolved and second.certificate.converged:
        return second
    before, after = (
        bulk_loss(batches, bulks, fit.units, each.family, each.predictors[0], each.columns)
        for each in (fit, second)
    )
    return second if (before - after) / fit.solutions[0].dispersion > CLEAR_COST / 2 else fit


def _fit(
    batches: Batches[Batch],
    inputs: Sequence[Input],
    families: Sequence[Family],
    settings: Settings,
    progress: Progress,
    is_last_use: bool = False,
) -> AdditiveFit:
    progress("placing knots")
    likelihoods, columns, units = _curve_likelihoods(
        batches, inputs, families, settings, is_last_use
    )
    states = _chosen_model(likelihoods, columns, units, settings, progress)
    starts = [_smoothed(state, settings) for state in states]

    limits = settings.tol, settings.max_iter, progress
    conflicts, bound_root = {}, None
    if len(starts) > 1:
        solutions, blocks, certificate = solve_softmax(starts, *limits)
    elif any(each.is_shaped for each in inputs):
        shaped = solve_shaped(starts[0], *limits)
        solutions, blocks, certificate = [shaped.iterate], [shaped.block], shaped.certificate
        conflicts = conflicts_of(starts[0], shaped.iterate, shaped.forces)
        bound_root = shaped.bound_root
    else:
        best, block, certificate = solve(starts[0], starts[0].final_block(), *limits)
        solutions, blocks = [best], [block]

    trends = [(k, column) for k, column in enumerate(columns) if column.input.is_trend]
    inflation = 1.0
    if trends and settings.inference:
        inflation = variance_inflation(solutions[0].expansion, *trends[0])
    read = [_read(*each, units, inflation) for each in zip(states, solutions, blocks, strict=True)]
    posterior = read[0][1]
    if bound_root is not None and np.array_equal(posterior.chosen, blocks[0].chosen):
        posterior = replace(
            posterior, root=solutions[0].scales[posterior.chosen, None] * bound_root
        )
    confounded = _confounded(columns, units, settings)
    predictors = tuple(predictor for predictor, _ in read)
    if settings.inference and not trends:
        tested = solutions if len(starts) == 1 else list(map(_against_the_rest, starts, states))
        named = () if isinstance(settings.interactions, str | int) else settings.interactions
        freedoms = [state.freedoms for state in states]
        predictors = with_p_values(predictors, tested, freedoms, named, units)
    own = states[0].dispersions.own
    return AdditiveFit(
        predictors, certificate, solutions, posterior, units, columns, conflicts, confounded, own
    )


def _curve_likelihoods(
    batches: Batches[Batch],
    inputs: Sequence[Input],
    families: Sequence[Family],
    settings: Settings,
    is_last_use: bool,
) -> tuple[list[Likelihood], list[PlacedColumn], Units]:
    """Place the rows, and set up each output's likelihood with one term for each input."""
    units = choose_units(batches, families[0])
    constants = [best_constant(batches, units, family) for family in families]
    of_table = [each for each in inputs if not each.is_stage]
    rows, columns, orientation = place_rows(
        batches, of_table, units, settings.max_knots, is_last_use
    )
    if isinstance(units.family, StagedFamily):
        columns.append(stage_column(inputs[-1], units.n_rows * units.family.shares))
    design = Design([INTERCEPT, *map(curve_basis, range(len(columns)), columns)])
    likelihoods = [
        Likelihood(rows, design, family, base, units.n_rows, units.is_even, orientation)
        for family, base in zip(families, constants, strict=True)
    ]
    return likelihoods, columns, units


def _chosen_model(
    likelihoods: list[Likelihood],
    columns: list[PlacedColumn],
    units: Units,
    settings: Settings,
    progress: Progress,
) -> list[Smoothing]:
    """The terms, their smoothing and the noise, for each output."""
    rule = DispersionRule.of(units, settings.dispersion)

    is_estimated = units.family.has_overdispersion and settings.dispersion is None

    def with_overdispersion(states: list[Smoothing]) -> list[Smoothing]:
        return [choose_overdispersion(states[0], rule, progress)] if is_estimated else states

    states = [Smoothing.first(each, rule) for each in likelihoods]
    if is_estimated:
        # From less than a constant calls for, a fit would memorise the largest counts.
        family = family_called_for(states[0].expansion)
        states = [Smoothing.first(replace(likelihoods[0], family=family), rule)]
    constant_loss = sum(state.expansion.loss for state in states)
    most_levels = max(map(_n_reached_levels, columns))
    if units.least_dispersion and units.n_rows < _FEW_ROWS_PER_LEVEL * most_levels:
        # The levels and a large φ explain the rows alike, so the search stays near its start.
        plain = replace(rule, is_fixed=True)
        states = [choose_smoothing(Smoothing.first(likelihoods[0], plain), plain, progress)]
    states = [choose_smoothing(state, rule, progress) for state in states]
    states = [with_refined_baseline(state, rule, progress) for state in states]
    gain = (constant_loss - sum(state.expansion.loss for state in states)) / states[0].dispersion
    wanted = settings.interactions, settings.max_order
    states = add_interactions(with_overdispersion(states), columns, *wanted, gain, rule, progress)
    return with_overdispersion(states)


def _smoothed(state: Smoothing, settings: Settings) -> Iterate:
    """With each term's θ divided by the smoothing that the user asked for."""
    design, thetas = state.design, state.thetas.copy()
    for term, block in zip(design.terms[1:], design.part_blocks[1:], strict=True):
        key = key_of(side.column.input.column for side in term.sides)
        if term.kinds != ("baseline",):
            thetas[block] /= settings.term_smoothing.get(key, settings.smoothing)
    return Iterate(state.expansion, design.scales(thetas), state.dispersion)


def _against_the_rest(start: Iterate, state: Smoothing) -> Iterate:
    """One class's own model. In the softmax, the other classes can stand in for its terms."""
    block = state.block or start.final_block()
    return solve(start, block, _TESTING_TOL, _TESTING_STEPS, silent)[0]


def _read(
    state: Smoothing, best: Iterate, block: DenseBlock, units: Units, inflation: float
) -> tuple[Predictor, Posterior]:
    """One output's terms and posterior. Dependent rows multiply φ by the `inflation`."""
    if best.dispersion != state.dispersion:  # The same fit, but with one class's own noise.
        scales = best.scales * np.sqrt(state.dispersion / best.dispersion)
        best = replace(best, scales=scales, dispersion=state.dispersion)
    design = state.design
    approximation = Preconditioner(block, best.scales, best.dispersion)
    freedoms = design.by_term(approximation.freedoms)
    if state.simulated is not None:  # The simulation knows how far the coefficients overlap.
        chosen = Preconditioner(block, state.iterate.scales, state.dispersion).freedoms
        freedoms *= np.minimum(design.by_term(state.freedoms) / (design.by_term(chosen) + 1e-9), 1)
    if design.groups or inflation > 1:
        block = with_groups_absorbed(best, block) if design.groups else block
        approximation = Preconditioner(block, best.scales, inflation * best.dispersion)
    posterior = Posterior.of(approximation, freedoms.sum())
    saved = saved_posterior(best, approximation, freedoms.sum())
    return read_out(best, posterior, saved, freedoms, units), posterior


def _confounded(columns: list[PlacedColumn], units: Units, settings: Settings) -> int | None:
    """The column, if any, with about a level for each row, while the noise is to be estimated."""
    finest, family = max(columns, key=_n_reached_levels), units.family
    is_estimated = (family.has_dispersion or family.has_overdispersion) and not settings.dispersion
    # Counts start from φ = 1. Beside other columns, one with a level per row may still be an ID.
    is_anchored = bool(units.least_dispersion) and len(columns) == 1
    has_no_repeats = _n_reached_levels(finest) > max(_NO_REPEATS * units.n_rows, 2)
    return finest.input.column if is_estimated and has_no_repeats and not is_anchored else None


def _n_reached_levels(column: PlacedColumn) -> int:
    return int(np.count_nonzero(column.weights)) if column.input.n_levels else 0
