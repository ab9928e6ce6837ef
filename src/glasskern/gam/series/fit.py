"""The fit of one series or of many, with any other columns: from rows to a predictor.

Several series are fitted in two stages. What they do together is one series, of which all rows are
noisy readings. Each then has a state of its own for what is left. If the series are alike and share
their dates, that is their joint posterior.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glasskern.families.base import Family
from glasskern.functions.axes import LevelAxis
from glasskern.gam.fit import AdditiveFit, Settings
from glasskern.gam.series.cells import Cells, Observations
from glasskern.gam.series.clock import Clock, Dates
from glasskern.gam.series.columns import Columns
from glasskern.gam.series.joining import state_terms, with_state_terms
from glasskern.gam.series.netting import net_events
from glasskern.gam.series.pooling import as_one_series
from glasskern.gam.series.readout import Readout
from glasskern.gam.series.rounds import chosen_states
from glasskern.gam.series.solution import Controls, States, solved_states, solved_together
from glasskern.gam.series.structure import Structure
from glasskern.gam.series.timeline import Timeline
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.factor import Factor
from glasskern.model.certificate import Certificate, combined
from glasskern.model.computation import predictor_values
from glasskern.model.heads.base import LINEAR
from glasskern.model.paths import Event
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch
from glasskern.rows.copies import row_hashes
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints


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
    rows, of_dated = _without_copies(given if is_dated.all() else given.rows(is_dated))
    effects, structure, dates, places = clock.read(rows, effects, settings.max_knots)
    smoothing = structure.smoothing(settings, clock.time)
    controls = Controls(settings.tol, settings.max_iter, smoothing, is_robust, progress, n_jobs)
    columns = Columns.of(rows, effects, family, settings, clock, structure, controls)
    factors = (each for each in effects if each.column == clock.series and isinstance(each, Factor))
    axis = next((LevelAxis(each.n_levels) for each in factors), None)
    codes = axis.locate(rows.X[:, clock.series])[0] if axis else np.zeros(len(rows), int)
    seen, cells = Observations.of(rows, family, least, settings.dispersion), Cells.of(codes, places)

    common = _common(seen, cells, columns, dates, structure, controls) if axis else None
    shared = common.at_rows if common else 0.0
    seen = seen.shifted(shared)
    if cells.are_repeated and seen.dispersions is None:
        seen = replace(
            seen, dispersions=seen.shifted(columns.effects if columns else 0).within(cells)
        )
    own = _fitted(seen, cells, columns, dates, structure, controls)
    predictor, of_columns = Predictor(LINEAR, 0.0, (), None, np.zeros(1)), np.zeros(len(rows))
    certificates = [common.certificate] if common else []
    if columns:
        predictor, certificate, of_columns = columns.read(
            shared + own.at_rows, own.dispersion, progress
        )
        certificates.append(certificate)
        if columns.is_shaped:
            own = solved_states(own, seen.shifted(of_columns), controls)

    progress("reading the states")
    timeline = Timeline.of(clock, structure, dates, common if axis else own, len(cells.codes))
    weights = rows.weights * rows.exposures
    of_own = Readout(own, timeline, cells.sums(weights), axis, n_jobs)
    of_common = (
        Readout(common, timeline, common.cells.sums(weights), None, n_jobs) if common else None
    )
    terms, level = state_terms(of_own, of_common)
    predictor = with_state_terms(predictor, level, terms)
    events = net_events(of_common, of_own)

    left_out, of_others = np.zeros((2, len(given)))
    predicted = of_columns + shared + (own.working_means - of_own.missed)[cells.of_rows]
    left_out[is_dated], of_others[is_dated] = predicted[of_dated], of_columns[of_dated]
    if not is_dated.all():
        left_out[~is_dated] = predictor_values(predictor, np.asarray(given.X[~is_dated]))
        of_others[~is_dated] = left_out[~is_dated] - level
    return SeriesFit(
        predictor=predictor,
        certificate=combined([*certificates, own.certificate]),
        dispersion=own.dispersion,
        events=tuple(sorted(events, key=lambda each: each.moment)),
        pilot=columns.pilot if columns else None,
        left_out=left_out,
        one_step=of_own.by_node(of_own.one_step),
        terms=terms,
        level=level,
        of_columns=of_others,
    )


def _without_copies(rows: Batch) -> tuple[Batch, Ints | slice]:
    """With the place that each row then has. The weights keep their sum.

    A state takes a weight for a precision, and a copy makes its reading no more precise.
    """
    if rows.counts.min() >= 1:
        return rows, slice(None)
    places = pd.factorize(row_hashes(rows))[0]
    weights = np.bincount(places, rows.weights * np.minimum(rows.counts, 1))
    weights = weights * (rows.weights.sum() / weights.sum())
    firsts = rows.rows(np.unique(places, return_index=True)[1])
    return replace(firsts, weights=weights, copies=1 / np.bincount(places, rows.counts)), places


def _common(
    seen: Observations,
    cells: Cells,
    columns: Columns | None,
    dates: Dates,
    structure: Structure,
    controls: Controls,
) -> States | None:
    """What the series do together, if anything."""
    together = Cells.of(0 * cells.of_rows, cells.dates[cells.of_rows])
    beside = seen.shifted(columns.effects if columns else 0)
    if not (found := as_one_series(beside, cells, together, structure.year)):
        return None
    as_one, levels = found
    return _fitted(
        replace(as_one, offset=seen.offset + levels), together, columns, dates, structure, controls
    )


def _fitted(
    seen: Observations,
    cells: Cells,
    columns: Columns | None,
    dates: Dates,
    structure: Structure,
    controls: Controls,
) -> States:
    """The columns' regressors move to their optimum beside these states."""
    regressors, seen = (columns.regressors, seen.shifted(columns.held)) if columns else (None, seen)
    states = chosen_states(seen, cells, dates, structure, regressors, controls)
    return solved_together(states, seen, regressors, controls)
