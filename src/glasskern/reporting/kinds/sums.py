"""A model whose terms are the whole of it: of a mean, of classes or of a hazard."""

import math
from dataclasses import replace
from typing import Any

from glasskern.describing import wording
from glasskern.describing.sums import (
    MOST_CLASSES,
    most_moved,
    strata_name,
    sum_in_words,
    sum_names,
    sum_of,
)
from glasskern.model.hazards import Steps
from glasskern.model.heads.classes import OrderedHead, OrdinalHead, SequentialHead
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key
from glasskern.reporting.drawing.canvas import Canvas
from glasskern.reporting.sections.lifetimes import survival_section
from glasskern.reporting.terms.cards import Gallery, Scales, under_any_reading
from glasskern.reporting.terms.contrasts import level_contrasts
from glasskern.reporting.terms.figures import (
    MAPS_PER_PAIR,
    View,
    close_up,
    grid,
    series_sizes,
    strongest,
    term_cards,
    views_of,
    weak_interactions,
)
from glasskern.reporting.terms.geography import map_axes
from glasskern.reporting.terms.lines import lines_by
from glasskern.reporting.terms.pairs import PairView, levels_shown
from glasskern.reporting.terms.views import TermView
from glasskern.runtime.words import counted
from glasskern.tables.frames import as_name
from glasskern.validation.held_out import HeldOut

# Below this in every term, it is not worth a column of the ranking.
_NOTABLE_CONCURVITY = 0.5


def figure(record: PredictionRecord, term: Any, predictor: str = "mean") -> Canvas:
    if record.causes and predictor == "mean" not in record.part_names:
        return _all_causes(record, term)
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
    if isinstance(views[0], TermView) and views[0].is_baseline:
        caption = "The baseline hazard" + " of each stratum" * (len(key) > 1)
    return close_up(views, caption)


def figure_by(record: PredictionRecord, term: Any, by: Any, predictor: Any) -> Canvas:
    """A column's whole effect, with a line for each level of a column that it pairs with."""
    model, read = Effects.of(record.part(predictor)), sum_of(record, predictor)
    key = model.find((term, by))
    k = [column.name for column in model.columns(key)].index(as_name(by))
    if not isinstance(views_of(model, key, 1)[0], PairView):
        if not model.columns(key)[k].has_levels:
            raise ValueError(f"This pair has its own lines. Draw it with term={(term, by)!r}.")
        return figure(record, (term, by), predictor)
    found = [lines_by(model, key, each, k) for each in most_moved(model, key, MAPS_PER_PAIR)]
    views: list[View] = [replace(v, is_ratio=bool(read.ratios)) for own, _ in found for v in own]
    caption = f"{read.ratios or f'Effect on {read.unit}'}, of both columns together"
    if left_out := found[0][1] + found[0][0][0].left_out:
        caption += f" ({counted(left_out, 'rarer level')} not shown)"
    return close_up(views, caption)


def _all_causes(record: PredictionRecord, term: Any) -> Canvas:
    """A term's causes stand side by side. Any that not all of them have come last."""
    found, refusals = dict[Key, list[View]](), []
    for cause in record.part_names:
        model = Effects.of(record.part(cause))
        keys = [key for key in model.by_importance() if key not in weak_interactions(model)]
        try:
            keys = keys if term is None else [model.find(term)]
        except ValueError as error:
            refusals.append(error)
            continue
        for key in keys:
            view = strongest(views_of(model, key, 1))
            title = f"{wording.one_line(cause, 14)}: {view.title}"
            found.setdefault(key, []).append(replace(view, title=title, is_ratio=True))
    if not found:
        raise refusals[0]
    views = [view for own in sorted(found.values(), key=len, reverse=True) for view in own]
    across = len(record.causes) * max(1, math.isqrt(len(views)) // len(record.causes))
    return grid(views, "Hazard ratios for each cause", min(across, len(views)))


def facts(record: PredictionRecord, test: HeldOut | None) -> dict[str, Any]:
    first, *others = sum_names(record)
    model, read = Effects.of(record.part(first)), sum_of(record, first)
    scales = dict(read.scales)
    if "offset" in record.roles:  # Without its offset, a sum is no row's outcome.
        scales.pop("outcome", None)
    sums = [_sum(record, first, "term", scales)]
    for k, name in enumerate(others, 2):
        ratios = under_any_reading(sum_of(record, name).scales["ratio"])
        sums.append(_sum(record, name, f"cause-{k}" if record.causes else name, ratios))
    keys = [key for each in record.predictors for key in each.keys] if record.causes else model.keys
    found = {
        "template": "kinds/additive.html",
        "galleries": [each["gallery"] for each in sums],
        "sums": sums,
        "has_intervals": any(model.profile(key).errors is not None for key in model.keys),
        "has_maps": any(
            p.form == "map" for s in sums for c in s["gallery"].cards for p in c.pictures
        ),
        "has_geography": any(map_axes(model, key) for key in model.keys),
        "has_trend": (record.time,) in model.keys,
        "has_series_sizes": bool(series_sizes(model)),
        "has_slopes": any(len(key) > 1 and model.columns(key)[0].is_group for key in model.keys),
        "has_contrasts": any(card.contrasts for each in sums for card in each["gallery"].cards),
        "interactions": wording.interactions(keys),
        "n_classes": len(model.labels),
        "most_classes": MOST_CLASSES,
        "maps_per_pair": MAPS_PER_PAIR,
        "scales": scales,
        "unit": read.unit,
    }
    if isinstance(record.head, OrderedHead):
        return found | _cuts(record.head)
    return found | _survival(record, test) if isinstance(record.head, HazardHead) else found


def _sum(record: PredictionRecord, predictor: str, name: str, scales: Scales) -> dict[str, Any]:
    model, read = Effects.of(record.part(predictor)), sum_of(record, predictor)
    cards = [
        replace(card, contrasts=level_contrasts(model, key, card, scales))
        for key, card in zip(model.by_importance(), term_cards(model, scales, name), strict=True)
    ]
    summary = model.summary()
    return {
        "id": name,
        "heading": read.heading,
        "scale": next(iter(scales.values())),
        "gallery": Gallery(read.heading or "Terms", cards),
        "ranking": list(zip(cards, summary.itertuples(), strict=True)),
        "has_freedom": summary["degrees_of_freedom"].notna().all(),
        "has_shapes": (summary["shape"] != "free").any(),
        "has_concurvity": (summary["concurvity"] > _NOTABLE_CONCURVITY).any(),
        "has_deviations": summary["standard_deviation"].notna().any(),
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


def _survival(record: PredictionRecord, test: HeldOut | None) -> dict[str, Any]:
    strata = (strata_name(record.part(name)) for name in record.part_names)
    return {
        "template": "kinds/hazard.html",
        "strata": list(dict.fromkeys(filter(None, strata))),
        "survival": test and test.batch and survival_section(test, test.batch),
        "has_changes": any(Steps.of(each).pairs for each in record.predictors),
    }
