"""Choosing the variance components θ by REML: the Laplace approximation of the marginal likelihood.

This is the Fellner–Schall update (Wood and Fasiolo, 2017). A component's *fit* is Σᵢ sᵢ·zᵢ², where
sᵢ is the share of coefficient i's prior variance that it supplies. The marginal likelihood is
stationary where each component's fit to the real target equals its mean fit to targets drawn from
the model, which under the model's own noise is its effective degrees of freedom (edf). That mean
has a closed form if the dense block holds nearly all that the data determine. Otherwise it is
simulated.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from glasskern.gam.design.matrix import Design
from glasskern.gam.smoothing.dispersion import (
    Dispersion,
    DispersionRule,
    design_effect,
    spare_share,
)
from glasskern.gam.smoothing.simulation import mean_squares, simulate
from glasskern.gam.solver.block import DenseBlock, Preconditioner, share_outside, strongest
from glasskern.gam.solver.conjugate import conjugate_gradients
from glasskern.gam.solver.joint import JointIterate, point_at
from glasskern.gam.solver.likelihood import Expansion, Likelihood
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.solver.noise import Noise
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# The block is factored at every update, so it is smaller and from fewer rows than the final one.
_BLOCK_SIZE, _BLOCK_ROWS_PER_COEFFICIENT = 300, 10
# Rows times terms, past which a pass costs more than several updates of θ.
_TALL, _UPDATES_WITHOUT_PASSES = 3e6, 6
# A search that creeps must end, and sooner if each update simulates.
_MOST_UPDATES, _MOST_SIMULATED_UPDATES = 25, 8
# A small model gets further simulated updates for so much `work`, in which a coefficient costs as
# much as so many rows' reads.
_FREE_WORK, _WORK_PER_COEFFICIENT = 1e6, 20
# Each solve starts from the last, so a few steps do.
_INNER_STEPS = 5
# In log marginal likelihood: less is not worth another update.
_SMALL_GAIN, _SMALL_GAIN_PER_ROW = 0.05, 1e-5
# Nor is a smaller relative change of the dispersion.
_SMALL_CHANGE = 0.01
# The terms' first θ share this much of a standardised target's variance.
_FIRST_VARIANCE = 0.1
# Separated classes would push θ up for ever, and pure noise down.
VARIANCE_RANGE = (1e-10, 100.0)
# The plain fixed point creeps, and with this power it does not yet overshoot.
_OVERRELAXATION = 1.3
# The closed form overstates the edf outside the block, and so smooths too much. It serves up
# to this share, by whether the table is tall: then detail matters less, and simulating is dear.
_MOST_OUTSIDE = {False: 0.05, True: 0.4}
# Updates in closed form before the first simulation, which says little while θ is far off. Without
# them, a table of a million rows takes a third longer.
_WARM_UP = 2
# Newton steps from the optimum of a similar likelihood, after which its residuals can be screened.
_REFITTING_STEPS = 3


@dataclass(frozen=True)
class Smoothing:
    """Where the choice stands. `variances` has each component's θ, and `edfs` has each
    coefficient's effective degrees of freedom.

    `simulated` holds the simulated fits, while they are in use. With several predictors,
    `variances` has a row for each, and all else is the pooled predictor's.
    """

    expansion: Expansion
    variances: Floats
    dispersion_parts: Dispersion
    edfs: Floats
    block: DenseBlock | None = None
    simulated: Floats | None = None

    @classmethod
    def first(cls, likelihood: Likelihood, rule: DispersionRule) -> "Smoothing":
        """From the intercept alone: from a predictor of zero, a rare class is smoothed away."""
        design = likelihood.design
        usual, n_rows = _FIRST_VARIANCE / (len(design.terms) - 1), likelihood.n_rows
        variances = np.array(
            [c.start or min(usual, c.start_rows / n_rows) for c in design.components]
        )
        # The intercept stays all but free, yet a wider prior would only loosen the certificate.
        variances[0] = np.clip(100 / n_rows, 1e-4, 1)
        expansion = likelihood.at(np.zeros(design.size))
        if len(expansion.members) > 1:
            variances = np.tile(variances, (len(expansion.members), 1))
        return cls(expansion, variances, rule.first(expansion), np.zeros(design.size))

    @property
    def design(self) -> Design:
        return self.expansion.likelihood.design

    @property
    def dispersion(self) -> float:
        return self.dispersion_parts.value

    @property
    def iterate(self) -> Iterate:
        return Iterate(self.expansion, self.design.scales(self.pooled_variances), self.dispersion)

    @property
    def point(self) -> Iterate | JointIterate:
        """All the predictors, where `iterate` is the pooled one."""
        return point_at(self.expansion, self.design.scales(self.variances), self.dispersion)

    @cached_property
    def noise_ratios(self) -> Floats:
        """Each predictor's own φ over the pooled one, as a column.

        Where weights balance the classes, a rare class's few heavy rows make it far the noisiest.
        """
        members = self.expansion.members
        if len(members) == 1 or self.expansion.likelihood.is_even:
            return np.ones((len(members), 1))
        return np.array([[design_effect(each) / self.dispersion] for each in members])

    @property
    def pooled_variances(self) -> Floats:
        pooled: Floats = np.atleast_2d(self.variances).mean(axis=0)
        return pooled

    @property
    def last_block(self) -> DenseBlock:
        """The last update's block."""
        assert self.block is not None
        return self.block

    @property
    def work(self) -> float:
        """The cost of a product with the Hessian, where a row reading a term counts 1."""
        reads = self.expansion.likelihood.n_rows * len(self.design.terms)
        return reads + _WORK_PER_COEFFICIENT * self.design.size

    @property
    def uses_wild_bootstrap(self) -> bool:
        return self.expansion.likelihood.uses_wild_bootstrap

    @property
    def noise(self) -> Noise:
        likelihood = self.expansion.likelihood
        sign, factor = likelihood.orientation, self.dispersion_parts.over_estimate
        noise = Noise(likelihood.family, self.uses_wild_bootstrap, self.dispersion, sign, factor)
        if self.design.groupings and self.uses_wild_bootstrap:
            return noise.within(self.design.groupings[0], self.expansion)
        return noise

    def with_inflations(self, diagonal: Floats) -> "Smoothing":
        """With the residuals inflated by their leverages, given the Hessian's `diagonal`.

        Each coefficient is taken alone, and then all are scaled to the degrees of freedom ν that
        the fit has: the leverages' odds have the mean ν/(n − ν). Each θ in use adds one to ν, as it
        was chosen on the same rows. Without that, a short and wide table would be interpolated.
        """
        if not self.uses_wild_bootstrap:
            return self
        variances, n_rows = self.pooled_variances, self.expansion.likelihood.n_rows
        priors = variances @ self.design.loadings
        edfs_per_variance = self.edfs / np.maximum(priors, 1e-300)
        of_components = variances * (self.design.loadings @ edfs_per_variance)
        edf = self.edfs.sum() + np.sum(of_components / (1 + of_components))
        mean_odds = 1 / spare_share(n_rows, edf) - 1
        alone = priors / (self.dispersion + priors * diagonal)
        alone *= mean_odds * n_rows / (alone @ diagonal)
        return replace(self, expansion=self.expansion.with_inflations(alone, mean_odds))


