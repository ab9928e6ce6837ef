"""The report: one HTML file that needs no network, for a reader who does not run Python."""

from typing import Any

from glasskern.core.spread import SpreadRecord
from glasskern.estimators.base import fitted_record
from glasskern.model import effects as reading
from glasskern.model.record import AdditiveRecord, DensityRecord, NonNegativeRecord
from glasskern.presentation import report_facts, wording
from glasskern.presentation.calculator import calculator
from glasskern.presentation.comparisons import Comparisons, comparisons
from glasskern.presentation.promises import promises
from glasskern.presentation.scores import level_coverage
from glasskern.presentation.views.densities import density_view
from glasskern.presentation.views.overview import by_importance, shared_ranges, views_of
from glasskern.presentation.views.slices import slice_views
from glasskern.presentation.views.term_tables import table_lines
from glasskern.presentation.views.terms import TermView, effect_range
from glasskern.runtime.words import counted
from glasskern.runtime.writing import FilePath, replacing

_MAPS_PER_PAIR = 3


def report(
    model: Any, path: FilePath, X: Any = None, y: Any = None, *, sample_weight: Any = None
) -> None:
    """Write what the model predicts and promises, its certificate, its columns and its curves.

    A model that is a sum of terms also gets a what-if calculator.

    Given X and y, the report adds the model's scores on those rows, beside those of a constant
    prediction, its calibration, and actual against expected for each term or column. Give rows
    that the model was not fitted on. `sample_weight` weights those rows.
    A density or an intensity is scored on X alone.
    """
    record = fitted_record(model)
    if isinstance(record, DensityRecord):
        if y is not None:
            raise ValueError(f"{type(model).__name__} has no target. Give X without y.")
    elif (X is None) != (y is None):
        given, absent = ("y", "X") if X is None else ("X", "y")
        raise ValueError(f"report got {given} without {absent}; it needs both to score the model.")
    if X is None and sample_weight is not None:
        raise ValueError("sample_weight weights the rows of X and y, but report got neither.")
    takes_gaps = model.__sklearn_tags__().input_tags.allow_nan
    facts = {
        "record": record,
        "estimator": type(model).__name__,
        "settings": report_facts.settings(model),
        "columns": report_facts.columns(record),
        "scoring": None if X is None else report_facts.scoring(model, X, y, sample_weight),
        "promises": promises(record, takes_gaps=takes_gaps),
        "calculator": None,
    }
    if X is not None:
        facts["compared"] = _comparison_facts(comparisons(model, record, X, y, sample_weight))
    match record:
        case AdditiveRecord():
            facts["calculator"] = calculator(record, takes_gaps=takes_gaps)
            page = _render("additive.html", facts | _additive_facts(record))
        case NonNegativeRecord():
            page = _render("nonnegative.html", facts | _slice_facts(record))
        case DensityRecord():
            page = _render("density.html", facts | _density_facts(record))
        case SpreadRecord():
            from glasskern.presentation.spread_facts import spread_facts  # It imports matplotlib.

            held_out = {} if X is None else level_coverage(record, X, y, sample_weight)
            page = _render("spread.html", facts | spread_facts(record, held_out))
        case _:
            raise TypeError(f"There is no report for {type(model).__name__}.")
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _comparison_facts(compared: Comparisons) -> dict[str, Any]:
    from glasskern.presentation.drawing import calibration, canvas, svg

    lines = compared.calibration
    return compared._asdict() | {
        "svg": lines and svg.inline_svg(calibration.bare_calibration(lines), "calibration"),
        "key": [
            (line.measure, colour) for line, colour in zip(lines, canvas.CLASSES, strict=False)
        ],
    }


def _additive_facts(record: AdditiveRecord) -> dict[str, Any]:
    from glasskern.presentation.drawing import (
        canvas,
        figures,
        svg,  # Matplotlib is slow to import.
    )

    order, summary = by_importance(record), reading.summary_frame(record)
    groups = [views_of(record, position, _MAPS_PER_PAIR) for position in order]
    views = [view for group in groups for view in group]
    ranges, terms = iter(shared_ranges(views)), []
    for position, group, row in zip(order, groups, summary.itertuples(), strict=True):
        pictures = []
        for k, view in enumerate(group):
            name = f"term-{position}" + f"-{k}" * bool(k)
            markup = svg.inline_svg(figures.bare_panel(view, next(ranges)), name)
            spots = table_lines(view) if isinstance(view, TermView) else []
            pictures.append({"id": name, "view": view, "spots": spots, "svg": markup})
        terms.append({"summary": row, "pictures": pictures})
    singles = [view for view in views if isinstance(view, TermView)]
    return {
        "terms": terms,
        "intercept": record.scores[0].function.intercept,
        "unit": wording.effect_unit(record),
        "roles": report_facts.roles(record),
        "has_bands": singles[0].has_bands,
        "has_freedom": summary["degrees_of_freedom"].notna().all(),
        "has_shapes": (summary["shape"] != "free").any(),
        "has_pairs": len(singles) < len(views),
        "maps_per_pair": _MAPS_PER_PAIR,
        "classes": list(zip(singles[0].classes, canvas.CLASSES, strict=False)),
    }


def _slice_facts(record: NonNegativeRecord) -> dict[str, Any]:
    from glasskern.presentation.drawing import figures, svg

    views = slice_views(record)
    heights = effect_range(views)
    return {
        "slices": [
            (view.title, svg.inline_svg(figures.bare_panel(view, heights), f"column-{position}"))
            for position, view in enumerate(views)
        ]
    }


def _density_facts(record: DensityRecord) -> dict[str, Any]:
    from glasskern.presentation.drawing import densities, svg

    view = density_view(record)
    *first, last = map(wording.title, record.schema.names)
    subject = f"{', '.join(first)} and {last}" if first else last
    return {
        "view": view,
        "subject": subject if len(first) < 4 else f"{len(first) + 1} columns",
        "is_bounded": any(ends != (None, None) for ends in record.density.bounds),
        "svg": svg.inline_svg(densities.density_figure(view, titled=False), "density"),
    }


def _render(template: str, facts: dict[str, Any]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("glasskern.presentation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    filters = ("bound", "cell", "in_column", "number", "percent")
    environment.filters.update({name: getattr(wording, name) for name in filters}, counted=counted)
    return environment.get_template(template).render(facts)
