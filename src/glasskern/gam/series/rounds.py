"""The rounds in which the states' variances and events are chosen.

A round is a step of Fisher scoring, as in penalised quasi-likelihood (Breslow and Clayton, 1993).
"""

import numpy as np

from glasskern.gam.series import kalman
from glasskern.gam.series.cells import Cells, Observations
from glasskern.gam.series.clock import Dates
from glasskern.gam.series.pooling import pooled_prior, pooled_scales
from glasskern.gam.series.regressors import Regressors
from glasskern.gam.series.solution import LONGEST_STEP, Controls, States
from glasskern.gam.series.states import Series, Working
from glasskern.gam.series.structure import Structure
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats

# Each round admits the clearest events that are left.
_MOST_ROUNDS = 12
# Products that the regressors' fits may take together, beyond the first and the last.
_REGRESSION_WORK = 4e9
# A working model whose η moves less, in root mean square deviations of the noise, has settled.
_SETTLED = 0.1
# On a link's scale, a larger mean squared change than these is mostly noise, and no reason to
# expect a larger season or slope. Rare counts would else be followed one by one.
MOST_OF_LOGS, _MOST_OF_COUNTS = 0.2, 0.05
# The first rounds of counts or shares still see their rough start.
_SETTLING_ROUNDS = 3


def chosen_states(
    seen: Observations,
    cells: Cells,
    dates: Dates,
    structure: Structure,
    regressors: Regressors | None,
    controls: Controls,
) -> States:
    """With the variances and events of each series. The regressors are fitted along with them."""
    search = _Search(seen, cells, dates, structure, regressors, controls)
    n_fits = 1 + _REGRESSION_WORK / regressors.work(structure.size) if regressors else 0
    # What the regressors will explain is no event.
    first_events = int(bool(regressors)) if seen.is_linear else _SETTLING_ROUNDS
    for number in range(1, _MOST_ROUNDS + 1):
        controls.progress(f"states: round {number}")
        if number == 1 or (number == _SETTLING_ROUNDS and not seen.is_linear):
            search.pool()
        search.revise(first_events < number < _MOST_ROUNDS)
        search.is_open |= number <= first_events
        is_last = number == _MOST_ROUNDS or not search.is_open.any()
        if is_last:
            for each in search.series:
                each.logs = each.logs - np.log(controls.smoothing)
        if is_last or number <= n_fits:
            search.fit_regressors()
        if is_last:
            break
        if not seen.is_linear:
            search.step()
    kinds = search.is_known, seen.family.is_quadratic
    return States(cells, search.series, search.dispersions, *kinds, search.finish())