def choose_smoothing(
    state: Smoothing,
    rule: DispersionRule,
    progress: Progress,
    most_simulated: int = _MOST_SIMULATED_UPDATES,
) -> Smoothing:
    """Alternate Newton steps on the coefficients with steps on log θ and the dispersion.

    An update that simulates is dear, so there are few.
    """
    n_simulated, n_rows = 0, state.expansion.likelihood.n_rows
    most_simulated += int(_FREE_WORK / state.work)
    for update in range(1, _MOST_UPDATES + 1):
        progress(f"smoothing: step {update}")
        may_simulate = update > _WARM_UP or state.simulated is not None
        last_dispersion = state.dispersion
        state, gain = _updated(state, rule, may_simulate)
        n_simulated += state.simulated is not None
        is_settled = (
            gain / len(state.expansion.members) < max(_SMALL_GAIN, _SMALL_GAIN_PER_ROW * n_rows)
            and abs(np.log(state.dispersion / last_dispersion)) < _SMALL_CHANGE
            and not (state.block and state.block.has_moved(state.expansion.coefficients))
        )
        if is_settled or n_simulated == most_simulated:
            break
    return state


def refitted(state: Smoothing, likelihood: Likelihood, rule: DispersionRule) -> Smoothing:
    """Under another likelihood of the same design, with the same θ."""
    coefficients = np.array([each.coefficients for each in state.expansion.members])
    moved = replace(state, expansion=likelihood.at(coefficients), block=None)
    return with_variances(moved, state.variances, rule)


