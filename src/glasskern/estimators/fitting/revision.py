"""A fit that starts from a fitted model: it keeps that one's columns, terms and any steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.additive.fit import Settings
from glasskern.additive.terms.columns import Input
from glasskern.functions.axes import Axis, NumberAxis, slot_weights
from glasskern.model.computation import predictor_values
from glasskern.model.effects import Effects
from glasskern.model.predictors import Predictor
from glasskern.model.rating.sides import Side
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime import values as runtime_values
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.runtime.words import counted, listed

ChooseSteps = Callable[[Batches[Batch], list[Input]], Mapping[int, Floats]]
"""From the rows and the inputs, the knots at which the steps of some features start."""


@dataclass(frozen=True)
class Revision:
    """The `held` terms are not fitted, but added to the offset."""

    record: PredictionRecord
    choose_steps: ChooseSteps
    held: tuple[Term, ...] = ()
    is_edit: bool = False

    def applied(
        self, batches: Batches[Batch], inputs: list[Input], settings: Settings
    ) -> tuple[Batches[Batch], list[Input], Settings]:
        held = {term.key for term in self.held}
        free = [term for term in self.record.predictors[0].terms if term.key not in held]
        keys = {term.key for term in free}
        inputs = [each for each in inputs if (each.column,) in keys]
        self._check_coverage(batches, inputs)
        steps = self.choose_steps(batches, inputs)
        inputs = [replace(each, steps=steps.get(each.column)) for each in inputs]
        if self.held:
            batches = batches.map(partial(_with_held, Predictor("held", 0.0, self.held)))
        if all(each.is_stage for each in inputs):  # The solver needs a column: give it a constant.
            batches, inputs = batches.map(_without_columns), [Input(0), *inputs]
        place = {each.column: k for k, each in enumerate(inputs)}
        settings = replace(
            settings,
            interactions=[tuple(place[j] for j in t.features) for t in free if len(t.key) > 1],
            term_smoothing={k: v for k, v in settings.term_smoothing.items() if k in keys},
        )
        return batches, inputs, settings

    def _check_coverage(self, batches: Batches[Batch], inputs: list[Input]) -> None:
        """A band or a level without rows gets the effect 0, whatever its neighbours have.

        That would leave a hole in steps or in a shape. A free level only loses what was known.
        """
        effects, axes = Effects.of(self.record), {}
        for each in inputs:
            (axis,) = effects.profile((each.column,)).axes
            keeps_bands = self.is_edit and isinstance(axis, NumberAxis) and axis.stepped
            if (keeps_bands and not each.is_stage) or each.n_levels:
                axes[each.column] = axis
        found = batches.total(partial(_slot_weights, axes)) if axes else {}
        for each in (each for each in inputs if each.column in axes):
            j = each.column
            side = Side(j, self.record.features[j], axes[j], effects.profile((j,)).weights)
            lost = [
                place
                for slot, place in zip(side.slots, side.places, strict=True)
                if place.kind in ("band", "level") and side.weights[slot] and not found[j][slot]
            ]
            if lost and (each.is_shaped or not each.n_levels):
                raise ValueError(
                    f"Column {side.column.name!r} has no rows in its {lost[0].kind} "
                    f"{lost[0].value!r}, so it cannot be fitted again. Give rows that cover it."
                )
            if lost:
                warn(
                    f"Column {side.column.name!r} has no rows at {counted(len(lost), 'level')} "
                    f"that the model knew ({listed([repr(place.value) for place in lost])}), so "
                    "the new model has no effect for them. Give rows that cover every level."
                )

    def with_held_terms(self, fitted: PredictionRecord) -> PredictionRecord:
        """An edited model's terms in their old order, without the fit's stand-in for a column."""
        if not self.is_edit:
            return fitted
        (before,), (found,) = self.record.predictors, fitted.predictors
        by_key = {term.key: term for term in (*found.terms, *self.held)}
        terms = tuple(by_key[key] for key in before.keys if key in by_key)
        predictor = runtime_values.replace(found.without_uncertainty(), terms=terms)
        return runtime_values.replace(fitted, predictors=(predictor,))


def _slot_weights(axes: Mapping[int, Axis], batch: Batch) -> Sums:
    return Sums({j: slot_weights(axis, batch.X[:, j], batch.weights) for j, axis in axes.items()})


def _with_held(held: Predictor, batch: Batch) -> Batch:
    effects = predictor_values(held, np.asarray(batch.X), 1)
    return replace(batch, offset=effects if batch.offset is None else batch.offset + effects)


def _without_columns(batch: Batch) -> Batch:
    return replace(batch, X=np.zeros((len(batch), 1)))
