"""Warnings about a fit and its table, in the user's column names."""

from collections.abc import Iterable, Sequence

from glasskern.gam.fit import AdditiveFit
from glasskern.gam.inference.conflicts import Conflict
from glasskern.model.terms import Key
from glasskern.runtime.warning import warn
from glasskern.tables.cells import from_seconds
from glasskern.tables.schema import Schema


def warn_about(fit: AdditiveFit, schema: Schema) -> None:
    _warn_of_far_values(fit, schema)
    warn_if_contradicted([fit.conflicts], schema)
    _warn_if_dispersion_is_open(fit, schema)


def warn_of_absent_terms(smoothed: Iterable[Key], fit: AdditiveFit, schema: Schema) -> None:
    for key in sorted(set(smoothed) - set(fit.predictors[0].keys)):
        warn(
            f"smoothing names {tuple(schema.names[j] for j in key)!r}, but the fit did not choose "
            "that term. List it in interactions to have it."
        )


def _warn_of_far_values(fit: AdditiveFit, schema: Schema) -> None:
    for j, bulk in {c.input.column: c.input.bulk for c in fit.columns if c.input.bulk}.items():
        column = schema.columns[j]
        low, high = (from_seconds(end, column.kind) for end in bulk)
        warn(
            f"Column {column.name!r} has a few values far outside {low} to {high}, which its shape "
            "could follow only by bending the whole curve. They were fitted as if at the nearer "
            "end, and the curve goes on straight, so their own predictions may be far off. Mend "
            "them, or list them in special."
        )


def warn_if_contradicted(fits: Sequence[dict[int, Conflict]], schema: Schema) -> None:
    """Of several fits to one table, any one is cause enough."""
    for j in sorted({j for found in fits for j, conflict in found.items() if conflict.is_clear}):
        warn(
            f"The data clearly contradict the shape of column {schema.names[j]!r}. The shape "
            "holds, but much of that column's effect is lost. Check its direction, or fit "
            "without it to see the curve."
        )


def _warn_if_dispersion_is_open(fit: AdditiveFit, schema: Schema) -> None:
    if fit.confounded is not None and not schema.columns[fit.confounded].is_group:
        warn(
            f"Column {schema.names[fit.confounded]!r} has about one row per level, so its effects "
            "cannot be told from noise, and how far they are shrunk is arbitrary. Drop the column "
            "if it is an ID. Otherwise give dispersion, for a row of average weight: if the rows "
            "are totals, say so with exposure or frequency_weights."
        )
