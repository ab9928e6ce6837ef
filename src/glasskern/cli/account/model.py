"""What `fit` and `discretize` tell about a table and a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from glasskern.cli.inputs.lifetime_target import LifetimeTarget
from glasskern.cli.inputs.ordered_target import OrderedTarget
from glasskern.cli.inputs.target import Target
from glasskern.cli.messages import say, say_rows
from glasskern.estimators.base import fitted_record
from glasskern.functions.axes import NumberAxis
from glasskern.model.certificate import Certificate
from glasskern.model.features import TIME
from glasskern.reporting.presenters import presenter_of
from glasskern.runtime.words import counted
from glasskern.tables.cells import from_seconds
from glasskern.tables.schema import Column, Schema

_TOP_TERMS = 10
_LEVELS_SHOWN = 4
_CLASSES_SHOWN = 10


def say_columns(schema: Schema, X: Any) -> None:
    say_rows([_column_row(column, X[column.name]) for column in schema.columns])


def say_task(model: Any, target: Target, y: Any) -> None:
    """On Dask `y` is None, since counting would take a pass."""
    say()
    say(f"Task: {target.task} of {target.column.name!r}, with {type(model).__name__}")
    if isinstance(target, LifetimeTarget):
        _say_lifetimes(model, target, y)
    elif isinstance(target, OrderedTarget) and len(target.classes) > 2:
        _say_order(target, y)
    elif y is None:
        if len(target.classes) == 2:
            other, positive = target.column.levels
            say(f"Positive class: {positive!r} (the other is {other!r})")
    elif len(target.classes) > 2:
        counts = y.value_counts()
        shown = [f"{name!r} in {count:,}" for name, count in counts.head(_CLASSES_SHOWN).items()]
        rest = ", ..." if len(counts) > _CLASSES_SHOWN else ""
        say(f"{len(counts):,} classes, in {counted(len(y), 'row')}: {', '.join(shown)}{rest}")
    elif target.classes:
        other, positive = target.column.levels
        count = (y == target.classes[1]).sum()
        say(
            f"Positive class: {positive!r}, in {count:,} of {counted(len(y), 'row')} "
            f"(the other is {other!r})"
        )


def say_roles(model: Any, weights: Any) -> None:
    """The family, and the columns that play a role."""
    is_chosen = model.get_params().get("family") == "auto"
    for line in presenter_of(fitted_record(model)).family_lines(is_chosen):
        say(line)
    for role in ("exposure", "offset", "groups"):
        if (name := getattr(model, role, None)) is not None:
            say(f"{role.capitalize()}: {name!r}")
    if weights is not None:
        say(f"Weights: {weights.name!r}, in fitting and in scoring")


def say_scores(scores: Mapping[str, float], where: str) -> None:
    say()
    say(f"Held-out scores, on {where}:")
    say_rows([(name, f"{value:.4g}") for name, value in scores.items()])


def say_coverage(coverage: Mapping[float, float]) -> None:
    say()
    say("Held-out coverage, the share of those outcomes at or below each quantile:")
    say_rows([(f"q{level}", f"{share:.3f}") for level, share in coverage.items()])


def say_terms(summary: Any) -> None:
    say()
    say("Top terms, by the standard deviation of their effect:")
    say_rows(
        [
            (str(term), f"{row['importance']:.4g}", "" if row["shape"] == "free" else row["shape"])
            for term, row in summary.head(_TOP_TERMS).iterrows()
        ]
    )


def say_bands(model: Any) -> None:
    record: Any = fitted_record(model)
    lines = []
    for term in record.predictors[0].terms:
        axis, column = term.profile.axes[0], record.features[term.features[0]]
        if len(term.features) > 1 or column.name == TIME:
            continue
        if isinstance(axis, NumberAxis) and axis.stepped:
            starts = axis.knots[:-1] if axis.period else axis.knots  # A cycle ends where it began.
            edges = ", ".join(_shown(edge, column) for edge in starts[1:])
            lines.append((str(column.name), counted(len(starts), "band"), edges))
    say("Bands, and the edges between them; a value on an edge is in the band above:")
    say_rows(lines)


def say_certificate(certificate: Certificate) -> None:
    outcome = "converged" if certificate.converged else "stopped short"
    gap = "" if certificate.gap is None else f", at most {certificate.gap:.2g} above the optimum"
    say()
    say(
        f"Certificate: {outcome} after {counted(certificate.iterations, 'step')}; "
        f"objective {certificate.objective:.6g}{gap}"
    )


def _say_lifetimes(model: Any, target: LifetimeTarget, y: Any) -> None:
    event = target.event.name
    count = "" if y is None else f", in {int(y[event].sum()):,} of {counted(len(y), 'row')}"
    say(f"Event: {event!r}{count}")
    if target.entry:
        say(f"Entry: {target.entry.name!r}")
    is_span = target.column.kind == "duration"
    horizon = model.horizon_ if is_span else f"{model.horizon_:.6g}"
    say(f"Horizon: {horizon}; a prediction is the cumulative hazard up to then")


def _say_order(target: OrderedTarget, y: Any) -> None:
    """All the classes, since a wrong order would go unnoticed otherwise."""
    shown = [repr(name) for name in target.classes]
    if y is not None:
        counts = y.value_counts()
        shown = [f"{name!r} in {counts.get(name, 0):,}" for name in target.classes]
    say(f"{len(shown):,} ordered classes, from the lowest: {', '.join(shown)}")


def _column_row(column: Column, cells: Any) -> tuple[str, str, str, str]:
    values = column.encode(cells)
    present = values[~np.isnan(values)]
    if column.has_levels:
        between = " < " if column.ordered else ", "
        shown = between.join(repr(level[:24]) for level in column.levels[:_LEVELS_SHOWN])
        rest = len(column.levels[_LEVELS_SHOWN:]) + column.pooled
        held = f"{shown} and {rest:,} more" if rest else shown
        held = held if shown else f"{rest:,} rare levels, pooled"
    elif len(present):
        held = " to ".join(_shown(end, column) for end in (present.min(), present.max()))
        held += " UTC" if column.zone else ""
    else:
        held = "empty"
    gaps = len(values) - len(present)
    return str(column.name), column.kind, held, counted(gaps, "gap") if gaps else ""


def _shown(value: float, column: Column) -> str:
    if column.kind == "number":
        return f"{value:.8g}"
    return str(from_seconds(value, column.kind)).removesuffix(" 00:00:00")
