"""The additive fit, from batches of rows to predictors and their certificate.

It places the rows on knots, chooses the main effects' smoothing by REML, adds interactions, solves
the final convex problem, and reads the terms out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from glasskern.families.base import Family
from glasskern.gam.design.chunks import PlacedRows
from glasskern.gam.design.matrix import Design
from glasskern.gam.design.placing import place_rows
from glasskern.gam.far_values import bulk_loss, bulk_range
from glasskern.gam.inference.clusters import Absorption, autocorrelation_factor, solve_absorbed
from glasskern.gam.inference.conflicts import CLEAR_COST, Conflict, conflicts_of
from glasskern.gam.inference.leverage import LeftOut
from glasskern.gam.inference.p_values import with_p_values
from glasskern.gam.inference.posterior import Posterior
from glasskern.gam.inference.readout import read_out
from glasskern.gam.selection.interactions import Interactions, Wanted, add_interactions
from glasskern.gam.smoothing.dispersion import DispersionRule
from glasskern.gam.smoothing.family_parameters import reestimated_family, with_reestimated_family
from glasskern.gam.smoothing.reml import Smoothing, choose_smoothing, refitted
from glasskern.gam.smoothing.small_groups import with_small_groups
from glasskern.gam.solver.active_set import solve_shaped
from glasskern.gam.solver.block import DenseBlock
from glasskern.gam.solver.joint import JointLikelihood, point_at
from glasskern.gam.solver.likelihood import Likelihood
from glasskern.gam.solver.newton import Iterate, Point, Solution, solve
from glasskern.gam.solver.person_periods import PersonPeriodLikelihood
from glasskern.gam.terms.base import Covariate, MainEffect
from glasskern.gam.terms.basis import INTERCEPT, TermBasis
from glasskern.gam.units import Units, best_constant, choose_units
from glasskern.model.certificate import Certificate
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Key, key_of
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime import values
from glasskern.runtime.progress import Progress, silent
from glasskern.runtime.values import Floats

# With fewer, a factor's effects are hard to tell from a large dispersion.
_FEW_ROWS_PER_LEVEL = 3
# For a solve that only p-values read. They take one more Newton step themselves, so it is rough.
_TESTING_TOL, _TESTING_STEPS = 2e-3, 20


@dataclass(frozen=True)
class Settings:
    """`dispersion` is in the target's units, and None is to estimate it.

    `smoothing` holds for every term but those in `term_smoothing`, by their columns in the table.
    With `inference`, terms get p-values; or in a series, intervals that allow for dependent rows.
    `weak_pairs` join a list of `interactions`, each with the prior variance that a fit gave it.
    `level_variances` are those that a fit gave the levels of columns that are now merged.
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
    seeks_weak_pairs: bool = False
    weak_pairs: Mapping[tuple[int, ...], float] = field(default_factory=dict)
    level_variances: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class AdditiveFit:
    """The family's `predictors`, and their `solutions` in the solver's `units`.

    `posterior` is the first predictor's, with any binding shapes held fixed. `conflicts` say what
    each column's shape costs. `variances` are the components that REML chose.
    """

    predictors: tuple[Predictor, ...]
    certificate: Certificate
    solutions: list[Iterate]
    posterior: Posterior
    units: Units
    covariates: list[Covariate]
    conflicts: dict[int, Conflict]
    own_dispersion: float
    variances: Floats

    @property
    def family(self) -> Family:
        """The first predictor's own, such as a class's binomial, with its estimated parameters."""
        return self.solutions[0].expansion.likelihood.family

    @property
    def dispersion(self) -> float:
        """In the target's units; for the negative binomial, its a."""
        dispersion = self.own_dispersion / self.units.solver_dispersion(1.0)
        return self.family.shown_dispersion(dispersion)

    @property
    def interactions(self) -> list[tuple[int, ...]]:
        """The pairs and triples of the model, as places among the main effects."""
        return [term.places for term in self.solutions[0].design.terms if len(term.margins) > 1]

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
    effects: Sequence[MainEffect],
    family: Family,
    settings: Settings,
    progress: Progress = silent,
    *,
    is_last_use: bool = False,
) -> AdditiveFit:
    """Choose knots, smoothing and interactions, then minimise Σ w·loss/φ + ½·cᵀΣ⁻¹c.

    Where `far_values` may have bent a convex or concave curve, the fit is done again without knots
    at them, and that fit is kept if it serves the other rows clearly better.

    If this `is_last_use` of the batches, a cluster drops each as soon as it is placed.
    """
    is_last_use &= not any(each.shape.bend for each in effects)
    fit = _fit(batches, effects, family, settings, progress, is_last_use)
    is_stuck = not fit.certificate.converged and fit.certificate.iterations < settings.max_iter
    bulks = {
        each.effect.column: bulk
        for each in fit.covariates
        if each.effect.shape.bend
        and (fit.conflicts[each.effect.column].cost > CLEAR_COST / 2 or is_stuck)
        and (bulk := bulk_range(each))
    }
    if not bulks:
        return fit
    trimmed = [replace(e, shape=replace(e.shape, bulk=bulks.get(e.column))) for e in effects]
    second = _fit(batches, trimmed, family, settings, progress)
    if is_stuck and second.certificate.converged:
        return second
    before, after = (
        bulk_loss(batches, bulks, each.units, each.covariates, each.solutions[0].expansion)
        for each in (fit, second)
    )
    return second if (before - after) / fit.solutions[0].dispersion > CLEAR_COST / 2 else fit


