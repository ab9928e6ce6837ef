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
from glasskern.gam.series.structure import Structure
from glasskern.gam.smoothing.dispersion import Dispersion
from glasskern.gam.smoothing.reml import Smoothing, fellner_schall
from glasskern.gam.solver.block import DenseBlock, strongest
from glasskern.gam.solver.likelihood import Likelihood
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.base import MainEffect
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


@dataclass(frozen=True)
class Columns:
    """`is_free` marks the coefficients that the states leave, and `chosen` those of `regressors`.

    `held` is what the other free ones add to each row's η.
    """

    pilot: AdditiveFit
    settings: Settings
    is_free: Flags
    chosen: Ints
    regressors: Regressors | None
    held: Floats

    @classmethod
    def of(
        cls,
        rows: Batch,
        effects: Sequence[MainEffect],
        family: Family,
        settings: Settings,
        clock: Clock,
        structure: Structure,
        progress: Progress,
        n_jobs: int | None,
    ) -> "Columns":
        rough = replace(settings, inference=False)
        pilot = fit_additive(LocalBatches.of(rows, n_jobs), effects, family, rough, progress)
        (best,) = pilot.solutions
        design, likelihood = best.design, best.expansion.likelihood
        is_free, is_constant = _roles(design, clock, structure)
        strengths = _HIDDEN_STRENGTH * best.strengths(best.expansion.diagonal)
        is_open = is_free & ~is_constant & ~design.is_random
        size = np.roots([1, 4 * structure.size, -_WORK / len(rows)]).max()
        plain = best.parametric & is_open
        most = int(np.clip(size, _FEWEST, _MOST))
        plain &= np.cumsum(plain) <= most
        chosen = strongest(strengths * is_open, most - int(plain.sum()), plain)[1:]
        rest = best.expansion.coefficients * is_free
        rest[chosen] = 0
        regressors = _regressors(pilot, chosen, settings) if len(chosen) else None
        return cls(pilot, settings, is_free, chosen, regressors, _at_rows(pilot, likelihood, rest))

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
        offsets = (of_states - units.shift) / units.effect_scale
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
        """The regressors' Hessian, which allows for the states' errors. The intercept has none."""
        chosen, diagonal = np.r_[0, self.chosen], best.expansion.diagonal.copy()
        hessian = np.diag(diagonal[chosen])
        if self.regressors:
            hessian[1:, 1:] = best.dispersion * self.regressors.hessian
        diagonal *= best.dispersion / self.pilot.solutions[0].dispersion
        diagonal[chosen] = hessian.diagonal()
        return DenseBlock(
            chosen, hessian, diagonal, best.expansion.coefficients, best.design.may_overlap
        )


def _roles(design: Design, clock: Clock, structure: Structure) -> tuple[Flags, Flags]:
    """Which coefficients the states leave free, and which are constant within every series.

    Only the pilot can tell the latter from the series' own levels, which it shrinks.
    """
    is_free, is_constant = np.ones(design.size, bool), np.zeros(design.size, bool)
    taken = {(): None, (clock.time,): None, (clock.series,): None}
    of_seasons = {
        (s.feature,): None if s.is_whole or s.came_once else len(s.harmonics)
        for s in structure.seasons
    }
    counts: dict[tuple[int | None, ...], int | None] = {**taken, **of_seasons}
    for term, block in zip(design.terms, design.coefficient_slices, strict=True):
        columns = tuple(margin.effect.column for margin in term.margins)
        is_constant[block] = clock.constants.issuperset(columns)
        if columns in counts:
            is_free[block][: counts[columns]] = False
    return is_free, is_constant


def _regressors(pilot: AdditiveFit, chosen: Ints, settings: Settings) -> Regressors:
    (best,) = pilot.solutions
    design, columns = best.design, best.design.columns(chosen)
    chunks = best.expansion.likelihood.rows.total(list)
    matrix, start = np.empty((sum(map(len, chunks)), len(chosen))), 0
    for chunk in chunks:
        matrix[start : start + len(chunk)] = (
            pilot.units.effect_scale * columns.at(chunk.positions).T
        )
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

    assert isinstance(rows := likelihood.rows, LocalBatches)
    items = [list(map(changed, chunks)) for chunks in rows.items]
    return replace(likelihood, rows=replace(rows, items=items), base=0.0)
