"""The bases for a model whose terms are the whole of it: of a mean, or of classes."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from glasskern.metrics.constants import constant_shares
from glasskern.metrics.metrics import Accuracy, LogLoss
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.metrics.targets import known_classes
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key
from glasskern.reporting import wording
from glasskern.reporting.page import descriptions
from glasskern.reporting.presenters.base import Evidence, Presenter, Score
from glasskern.reporting.views.effect_scales import EffectScale, Reading
from glasskern.reporting.views.overview import View, strongest, views_of
from glasskern.reporting.views.series import Forecast
from glasskern.reporting.views.terms import MOST_CLASSES, TermView, importances, shown_outputs
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats
from glasskern.validation.comparisons import Comparison, Comparisons, Outcome, dialled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LOG_LOSS = Score(
    "log-loss",
    LogLoss(),
    "How surprising the outcomes are, given the probabilities. Lower is better.",
)
ACCURACY = Score(
    "accuracy",
    Accuracy(),
    "The share of rows whose likeliest class is the true one. Higher is better.",
)

_SHAPES = {
    "increasing": "never falls",
    "decreasing": "never rises",
    "linear": "follows a straight line",
    "convex": "only bends upward",
    "concave": "only bends downward",
}


class TermsPresenter(Presenter[PredictionRecord]):
    template = "kinds/additive.html"
    is_sum_of_terms = True
    ratio = ""
    """What exp(effect) is called, if effects are shown as that."""

    @cached_property
    def effects(self) -> Effects:
        return Effects.of(self.record)

    @property
    def unit(self) -> str:
        """What an effect is added to."""
        raise NotImplementedError

    @property
    def drivers(self) -> Effects:
        return self.effects

    def lead(self) -> list[str]:
        joint = " and ".join(f"{word}s" for word in wording.interactions(self.effects.keys))
        also = f", and for some {joint} of columns" if joint else ""
        return [
            f"The model is a sum of one effect for each column{also}. All of them are on this page."
        ]

    def figure(self, term: Any) -> "Figure":
        from glasskern.reporting.drawing import figures

        model, caption = self.effects, f"Effect on {self.unit}"
        if self.ratio:
            caption = f"{self.ratio.capitalize()}s for {self._ratios_of}"
        if len(model.predictors) > MOST_CLASSES:
            caption += f" ({MOST_CLASSES} of {len(model.predictors)} shown)"
        if term is None:
            leading = [strongest(self.views(key, 1)) for key in model.by_importance()]
            return figures.grid(leading, caption)
        key = model.find(term)
        views = self.views(key, MOST_CLASSES)
        if len(views) > 1:
            is_by_class = len(key) > 2 and len(model.predictors) > 1  # Then each has a row of maps.
            across = len(views) // min(len(model.predictors), MOST_CLASSES) if is_by_class else None
            return figures.grid(views, caption, across)
        is_baseline = isinstance(views[0], TermView) and views[0].is_baseline
        return figures.close_up(views[0], "The baseline hazard" if is_baseline else caption)

    def views(self, key: Key, most_classes: int) -> list[View]:
        return [replace(view, is_ratio=bool(self.ratio)) for view in self._views(key, most_classes)]

    def comparisons(self, batch: Batch, shown: Presenter[Any] | None = None) -> Comparisons:
        outcomes = self.outcomes(batch)
        calibration = [outcomes[k].calibration() for k in shown_outputs(self.effects)]
        terms = self._by_terms(batch, outcomes, shown)
        return Comparisons(calibration, terms, picks_classes=len(outcomes) > 1)

    def column_notes(self, j: int) -> list[str]:
        roles = [role for role, place in self.record.roles.items() if place == j]
        if roles:
            return [f"the {roles[0]}, which has no term"]
        if (j,) not in self.effects.keys:
            return ["without a term of its own"]
        return descriptions.range_and_gaps(self.effects, j)

    def facts(self, evidence: Evidence | None) -> dict[str, Any]:
        from glasskern.reporting.page.cards import Gallery
        from glasskern.reporting.page.term_cards import MAPS_PER_PAIR, TermCards

        model, summary, scales = self.effects, self.effects.summary(), self._scales()
        if "offset" in self._roles:  # Without its offset, a sum is no row's outcome.
            scales.pop("outcome", None)
        weight = "exposure" if "exposure" in self._roles else "rows"
        chances = scales.get("outcome") if model.labels else None
        own = {name: scale for name, scale in scales.items() if scale is not chances}
        cards = TermCards(model, self._views, own, weight=weight, probabilities=chances).cards()
        return {
            "galleries": [Gallery("Terms", cards)],
            "ranking": list(zip(cards, summary.itertuples(), strict=True)),
            "has_freedom": summary["degrees_of_freedom"].notna().all(),
            "has_shapes": (summary["shape"] != "free").any(),
            "has_p_values": summary["p_value"].notna().any(),
            "has_bands": any(model.profile(key).errors is not None for key in model.keys),
            "has_trend": any(key == (self.record.time,) for key in model.keys),
            "interactions": wording.interactions(model.keys),
            "n_classes": len(model.labels),
            "most_classes": MOST_CLASSES,
            "maps_per_pair": MAPS_PER_PAIR,
            "scales": scales,
            "sum_in_words": [f"{self._start()} {self._addends()}.", *self._meaning_of_sum()],
            "unit": self.unit,
        }

    def _scales(self) -> dict[Reading, EffectScale]:
        """How its effects can be read. The report starts with the first."""
        raise NotImplementedError

    def _added(self, name: str) -> EffectScale:
        meaning = f"Each picture shows what a value adds to {self.unit}, against the average row."
        return EffectScale(name, meaning=meaning)

    def _as_ratio(self, name: str, multiplied: str) -> EffectScale:
        meaning = (
            f"Each picture shows the {name.lower()}: the factor by which a value multiplies "
            f"{multiplied}, against the average row. A half is drawn as far from 1 as a double."
        )
        return EffectScale(name, "log", meaning=meaning)

    def _as_outcome(self, scale: EffectScale, outcome: str) -> EffectScale:
        """The scale, started from the intercept."""
        meaning = (
            f"Each picture shows {outcome}, for a row whose other terms are all at their average. "
            "A band is that of the one term alone."
        )
        start = scale.start + self.effects.predictors[0].intercept
        scale = replace(scale, start=start, meaning=meaning)
        if scale.link != "identity":
            return scale
        largest = max(map(self.effects.importance, self.effects.keys))
        # A start may be far larger than the effects, which must still show.
        return replace(scale, digits=max(5, wording.digits_for(start + np.array([0, largest])) - 1))

    @property
    def _ratios_of(self) -> str:
        return self._target

    def _views(self, key: Key, most_classes: int) -> list[View]:
        return views_of(self.effects, key, most_classes)

    def _by_terms(
        self, batch: Batch, outcomes: list[Outcome], shown: Presenter[Any] | None
    ) -> list[Comparison]:
        """For each term whose features these rows have: not the time of a survival model."""
        model, terms = (shown and shown.drivers) or self.effects, []
        schema, X, dials = dialled(self.record, batch.X)
        known = {name: j for j, name in enumerate(schema.names)}
        for key in model.by_importance():
            names = [column.name for column in model.columns(key)]
            if all(name in known for name in names):
                most_moved = outcomes[importances(model, key).argmax()]
                terms.append(most_moved.by_columns(schema, X, [known[n] for n in names], dials))
        return terms

    def _forecast(self, batch: Batch) -> Forecast:
        outcomes = self.outcomes(batch)
        return Forecast([outcomes[k] for k in shown_outputs(self.effects)])

    def _meaning_of_sum(self) -> list[str]:
        raise NotImplementedError

    def _output_promises(self) -> list[str]:
        raise NotImplementedError

    @property
    def _roles(self) -> dict[str, str]:
        """The names of the offset and the exposure, where the model has them."""
        names = self.record.schema.names
        return {role: wording.title(names[j]) for role, j in self.record.roles.items()}

    def _start(self) -> str:
        intercept = self.effects.predictors[0].intercept
        return f"The model starts from {wording.number(intercept, 4)} and adds"

    def _addends(self) -> str:
        roles, joint = self._roles, wording.interactions(self.effects.keys)
        offset = f"the offset {roles['offset']} as it is, and " if "offset" in roles else ""
        columns = "each other column" if roles else "each column"
        also = f" and for each {' and '.join(joint)} below" if joint else ""
        return f"{offset}one effect for {columns}{also}"

    def _form_promises(self) -> list[str]:
        model = self.effects
        shapes = {key: model.profile(key).shape for key in model.keys if len(key) == 1}
        return [
            "The terms are the whole model: the reasons for a prediction add up to its score.",
            *self._output_promises(),
            *(
                f"As {wording.title(model.name(key))} rises and the rest stays the same, "
                f"{self._shape_in_words(shape)}. "
                f"Missing values and {self._apart_from_shape(key[0])} stand apart."
                for key, shape in shapes.items()
                if shape
            ),
        ]

    def _shape_in_words(self, shape: tuple[str, ...]) -> str:
        """A link keeps a direction, but not a bend or a straight line."""
        subject = self._outcome if set(shape) <= {"increasing", "decreasing"} else self._summed
        return f"{subject} {self._course(shape)}"

    @property
    def _outcome(self) -> str:
        """What rises with the sum of the effects."""
        raise NotImplementedError

    @property
    def _summed(self) -> str:
        return self.unit

    def _course(self, shape: tuple[str, ...]) -> str:
        return " and ".join(_SHAPES[each] for each in shape)

    def _apart_from_shape(self, j: int) -> str:
        column = self.record.features[j]
        if not column.ordered:
            return "special codes"
        return f"levels that training {'pooled or never saw' if column.pooled else 'never saw'}"

    def _input_promise(self) -> str:
        needed = f" Only the {' and the '.join(self._roles)} must be given." if self._roles else ""
        return super()._input_promise() + needed


class ClassesPresenter(TermsPresenter):
    has_outcomes = True

    def read_target(self, y: Any) -> Floats:
        return known_classes(self.record.classes, y)

    def _constant(self, rows: ScoredRows) -> PredictionRecord:
        return constant_shares(self.record, rows)

    def _output_promises(self) -> list[str]:
        return ["The probabilities lie between 0 and 1, and add up to 1 over the classes."]

    def _class_name(self, k: int) -> str:
        return wording.cell(self.record.classes[k])

    def _class_outcome(self, batch: Batch, k: int, probabilities: Floats) -> Outcome:
        name = f"share of {self._class_name(k)}"
        return Outcome(name, True, batch.y == k, probabilities, batch.weights)
