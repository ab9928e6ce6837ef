"""A model's terms side by side: their views and the scales that they share."""

from collections.abc import Sequence

import numpy as np

from glasskern.model.effects import Effects
from glasskern.model.terms import Key
from glasskern.presentation.views.pairs import PairView, heat_maps
from glasskern.presentation.views.terms import TermView, effect_range, importances, term_view

View = TermView | PairView


def views_of(model: Effects, key: Key, most_classes: int) -> list[View]:
    """A column has one view. A pair or a triple has maps for the classes that it moves most."""
    if len(key) == 1:
        return [term_view(model, key)]
    outputs = sorted(np.argsort(-importances(model, key), kind="stable")[:most_classes])
    return [view for output in outputs for view in heat_maps(model, key, output)]


def leading_views(model: Effects, most: int | None = None) -> dict[Key, View]:
    """One for each term, the most important first. That of a triple is its strongest map."""
    return {
        key: max(views_of(model, key, 1), key=lambda view: getattr(view, "size", 0))
        for key in model.by_importance()[:most]
    }


def shared_ranges(views: Sequence[View]) -> list[tuple[float, float]]:
    """Each view's range of effects: one for all columns, and one about zero for all maps."""
    of_columns = effect_range([view for view in views if isinstance(view, TermView)])
    sizes = [view.largest for view in views if isinstance(view, PairView)]
    if len(sizes) < len(views):  # Beside the curves, a negligible pair must look pale.
        sizes.append(0.05 * (of_columns[1] - of_columns[0]))
    largest = max(sizes) or 1
    return [of_columns if isinstance(view, TermView) else (-largest, largest) for view in views]
