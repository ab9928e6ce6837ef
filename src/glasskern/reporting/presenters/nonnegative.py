"""A regression that is a sum of squares. It has no terms to show, so it is shown in slices."""

from typing import TYPE_CHECKING, Any

from glasskern.metrics.constants import constant_mean
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.record import PredictionRecord
from glasskern.reporting import wording
from glasskern.reporting.presenters.base import Evidence, Presenter, Score, squared_error_scores
from glasskern.reporting.views.effect_scales import EffectScale
from glasskern.reporting.views.slices import slice_view, slice_views
from glasskern.rows.batches import Batch
from glasskern.validation.comparisons import Comparisons, Outcome, by_each_column

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class NonNegativePresenter(Presenter[PredictionRecord]):
    template = "kinds/nonnegative.html"
    has_outcomes = takes_rival = True

    def figure(self, term: Any) -> "Figure":
        from glasskern.reporting.drawing import figures

        record, has_others = self.record, len(self.record.schema.columns) > 1
        caption = f"Predicted {self._target}"
        if has_others:
            caption += ", with the other columns at their medians"
        if term is None and has_others:
            return figures.grid(slice_views(record), caption)
        position = 0 if term is None else record.schema.position(term, "term")
        return figures.close_up(slice_view(record, position), caption)

    def outcomes(self, batch: Batch) -> list[Outcome]:
        means = self.record.outputs(batch.X)["prediction"]
        return [Outcome(f"mean {self._target}", False, batch.y, means, batch.weights)]

    def comparisons(self, batch: Batch, shown: Presenter[Any] | None = None) -> Comparisons:
        return by_each_column(self.outcomes(batch), self.record.schema, batch.X)

    def lead(self) -> list[str]:
        return [
            "The prediction is a sum of squares, so it is never negative: not at the training "
            "rows, not between them, and not far from them."
        ]

    def facts(self, evidence: Evidence | None) -> dict[str, Any]:
        from glasskern.reporting.page import sections

        scale = EffectScale(f"Expected {wording.one_line(self._target, 28)}")
        return {"galleries": [sections.slices(slice_views(self.record), scale)]}

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        return squared_error_scores(self._constant(rows), rows)

    def _constant(self, rows: ScoredRows) -> PredictionRecord:
        return constant_mean(self.record, rows)

    def _form_promises(self) -> list[str]:
        return ["The prediction is never negative."]
