"""A regression that is a sum of squares. It has no terms to show, so it is shown in slices."""

from typing import Any

import numpy as np

from glasskern.describing import wording
from glasskern.describing.effect_scales import EffectScale
from glasskern.describing.sums import target_name
from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing.canvas import Canvas
from glasskern.reporting.sections.typical_rows import even_steps, rows_along
from glasskern.reporting.terms.cards import Card, Gallery, under_any_reading
from glasskern.reporting.terms.figures import close_up, grid, term_picture
from glasskern.reporting.terms.views import TermView, Trace, effect_range, intervals_around
from glasskern.validation.held_out import HeldOut


def figure(record: PredictionRecord, term: Any) -> Canvas:
    caption, count = f"Predicted {target_name(record)}", len(record.schema.columns)
    if count > 1:
        caption += ", with the other columns at their medians"
    if term is None and count > 1:
        return grid([_slice(record, j) for j in range(count)], caption)
    position = 0 if term is None else record.schema.position(term, "term")
    return close_up([_slice(record, position)], caption)


def facts(record: PredictionRecord, test: HeldOut | None) -> dict[str, Any]:
    """A column's importance is the standard deviation of its slice over the training rows."""
    views = [_slice(record, j) for j in range(len(record.schema.columns))]
    scales = under_any_reading(EffectScale(f"Expected {wording.one_line(target_name(record), 28)}"))
    heights, cards = effect_range(views), []
    for j, view in enumerate(views):
        assert view.trace
        picture = term_picture(f"column-{j}-0", view, heights, scales, has_table=False)
        picture.label = f"The prediction along {view.title}"
        line, shares = view.trace.effects[0], view.trace.shares / view.trace.shares.sum()
        importance = float(np.sqrt(shares @ (line - shares @ line) ** 2))
        cards.append(Card(f"column-{j}", (view.title,), [picture], importance))
    cards.sort(key=lambda card: -(card.importance or 0))
    return {"template": "kinds/nonnegative.html", "galleries": [Gallery("Columns", cards)]}


def _slice(record: PredictionRecord, position: int) -> TermView:
    column, (x, shares) = record.schema.columns[position], even_steps(record, position)
    heights = record.outputs(rows_along(record, position, x))["prediction"][None]
    trace = Trace(x, heights, intervals_around(heights, np.nan), x, shares)
    return TermView(wording.title(column.name), column.kind, trace, (), ())
