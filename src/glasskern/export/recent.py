"""A model of many series without its oldest dates, so that a page or a workbook can hold it."""

from typing import NamedTuple, cast

import numpy as np

from glasskern.export.lowering import TooLargeError
from glasskern.functions.axes import Axis, NumberAxis
from glasskern.functions.grids import Grid
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats, replace
from glasskern.tables.cells import label
from glasskern.tables.dates import as_moments

# So many take 4 MB of a page, and under a minute to write as a workbook.
MOST_CELLS = 300_000


class Recent(NamedTuple):
    """If any dates were cut, the `record` holds only from the moment `first` on."""

    record: PredictionRecord
    first: float | None = None

    @classmethod
    def of(cls, record: PredictionRecord) -> "Recent":
        """It keeps at least the last date of training, and all the future."""
        keys, features = record.state_keys, record.features
        terms = (term for each in record.predictors for term in each.terms if term.key in keys)
        grids = [(t, t.function) for t in terms if isinstance(t.function, Grid)]
        if (n_cells := sum(grid.effects.size for _, grid in grids)) <= MOST_CELLS:
            return cls(record)
        assert record.timeline
        dated = {t: grid for t, grid in grids if features[t.features[0]].kind == "date"}
        # A table keeps the knot at or before the first date, so a later knot frees one line.
        frees = np.sort(np.concatenate([[], *(_knots(g.axes)[1:] for g in dated.values())]))
        frees = frees[frees <= record.timeline.last_dates.max()]
        line = grids[0][1].effects.shape[1]
        if (fewest := n_cells - line * len(frees)) > MOST_CELLS:
            raise TooLargeError(fewest, MOST_CELLS, "cells for the future of its series")
        first = float(frees[(n_cells - MOST_CELLS - 1) // line])
        if first + 1 in frees:  # The last second of a month would be an odd start.
            first += 1
        predictors = tuple(
            replace(p, terms=tuple(_since(t, first) if t in dated else t for t in p.terms))
            for p in record.predictors
        )
        return cls(replace(record, predictors=predictors), first)

    @property
    def first_shown(self) -> str:
        """On the clock of the model."""
        assert self.record.time is not None
        zone = self.record.schema.columns[self.record.time].local_zone
        (moment,) = as_moments(np.array([self.first]), zone).tz_localize(None)
        return label(moment)


def _knots(axes: tuple[Axis, ...]) -> Floats:
    return cast(NumberAxis, axes[0]).knots


def _cut(axes: tuple[Axis, ...], first: float) -> tuple[int, tuple[Axis, ...]]:
    start = max(int(np.searchsorted(_knots(axes), first, "right")) - 1, 0)
    return start, (replace(axes[0], knots=_knots(axes)[start:]), *axes[1:])


def _since(term: Term, first: float) -> Term:
    grid, profile = cast(Grid, term.function), term.profile
    start, axes = _cut(grid.axes, first)
    grid = Grid(axes, grid.effects[start:])
    if profile:
        start, axes = _cut(profile.axes, first)
        # A series that ended earlier must not look as if training lacked it.
        weights = np.vstack([profile.weights[: start + 1].sum(0), profile.weights[start + 1 :]])
        own, errors = profile.uncertainty, profile.errors
        profile = replace(
            profile,
            axes=axes,
            weights=weights,
            errors=None if errors is None else errors[start:],
            uncertainty=own and replace(own, independent=own.independent[start:]),
        )
    return Term(term.features, grid, profile)
