"""A fit around the terms that a person has set: which are held, and the fit of the others."""

from collections.abc import Callable
from typing import Any

from glasskern.editing.refitting import refitted, steps_of
from glasskern.editing.shape_breaks import new_break
from glasskern.estimators.fitting.revision import Revision
from glasskern.model.features import CUT, TIME
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.runtime.warning import warn


def refitted_around_edits(
    model: Any,
    record: PredictionRecord,
    X: Any,
    y: Any,
    weights: Any,
    on_new_rows: Callable[[Term], Term] | None = None,
) -> tuple[PredictionRecord, tuple[Term, ...]]:
    """The new record, and the terms that it held. `on_new_rows` prepares those for a `refit`.

    The fit cannot see a held interaction's slope. Where that breaks the shape of a new curve, the
    old curve is held too, under which the shape is known to hold.
    """
    effects, steps, bound = Effects.of(record), steps_of(record), set[int]()
    shapes = {key[0]: effects.profile(key).shape for key in effects.keys if len(key) == 1}
    is_edit = record.is_edited or not on_new_rows
    while True:
        held = _held_terms(record, bound) if is_edit else ()
        held = tuple(map(on_new_rows, held)) if on_new_rows else held
        revision = Revision(record, lambda *_: steps, held, is_edit, bool(on_new_rows))
        new = refitted(model, revision, X, y, weights)
        before, after = record.predictors[0].terms, new.predictors[0].terms
        in_held = {j for term in held for j in term.key} & shapes.keys() - bound
        broken = {j for j in in_held for word in shapes[j] if new_break(before, after, j, word)}
        if not broken:
            return new, held
        for j in sorted(broken):
            warn(
                f"The curve of {effects.name((j,))!r} stays as it was, since a new one would break "
                "its shape beside an interaction that an edit holds. To free it, drop that "
                "interaction, or refit the model from before the edit."
            )
        bound |= broken


def _held_terms(record: PredictionRecord, bound: set[int]) -> tuple[Term, ...]:
    """The edited terms, all those of the `bound` features, and any that need them to be free.

    A fit moves a part of each pair into its columns' curves, so a pair is held with either.
    """
    (predictor,), effects = record.predictors, Effects.of(record)
    keys = predictor.keys
    held = {key for key in keys if effects.profile(key).errors is None}
    states = record.state_keys.intersection(keys)
    while True:
        if held & states or (record.time,) not in keys:  # They are fitted together or not at all.
            held |= states
        fixed = bound | {j for key in keys for j in key if (j,) in held or (j,) not in keys}
        if not (more := {key for key in keys if fixed.intersection(key)} - held):
            break
        held |= more
    for key in held:
        if (last := effects.columns(key)[-1].name) in (TIME, CUT):
            varies = "changes over time" if last == TIME else "differs between the cuts"
            raise ValueError(
                f"The other terms cannot be fitted around {effects.name(key)!r}, an effect that "
                f"{varies}. Drop that term first, or edit without rows."
            )
    return tuple(term for term in predictor.terms if term.key in held)
