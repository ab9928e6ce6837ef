"""Warnings about a fit and its table, in the user's column names."""

from collections.abc import Sequence

from glasskern.gam.fit import AdditiveFit, Settings
from glasskern.gam.inference.conflicts import Conflict
from glasskern.runtime.warning import warn
from glasskern.tables.cells import from_seconds
from glasskern.tables.schema import Schema

# Levels per row, past which too few rows share a level to show the noise.
_NO_REPEATS = 0.9


def warn_about(fit: AdditiveFit, settings: Settings, schema: Schema) -> None:
    _warn_of_far_values(fit, schema)
    warn_if_contradicted([fit.conflicts], schema)
    if (fit.family.has_dispersion or fit.family.has_overdispersion) and not settings.dispersion:
        _warn_if_dispersion_is_open(fit, schema)
    for key in sorted(set(settings.term_smoothing) - set(fit.predictors[0].keys)):
        warn(
            f"smoothing names {tuple(schema.names[j] for j in key)!r}, but the fit did not choose "
            "that term. List it in interactions to have it."
        )


def _warn_of_far_values(fit: AdditiveFit, schema: Schema) -> None:
    for effect in (each.effect for each in fit.covariates):
        if not (bulk := effect.shape.bulk):
            continue
        column = schema.columns[effect.column]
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
    finest = max(fit.covariates, key=lambda each: each.n_reached_levels)
    column = schema.columns[finest.effect.column]
    # Counts start from φ = 1. Beside other columns, one with a level per row may still be an ID.
    is_anchored = fit.units.least_dispersion and len(fit.covariates) == 1
    has_no_repeats = finest.n_reached_levels > max(_NO_REPEATS * fit.units.n_rows, 2)
    if has_no_repeats and not (is_anchored or column.is_group):
        warn(
            f"Column {column.name!r} has about one row per level, so its effects "
            "cannot be told from noise, and how far they are shrunk is arbitrary. Drop the column "
            "if it is an ID. Otherwise give dispersion, for a row of average weight: if the rows "
            "are totals, say so with exposure or frequency_weights."
        )
