"""An additive record as the plain data that the report's calculator evaluates."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import numpy as np

from glasskern.core.losses import mean_of
from glasskern.export import pieces
from glasskern.functions.axes import NumberAxis
from glasskern.functions.curves import Curve, LevelTable
from glasskern.functions.grids import Surface
from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord
from glasskern.presentation import wording
from glasskern.tables.cells import Kind, from_seconds


def calculator(record: AdditiveRecord, *, takes_gaps: bool) -> dict[str, Any]:
    """The script, its hash for the page's policy, and its data; or the size that rules it out."""
    if (count := pieces.count_pieces(record)) > pieces.MOST_PIECES:
        return {"script": None, "count": count, "limit": pieces.MOST_PIECES}
    script = (files("glasskern.presentation") / "templates/calculator.js").read_text(
        encoding="utf-8"
    )
    model = {
        "link": record.link,
        "largestMean": float(mean_of(np.array([np.inf]), "log")[0]),
        "offset": record.offset,
        "exposure": record.exposure,
        "takesGaps": takes_gaps,
        "target": wording.cell(record.target or "y"),
        "classes": [wording.cell(label) for label in record.classes],
        "columns": [_column(record, j) for j in range(len(record.schema.columns))],
        "scores": [
            {
                "intercept": score.function.intercept,
                "terms": [
                    {"columns": term.columns, **_function(term.function)}
                    for term in score.function.terms
                ],
            }
            for score in record.scores
        ],
    }
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": script, "hash": digest, "model": model}


def _function(function: Curve | LevelTable | Surface) -> dict[str, Any]:
    if isinstance(function, LevelTable):
        effects = [*function.effects.tolist(), function.other]
        return {"effects": effects, "missing": function.missing}
    if isinstance(function, Surface):
        return {
            "locators": [list(map(_function, pieces.locators(axis))) for axis in function.axes],
            "width": function.axes[1].size,
            "cells": pieces.cells(function).tolist(),
        }
    return {
        "knots": function.knots.tolist(),
        "pieces": function.pieces.tolist(),
        "unit": function.unit or 1,
        "missing": function.missing,
        "special": function.special.tolist(),
        "specialEffects": function.special_effects.tolist(),
    }


def _column(record: AdditiveRecord, j: int) -> dict[str, Any]:
    """Its entry starts at the training rows' median, or at their commonest level."""
    column = record.schema.columns[j]
    facts = {"name": wording.title(column.name), "kind": column.kind, "special": column.special}
    if j in (record.offset, record.exposure):
        return facts | {"start": f"{int(j == record.exposure)}{' s' * (column.kind != 'number')}"}
    profile = record.scores[0].profiles[reading.term_position(record, column.name)]
    (axis,) = profile.axes
    if not isinstance(axis, NumberAxis):
        levels = [wording.printable(level) for level in column.levels]
        return facts | {"levels": levels, "start": str(profile.weights[:-1].argmax())}
    knots, below = axis.knots, np.cumsum(profile.weights[: len(axis.knots)])
    if not below[-1]:
        return facts | {"start": ""}
    median = knots[np.searchsorted(below, below[-1] / 2)]
    step = np.subtract(*np.quantile(knots, [0.75, 0.25]))
    return facts | {"start": _entry(median, step, column.kind), "range": knots[[0, -1]].tolist()}


def _entry(value: float, spread: float, kind: Kind) -> str:
    """As a person would type it: no more exact than the column's spread calls for."""
    if kind == "number":
        return f"{round(value, max(0, 2 - int(np.log10(spread)))) if spread else value:.15g}"
    step = 86_400 if spread > 30 * 86_400 else 1 if spread > 30 else 1e-6
    shown = str(from_seconds(value // step * step, kind))
    return shown.removesuffix(" 00:00:00") if kind == "date" else shown