def with_variances(state: Smoothing, variances: Floats, rule: DispersionRule) -> Smoothing:
    """With these θ, and the coefficients and the dispersion that go with them."""
    for _ in range(_REFITTING_STEPS):
        state = _updated(replace(state, variances=variances), rule, False)[0]
    return replace(state, variances=variances)


def _updated(state: Smoothing, rule: DispersionRule, may_simulate: bool) -> tuple[Smoothing, float]:
    """One step on the coefficients and one on θ, with about the latter's gain in REML."""
    block, is_simulated = _block(state, may_simulate)
    is_tall, n_free = _is_tall(state), state.expansion.likelihood.n_free
    if is_tall and not is_simulated:
        state = replace(state, variances=_variances_without_passes(state, block))
    current: Any = state.point
    precondition = current.preconditioner([block])
    edfs, step, fits = precondition.edfs, None, None
    if is_simulated and n_free == 1:
        step, fits = _simulated(state, precondition, current.gradient)
        expected = mean_squares(fits)
        if _has_few_groups(state):
            own = block.chosen[state.design.is_random[block.chosen]]
            expected[own] = precondition.expected_fits()[own]
    elif is_simulated:  # The pooled predictor shows by how much the closed form errs.
        pooled = state.iterate.preconditioner([block])
        fits = _simulated(state, pooled, 0)[1]
        expected = edfs * mean_squares(fits) / np.maximum(pooled.edfs, 1e-300)
    else:
        expected = precondition.expected_fits()
        if is_tall and not precondition.is_crowded:
            step = precondition(-current.gradient)
    if is_simulated:  # Noise beyond the model's adds to the mean fits, and is no edf.
        edfs = expected * min(edfs.sum() / expected.sum(), 1)
    if step is None:
        step = conjugate_gradients(
            current.hessian_times, precondition, -current.gradient, _INNER_STEPS, reduction=0.01
        )
    current = current.along(step)
    edfs = np.atleast_2d(edfs).sum(axis=0) / n_free
    state = replace(state, expansion=current.expansion, edfs=edfs, block=block, simulated=fits)
    state = state.with_inflations(block.diagonal)
    found = (current.z**2 / state.noise_ratios).reshape(current.z.shape)
    variances, gain = fellner_schall(state.design, state.variances, found, expected)
    dispersion_parts = rule.updated(state.expansion, state.dispersion_parts.own)
    return replace(state, variances=variances, dispersion_parts=dispersion_parts), gain


def _is_tall(state: Smoothing) -> bool:
    return bool(state.expansion.likelihood.n_rows * len(state.design.terms) > _TALL)


def _has_few_groups(state: Smoothing) -> bool:
    """Then the block has room for them, and a simulation would give their variance only roughly."""
    return bool(state.design.groupings) and state.design.is_random.sum() < _BLOCK_SIZE


