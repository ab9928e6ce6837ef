"""The report's sections that hold pictures, as markup and plain values for their templates.

This imports matplotlib, which is slow, so it is itself imported only when a report is written.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from glasskern.model.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key
from glasskern.presentation.comparisons import Comparisons
from glasskern.presentation.drawing import (
    calibration,
    canvas,
    densities,
    fans,
    figures,
    lifetimes,
    spreads,
)
from glasskern.presentation.drawing.samples import bare_shares
from glasskern.presentation.drawing.series import bare_series, series_key
from glasskern.presentation.drawing.svg import inline_svg
from glasskern.presentation.lifetimes import Lifetimes, TimeScale
from glasskern.presentation.views.densities import DensityView
from glasskern.presentation.views.fans import FanView
from glasskern.presentation.views.overview import View, leading_views, shared_ranges
from glasskern.presentation.views.samples import SharesView
from glasskern.presentation.views.series import SeriesView, series_column
from glasskern.presentation.views.term_tables import table_lines
from glasskern.presentation.views.terms import TermView, effect_range
from glasskern.presentation.wording import interactions, level_name, title

_MAPS_PER_PAIR = 3
_MOST_PICTURES = 6


def comparisons(compared: Comparisons) -> dict[str, Any]:
    lines = compared.calibration
    return compared._asdict() | {
        "svg": lines and inline_svg(calibration.bare_calibration(lines), "calibration"),
        "key": list(zip((line.measure for line in lines), canvas.CLASSES, strict=False)),
    }


def all_terms(model: Effects, viewer: Callable[[Key, int], list[View]]) -> dict[str, Any]:
    """The most important first, each with its line of `summary`, its pictures and their tables."""
    groups = {
        key: viewer(key, _MAPS_PER_PAIR if len(key) == 2 else 1) for key in model.by_importance()
    }
    views = [view for group in groups.values() for view in group]
    ranges, summary, terms = iter(shared_ranges(views)), model.summary(), []
    for (key, group), row in zip(groups.items(), summary.itertuples(), strict=True):
        pictures = []
        for k, view in enumerate(group):
            name = f"term-{model.keys.index(key)}" + f"-{k}" * bool(k)
            markup = inline_svg(figures.bare_panel(view, next(ranges)), name)
            spots = table_lines(view) if isinstance(view, TermView) else []
            pictures.append({"id": name, "view": view, "spots": spots, "svg": markup})
        terms.append({"summary": row, "pictures": pictures, "p_value": model.profile(key).p_value})
    singles = [view for view in views if isinstance(view, TermView) and not view.has_own_key]
    mapped = [key for key, group in groups.items() if not isinstance(group[0], TermView)]
    return {
        "terms": terms,
        "has_bands": singles[0].has_bands,
        "has_freedom": summary["degrees_of_freedom"].notna().all(),
        "has_shapes": (summary["shape"] != "free").any(),
        "interactions": interactions(model.keys),
        "has_p_values": any(term["p_value"] is not None for term in terms),
        "mapped": interactions(mapped),
        "maps_per_pair": _MAPS_PER_PAIR,
        "n_predictors": len(model.predictors),
        "classes": list(zip(singles[0].classes, canvas.CLASSES, strict=False)),
    }


def leading_terms(model: Effects, prefix: str) -> list[tuple[str, float, str]]:
    """The title, importance and picture of each."""
    views, terms = leading_views(model, _MOST_PICTURES), []
    for (key, view), effects in zip(views.items(), shared_ranges([*views.values()]), strict=True):
        markup = inline_svg(figures.bare_panel(view, effects), f"{prefix}-{model.keys.index(key)}")
        terms.append((view.title, model.importance(key), markup))
    return terms


def slices(views: list[TermView]) -> list[tuple[str, str]]:
    heights = effect_range(views)
    return [
        (view.title, inline_svg(figures.bare_panel(view, heights), f"column-{position}"))
        for position, view in enumerate(views)
    ]


def leading_fans(views: list[FanView]) -> dict[str, Any]:
    views = views[:_MOST_PICTURES]
    heights, first = fans.fan_range(views), views[0]
    return {
        "key": [
            (first.middle_name, fans.MIDDLE),
            *zip((band.name for band in first.bands), fans.SHADES, strict=False),
        ],
        "fans": [
            (view.title, inline_svg(spreads.bare_fan(view, heights), f"fan-{k}"))
            for k, view in enumerate(views)
        ],
    }


def coverage(
    levels: Sequence[float], training: Mapping[float, float], given: Mapping[float, float]
) -> dict[str, Any]:
    """On the training rows and on the rows given. Either may be unknown."""
    is_known = training or given
    return {
        "levels": [(level_name(at), training.get(at), given.get(at)) for at in levels],
        "has_training_coverage": bool(training),
        "coverage": is_known and inline_svg(spreads.bare_coverage(training, given), "coverage"),
    }


def series(record: PredictionRecord, views: list[SeriesView]) -> dict[str, Any]:
    assert record.time is not None
    first, names, j = views[0], record.schema.names, series_column(record)
    dial = first.dial
    return {
        "time": title(names[record.time]),
        "column": None if j is None else title(names[j]),
        "last": dial.label(dial.last) + f", {dial.note}" * bool(dial.note),
        "has_actual": first.actual is not None,
        "has_classes": len(first.names) > 1,
        "has_mean_band": any(view.band and view.remark for view in views),
        "key": series_key(first),
        "pictures": [(v, inline_svg(bare_series(v), f"series-{k}")) for k, v in enumerate(views)],
    }


def survival(rows: Lifetimes, is_span: bool) -> dict[str, Any]:
    groups = rows.risk_groups()
    scale = TimeScale(rows.start, max(group.times[-1] for group in groups), is_span)
    return {
        "scale": scale,
        "groups": list(zip(groups, lifetimes.RISKS, strict=False)),
        "svg": inline_svg(lifetimes.bare_risk_groups(groups, scale), "risk-groups"),
        "brier": rows.brier and inline_svg(lifetimes.bare_brier(rows.brier, scale), "brier"),
    }


def density(view: DensityView) -> dict[str, Any]:
    return {
        "view": view,
        "svg": inline_svg(densities.density_figure(view, titled=False), "density"),
    }


def shares(views: list[SharesView], prefix: str) -> list[tuple[SharesView, str]]:
    return [(view, inline_svg(bare_shares(view), f"{prefix}-{k}")) for k, view in enumerate(views)]