class _Search:
    """The states' sum at each cell is `fitted`, and the working model is the one about that.

    A series `is_open` while its events or its working model still change.
    """

    def __init__(
        self,
        seen: Observations,
        cells: Cells,
        dates: Dates,
        structure: Structure,
        regressors: Regressors | None,
        controls: Controls,
    ) -> None:
        self.seen, self.cells, self.regressors, self.controls = seen, cells, regressors, controls
        self.is_known, self.prior = seen.dispersions is not None, structure.prior
        self.is_open = np.ones(len(cells.codes), bool)
        self.is_moving = self.is_open & (not seen.is_linear)
        self.effects = regressors.effects() if regressors else np.zeros((len(seen.y), 1))
        # Counts start from their series' mean. Any pattern in a start would confirm itself.
        groups = np.arange(len(cells.series)) if seen.is_linear else cells.series
        self.fitted = seen.shifted(self.effects[:, 0]).effects_of(groups[cells.of_rows])[groups]
        self.working, self.responses, self.precisions = seen.working(cells, self._linear)
        self.series = started(structure, cells, dates, seen, self.working, _most_scale(seen))
        self._hand_out()

    @property
    def dispersions(self) -> Floats:
        """Each series'."""
        if self.seen.dispersions is not None:
            found = np.empty(len(self.series))
            found[self.cells.series_of_rows] = self.seen.dispersions
            return found
        excess = np.array([each.dispersion for each in self.series])
        return excess if self.seen.family.has_overdispersion else self.seen.least + excess

    def pool(self) -> None:
        self.prior = pooled_prior(self.series, self.columns, self.controls.n_jobs)

    def revise(self, seeks_events: bool) -> None:
        def has_new_events(k: int) -> bool:
            series, columns = self.series[k], self.columns[k]
            series.choose_variances(self.prior, columns)
            kinds = self.seen.is_linear, self.controls.is_robust
            return seeks_events and series.find_events(columns[:, 0], *kinds)

        chosen = np.flatnonzero(self.is_open | self.is_moving).tolist()
        self.is_open[chosen] = list(map_in_order(has_new_events, chosen, self.controls.n_jobs))
        self.is_open |= self.is_moving

    def fit_regressors(self) -> None:
        if self.regressors:
            models = [each.model() for each in self.series]
            centres = np.array([each.centre for each in self.series])[self.cells.series_of_rows]
            rows = self.responses - centres, self.precisions, self.is_known
            self.regressors.fit(
                self.regressors.gram(self.cells, models, *rows, self.controls.n_jobs)
            )
            self.effects = self.regressors.effects()
            self._hand_out()

    def finish(self) -> Floats:
        """The working model's optimum, from which Newton's method starts."""

        def smoothed(k: int) -> Floats:
            series, y = self.series[k], self.columns[k][:, 0]
            noise = series.working.known + series.noise * (not self.is_known)
            return y - noise * kalman.solved(series.model(), y - series.centre)

        if self.seen.family.is_quadratic:  # One step solves it from anywhere.
            return self.fitted
        found = np.concatenate(self.controls.each(smoothed, len(self.series)))
        return found if self.seen.is_linear else np.minimum(found, self.fitted + LONGEST_STEP)

    def step(self) -> None:
        """To the working model about each date's prediction from all the others.

        About its own fit, a large count would weigh more than a small one. The disturbances would
        then take over the noise, and the level would sink to the zeros.
        """

        def left_out(k: int) -> Floats:
            series, y = self.series[k], self.columns[k][:, 0]
            scores = series.scores(y)
            return np.asarray(y - scores.events[0] / scores.precisions[0])

        steps = np.concatenate(self.controls.each(left_out, len(self.series))) - self.fitted
        self.fitted = self.fitted + np.clip(steps, -LONGEST_STEP, LONGEST_STEP)
        noise = self.working.known + np.concatenate([each.noise for each in self.series])
        moves = np.bincount(self.cells.series, steps**2 / noise) / np.bincount(self.cells.series)
        self.is_moving = moves > _SETTLED**2
        self.working, self.responses, self.precisions = self.seen.working(self.cells, self._linear)
        self._hand_out()

    @property
    def _linear(self) -> Floats:
        return np.asarray(self.seen.offset + self.effects[:, 0] + self.fitted[self.cells.of_rows])

    def _hand_out(self) -> None:
        """Give each series its working model, and the `columns` to choose its variances on."""
        columns = np.zeros((len(self.fitted), 1))
        if self.regressors:
            columns = self.cells.means(self.precisions) @ self.effects
        columns[:, 0] = self.working.y - columns[:, 0]
        self.columns = [columns[span] for span in self.cells.spans]
        for each, span in zip(self.series, self.cells.spans, strict=True):
            each.working = self.working.of(span)


def _most_scale(seen: Observations) -> float:
    if seen.family.link == "identity":
        return np.inf
    return MOST_OF_LOGS if seen.is_linear else _MOST_OF_COUNTS


def started(
    structure: Structure,
    cells: Cells,
    dates: Dates,
    seen: Observations,
    working: Working,
    most: float,
) -> list[Series]:
    """At the prior's medians."""
    own, sizes = list(map(working.of, cells.spans)), seen.sizes(cells)
    places = (cells.dates[span] for span in cells.spans)
    return [
        Series.of(structure, dates.rows[at], dates.steps[at], each, scale, most)
        for at, each, scale in zip(
            places, own, pooled_scales(own, sizes, seen.is_linear), strict=True
        )
    ]
