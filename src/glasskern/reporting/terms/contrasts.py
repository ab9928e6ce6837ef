"""Each level against any other, as treated against untreated. The reader chooses the base."""

from typing import Any

import numpy as np

from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.contrasts import contrast
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.lifetimes import hazard_contrast
from glasskern.model.terms import Key
from glasskern.reporting.drawing.readouts import FEW_KNOTS
from glasskern.reporting.terms.cards import Card, Scales
from glasskern.reporting.terms.views import has_own_order, node_label
from glasskern.runtime.values import Floats

# That of `contrast`, and the one in which such ratios are published.
_LEVEL = 0.95
# Every two levels are worked out beforehand, so the cost grows as the square of their number.
# Each is also averaged over the cells of the column's interactions. With many, fewer are taken.
_MOST_LEVELS, _FEWER_LEVELS, _MANY_CELLS = 25, 10, 500
_UNTREATED = {"control", "placebo", "untreated", "no", "none", "never", "false", "standard"}


def level_contrasts(model: Effects, key: Key, card: Card, scales: Scales) -> dict[str, Any] | None:
    """What readouts.js needs; None unless the term is one column of levels, bins or a few values.

    `pairs` has the difference and its two ends, for each level against each one before it.
    """
    record, column = model.record, model.columns(key)[0]
    if len(key) > 1 or key[0] >= len(record.schema.columns) or model.labels or column.is_group:
        return None
    if not (table := card.pictures[0].table) or column.kind in ("date", "time", "duration"):
        return None
    (view, lines), frame = table, model.curve(key)
    frame = frame[frame["kind"] == "value"]
    labels = [node_label(value, "value") for value in frame["value"]]
    if view.trace and view.trace.is_stepped:
        labels = [line.label for line in lines[: len(frame)]]
    elif view.trace and len(frame) > FEW_KNOTS:
        return None
    weights = frame["weight"].to_numpy()
    seen = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    joint = [model.profile(other) for other in model.keys if other != key and key[0] in other]
    n_cells = sum(each.weights.size for each in joint) / model.profile(key).weights.size
    most = _FEWER_LEVELS if n_cells > _MANY_CELLS else _MOST_LEVELS
    if len(kept := np.sort(seen[:most])) < 2:
        return None
    labels, values = [labels[k] for k in kept], frame["value"].to_numpy()[kept]
    later, earlier = np.tril_indices(len(kept), -1)
    asked = column.name, values[earlier].tolist(), values[later].tolist(), _LEVEL
    found = (
        hazard_contrast(record, *asked, None)
        if isinstance(record.head, HazardHead)
        else contrast(model, *asked)
    )
    pairs = found[["difference", "lower", "upper"]].to_numpy().tolist()
    ratio = scales.get("ratio") or scales["sum"]  # An outcome is no comparison.
    return {
        "labels": labels,
        "base": 0 if has_own_order(column) else _usual_base(labels, weights[kept]),
        "pairs": [[float(f"{x:.5g}") for x in each if np.isfinite(x)] for each in pairs],
        "scales": {"sum": scales["sum"].plain, "ratio": ratio.plain},
        "n_levels": len(seen),
        "is_averaged": bool(joint),
    }


def _usual_base(labels: list[str], weights: Floats) -> int:
    """The level that is named like a control group, or else the commonest."""
    is_untreated = np.array([label.strip().lower() in _UNTREATED for label in labels])
    return int(np.lexsort((weights, is_untreated))[-1])
