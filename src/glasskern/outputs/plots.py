"""Pictures of a fitted model."""

from typing import TYPE_CHECKING, Any

from glasskern.core import reading
from glasskern.core.estimator import fitted_record
from glasskern.core.records import AdditiveRecord
from glasskern.outputs import wording
from glasskern.outputs.views import by_importance, term_view

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(model: Any, term: Any = None) -> "Figure":
    """Draw every term, the most important first and all on one scale; or the one named.

    Grey bars show where the training rows lie. The effects of gaps, special codes, pooled levels
    and far outliers stand beside the curve.

    The figure is not known to pyplot: show it in a notebook, or call its `savefig`.
    """
    match fitted_record(model):
        case AdditiveRecord() as record:
            return _plot_terms(record, term)
        case _:
            raise TypeError(f"There is no plot for {type(model).__name__}.")


def _plot_terms(record: AdditiveRecord, term: Any) -> "Figure":
    from glasskern.outputs.drawing import figures  # Matplotlib is slow to import.

    caption = f"Effect on {wording.effect_unit(record)}"
    if term is not None:
        return figures.close_up(term_view(record, reading.term_position(record, term)), caption)
    return figures.grid([term_view(record, place) for place in by_importance(record)], caption)