def _variances_without_passes(state: Smoothing, block: DenseBlock) -> Floats:
    """Where a pass is dear, θ first moves as far as the block alone can tell."""
    variances = state.variances
    for _ in range(_UPDATES_WITHOUT_PASSES):
        current = replace(state, variances=variances).point
        precondition = current.preconditioner([block])
        if precondition.is_crowded:
            break
        z = current.z - precondition(current.gradient)
        z = (z / np.sqrt(state.noise_ratios)).reshape(z.shape)
        variances, gain = fellner_schall(
            state.design, variances, z**2, precondition.expected_fits()
        )
        if gain < _SMALL_GAIN:
            break
    return variances


def _simulated(
    state: Smoothing, precondition: Preconditioner, gradient: Floats | float
) -> tuple[Floats, Floats]:
    """The first simulated fits are as far along as the real one: at 0 for terms that are new."""
    if (fits := state.simulated) is None:
        signs = state.design.signs * (state.expansion.coefficients != 0)[:, None]
        fits = (signs - precondition(signs)) * np.abs(signs)
    return simulate(state.iterate, precondition, state.noise, fits, _INNER_STEPS, gradient)


def _block(state: Smoothing, may_simulate: bool) -> tuple[DenseBlock, bool]:
    """The last block while it serves, since its pass is the dearest; and whether to simulate."""
    block, expansion, design = state.block, state.expansion, state.design
    is_fresh = block is not None and not block.has_moved(expansion.coefficients)
    diagonal = block.diagonal if block and is_fresh else expansion.diagonal
    strengths = state.pooled_variances @ design.loadings * diagonal / state.dispersion
    chosen, alone = strongest(strengths, _BLOCK_SIZE), strengths / (1 + strengths)
    is_crowded = (
        design.may_overlap and share_outside(strengths, chosen) > _MOST_OUTSIDE[_is_tall(state)]
    )
    is_simulated = design.has_clusters or (is_crowded and may_simulate)
    needs_noise = state.uses_wild_bootstrap and (not is_simulated or _has_few_groups(state))
    if block and is_fresh and not (needs_noise and block.noise is None):
        # It serves while it holds this share of the edf that a new one would.
        covered = 0.8 if is_crowded else 0.95
        if alone[block.chosen].sum() >= covered * alone[chosen].sum():
            return block, is_simulated
    noise = state.noise if needs_noise else None
    block = DenseBlock.of(expansion, chosen, state.dispersion, _BLOCK_ROWS_PER_COEFFICIENT, noise)
    return block, is_simulated


def fellner_schall(
    design: Design, variances: Floats, squares: Floats, expected: Floats
) -> tuple[Floats, float]:
    """Multiply each θ by (fit / mean fit)^1.3, within e^±2. Also return about the gain in REML.

    Each log θ is drawn towards the mean of its kind, which shares strength between terms. That is
    worth at most half a degree of freedom, or one wiggly column would make noise wiggle too. With
    several predictors, it is also drawn towards its mean over those.
    """
    priors = np.maximum(variances @ design.loadings, 1e-300)
    fit, mean = (
        variances * (design.loadings @ (each / priors).T).T for each in (squares, expected)
    )
    kind, handicaps, is_fixed = design.component_traits
    mean += mean * handicaps / np.maximum(mean + handicaps, 1e-300)
    logs = np.log(variances)
    pooled = np.atleast_2d(logs).mean(axis=0)
    of_kinds = np.bincount(kind, pooled) / np.bincount(kind)
    centres = [of_kinds[kind], pooled][: variances.ndim]
    pulls = np.clip([logs - each for each in centres], -1, 1) / 2
    damping = (1 + len(centres)) / 4  # With less, the pulls would overshoot.
    up = fit + damping + np.maximum(-pulls, 0).sum(axis=0)
    down = mean + damping + np.maximum(pulls, 0).sum(axis=0)
    steps = np.clip(_OVERRELAXATION * np.log(up / down), -2, 2)
    updated = np.where(is_fixed, variances, np.clip(variances * np.exp(steps), *VARIANCE_RANGE))
    return updated, float(np.vdot(up - down, np.log(updated / variances)) / 2 / _OVERRELAXATION)
