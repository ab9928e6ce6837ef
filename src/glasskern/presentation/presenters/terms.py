"""The bases for a model whose terms are the whole of it: of a mean, or of classes."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from glasskern.evaluation.constants import constant_shares
from glasskern.evaluation.metrics import Accuracy, LogLoss
from glasskern.evaluation.scored_rows import ScoredRows
from glasskern.evaluation.targets import known_classes
from glasskern.model.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key
from glasskern.presentation import report_facts, wording
from glasskern.presentation.comparisons import Comparison, Comparisons, Outcome, dialled
from glasskern.presentation.presenters.base import Presenter, Score
from glasskern.presentation.views.overview import View, strongest, views_of
from glasskern.presentation.views.series import Forecast
from glasskern.presentation.views.terms import MOST_CLASSES, TermView, importances, shown_outputs
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats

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
    template = "additive.html"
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
    def multiplied(self) -> str:
        """What a `ratio` multiplies."""
        return ""

    def figure(self, term: Any) -> "Figure":
        from glasskern.presentation.drawing import figures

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

    def comparisons(self, batch: Batch) -> Comparisons:
        outcomes = self.outcomes(batch)
        calibration = [outcomes[k].calibration() for k in shown_outputs(self.effects)]
        terms = self._by_terms(batch, outcomes)
        return Comparisons(calibration, terms, picks_classes=len(outcomes) > 1)

    def column_notes(self, j: int) -> list[str]:
        roles = [role for role, place in self.record.roles.items() if place == j]
        if roles:
            return [f"the {roles[0]}, which has no term"]
        if (j,) not in self.effects.keys:
            return ["without a term of its own"]
        return report_facts.range_and_gaps(self.effects, j)

    def facts(self, rows: ScoredRows | None) -> dict[str, Any]:
        from glasskern.presentation import sections

        return sections.all_terms(self.effects, self.views) | {
            "lead": [f"{self._start()} {self._addends()}.", *self._meaning_of_sum()],
            "unit": self.unit,
            "ratio": self.ratio,
            "multiplied": self.multiplied,
            "share_heading": "Weight" if "exposure" in self._roles else "Rows",
        }

    @property
    def _ratios_of(self) -> str:
        return self._target

    def _views(self, key: Key, most_classes: int) -> list[View]:
        return views_of(self.effects, key, most_classes)

    def _by_terms(self, batch: Batch, outcomes: list[Outcome]) -> list[Comparison]:
        model, terms = self.effects, []
        schema, X, dials = dialled(self.record, batch.X)
        for key in model.by_importance():
            most_moved = outcomes[importances(model, key).argmax()]
            places = model.term(key).features
            terms.append(most_moved.by_columns(schema, X, places, dials))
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
        columns = f"one effect for each {'other ' * bool(roles)}column"
        return offset + columns + f" and for each {' and '.join(joint)} below" * bool(joint)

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
        return f"the score {self._course(shape)}"

    def _course(self, shape: tuple[str, ...]) -> str:
        return " and ".join(_SHAPES[each] for each in shape)

    def _apart_from_shape(self, j: int) -> str:
        column = self.record.features[j]
        if not column.ordered:
            return "special codes"
        return f"levels that training {'pooled or ' * bool(column.pooled)}never saw"

    def _input_promise(self) -> str:
        needed = f" Only the {' and the '.join(self._roles)} must be given."
        return super()._input_promise() + needed * bool(self._roles)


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
