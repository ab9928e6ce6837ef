"""A model as HTML. Templates escape every value, so a user's text stays text."""

from typing import Any

from glasskern.describing import wording
from glasskern.describing.models import describe, drivers
from glasskern.model.record import Record
from glasskern.runtime.words import counted

_WORDINGS = ("bound", "in_column", "number", "p_value", "percent")
_MOST_TERMS = 8


def summary_html(record: Record, estimator: str) -> str:
    """What a notebook shows of a fitted model: a few lines, with no picture and no script."""
    terms = []
    if model := drivers(record):
        terms = [(wording.title(model.name(k)), model.importance(k)) for k in model.by_importance()]
    facts = {
        "record": record,
        "estimator": estimator,
        "terms": terms[:_MOST_TERMS],
        "n_more": len(terms[_MOST_TERMS:]),
    }
    return render("notebook.html", facts | describe(record)._asdict())


def render(template: str, facts: dict[str, Any], *packages: str) -> str:
    """Templates are looked up in this package, and then in those named."""
    import jinja2  # Only who asks for HTML pays for this import.

    loaders = [jinja2.PackageLoader(name) for name in (__package__, *packages)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        {name: getattr(wording, name) for name in _WORDINGS}, counted=counted
    )
    return environment.get_template(template).render(facts)