def _fit(
    batches: Batches[Batch],
    effects: Sequence[MainEffect],
    family: Family,
    settings: Settings,
    progress: Progress,
    is_last_use: bool = False,
) -> AdditiveFit:
    progress("placing knots")
    units = choose_units(batches, family.per_predictor[0])
    constants = np.array([best_constant(batches, units, each) for each in family.per_predictor])
    fixed = {j: each / units.effect_scale**2 for j, each in settings.level_variances.items()}
    effects = [e.with_level_variance(fixed[e.column]) if e.column in fixed else e for e in effects]
    rows, covariates, sign = place_rows(batches, effects, units, settings.max_knots, is_last_use)
    design = Design([INTERCEPT, *map(TermBasis.of, range(len(covariates)), covariates)])
    likelihood, separated = _likelihoods(rows, design, family, constants, units, sign)
    state = _chosen_smoothing(likelihood, separated, covariates, units, settings, progress)
    scales = state.design.scales(smoothed_variances(state.design, state.variances, settings))
    start = point_at(state.expansion, scales, state.dispersion)
    solution, conflicts, bound_root, absorbed = optimum(start, settings, progress)
    solved, blocks, certificate = solution
    series = design.unabsorbed_clusters if settings.inference else None
    factor = autocorrelation_factor(solved[0].expansion, series) if series else 1.0
    ratios = state.noise_ratios.ravel()
    each_own = zip(map(Iterate.with_noise, solved, ratios), blocks, strict=True)
    read = [read_out(state, *each, units, factor, absorbed) for each in each_own]
    del absorbed  # It may be the largest thing in memory.
    predictors, posterior = [predictor for predictor, _ in read], read[0][1]
    if bound_root is not None:
        posterior = posterior.with_root(blocks[0].chosen, solved[0].scales, bound_root)
    if settings.inference and not series:
        tested = _against_the_rest(separated, solved, blocks) if len(solved) > 1 else solved
        tested = list(map(Iterate.with_noise, tested, ratios))
        named = () if isinstance(settings.interactions, str | int) else settings.interactions
        predictors = with_p_values(predictors, tested, state.edfs, named, units)
    for effect in effects:
        predictors = [effect.extended(each) for each in predictors]
    names = zip(predictors, family.predictors, strict=True)
    whole = tuple(values.replace(each, name=name) for each, name in names)
    own = state.dispersion_parts.own
    known = units, covariates, conflicts, own, state.variances
    return AdditiveFit(whole, certificate, solved, posterior, *known)


def _likelihoods(
    rows: PlacedRows, design: Design, family: Family, constants: Floats, units: Units, sign: float
) -> tuple[Likelihood, Likelihood]:
    """The family's, and that of its `separated` one. With one predictor they are the same."""
    common = units.n_rows, units.is_even, sign
    if len(constants) > 1:
        joint = JointLikelihood(rows, design, family, 0, *common, log_expit(constants))
        return joint, JointLikelihood(rows, design, family.separated, 0, *common, constants)
    kind: type[Likelihood]
    kind = PersonPeriodLikelihood if design.terms[-1].varies_by_period else Likelihood
    likelihood = kind(rows, design, family, constants[0], *common)
    return likelihood, likelihood


