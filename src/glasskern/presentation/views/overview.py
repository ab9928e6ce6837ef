"""A model's terms side by side: their order, their views and the scales that they share."""

from collections.abc import Sequence

import numpy as np

from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord
from glasskern.presentation.views.pairs import PairView, pair_view
from glasskern.presentation.views.terms import TermView, effect_range, term_view

View = TermView | PairView


def by_importance(record: AdditiveRecord) -> list[int]:
    """The places of the terms, in the order of `summary`."""
    return np.argsort(-reading.importances(record), kind="stable").tolist()


def views_of(record: AdditiveRecord, position: int, most_maps: int) -> list[View]:
    """A column has one view. A pair has one per class, for those that it moves most."""
    if len(record.scores[0].function.terms[position].columns) == 1:
        return [term_view(record, position)]
    sizes = np.array([score.profiles[position].importance for score in record.scores])
    outputs = sorted(np.argsort(-sizes, kind="stable")[:most_maps])
    return [pair_view(record, position, output) for output in outputs]


def shared_ranges(views: Sequence[View]) -> list[tuple[float, float]]:
    """Each view's range of effects: one for all columns, and one about zero for all pairs."""
    of_columns = effect_range([view for view in views if isinstance(view, TermView)])
    sizes = [view.largest for view in views if isinstance(view, PairView)]
    if len(sizes) < len(views):  # Beside the curves, a negligible pair must look pale.
        sizes.append(0.05 * (of_columns[1] - of_columns[0]))
    largest = max(sizes) or 1
    return [of_columns if isinstance(view, TermView) else (-largest, largest) for view in views]
