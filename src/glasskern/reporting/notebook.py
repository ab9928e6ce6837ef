"""What a notebook shows of a fitted model: a few lines, with no picture and no script."""

from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.reporting import wording
from glasskern.reporting.page.rendering import render
from glasskern.reporting.presenters import presenter_of

_MOST_TERMS = 8


def summary_html(model: Any) -> str:
    record = fitted_record(model)
    presenter, terms = presenter_of(record), []
    if drivers := presenter.drivers:
        keys = drivers.by_importance()
        terms = [(wording.title(drivers.name(key)), drivers.importance(key)) for key in keys]
    facts = {
        "record": record,
        "estimator": type(model).__name__,
        "title": presenter.title,
        "promises": presenter.promises(),
        "terms": terms[:_MOST_TERMS],
        "n_more": len(terms[_MOST_TERMS:]),
    }
    return render("notebook.html", facts)
