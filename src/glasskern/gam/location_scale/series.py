"""A location-scale model of series: the centre has states, and the spread is that of one step.

Further ahead, the states' own variance widens the intervals.
"""

from collections.abc import Sequence

import numpy as np

from glasskern.families.base import Fitted
from glasskern.families.gaussian import Gaussian
from glasskern.families.location_scale import LocationScale
from glasskern.functions.grids import function_on
from glasskern.gam.fit import Settings
from glasskern.gam.series.clock import Clock
from glasskern.gam.series.fit import SeriesFit, fit_series
from glasskern.gam.terms.base import MainEffect
from glasskern.model.heads.base import CENTRE
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import replace


def centre_in_time(
    rows: Batch,
    effects: Sequence[MainEffect],
    family: LocationScale,
    settings: Settings,
    clock: Clock,
    progress: Progress,
) -> tuple[Fitted, SeriesFit]:
    """Its values at the rows are their predictions from earlier dates, as those of new rows are."""
    working, glm = family.working(0, rows, ())
    is_robust = bool(family.most_spreads)
    glm = Gaussian() if is_robust else glm
    fit = fit_series(working, effects, glm, settings, clock, progress, is_robust=is_robust)
    predictor = replace(fit.predictor, name=CENTRE)
    pairs = fit.pilot.interactions if fit.pilot else []
    centre = Fitted(glm, working.y, predictor, fit.certificate, pairs, fit.left_out, fit.left_out)
    return centre, fit


def forecast_variances(fit: SeriesFit, unit: float) -> list[Term]:
    """(τ/unit)²: 0 up to a series' last date, and then its trend's variance beyond one step's.

    The spread is that of each series' own step, so what several have in common counts in full.
    """
    trends, terms = [term for term in fit.predictor.terms if term.paths], []
    for term in trends:
        assert term.paths
        assert term.uncertainty
        variances = term.uncertainty.independent.reshape(term.axes[0].size, -1) ** 2
        steps = term.paths.steps_after(term.axes[0].points[:, None], np.arange(variances.shape[1]))
        added = (steps > 0) * (variances - (fit.one_step if term is trends[-1] else 0))
        table = np.maximum.accumulate(np.maximum(added, 0)) / unit**2
        table[-1] = 0  # A missing date is no forecast.
        terms.append(Term(term.features, function_on(term.axes, table.reshape(term.weights.shape))))
    return terms
