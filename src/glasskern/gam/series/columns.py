"""The terms of the other columns, beside the states.

A *pilot* is an additive fit with a slow trend. It gives their knots, interactions and first
variances. The states then take the place of its trend, of its cycles' slowest waves and of its
series' effects, and its strongest other coefficients are fitted again together with them. The
weaker ones stay as the pilot has them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glasskern.families.base import Family
from glasskern.gam.design.chunks import Chunk
from glasskern.gam.design.matrix import Design
from glasskern.gam.fit import AdditiveFit, Settings, fit_additive, optimum, smoothed_variances
from glasskern.gam.inference.readout import read_out
from glasskern.gam.series.clock import Clock
from glasskern.gam.series.regressors import Regressors
from glasskern.gam.series.solution import Controls
from glasskern.gam.series.structure import Structure
from glasskern.gam.smoothing.dispersion import Dispersion
from glasskern.gam.smoothing.reml import Smoothing, fellner_schall
from glasskern.gam.solver.block import DenseBlock, strongest
from glasskern.gam.solver.likelihood import Likelihood
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.cycle import LoneCycle
from glasskern.gam.terms.factor import Factor, SeriesFactor
from glasskern.model.certificate import Certificate
from glasskern.model.predictors import Predictor
from glasskern.rows.batches import Batch, LocalBatches
from glasskern.runtime import values
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Flags, Floats, Ints

# The coefficients that are fitted with the states: so many, for so many products a fit.
_FEWEST, _MOST, _WORK = 40, 500, 3e9
# The pilot's noise holds all that the states will explain, which may be so many times the rest.
_HIDDEN_STRENGTH = 100
# A robust pilot sees y within so many times the range of its middle four fifths.
_ROBUST_REACH = 2


@dataclass(frozen=True)
class Columns:
    """`is_free` marks the coefficients that the states leave, and `chosen` those of `regressors`.

    `held` is what the other free ones add to each row's η. `hidden` is what a robust pilot was
    not shown of y.
    """

    pilot: AdditiveFit
    settings: Settings
    is_free: Flags
    chosen: Ints
    regressors: Regressors | None
    held: Floats
    hidden: Floats

    @classmethod
    def of(
        cls,
        rows: Batch,
        effects: Sequence[MainEffect],
        family: Family,
        settings: Settings,
        clock: Clock,
        structure: Structure,
        controls: Controls,
    ) -> "Columns | None":
        """None if the states are the whole model."""
        asked = _left_to_pilot(effects, replace(settings, inference=False), clock, structure)
        if not asked:
            return None
        shown = _tamed(rows) if controls.is_robust else rows
        batches = LocalBatches.of(shown, controls.n_jobs)
        pilot = fit_additive(batches, asked[0], family, asked[1], controls.progress)
        (best,) = pilot.solutions
        design, likelihood = best.design, best.expansion.likelihood
        is_free, is_constant = _roles(design, clock, structure)
        strengths = _HIDDEN_STRENGTH * best.strengths(best.expansion.diagonal)
        is_open = is_free & ~is_constant & ~design.is_random
        # The largest size whose `Regressors.work` is within the budget.
        size = np.roots([1, 4 * structure.size, -_WORK / len(rows)]).max()
        plain = best.parametric & is_open
        most = int(np.clip(size, _FEWEST, _MOST))
        plain &= np.cumsum(plain) <= most
        chosen = strongest(strengths * is_open, most - int(plain.sum()), plain)[1:]
        rest = best.expansion.coefficients * is_free
        rest[chosen] = 0
        regressors = _regressors(pilot, chosen, settings) if len(chosen) else None
        held, hidden = _at_rows(pilot, likelihood, rest), (rows.y - shown.y) / rows.exposures
        return cls(pilot, settings, is_free, chosen, regressors, held, hidden)

    @property
    def effects(self) -> Floats:
        """Their sum at each row, as it stands."""
        return self.held + (self.regressors.effects()[:, 0] if self.regressors else 0)

    @property
    def is_shaped(self) -> bool:
        return any(term.is_shaped for term in self.pilot.solutions[0].design.terms)

    def read(
        self, of_states: Floats, dispersion: float, progress: Progress
    ) -> tuple[Predictor, Certificate, Floats]:
        """Their predictor, its certificate, and its sum at each row.

        Under shapes, all coefficients are solved for once more, given the sum `of_states` and the
        `dispersion` that those leave.
        """
        (best,), units, settings = self.pilot.solutions, self.pilot.units, self.settings
        design, certificate = best.design, self.pilot.certificate
        coefficients, variances = best.expansion.coefficients * self.is_free, self.pilot.variances
        if self.regressors:
            coefficients[self.chosen] = self.regressors.coefficients
            variances = self.regressors.variances
        offsets = (of_states - self.hidden - units.shift) / units.effect_scale
        likelihood = _beside(best.expansion.likelihood, offsets)
        left = units.solver_dispersion(dispersion) if likelihood.family.has_dispersion else 1.0
        scales = design.scales(smoothed_variances(design, variances, settings)) * self.is_free
        scales[0] = best.scales[0]
        best = Iterate(
            likelihood.at(coefficients), scales, max(left, best.dispersion / _HIDDEN_STRENGTH)
        )
        if self.is_shaped:
            (best,), _, certificate = optimum(best, settings, progress).solution
        state = Smoothing(best.expansion, variances, Dispersion(best.dispersion, 1.0), 0 * scales)
        predictor, _ = read_out(state, best, self._block(best), units, 1.0, None)
        predictor = values.replace(predictor, intercept=predictor.intercept - units.shift)
        for each in self.pilot.covariates:
            predictor = each.effect.extended(predictor)
        return predictor, certificate, _at_rows(self.pilot, likelihood, best.expansion.coefficients)

    def _block(self, best: Iterate) -> DenseBlock:
        """The regressors' Hessian, which allows for the states' errors.

        The error of their mean effect is the level's, so the intercept moves against it.
        """
        chosen, diagonal = np.r_[0, self.chosen], best.expansion.diagonal.copy()
        hessian = np.diag(diagonal[chosen])
        if self.regressors:
            means = np.r_[1, self.regressors.means / self.pilot.units.effect_scale]
            hessian = diagonal[0] * np.outer(means, means)
            hessian[1:, 1:] += best.dispersion * self.regressors.hessian
        diagonal *= best.dispersion / self.pilot.solutions[0].dispersion
        diagonal[chosen] = hessian.diagonal()
        return DenseBlock(
            chosen, hessian, diagonal, best.expansion.coefficients, best.design.may_overlap
        )


def _left_to_pilot(
    effects: Sequence[MainEffect], settings: Settings, clock: Clock, structure: Structure
) -> tuple[list[MainEffect], Settings] | None:
    """The series pair with no date, since their states do. None if nothing is left."""
    dated = frozenset({clock.time, *(each.feature for each in structure.seasons)})
    once = {each.feature for each in structure.seasons if each.came_once}
    whole = {clock.time, clock.series, *once, *(s.feature for s in structure.seasons if s.is_whole)}
    pairs, may_pair = settings.interactions, len(structure.seasons) - len(once) > 1
    if not isinstance(pairs, str | int):
        own, may_pair = [{j, clock.series} for j in dated], True
        pairs = [places for places in pairs if {effects[k].column for k in places} not in own]
    if whole.issuperset(each.column for each in effects) and not (pairs and may_pair):
        return None

    def in_pilot(effect: MainEffect) -> MainEffect:
        if effect.column == clock.series and isinstance(effect, Factor):
            return SeriesFactor(effect.column, n_levels=effect.n_levels, dated=dated)
        return LoneCycle(**vars(effect)) if effect.column in once else effect

    return list(map(in_pilot, effects)), replace(settings, interactions=pairs)


def _tamed(rows: Batch) -> Batch:
    rates = rows.y / rows.exposures
    low, high = np.quantile(rates, [0.1, 0.9])
    reach = _ROBUST_REACH * (high - low) or np.inf
    return replace(rows, y=np.clip(rates, low - reach, high + reach) * rows.exposures)


def _roles(design: Design, clock: Clock, structure: Structure) -> tuple[Flags, Flags]:
    """Which coefficients the states leave free, and which are constant within every series.

    Only the pilot can tell the latter from the series' own levels, which it shrinks.
    """
    is_free, is_constant = np.ones(design.size, bool), np.zeros(design.size, bool)
    taken: dict[tuple[int | None, ...], int | None] = dict.fromkeys(
        [(), (clock.time,), (clock.series,)]
    )
    for each in structure.seasons:  # A cycle's functions run from the slowest wave to the quickest.
        taken[each.feature,] = None if each.is_whole or each.came_once else len(each.harmonics)
    for term, block in zip(design.terms, design.coefficient_slices, strict=True):
        columns = tuple(margin.effect.column for margin in term.margins)
        is_constant[block] = clock.constants.issuperset(columns)
        if columns in taken:
            is_free[block][: taken[columns]] = False
    return is_free, is_constant


def _regressors(pilot: AdditiveFit, chosen: Ints, settings: Settings) -> Regressors:
    (best,) = pilot.solutions
    design, columns = best.design, best.design.columns(chosen)
    chunks = best.expansion.likelihood.rows.total(list)
    matrix, start = np.empty((sum(map(len, chunks)), len(chosen))), 0
    for chunk in chunks:
        written = columns.at(chunk.positions).T
        matrix[start : start + len(chunk)] = pilot.units.effect_scale * written
        start += len(chunk)
    is_told = design.loadings[:, chosen].sum(axis=1) > 0

    def scales(variances: Floats, is_final: bool) -> Floats:
        own = smoothed_variances(design, variances, settings) if is_final else variances
        return design.scales(own)[chosen]

    def update(variances: Floats, squares: Floats, edfs: Floats) -> tuple[Floats, float]:
        padded = np.zeros((2, design.size))
        padded[:, chosen] = squares, edfs
        found, gain = fellner_schall(design, variances, *padded)
        return np.where(is_told, found, variances), gain

    return Regressors(matrix, best.expansion.coefficients[chosen], pilot.variances, scales, update)


def _at_rows(pilot: AdditiveFit, likelihood: Likelihood, coefficients: Floats) -> Floats:
    """B·coefficients, in the user's units."""
    layout, cells = likelihood.design.layout, likelihood.design.tables(coefficients)
    found = [layout.read(each, layout.coarse(each), cells) for each in likelihood.rows.total(list)]
    return pilot.units.effect_scale * np.concatenate(found)


def _beside(likelihood: Likelihood, offsets: Floats) -> Likelihood:
    """With each row's offset in the place of the base."""
    start = 0

    def changed(chunk: Chunk) -> Chunk:
        nonlocal start
        rows, start = slice(start, start + len(chunk)), start + len(chunk)
        offset = offsets[rows] + (0 if chunk.offset is None else chunk.offset)
        return replace(chunk, offset=offset)

    rows = likelihood.rows
    assert isinstance(rows, LocalBatches)
    items = [list(map(changed, chunks)) for chunks in rows.items]
    return replace(likelihood, rows=replace(rows, items=items), base=0.0)
