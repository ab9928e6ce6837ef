"""The whole page: what every kind of model has, around what its own kind adds."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glasskern.describing import wording
from glasskern.describing.findings import event_lines
from glasskern.describing.history import history_sentences
from glasskern.describing.html import render
from glasskern.describing.models import describe
from glasskern.describing.sums import further_predictors
from glasskern.estimators.base import fitted_record
from glasskern.model.record import Record
from glasskern.reporting.drawing.canvas import styled
from glasskern.reporting.drawing.svg import PAGE_STYLE
from glasskern.reporting.kinds import LAYOUTS
from glasskern.reporting.page.calculator import asset, calculator_of
from glasskern.reporting.sections.changes import change_section
from glasskern.reporting.sections.checks import calibration_picture, double_lift_picture
from glasskern.reporting.sections.columns import columns
from glasskern.reporting.sections.misses import comparisons_of, reads_one_fold
from glasskern.reporting.sections.residuals import residual_section
from glasskern.reporting.sections.scores import score_sections
from glasskern.reporting.sections.series import series_sections
from glasskern.reporting.terms.cards import Card, Gallery
from glasskern.rows.given import GivenRows
from glasskern.runtime.stored import restore, store
from glasskern.validation.comparisons import Comparison, worst_misses
from glasskern.validation.drift import measure_drift
from glasskern.validation.held_out import HeldOut
from glasskern.validation.risks import RiskScorer

# A screenful.
_MOST_EVENTS = 20
# The customary limit of a stable PSI.
_SHIFTED = 0.1
# Without drift, the PSI over 1/n + 1/m is about χ², which for 20 bins passes this once in 1,000.
# With few rows, empty bins make it far larger.
_PSI_BY_CHANCE, _FEW_ROWS = 44, 100
_OF_SCORES = ("scores", "smooth_curves", "decisions", "subgroups")


def whole_page(
    model: Any,
    test: HeldOut | None,
    new: GivenRows | None,
    future: Any = None,
    previous: tuple[Any, Any] | None = None,
) -> str:
    record = fitted_record(model)
    compared, predicts = comparisons_of(record, test), record.as_prediction()
    lift = test.checks.double_lift if test else None
    times = test.scorer.head.times if test and isinstance(test.scorer, RiskScorer) else ()
    new = None if record.is_combined else new  # Only its parts have training rows to drift from.
    with styled(PAGE_STYLE):
        own = LAYOUTS[record.kind].facts(record, test)
        galleries = _with_comparisons(own["galleries"], compared.terms, record.kind == "competing")
        facts = {
            "record": record,
            "estimator": type(model).__name__,
            **describe(record)._asdict(),
            "settings": {name: repr(_plain(v)) for name, v in model.get_params(deep=False).items()},
            "history": history_sentences(record),
            "further": further_predictors(record),
            "columns": columns(record),
            "unread": ", ".join(wording.title(name) for _, name in record.schema.unread),
            "galleries": galleries,
            "test": test,
            **(score_sections(test) if test else dict.fromkeys(_OF_SCORES)),
            "reads_one_fold": test and reads_one_fold(test),
            "compared": compared,
            "calibration": compared.calibration and calibration_picture(compared.calibration),
            "residuals": residual_section(test),
            "lift": lift,
            "double_lift": lift and double_lift_picture(lift),
            "misses": worst_misses([*compared.terms, *compared.calibration]),
            "card_of": {c.columns: c for each in galleries for c in each.cards if c.comparisons},
            "drift": _drift(record, new, type(model).__name__) if new else None,
            "changes": previous and change_section(previous[0], model, previous[1]),
            "all_series": series_sections(predicts, test, future) if predicts else [],
            "event_lines": event_lines(record, _MOST_EVENTS),
            "has_states": bool(predicts and predicts.has_states),
            "calculator": predicts and calculator_of(predicts, times),
            "style": asset("page.css") + asset("calculator.css") + asset("print.css"),
            "script": asset("navigation.js") + asset("readouts.js"),
            "sha256": _sha256,
        }
    return render(own["template"], own | facts, __package__)


def _with_comparisons(
    galleries: Sequence[Gallery], by_terms: list[Comparison], are_apart: bool
) -> list[Gallery]:
    """Each stands on the first gallery's card of its columns. The rest get a last gallery.

    Those of several causes `are_apart`, since the first gallery is of one cause alone.
    """
    waiting: dict[tuple[str, ...], list[Comparison]] = {}
    for comparison in by_terms:
        waiting.setdefault(comparison.columns, []).append(comparison)
    first, *others = galleries
    cards = [
        replace(card, comparisons=[] if are_apart else waiting.pop(card.columns, []))
        for card in first.cards
    ]
    rest = [
        Card(f"compared-{k}", columns, [], comparisons=own)
        for k, (columns, own) in enumerate(waiting.items())
    ]
    return [replace(first, cards=cards), *others, Gallery("Other checks", rest)]


def _drift(record: Record, rows: GivenRows, name: str) -> dict[str, Any]:
    """The columns that moved most come first, and any prediction last."""
    frame, lacks = measure_drift(record, rows, name)
    count = len(record.schema.columns)
    frame = frame.astype(object).where(frame.notna(), None)
    lines = [{"name": wording.title(name), **line} for name, line in frame.iterrows()]
    lines[:count] = sorted(lines[:count], key=lambda line: -(line["psi"] or 0))
    moved = [line for line in lines if (line["psi"] or 0) >= _SHIFTED]
    largest = max((line["psi"] for line in moved), default=0)
    by_chance = _PSI_BY_CHANCE * (1 / rows.n_rows + 1 / max(record.n_rows, 1))
    return {
        "n_rows": rows.n_rows,
        "lines": lines,
        "lacks": lacks,
        "moved": moved,
        "may_be_chance": largest < by_chance or rows.n_rows < _FEW_ROWS,
    }


def _plain(value: Any) -> Any:
    """The argument as a user would type it, the same before saving and after loading."""
    try:
        value = restore(store(value, ""))
    except ValueError:
        return value
    return value.tolist() if isinstance(value, np.ndarray) else value


def _sha256(script: str) -> str:
    """By which the page's Content-Security-Policy lets a script run."""
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
