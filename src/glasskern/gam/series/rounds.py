"""The fit of the states: rounds that choose variances and events, and then the convex problem.

A round is a step of Fisher scoring, as in penalised quasi-likelihood (Breslow and Clayton, 1993).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from glasskern.gam.series import kalman
from glasskern.gam.series.cells import Cells, Observations
from glasskern.gam.series.pooling import pooled_prior, pooled_scales
from glasskern.gam.series.regressors import Regressors
from glasskern.gam.series.states import Series, Working
from glasskern.gam.series.structure import Structure
from glasskern.model.certificate import Certificate, certify
from glasskern.runtime.progress import Progress
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats

Result = TypeVar("Result")

# Each round admits the clearest events that are left.
_MOST_ROUNDS = 10
# Products that the regressors' fits may take together, beyond the two that every table gets.
_REGRESSION_WORK = 6e9
# On the link's scale. A Newton step from a tiny mean would overshoot by far more.
_LONGEST_STEP = 2.0
# A working model whose η moves less, in root mean square deviations of the noise, has settled.
_SETTLED = 0.1


class Dates(NamedTuple):
    """The table's distinct ones: their `moments`, their `steps`, and their `rows` in the state."""

    moments: Floats
    steps: Floats
    rows: Floats


class Controls(NamedTuple):
    """`smoothing` divides each variance component. If it `is_robust`, outliers may be many."""

    tol: float
    max_iter: int
    smoothing: Floats
    is_robust: bool
    progress: Progress
    n_jobs: int | None


@dataclass(frozen=True)
class States:
    """The `series` with their variances and events, and each one's dispersion.

    Once solved, the cells have the values `fitted`, which are K·u for their prior covariance K, and
    the working model is the one at the optimum. K holds the events, and any noise of a date's own.
    """

    cells: Cells
    series: Sequence[Series]
    dispersions: Floats
    has_date_noise: bool
    fitted: Floats
    u: Floats | None = None
    certificate: Certificate | None = None

    @property
    def at_rows(self) -> Floats:
        return self.fitted[self.cells.of_rows]

    def own_variances(self, k: int) -> Floats:
        """Those of the effects that each date of a series has for itself."""
        each = self.series[k]
        return each.spikes + self.has_date_noise * each.noise


def chosen_states(
    seen: Observations,
    cells: Cells,
    dates: Dates,
    structure: Structure,
    regressors: Regressors | None,
    controls: Controls,
) -> States:
    """With the variances and events of each series. The regressors are fitted along with them."""
    effects = regressors.effects() if regressors else np.zeros((len(seen.y), 1))
    fitted = seen.shifted(effects[:, 0]).effects_of(cells.of_rows)
    linear = seen.offset + effects[:, 0] + fitted[cells.of_rows]
    working, responses, precisions = seen.working(cells, linear)
    series = started(structure, cells, dates, working._replace(y=fitted))
    is_known, is_open = seen.dispersions is not None, np.ones(len(series), bool)
    n_fits = 2 + _REGRESSION_WORK / regressors.matrix.size / regressors.matrix.shape[1] if regressors else 0

    def columns_at_cells() -> Floats:
        columns = np.zeros((len(fitted), 1)) if regressors is None else cells.means(precisions) @ effects
        columns[:, 0] = working.y - columns[:, 0]
        return columns

    def revised(k: int) -> bool:
        """Return whether its events changed."""
        if not is_open[k]:
            return False
        if is_last:
            series[k].choose_variances(prior, columns[cells.spans[k]])
            return False
        series[k].choose_variances(prior, columns[cells.spans[k]])
        if regressors and regressors.root is None:  # What they explain is no event.
            return True
        return series[k].find_events(columns[cells.spans[k], 0], seen.is_linear, controls.is_robust)

    for number in range(_MOST_ROUNDS):
        controls.progress(f"states: round {number + 1}")
        for each, span in zip(series, cells.spans, strict=True):
            each.working = Working(*(values[span] for values in working))
        columns, is_last = columns_at_cells(), number == _MOST_ROUNDS - 1
        if number == 0 or (number == 2 and not seen.is_linear):
            prior = pooled_prior(series, [columns[span] for span in cells.spans], controls.n_jobs)
        is_open = np.array(_each(revised, len(series), controls))
        is_done = is_last or (seen.is_linear and not is_open.any())
        if regressors and (is_done or number < n_fits - 1):
            regressors.fit(cells, series, responses, precisions, is_known, controls.n_jobs)
            effects = regressors.effects()
        if is_done:
            break
        if not seen.is_linear:
            y = columns_at_cells()[:, 0]
            fitted = np.concatenate(_each(lambda k: _smoothed(series[k], y[cells.spans[k]], is_known), len(series), controls))
            steps = seen.offset + effects[:, 0] + fitted[cells.of_rows] - linear
            linear = linear + np.clip(steps, -_LONGEST_STEP, _LONGEST_STEP)
            working, responses, precisions = seen.working(cells, linear)
            moves = np.bincount(cells.series_of_rows, precisions * steps**2) / np.bincount(cells.series_of_rows)
            is_open |= moves > _SETTLED**2 * np.maximum(_dispersions(seen, cells, series), 1 if seen.least else 0)
            if not is_open.any() and number > 1:
                break
    for each in series:
        each.logs = each.logs - np.log(controls.smoothing)
    if seen.is_linear:
        y = columns_at_cells()[:, 0]
        fitted = np.concatenate(_each(lambda k: _smoothed(series[k], y[cells.spans[k]], is_known), len(series), controls))
    return States(cells, series, _dispersions(seen, cells, series), is_known, fitted)


