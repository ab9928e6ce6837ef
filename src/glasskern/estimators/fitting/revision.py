"""A fit that starts from a fitted model: it keeps that one's columns, terms and any steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glasskern.functions.axes import Axis, node_weights
from glasskern.gam.fit import Settings
from glasskern.gam.terms.base import MainEffect, Shape
from glasskern.gam.terms.kinds import main_effect
from glasskern.model.computation import predictor_values
from glasskern.model.predictors import Predictor
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.margins import Margin
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.rows.batches import Batch, Batches
from glasskern.runtime import values as runtime_values
from glasskern.runtime.sums import Sums
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.runtime.words import listed

ChooseSteps = Callable[[Batches[Batch], list[MainEffect]], Mapping[int, Floats]]
"""From the rows and the main effects, the knots at which the steps of some features start."""


@dataclass(frozen=True)
class Revision:
    """The `held` terms are not fitted, but added to the offset.

    If it `allows_empty` bins and levels, its caller gives them their effects.
    """

    record: PredictionRecord
    choose_steps: ChooseSteps
    held: tuple[Term, ...] = ()
    is_edit: bool = False
    allows_empty: bool = False

    @property
    def refits_states(self) -> bool:
        """They are fitted all together, or not at all."""
        keys, held = self.record.predictors[0].keys, {term.key for term in self.held}
        return (self.record.time,) in keys and not held & self.record.state_keys

    def applied(
        self, batches: Batches[Batch], main_effects: list[MainEffect], settings: Settings
    ) -> tuple[Batches[Batch], list[MainEffect], Settings]:
        held, states = {term.key for term in self.held}, self.record.state_keys
        if strata := self.record.strata:  # Like states, they are no term of the solver's.
            states = {strata.key}
        free = [term for term in self.record.predictors[0].terms if term.key not in held]
        keys = {term.key for term in free}
        main_effects = [each for each in main_effects if (each.column,) in keys]
        if not self.allows_empty:
            self._check_coverage(batches, main_effects)
        steps = self.choose_steps(batches, main_effects)
        main_effects = [
            e.in_steps(steps[e.column]) if e.column in steps else e for e in main_effects
        ]
        if self.held:
            batches = batches.map(partial(_with_held, Predictor("held", 0.0, self.held)))
        if all(each.varies_by_period for each in main_effects):
            # The solver needs a column: give it a constant.
            stand_in = main_effect(0, self.record.schema.columns[0], Shape())
            batches, main_effects = batches.map(_without_columns), [stand_in, *main_effects]
        place = {each.column: k for k, each in enumerate(main_effects)}
        shared = {
            tuple(place[j] for j in term.features): term.profile and term.profile.shared_variance
            for term in free
            if len(term.key) > 1 and term.key not in states
        }
        settings = replace(
            settings,
            interactions=[places for places, variance in shared.items() if not variance],
            weak_pairs={places: variance for places, variance in shared.items() if variance},
            term_smoothing={k: v for k, v in settings.term_smoothing.items() if k in keys},
            level_variances={
                j: column.level_variance
                for j, column in enumerate(self.record.schema.columns)
                if column.level_variance and (j,) in keys
            },
        )
        return batches, main_effects, settings

    def _check_coverage(self, batches: Batches[Batch], main_effects: list[MainEffect]) -> None:
        """A bin, level or code without rows is as one never seen, whatever it had before.

        That would leave a hole in steps or in a shape. Elsewhere it only loses what was known.
        """
        effects = Effects.of(self.record)
        main_effects = [each for each in main_effects if not each.varies_by_period]
        profiles = {each.column: effects.profile((each.column,)) for each in main_effects}
        axes = {j: profile.axes[0] for j, profile in profiles.items()}
        found = batches.total(partial(_node_weights, axes)) if axes else {}
        for each in main_effects:
            j, lost = each.column, []
            margin = Margin(j, self.record.features[j], axes[j], profiles[j].weights)
            found[j] = margin.column.group_weights(found[j])
            for node, (value, kind, *_) in zip(margin.nodes, margin.places, strict=True):
                if found[j][node] or not margin.weights[node]:
                    continue
                if (kind == "band" and self.is_edit) or (
                    kind == "level" and each.shape.is_constrained
                ):
                    raise ValueError(
                        f"Column {margin.column.name!r} has no rows in its {kind} {value!r}, so "
                        "it cannot be fitted again. Give rows that cover it."
                    )
                if kind in ("level", "gap", "special code"):
                    lost.append(repr(value))
            if lost:
                warn(
                    f"Column {margin.column.name!r} has no rows at {listed(lost)}, so the new "
                    "model loses the effect that was fitted there. Give rows that cover the column."
                )

    def with_held_terms(self, fitted: PredictionRecord) -> PredictionRecord:
        """An edited model's terms in their old order, without the fit's stand-in for a column."""
        if not self.is_edit:
            return fitted
        (before,), (found,) = self.record.predictors, fitted.predictors
        by_key = {term.key: term for term in (*found.terms, *self.held)}
        terms = tuple(by_key[key] for key in before.keys if key in by_key)
        predictor = runtime_values.replace(found.without_uncertainty(), terms=terms)
        events = fitted.events if self.refits_states else self.record.events
        return runtime_values.replace(fitted, predictors=(predictor,), events=events)


def _node_weights(axes: Mapping[int, Axis], batch: Batch) -> Sums:
    return Sums({j: node_weights(axis, batch.X[:, j], batch.weights) for j, axis in axes.items()})


def _with_held(held: Predictor, batch: Batch) -> Batch:
    effects = predictor_values(held, np.asarray(batch.X), 1)
    return replace(batch, offset=effects if batch.offset is None else batch.offset + effects)


def _without_columns(batch: Batch) -> Batch:
    return replace(batch, X=np.zeros((len(batch), 1)))
