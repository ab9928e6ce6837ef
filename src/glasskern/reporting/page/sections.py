"""The pictures and cards of everything but terms, as plain values for the templates.

This imports matplotlib, which is slow, so it is itself imported only when a report is written.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glasskern.model.record import PredictionRecord
from glasskern.reporting.drawing import calibration, fans, lifetimes, spreads
from glasskern.reporting.drawing.canvas import ASIDE, CLASSES, EFFECT
from glasskern.reporting.drawing.densities import bare_marginal
from glasskern.reporting.drawing.figures import bare_panel
from glasskern.reporting.drawing.samples import bare_shares
from glasskern.reporting.drawing.series import bare_series, series_key
from glasskern.reporting.page import descriptions
from glasskern.reporting.page.cards import Card, Gallery, Picture, under_any_reading
from glasskern.reporting.views.densities import DensityView
from glasskern.reporting.views.effect_scales import EffectScale
from glasskern.reporting.views.fans import FanView
from glasskern.reporting.views.samples import SharesView
from glasskern.reporting.views.series import SeriesView, series_column
from glasskern.reporting.views.terms import TermView, effect_range
from glasskern.reporting.wording import level_name, phrases, title
from glasskern.validation.asked import DoubleLift
from glasskern.validation.comparisons import Comparison
from glasskern.validation.lifetimes import Lifetimes, TimeScale


def calibration_picture(lines: Sequence[Comparison]) -> Picture:
    key = list(zip((line.measure for line in lines), CLASSES, strict=False))
    canvas = calibration.bare_calibration(lines)
    return Picture("calibration", "Actual against expected", canvas, key=key if key[1:] else ())


def double_lift_picture(lift: DoubleLift) -> Picture:
    label = "What happened and what each model expected, by how far the two disagree"
    return Picture(
        "double-lift", label, calibration.bare_double_lift(lift), key=calibration.DOUBLE_LIFT_KEY
    )


def slices(views: list[TermView], scale: EffectScale) -> Gallery:
    """A column's importance is the standard deviation of its slice over the training rows."""
    heights, cards = effect_range(views), []
    for j, view in enumerate(views):
        assert view.trace
        line, shares = view.trace.effects[0], view.trace.shares / view.trace.shares.sum()
        picture = Picture(
            f"column-{j}-0",
            f"The prediction along {view.title}",
            bare_panel(view, heights),
            scales=under_any_reading(scale),
        )
        importance = float(np.sqrt(shares @ (line - shares @ line) ** 2))
        cards.append(Card(f"column-{j}", (view.title,), [picture], importance))
    return Gallery("Columns", sorted(cards, key=lambda card: -(card.importance or 0)))


def fan_gallery(views: list[FanView]) -> Gallery:
    heights, first, cards = fans.fan_range(views), views[0], []
    bands = zip((band.name for band in first.bands), fans.SHADES, strict=False)
    key = [(first.middle_name, fans.MIDDLE), *bands]
    for k, view in enumerate(views):
        label, canvas = f"The range along {view.title}", spreads.bare_fan(view, heights)
        picture = Picture(f"fan-{k}-0", label, canvas, key=key)
        cards.append(Card(f"fan-{k}", (view.title,), [picture], view.importance))
    return Gallery("Columns", cards)


def coverage(
    levels: Sequence[float], training: Mapping[float, float], test: Mapping[float, float]
) -> dict[str, Any]:
    """On the training rows and on the test rows. Either may be unknown."""
    canvas = spreads.bare_coverage(training, test) if training or test else None
    return {
        "levels": [(level_name(at), training.get(at), test.get(at)) for at in levels],
        "has_training_coverage": bool(training),
        "coverage": canvas and Picture("coverage", "Coverage against level", canvas),
    }


def series(record: PredictionRecord, views: list[SeriesView]) -> dict[str, Any]:
    assert record.time is not None
    first, names, j = views[0], record.schema.names, series_column(record)
    dial, name = first.dial, "forecast" if first.actual is None else "backtest"
    pictures = [
        Picture(
            f"{name}-{k}",
            f"The series and its forecast. {view.title}",
            bare_series(view),
            caption=phrases(view.title, view.remark),
            key=series_key(view),
        )
        for k, view in enumerate(views)
    ]
    return {
        "id": name,
        "time": title(names[record.time]),
        "column": None if j is None else title(names[j]),
        "last": phrases(dial.label(dial.last), dial.note),
        "held": descriptions.typical_values(record, left_out=(record.time, j)),
        "has_actual": first.actual is not None,
        "has_classes": len(first.names) > 1,
        "has_mean_band": any(view.band and view.remark for view in views),
        "pictures": pictures,
    }


def survival(rows: Lifetimes, is_span: bool) -> dict[str, Any]:
    groups = rows.risk_groups()
    scale = TimeScale(rows.start, max(group.times[-1] for group in groups), is_span)
    label = "Predicted survival against Kaplan-Meier's, by risk group"
    brier = rows.brier and lifetimes.bare_brier(rows.brier, scale)
    return {
        "scale": scale,
        "groups": list(zip(groups, lifetimes.RISKS, strict=False)),
        "curves": Picture("risk-curves", label, lifetimes.bare_risk_groups(groups, scale)),
        "brier": brier and Picture("brier-curves", "The Brier score over time", brier),
    }


def marginals(views: Sequence[DensityView]) -> list[Gallery]:
    """That of the columns, and that of the pairs, the most dependent first."""
    cards: dict[int, list[Card]] = {1: [], 2: []}
    for view in views:
        for marginal in view.marginals.values():
            columns, count = tuple(side.title for side in marginal.sides), len(marginal.sides)
            name = f"{'column' if count == 1 else 'pair'}-{len(cards[count])}"
            label = f"{view.mass.heading} {' and '.join(columns)}"
            picture = Picture(f"{name}-0", label, bare_marginal(marginal, view.measure(marginal)))
            dependence = marginal.dependence if count == 2 else None
            cards[count].append(Card(name, columns, [picture], dependence))
    pairs = sorted(cards[2], key=lambda card: -(card.importance or 0))
    return [Gallery("Columns", cards[1]), Gallery("Pairs", pairs)]


def sample_columns(views: list[SharesView]) -> Gallery:
    cards = []
    for j, view in enumerate(views):
        key = list(zip(view.shares, (EFFECT, ASIDE), strict=False))
        picture = Picture(f"column-{j}-0", f"Shares of {view.title}", bare_shares(view), key=key)
        cards.append(Card(f"column-{j}", tuple(view.names), [picture], remark=view.remark))
    return Gallery("Columns", cards)


def sample_pairs(views: list[SharesView]) -> Gallery:
    """Each source of rows has its own map, so that they can stand one under the other."""
    cards = []
    for j, view in enumerate(views):
        pictures = [
            Picture(
                f"pair-{j}-{k}",
                f"Shares of {view.title} among the {source.lower()}",
                bare_shares(replace(view, shares={source: shares}), view.peak),
            )
            for k, (source, shares) in enumerate(view.shares.items())
        ]
        cards.append(Card(f"pair-{j}", tuple(view.names), pictures, view.dependence, view.remark))
    return Gallery("Pairs", cards)
