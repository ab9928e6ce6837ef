"""Pictures of a fitted model."""

from typing import TYPE_CHECKING, Any

from glasskern.core.spread import SpreadRecord
from glasskern.estimators.base import fitted_record
from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord, DensityRecord, NonNegativeRecord
from glasskern.presentation import wording
from glasskern.presentation.views.densities import density_view
from glasskern.presentation.views.fans import driver_ranks, fan_view, fan_views, training_coverage
from glasskern.presentation.views.overview import by_importance, views_of
from glasskern.presentation.views.slices import slice_view, slice_views
from glasskern.presentation.views.terms import MOST_CLASSES

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(model: Any, term: Any = None) -> "Figure":
    """Draw every term, the most important first and all on one scale; or the one named.

    Grey bars show where the training data lie. The effects of gaps, special codes, pooled levels
    and far outliers stand beside the curve, and shading is a 90% band. A pair, as in
    `term=("a", "b")`, is a heat map. With more than two classes, each has its own line or map.

    A density or an intensity is a curve, contours or a grid of pairs, and `term` picks a column or
    a pair. A non-negative regression is its prediction along each column, the others at their
    medians.

    A quantile or variance model is a fan chart along the column that moves it most, with its
    coverage and what drives its centre and its spread. `term` gives the fan along that column.

    The figure is not known to pyplot: show it in a notebook, or call its `savefig`.
    """
    match fitted_record(model):
        case AdditiveRecord() as record:
            return _plot_terms(record, term)
        case NonNegativeRecord() as record:
            return _plot_slices(record, term)
        case DensityRecord() as record:
            return _plot_density(record, term)
        case SpreadRecord() as record:
            return _plot_spread(record, term)
        case _:
            raise TypeError(f"There is no plot for {type(model).__name__}.")


def _plot_density(record: DensityRecord, term: Any) -> "Figure":
    from glasskern.presentation.drawing.densities import density_figure

    return density_figure(density_view(record, term))


def _plot_spread(record: SpreadRecord, term: Any) -> "Figure":
    from glasskern.presentation.drawing.spreads import spread_figure

    caption = f"Predicted range of {wording.printable(record.target or 'y')}"
    caption += ", with the other columns at typical values" * (len(record.typical) > 1)
    if term is not None:
        return spread_figure(caption, fan_view(record, record.schema.position(term, "term")))
    fan = fan_views(record)[0]
    return spread_figure(caption, fan, training_coverage(record), driver_ranks(record))


def _plot_slices(record: NonNegativeRecord, term: Any) -> "Figure":
    from glasskern.presentation.drawing import figures

    caption = f"Predicted {wording.printable(record.target or 'y')}"
    if len(record.histograms) == 1 and term is None:
        return figures.close_up(slice_view(record, 0), caption)
    caption += ", with the other columns at their medians" * (len(record.histograms) > 1)
    if term is not None:
        return figures.close_up(slice_view(record, record.schema.position(term, "term")), caption)
    return figures.grid(slice_views(record), caption)


def _plot_terms(record: AdditiveRecord, term: Any) -> "Figure":
    from glasskern.presentation.drawing import figures  # Matplotlib is slow to import.

    caption = f"Effect on {wording.effect_unit(record)}"
    if len(record.scores) > MOST_CLASSES:
        caption += f" ({MOST_CLASSES} of {len(record.scores)} shown)"
    if term is None:
        views = [views_of(record, place, most_maps=1)[0] for place in by_importance(record)]
        return figures.grid(views, caption)
    views = views_of(record, reading.term_position(record, term), MOST_CLASSES)
    return figures.grid(views, caption) if len(views) > 1 else figures.close_up(views[0], caption)
