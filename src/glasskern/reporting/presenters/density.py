"""A density: it has no target, and is scored by how likely it finds the rows."""

from functools import partial
from typing import TYPE_CHECKING, Any

from glasskern.metrics.constants import best_gaussian_log_density
from glasskern.metrics.metrics import LogDensity, Metric
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.record import DensityRecord
from glasskern.reporting import wording
from glasskern.reporting.page import descriptions
from glasskern.reporting.page.calculator import Answer
from glasskern.reporting.presenters.base import Baseline, Evidence, Presenter, Score
from glasskern.reporting.views.densities import MOST_COLUMNS, DensityView, Mass, density_view
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime.values import Floats
from glasskern.validation.comparisons import Comparisons, by_draws

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED, _MOST_DRAWN = 4, 12


class DensityPresenter(Presenter[DensityRecord]):
    template = "kinds/density.html"
    has_target = False
    _limits_word = "bounded"
    _score_note = ""

    @property
    def title(self) -> str:
        *first, last = names = list(map(wording.title, self.record.schema.names))
        subject = f"{', '.join(first)} and {last}" if first else last
        if len(names) > _MOST_NAMED:
            subject = f"{len(names)} columns"
        return f"The {self._mass.heading.lower()} {subject}"

    @property
    def answers(self) -> list[Answer]:
        return []

    @property
    def baseline(self) -> Baseline:
        return Baseline("Gaussian", "the single Gaussian that fits them best")

    def count_outside(self, rows: GivenRows) -> int:
        return _count_outside(self.record, self.scored(rows))

    def view(self, term: Any = None) -> DensityView:
        return density_view(self.record, self._mass, term)

    def figure(self, term: Any) -> "Figure":
        from glasskern.reporting.drawing.densities import density_figure

        return density_figure(self.view(term))

    def comparisons(self, batch: Batch, shown: Presenter[Any] | None = None) -> Comparisons:
        return by_draws(self.record.density, self.record.schema, batch.X, batch.weights)

    def column_notes(self, j: int) -> list[str]:
        density, column = self.record.density, self.record.schema.columns[j]
        limits = descriptions.limits(self._limits_word, density.bounds[density.shown[j]], column)
        return super().column_notes(j) + limits

    def facts(self, evidence: Evidence | None) -> dict[str, Any]:
        from glasskern.reporting.page import sections

        whole, names = self.view(), self.record.schema.names
        alone = names if len(names) == 2 else names[MOST_COLUMNS:_MOST_DRAWN]
        views = [whole, *map(self.view, alone)]
        return {
            "galleries": sections.marginals(views),
            "heading": self._mass.heading,
            "key": list(dict.fromkeys(line for view in views for line in view.key)),
            "most_paired": MOST_COLUMNS,
            "score_note": self._score_note,
            "n_outside": _count_outside(evidence.presenter.record, evidence.rows)
            if evidence
            else 0,
        }

    @property
    def _mass(self) -> Mass:
        return Mass(1.0, "probability", "Density of", fills_bounds=False)

    @property
    def _likelihood(self) -> Metric:
        return LogDensity()

    def _baseline_likelihood(self, rows: ScoredRows) -> float | None:
        return best_gaussian_log_density(self.record, rows)

    def lead(self) -> list[str]:
        is_bounded = any(ends != (None, None) for ends in self.record.density.bounds)
        return [
            "The model says which values are common and which are rare.",
            "The density is never negative, and its probabilities add up to "
            f"1{' within the bounds' * is_bounded}.",
            *descriptions.conditioning(self.record),
        ]

    def _form_promises(self) -> list[str]:
        return ["The density is never negative.", "Its probabilities add up to 1."]

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        meaning = "How well the model expected these rows, per row. Higher is better."
        return [Score("mean log-likelihood", self._likelihood, meaning)]

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        value = self._baseline_likelihood(rows)
        return {} if value is None else {scores[0].name: value}


def _count_outside(record: DensityRecord, rows: ScoredRows) -> int:
    return int(rows.batches.total(partial(_count_beyond, *record.density.support)))


def _count_beyond(low: Floats, high: Floats, batch: Batch) -> int:
    return int(((low > batch.X) | (high < batch.X)).any(axis=1).sum())
