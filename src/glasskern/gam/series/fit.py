"""The fit of one series or of many, with any other columns: from rows to a predictor.

Several series are fitted in two stages. What they do together is one series, of which all rows are
noisy readings. Each then has a state of its own for what is left. If the series are alike and share
their dates, that is their joint posterior.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glasskern.families.base import Family
from glasskern.functions.axes import LevelAxis
from glasskern.gam.fit import AdditiveFit, Settings
from glasskern.gam.series.cells import Cells, Observations
from glasskern.gam.series.clock import Clock
from glasskern.gam.series.columns import Columns
from glasskern.gam.series.pooling import as_one_series
from glasskern.gam.series.readout import (
    Layout,
    Readout,
    counted_once,
    margin_of,
    read_states,
    with_states,
)
from glasskern.gam.series.rounds import chosen_states
from glasskern.gam.series.solution import Controls, solved_states, solved_together
from glasskern.gam.series.structure import Structure
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.cycle import LoneCycle
from glasskern.gam.terms.factor import Factor, SeriesFactor
from glasskern.model.certificate import Certificate, combined
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import LINEAR
from glasskern.model.paths import Event
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile, TermUncertainty, key_of
from glasskern.rows.batches import Batch
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# A robust pilot sees y within so many times the range of its middle four fifths.
_PILOT_REACH = 2


@dataclass(frozen=True)
class SeriesFit:
    """`dispersion` is that of the typical series, and `pilot` is None without other terms.

    `left_out` is each row's η as its series' earlier dates predict it, and `one_step` has the
    variance of that for each node of the series. The states' own `terms` lie about a `level`, and
    the others add `of_columns` to each row.
    """

    predictor: Predictor
    certificate: Certificate
    dispersion: float
    events: tuple[Event, ...]
    pilot: AdditiveFit | None
    left_out: Floats
    one_step: Floats
    terms: list[Term]
    level: float
    of_columns: Floats


def fit_series(
    given: Batch,
    effects: Sequence[MainEffect],
    family: Family,
    settings: Settings,
    clock: Clock,
    progress: Progress,
    *,
    least: float = 0.0,
    is_robust: bool = False,
    n_jobs: int | None = None,
) -> SeriesFit:
    """The dispersion is at `least` so much. A row without a date takes no part."""
    is_dated = ~np.isnan(given.X[:, clock.time])
    rows = given if is_dated.all() else given.rows(is_dated)
    effects, structure, dates, places = clock.read(rows, effects, settings.max_knots)
    seen = Observations.of(rows, family, least, settings.dispersion)
    smoothing = structure.smoothing(settings, clock.time)
    controls = Controls(settings.tol, settings.max_iter, smoothing, is_robust, progress, n_jobs)
    columns, hidden = _columns(rows, effects, family, settings, clock, structure, controls)
    regressors, held = (columns.regressors, columns.held) if columns else (None, 0.0)
    axis = _series_axis(effects, clock)
    codes = axis.locate(rows.X[:, clock.series])[0] if axis else np.zeros(len(rows), int)
    cells, weights = Cells.of(codes, places), rows.weights * rows.exposures

    def of_columns() -> Floats:
        return columns.effects if columns else np.zeros(len(rows))

    readouts, certificates, common, shared = list[Readout](), [], None, np.zeros(len(rows))
    together = Cells.of(0 * codes, places) if axis else cells
    if axis and (
        found := as_one_series(seen.shifted(of_columns()), cells, together, structure.year)
    ):
        as_one = replace(found[0], offset=seen.offset + held + found[1])
        common = chosen_states(as_one, together, dates, structure, regressors, controls)
        common = solved_together(common, as_one, regressors, controls)
        seen, shared = seen.shifted(common.at_rows), common.at_rows
    if cells.are_repeated and seen.dispersions is None:
        seen = replace(seen, dispersions=seen.shifted(of_columns()).within(cells))
    states = chosen_states(seen.shifted(held), cells, dates, structure, regressors, controls)
    states = solved_together(states, seen.shifted(held), regressors, controls)
    predictor, of_others = Predictor(LINEAR, 0.0, (), None, np.zeros(1)), np.zeros(len(rows))
    if columns:
        of_states = shared + states.at_rows + hidden
        predictor, certificate, of_others = columns.read(of_states, states.dispersion, progress)
        certificates.append(certificate)
        if columns.is_shaped:
            states = solved_states(states, seen.shifted(of_others), controls)

    progress("reading the states")
    layout = Layout.of(clock, structure, dates, common if axis else states, len(cells.codes))
    for each, own_axis in [(common, None), (states, axis)] if common else [(states, axis)]:
        readouts.append(
            read_states(each, dates, layout, each.cells.sums(weights), own_axis, n_jobs)
        )
        certificates.append(each.certificate)
    own = readouts[-1]
    if common:
        readouts[0].terms[0], own.terms[0] = counted_once(readouts[0].terms[0], own.terms[0])
    sizes = np.bincount(cells.series_of_rows, weights)
    mean = float(np.average(own.levels, weights=sizes))
    terms = [term for each in readouts for term in each.terms]
    if axis and clock.series is not None:
        terms.append(
            _series_term(clock.series, axis, cells, own.levels - mean, own.level_errors, sizes)
        )
        mean += readouts[0].levels.item() if common else 0
        terms += [] if common else list(map(margin_of, own.terms))
    predictor = with_states(predictor, mean, terms)

    left_out, of_rows = np.zeros((2, len(given)))
    of_rows[is_dated] = of_others
    left_out[is_dated] = of_others + shared + (states.working_means - own.missed)[cells.of_rows]
    if not is_dated.all():
        left_out[~is_dated] = predictor_values(predictor, np.asarray(given.X[~is_dated]))
        of_rows[~is_dated] = left_out[~is_dated] - mean
    one_step = np.zeros(axis.size if axis else 1)
    one_step[cells.codes] = own.one_step
    events = sorted((e for each in readouts for e in each.events), key=lambda each: each.moment)
    pilot = columns.pilot if columns else None
    return SeriesFit(
        predictor,
        combined(certificates),
        states.dispersion,
        tuple(events),
        pilot,
        left_out,
        one_step,
        terms,
        mean,
        of_rows,
    )


def _series_axis(effects: Sequence[MainEffect], clock: Clock) -> LevelAxis | None:
    found = (each for each in effects if each.column == clock.series and isinstance(each, Factor))
    return next((LevelAxis(each.n_levels) for each in found), None)


def _columns(
    rows: Batch,
    effects: Sequence[MainEffect],
    family: Family,
    settings: Settings,
    clock: Clock,
    structure: Structure,
    controls: Controls,
) -> tuple[Columns | None, Floats | float]:
    """None if the states are the whole model. Also return what the pilot was not shown of y."""
    dated = frozenset({clock.time, *(each.feature for each in structure.seasons)})
    once = {each.feature for each in structure.seasons if each.came_once}
    whole = {clock.time, clock.series, *once, *(s.feature for s in structure.seasons if s.is_whole)}
    interactions = settings.interactions
    if not isinstance(interactions, str | int):  # The states bring these themselves.
        own = {key_of((j, clock.series)) for j in dated if clock.series is not None}
        interactions = [p for p in interactions if key_of(effects[k].column for k in p) not in own]
    may_pair = len(structure.seasons) - len(once) > 1 or not isinstance(interactions, str | int)
    if whole.issuperset(each.column for each in effects) and not (interactions and may_pair):
        return None, 0.0
    effects = [_in_pilot(each, clock, dated, once) for each in effects]
    hidden: Floats | float = 0.0
    if controls.is_robust:
        rates = rows.y / rows.exposures
        low, high = np.quantile(rates, [0.1, 0.9])
        reach = _PILOT_REACH * (high - low) or np.inf
        held = np.clip(rates, low - reach, high + reach)
        rows, hidden = replace(rows, y=held * rows.exposures), held - rates
    asked = replace(settings, interactions=interactions), clock, structure
    return Columns.of(rows, effects, family, *asked, controls.progress, controls.n_jobs), hidden


def _in_pilot(
    effect: MainEffect, clock: Clock, dated: frozenset[int], once: set[int]
) -> MainEffect:
    """The series pair with no date, and a cycle that came `once` pairs with nothing by itself."""
    if effect.column == clock.series and isinstance(effect, Factor):
        return SeriesFactor(effect.column, n_levels=effect.n_levels, dated=dated)
    return LoneCycle(**vars(effect)) if effect.column in once else effect


def _series_term(
    j: int, axis: LevelAxis, cells: Cells, levels: Floats, errors: Floats, sizes: Floats
) -> Term:
    """The errors of the series' mean levels count in their trends'."""
    tables = np.zeros((3, axis.size))
    tables[:, cells.codes] = levels, sizes, errors
    importance = float(np.sqrt(np.average(levels**2, weights=sizes)))
    known = TermUncertainty((), np.zeros(axis.size))
    profile = TermProfile((axis,), tables[1], importance, len(levels) - 1.0, (), tables[2], known)
    return Term((j,), axis.function(tables[0]), profile)
