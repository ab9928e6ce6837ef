"""The additive fit, from arrays to a sum of terms and its certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.additive.design import Chunk, Design
from glasskern.additive.evidence import choose_smoothing, smoothed
from glasskern.additive.knots import choose_knots
from glasskern.additive.newton import Curvature, Iterate, State, solve
from glasskern.additive.passes import Likelihood
from glasskern.additive.priors import INTERCEPT_PRIOR, column_parts, column_prior
from glasskern.additive.rows import RawPart, Table
from glasskern.additive.units import Units, choose_units
from glasskern.core.certificate import Certificate
from glasskern.core.losses import Loss
from glasskern.core.progress import Progress, silent
from glasskern.core.records import Score, TermProfile
from glasskern.functions.axes import Axis, LevelAxis, NumberAxis
from glasskern.functions.sums import Term, TermSum
from glasskern.runtime.values import Floats


@dataclass(frozen=True)
class Input:
    """A column of the encoded table that gets a term. It holds numbers unless it has levels."""

    column: int
    n_levels: int | None = None
    special: tuple[float, ...] = ()


@dataclass(frozen=True)
class Settings:
    smoothing: float = 1.0
    max_knots: int = 64
    frequency_weights: bool = False
    tol: float = 1e-8
    max_iter: int = 200


@dataclass(frozen=True)
class AdditiveFit:
    """`dispersion` is in the target's units; `state` is the final problem, in the solver's."""

    score: Score
    certificate: Certificate
    dispersion: float
    state: State


def fit_additive(
    table: Table,
    inputs: Sequence[Input],
    loss: Loss,
    settings: Settings,
    progress: Progress = silent,
) -> AdditiveFit:
    """Choose knots and smoothing, then minimise Σ w·loss / dispersion + ½·cᵀΣ⁻¹c."""
    progress("placing knots")
    units = choose_units(table, loss, settings.frequency_weights)
    axes, places = _choose_axes(table, inputs, settings.max_knots)
    design = Design([each.column for each in inputs], axes)
    likelihood = Likelihood(table.map(partial(_place, design, units)), design, loss, units.base)
    grams = likelihood.term_grams()
    state = choose_smoothing(_start(likelihood, grams, places), units.n_rows, progress)
    state = smoothed(state, settings.smoothing)
    best, certificate = solve(state, settings.tol, settings.max_iter, progress)
    dispersion = state.dispersion * units.scale**2
    state = replace(state, point=best.point)
    return AdditiveFit(_score(design, best, grams, units), certificate, dispersion, state)


def _choose_axes(
    table: Table, inputs: Sequence[Input], max_knots: int
) -> tuple[list[Axis], list[Floats | None]]:
    numbers = [each for each in inputs if each.n_levels is None]
    codes = [np.array(each.special, float) for each in numbers]
    summaries = iter(table.value_weights([each.column for each in numbers], codes))
    axes: list[Axis] = []
    places: list[Floats | None] = []
    for each in inputs:
        if each.n_levels is None:
            knots = choose_knots(next(summaries), max_knots)
            axes.append(NumberAxis(knots.values, np.array(each.special, float)))
            places.append(knots.places)
        else:
            axes.append(LevelAxis(each.n_levels))
            places.append(None)
    return axes, places


def _place(design: Design, units: Units, part: RawPart) -> list[Chunk]:
    return design.place(units.convert(part))


def _start(likelihood: Likelihood, grams: list[Floats], places: list[Floats | None]) -> State:
    """Start from the intercept alone: from a score of zero, a rare class is smoothed away."""
    priors = [INTERCEPT_PRIOR]
    for gram, t in zip(grams, places, strict=True):
        parts = column_parts(gram, len(gram) - 1 if t is None else len(t), t)
        priors.append(column_prior(parts, gram))
    thetas = [np.ones(1), *(np.full(len(prior.kinds), 0.1 / len(grams)) for prior in priors[1:])]
    zero = np.zeros(likelihood.design.size)
    curvature = Curvature(likelihood.hessian(zero), zero)
    return State(likelihood, priors, thetas, 1.0, curvature, likelihood.at(zero))


def _score(design: Design, best: Iterate, grams: list[Floats], units: Units) -> Score:
    coefficients = best.point.coefficients * units.scale
    freedoms = best.posterior.degrees_of_freedom
    terms, profiles = [], []
    for j, (axis, gram) in enumerate(zip(design.axes, grams, strict=True)):
        effects = coefficients[design.blocks[j + 1]]
        terms.append(Term((design.columns[j],), axis.function(effects)))
        importance = float(np.sqrt(max(effects @ gram @ effects, 0) / gram.sum()))
        weights = gram.sum(axis=0) / units.weight
        profiles.append(TermProfile((axis,), weights, importance, float(freedoms[j + 1])))
    intercept = float(units.centre + units.base + coefficients[0])
    return Score(TermSum(intercept, tuple(terms)), tuple(profiles))
