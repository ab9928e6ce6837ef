"""A model whose terms are the whole of it: of a mean, of classes or of a hazard."""

from dataclasses import replace
from typing import Any, cast

from glasskern.describing import wording
from glasskern.describing.sums import (
    MOST_CLASSES,
    changes_with_time,
    further_predictors,
    sum_in_words,
    sum_of,
)
from glasskern.model.heads.classes import OrderedHead, OrdinalHead, SequentialHead
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key
from glasskern.reporting.drawing.canvas import Canvas
from glasskern.reporting.sections.checks import survival_section
from glasskern.reporting.terms.cards import Gallery, Scales, under_any_reading
from glasskern.reporting.terms.figures import (
    MAPS_PER_PAIR,
    View,
    close_up,
    grid,
    strongest,
    term_cards,
    views_of,
    weak_interactions,
)
from glasskern.reporting.terms.pairs import levels_shown
from glasskern.reporting.terms.views import TermView
from glasskern.runtime.words import counted
from glasskern.tables.lifetimes import ENTRY
from glasskern.validation.lifetimes import Lifetimes
from glasskern.validation.validation import HeldOutRows


def figure(record: PredictionRecord, term: Any, predictor: str = "mean") -> Canvas:
    model, read = Effects.of(record.part(predictor)), sum_of(record, predictor)
    caption, n_outputs = read.ratios or f"Effect on {read.unit}", len(model.predictors)
    if n_outputs > MOST_CLASSES:
        caption += f" ({MOST_CLASSES} of {n_outputs} shown)"

    def shown(key: Key, most_classes: int) -> list[View]:
        return [replace(v, is_ratio=bool(read.ratios)) for v in views_of(model, key, most_classes)]

    if term is None:
        if weak := weak_interactions(model):
            caption += f" ({counted(len(weak), 'weaker interaction')} not shown)"
        keys = [key for key in model.by_importance() if key not in weak]
        return grid([strongest(shown(key, 1)) for key in keys], caption)
    key = model.find(term)
    views = shown(key, MOST_CLASSES)
    if note := levels_shown(model, key):
        caption += f" ({note})"
    if len(views) > 1 and n_outputs > 1:
        # Of a triple, each class has a row of maps.
        across = len(views) // min(n_outputs, MOST_CLASSES) if len(key) > 2 else None
        return grid(views, caption, across)
    is_baseline = isinstance(views[0], TermView) and views[0].is_baseline
    return close_up(views, "The baseline hazard" if is_baseline else caption)


def facts(record: PredictionRecord, test: HeldOutRows | None) -> dict[str, Any]:
    model, read = Effects.of(record.part()), sum_of(record)
    scales = dict(read.scales)
    if "offset" in record.roles:  # Without its offset, a sum is no row's outcome.
        scales.pop("outcome", None)
    sums = [_sum(record, "mean", scales)]
    for name in further_predictors(record):
        sums.append(_sum(record, name, under_any_reading(sum_of(record, name).scales["ratio"])))
    found = {
        "template": "kinds/additive.html",
        "galleries": [each["gallery"] for each in sums],
        "sums": sums,
        "has_intervals": any(model.profile(key).errors is not None for key in model.keys),
        "has_trend": (record.time,) in model.keys,
        "interactions": wording.interactions(model.keys),
        "n_classes": len(model.labels),
        "most_classes": MOST_CLASSES,
        "maps_per_pair": MAPS_PER_PAIR,
        "scales": scales,
        "unit": read.unit,
    }
    if isinstance(record.head, OrderedHead):
        return found | _cuts(record.head)
    return found | _survival(record, test) if isinstance(record.head, HazardHead) else found


def _sum(record: PredictionRecord, predictor: str, scales: Scales) -> dict[str, Any]:
    model, read = Effects.of(record.part(predictor)), sum_of(record, predictor)
    cards = term_cards(model, scales, "term" if predictor == "mean" else predictor)
    summary = model.summary()
    return {
        "id": predictor,
        "heading": read.heading,
        "scale": next(iter(scales.values())),
        "gallery": Gallery(read.heading or "Terms", cards),
        "ranking": list(zip(cards, summary.itertuples(), strict=True)),
        "has_freedom": summary["degrees_of_freedom"].notna().all(),
        "has_shapes": (summary["shape"] != "free").any(),
        "has_p_values": summary["p_value"].notna().any(),
        "in_words": sum_in_words(record, predictor),
    }


def _cuts(head: OrderedHead) -> dict[str, Any]:
    names = list(map(wording.cell, head.labels))
    seen = [names[k] for k in head.seen]
    thresholds = head.thresholds.tolist() if isinstance(head, OrdinalHead) else []
    return {
        "template": "kinds/ordinal.html",
        "seen": seen,
        "middle": head.middle if isinstance(head, SequentialHead) else None,
        "thresholds": thresholds,
        "unseen": [name for k, name in enumerate(names) if k not in head.seen],
    }


def _survival(record: PredictionRecord, test: HeldOutRows | None) -> dict[str, Any]:
    rows = Lifetimes(test.scorer.record, test.batch) if test and test.batch else None
    return {
        "template": "kinds/hazard.html",
        "survival": rows and survival_section(rows, cast(HazardHead, record.head).target.is_span),
        "has_entry": rows and rows.batch.y[:, ENTRY].any(),
        "has_changes": changes_with_time(record),
    }
