"""A model's terms side by side: their views and the scales that they share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from glasskern.model.reading.effects import Effects
from glasskern.model.terms import Key
from glasskern.reporting.views.pairs import PairView, heat_maps
from glasskern.reporting.views.terms import Spot, TermView, effect_range, importances, term_view
from glasskern.runtime.values import Floats

View = TermView | PairView


def views_of(model: Effects, key: Key, most_classes: int) -> list[View]:
    """A column has one view. A pair or a triple has maps for the classes that it moves most."""
    if len(key) == 1:
        return [term_view(model, key)]
    outputs = most_moved(model, key, most_classes)
    return [view for output in outputs for view in heat_maps(model, key, output)]


def most_moved(model: Effects, key: Key, most: int) -> list[int]:
    """The places of the predictors in which a term is most important, in their own order."""
    return sorted(np.argsort(-importances(model, key), kind="stable")[:most].tolist())


def as_probabilities(view: TermView, intercepts: Floats) -> TermView:
    """softmax(intercepts + effects), for a view with a line for every class. It has no bands."""

    def of_spots(spots: Sequence[Spot]) -> tuple[Spot, ...]:
        return tuple(
            replace(s, effects=softmax(intercepts + s.effects), reaches=np.nan * s.reaches)
            for s in spots
        )

    if trace := view.trace:
        chances = softmax(intercepts[:, None] + trace.effects, axis=0)
        trace = replace(trace, effects=chances, reaches=np.nan * trace.reaches)
    levels, beside, at_knots = map(of_spots, (view.levels, view.beside, view.at_knots))
    return replace(view, trace=trace, levels=levels, beside=beside, at_knots=at_knots)


def strongest(views: Sequence[View]) -> View:
    """Of a triple's maps. Any other term has one view for a class."""
    return max(views, key=lambda view: getattr(view, "size", 0))


def shared_ranges(views: Sequence[View]) -> list[tuple[float, float]]:
    """One for all columns, one about zero for all maps, and its own for a baseline."""
    of_columns = effect_range([v for v in views if isinstance(v, TermView) and not v.is_baseline])
    sizes = [view.largest for view in views if isinstance(view, PairView)]
    if len(sizes) < len(views):  # Beside the curves, a negligible pair must look pale.
        sizes.append(0.05 * (of_columns[1] - of_columns[0]))
    largest = max(sizes) or 1

    def range_of(view: View) -> tuple[float, float]:
        if isinstance(view, PairView):
            return -largest, largest
        return effect_range([view]) if view.is_baseline else of_columns

    return list(map(range_of, views))
