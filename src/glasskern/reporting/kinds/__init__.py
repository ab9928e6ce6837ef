"""Each kind of model's plot, and its own part of the report.

A module here has two functions. `figure(record, term)` draws the plot. `facts(record, test)` gives
the name of its "template" and what that reads, with the page's "galleries".
"""

from typing import Any

from glasskern.model.record import Record
from glasskern.reporting.drawing.canvas import Canvas, styled
from glasskern.reporting.kinds import densities, nonnegative, ranges, samples, sums
from glasskern.reporting.sections.series import add_series

LAYOUTS: dict[str, Any] = {
    **dict.fromkeys(("mean", "logit", "softmax", "ordinal", "hazard"), sums),
    **dict.fromkeys(("quantiles", "sorted quantiles", "variance"), ranges),
    **dict.fromkeys(("density", "intensity"), densities),
    "square": nonnegative,
    "table density": samples,
}


def figure_of(record: Record, term: Any) -> Canvas:
    with styled():
        canvas: Canvas = LAYOUTS[record.kind].figure(record, term)
        if term is None and (model := record.as_prediction()):
            add_series(canvas, model)
    return canvas