def started(structure: Structure, cells: Cells, dates: Dates, working: Working) -> list[Series]:
    """At the prior's medians."""
    own = [Working(*(values[span] for values in working)) for span in cells.spans]
    return [
        Series.of(structure, dates.rows[cells.dates[span]], dates.steps[cells.dates[span]], each, scale)
        for span, each, scale in zip(cells.spans, own, pooled_scales(own), strict=True)
    ]


def _each(work: Callable[[int], Result], count: int, controls: Controls) -> list[Result]:
    return list(map_in_order(work, range(count), controls.n_jobs))


def _smoothed(series: Series, y: Floats, has_date_noise: bool) -> Floats:
    model = series.model()
    u = kalman.solved(model, y - series.centre)
    return y - (model.noise - series.spikes - has_date_noise * series.noise) * u


def _dispersions(seen: Observations, cells: Cells, series: Sequence[Series]) -> Floats:
    if seen.dispersions is not None:
        found = np.empty(len(series))
        found[cells.series_of_rows] = seen.dispersions
        return found
    excess = np.array([each.dispersion for each in series])
    return excess if seen.family.has_overdispersion else seen.least + excess


def solved_states(states: States, seen: Observations, controls: Controls) -> States:
    """Minimise Σ w·loss/φ + ½·uᵀKu by Newton's method, with one pass of the smoother for a step.

    For the cells' scores s, and g = u − s, the optimality gap is at most ½·gᵀKg. For least squares
    it is also at most ½·Σ g²/W, which rounding spoils less.
    """
    cells, series, count = states.cells, states.series, len(states.series)
    dispersions = states.dispersions[cells.series_of_rows]
    centres = np.array([each.centre for each in series])[cells.series]

    def expansion(fitted: Floats) -> tuple[float, Floats, Floats]:
        loss, scores, curvatures = seen.losses(seen.offset + fitted[cells.of_rows], dispersions)
        return loss, cells.sums(scores), cells.sums(curvatures)

    def model(k: int) -> kalman.Model:
        noise = 1 / curvatures[cells.spans[k]] + states.own_variances(k)
        return series[k].model()._replace(noise=noise)

    def times_prior(values: Floats) -> Floats:
        def of_series(k: int) -> Floats:
            own = values[cells.spans[k]]
            found = np.einsum("ij,ij->i", kalman.states_of(model(k), own), series[k].rows)
            return np.asarray(found + states.own_variances(k) * own)

        return np.concatenate(_each(of_series, count, controls))

    fitted, u, objective = states.fitted, None, np.inf
    _, scores, curvatures = expansion(fitted)
    for iteration in range(1, controls.max_iter + 1):
        y = fitted - centres + scores / curvatures
        next_u = np.concatenate(_each(lambda k: kalman.solved(model(k), y[cells.spans[k]]), count, controls))
        next_fitted, last = centres + y - next_u / curvatures, objective
        for _ in range(30):
            loss, scores, curvatures = expansion(next_fitted)
            objective = loss + next_u @ (next_fitted - centres) / 2
            if u is None or objective <= last * (1 + 1e-10):
                break
            next_fitted, next_u = (next_fitted + fitted) / 2, (next_u + u) / 2
        fitted, u = next_fitted, next_u
        gradient = u - scores
        gap = gradient @ (gradient / curvatures if seen.family.is_quadratic else times_prior(gradient)) / 2
        certificate = certify(objective, abs(gap), controls.tol, iteration, least_scale=1.0)
        controls.progress(f"solving the states: gap {gap:.1e}")
        if certificate.converged or objective >= last:
            break
    for k, each in enumerate(series):
        each.final_noise = model(k).noise
    return replace(states, fitted=fitted, u=u, certificate=certificate)