class Optimum(NamedTuple):
    """Under shapes: what each costs, and the posterior's root with those that bind held fixed.

    With groups, it may have them `absorbed`.
    """

    solution: Solution
    conflicts: dict[int, Conflict]
    bound_root: Floats | None = None
    absorbed: tuple[DenseBlock, Absorption] | None = None


def optimum(start: Point, settings: Settings, progress: Progress) -> Optimum:
    limits, design = (settings.tol, settings.max_iter, progress), start.predictors[0].design
    if any(term.is_shaped for term in design.terms):
        (free,) = start.predictors
        solution, forces, bound_root = solve_shaped(free, *limits)
        return Optimum(solution, conflicts_of(free, solution.predictors[0], forces), bound_root)
    if design.groupings and isinstance(start, Iterate):
        solution, absorbed = solve_absorbed(start, *limits)
        return Optimum(solution, {}, absorbed=absorbed)
    return Optimum(solve(start, *limits), {})


def _chosen_smoothing(
    likelihood: Likelihood,
    separated: Likelihood,
    covariates: list[Covariate],
    units: Units,
    settings: Settings,
    progress: Progress,
) -> Smoothing:
    """The terms, their variance components and the dispersion.

    They are chosen without the shapes, under which REML would flatten true curves. The curves of
    several classes are first chosen for each against the rest, in the `separated` likelihood. In
    the softmax one class's curves can stand in for all, and a rare class would get none.
    Interactions are sought in the softmax, since each class alone would need many spurious ones.
    """
    rule = DispersionRule.of(units, settings.dispersion)
    is_joint = separated is not likelihood
    if units.family.has_overdispersion:
        # From less than a constant calls for, a fit would memorise the largest counts.
        constant = separated.at(np.zeros(separated.design.size))
        separated = replace(separated, family=reestimated_family(constant))
    state = Smoothing.first(separated, rule)
    constant_loss = state.expansion.loss
    most_levels = max(each.n_reached_levels for each in covariates)
    if units.least_dispersion and units.n_rows < _FEW_ROWS_PER_LEVEL * most_levels:
        # The levels and a large φ explain the rows alike, so the search stays near its start.
        plain = replace(rule, is_fixed=True)
        state = choose_smoothing(Smoothing.first(separated, plain), plain, progress)
    state = choose_smoothing(state, rule, progress)
    gain = (constant_loss - state.expansion.loss) / state.dispersion
    state = with_reestimated_family(state, rule, progress)
    state = refitted(state, likelihood, rule) if is_joint else state
    weak = {p: variance / units.effect_scale**2 for p, variance in settings.weak_pairs.items()}
    wanted = Wanted(settings.interactions, settings.max_order, settings.seeks_weak_pairs, weak)
    state = add_interactions(state, covariates, wanted, gain, rule, progress)
    return with_small_groups(with_reestimated_family(state, rule, progress), rule)


def smoothed_variances(design: Design, variances: Floats, settings: Settings) -> Floats:
    """With each term's variance components divided by the smoothing that the user asked for."""
    variances = variances.copy()
    for term, block in zip(design.terms, design.component_slices, strict=True):
        # The intercept and a baseline stay all but free.
        if len(term.margins) > 1 or not any(each.is_fixed for each in term.components):
            key = key_of(margin.effect.column for margin in term.margins)
            variances[..., block] /= settings.term_smoothing.get(key, settings.smoothing)
    return variances


def _against_the_rest(
    separated: Likelihood, solved: list[Iterate], blocks: list[DenseBlock]
) -> list[Iterate]:
    """Each class's own model. In the joint one, the others can stand in for its terms."""
    shares = np.exp([each.expansion.likelihood.base for each in solved])
    others = shares / (1 - shares[:, None])
    contrasts = np.where(np.eye(len(shares)), 1, -others)
    coefficients = contrasts @ [each.expansion.coefficients for each in solved]
    scales = np.sqrt(contrasts**2 @ [each.scales**2 for each in solved])
    expansion = replace(separated, design=solved[0].design).at(coefficients)
    start = point_at(expansion, scales, solved[0].dispersion)
    steering = [replace(block, stale=np.inf) for block in blocks]
    return solve(start, _TESTING_TOL, _TESTING_STEPS, silent, steering).predictors
