"""What the report shows of a quantile or variance model, as plain values for its template."""

from typing import Any

from glasskern.core.spread import QuantileRecord, SpreadRecord
from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord
from glasskern.presentation.drawing import fans, figures, spreads
from glasskern.presentation.drawing.svg import inline_svg
from glasskern.presentation.spread_scores import level_name, shown_levels
from glasskern.presentation.views.fans import fan_views, training_coverage
from glasskern.presentation.views.overview import by_importance, shared_ranges, views_of

_MOST_PICTURES = 6


def spread_facts(record: SpreadRecord, held_out: dict[float, float]) -> dict[str, Any]:
    views, levels = fan_views(record)[:_MOST_PICTURES], shown_levels(record).tolist()
    heights, training = fans.fan_range(views), training_coverage(record)
    drivers = zip(("centre", "spread"), record.drivers() or (), strict=False)
    return {
        "is_quantiles": isinstance(record, QuantileRecord),
        "has_shapes": isinstance(record, QuantileRecord) and bool(record.monotone),
        "levels": [(level_name(at), training.get(at), held_out.get(at)) for at in levels],
        "promise": level_name(levels[-1] - levels[0]),
        "key": [
            (views[0].middle_name, fans.MIDDLE),
            *zip((band.name for band in views[0].bands), fans.SHADES, strict=False),
        ],
        "fans": [
            (view.title, inline_svg(spreads.bare_fan(view, heights), f"fan-{k}"))
            for k, view in enumerate(views)
        ],
        "coverage": inline_svg(spreads.bare_coverage(training, held_out), "coverage")
        if training or held_out
        else None,
        "drivers": {name: _leading_terms(driver, name) for name, driver in drivers},
    }


def _leading_terms(driver: AdditiveRecord, prefix: str) -> list[tuple[str, float, str]]:
    """The title, importance and picture of each."""
    order, sizes = by_importance(driver)[:_MOST_PICTURES], reading.importances(driver)
    views = [views_of(driver, place, most_maps=1)[0] for place in order]
    return [
        (view.title, sizes[k], inline_svg(figures.bare_panel(view, effects), f"{prefix}-{k}"))
        for k, view, effects in zip(order, views, shared_ranges(views), strict=True)
    ]
