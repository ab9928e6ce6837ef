"""A model as HTML. Templates escape every value, so a user's text stays text."""

from typing import Any

from glasskern.describing import wording
from glasskern.describing.findings import event_lines, latest_slope
from glasskern.describing.models import describe, drivers
from glasskern.describing.sums import further_predictors, sum_names, sum_of
from glasskern.model.reading.effects import Effects
from glasskern.model.record import Record
from glasskern.runtime.words import counted

_WORDINGS = ("bound", "in_column", "number", "p_value", "percent")
_MOST_TERMS, _MOST_EVENTS = 8, 3


def summary_html(record: Record, estimator: str) -> str:
    """What a notebook shows of a fitted model: a few lines, with no picture and no script."""
    sums = {"": drivers(record)}
    if (model := record.as_prediction()) and (model.causes or further_predictors(model)):
        sums = {sum_of(model, n).heading: Effects.of(model.part(n)) for n in sum_names(model)}
    tables = {
        heading: [(wording.title(each.name(k)), each.importance(k)) for k in each.by_importance()]
        for heading, each in sums.items()
        if each
    }
    facts = {
        "record": record,
        "estimator": estimator,
        "tables": {heading: terms[:_MOST_TERMS] for heading, terms in tables.items() if terms},
        "n_more": sum(len(terms[_MOST_TERMS:]) for terms in tables.values()),
        "further": further_predictors(record),
        "slope": model and latest_slope(model),
        "event_lines": event_lines(record, _MOST_EVENTS),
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
