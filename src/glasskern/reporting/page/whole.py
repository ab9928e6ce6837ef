"""The whole page: what every kind of model has, around what its presenter adds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.reporting.page import descriptions, sections
from glasskern.reporting.page.cards import Card, Gallery
from glasskern.reporting.page.rendering import asset, render
from glasskern.reporting.page.svg import page_style
from glasskern.reporting.presenters import Evidence, Presenter, presenter_of
from glasskern.validation.asked import Asked
from glasskern.validation.comparisons import Comparison, Comparisons
from glasskern.validation.misses import worst_misses


def whole_page(
    model: Any, evidence: Evidence | None, drift: dict[str, Any] | None, asked: Asked
) -> str:
    record = fitted_record(model)
    presenter, batch = presenter_of(record), evidence.batch if evidence else None
    compared = Comparisons([], [])
    if evidence and batch:
        compared = evidence.presenter.comparisons(batch, presenter)
        compared = compared._replace(terms=asked.among(compared.terms))
    with page_style():
        own = presenter.facts(evidence)
        galleries = _with_comparisons(own["galleries"], compared.terms)
        facts = {
            "record": record,
            "estimator": type(model).__name__,
            "title": presenter.title,
            "lead": presenter.lead(),
            "promises": presenter.promises(),
            "settings": descriptions.settings(model),
            "columns": descriptions.columns(record, presenter.column_notes),
            "galleries": galleries,
            "scoring": evidence and _scoring(evidence),
            "compared": compared,
            "calibration": compared.calibration
            and sections.calibration_picture(compared.calibration),
            "against": asked.against,
            "double_lift": asked.against
            and sections.double_lift_picture(asked.against.double_lift),
            "misses": worst_misses([*compared.terms, *compared.calibration]),
            "card_of": {c.columns: c for each in galleries for c in each.cards if c.comparisons},
            "drift": drift,
            "all_series": _series(presenter, evidence),
            "calculator": presenter.calculator(),
            "style": asset("page.css") + asset("calculator.css") + asset("print.css"),
            "script": asset("navigation.js") + asset("readouts.js"),
        }
        return render(presenter.template, own | facts)


def _with_comparisons(galleries: Sequence[Gallery], by_terms: list[Comparison]) -> list[Gallery]:
    """Each stands on the first gallery's card of its columns. The rest get a last gallery."""
    waiting: dict[tuple[str, ...], list[Comparison]] = {}
    for comparison in by_terms:
        waiting.setdefault(comparison.columns, []).append(comparison)
    first, *others = galleries
    cards = [replace(card, comparisons=waiting.pop(card.columns, [])) for card in first.cards]
    rest = [
        Card(f"compared-{k}", columns, [], comparisons=own)
        for k, (columns, own) in enumerate(waiting.items())
    ]
    return [replace(first, cards=cards), *others, Gallery("Other checks", rest)]


def _scoring(evidence: Evidence) -> dict[str, Any]:
    return {
        "n_rows": evidence.rows.n_rows,
        "weighted": evidence.is_weighted,
        "second_fit": evidence.second_fit,
        "scores": evidence.presenter.score_lines(evidence.rows),
        "baseline": evidence.presenter.baseline,
    }


def _series(presenter: Presenter[Any], evidence: Evidence | None) -> list[dict[str, Any]]:
    """The test rows beside their forecast, and the model's own unless that is the same one."""
    shown = []
    if evidence and evidence.batch:
        shown.append((evidence.presenter, evidence.presenter.series(evidence.batch)))
    if not shown or (evidence and evidence.second_fit):
        shown.append((presenter, presenter.series()))
    return [sections.series(each.record, views) for each, views in shown if views]
