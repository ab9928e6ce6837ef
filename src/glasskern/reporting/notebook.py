"""What a notebook shows of a fitted model."""

from typing import Any

from glasskern.describing import html
from glasskern.estimators.base import fitted_record


def summary_html(model: Any) -> str:
    return html.summary_html(fitted_record(model), type(model).__name__)
