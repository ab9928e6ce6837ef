"""An intensity: a density over a window, times the number of events expected in it."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from glasskern.metrics.constants import even_rate_log_likelihood
from glasskern.metrics.metrics import Metric, PoissonLogLikelihood
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.reporting import wording
from glasskern.reporting.presenters.base import Baseline, Presenter
from glasskern.reporting.presenters.density import DensityPresenter
from glasskern.reporting.views.densities import Mass
from glasskern.rows.batches import Batch
from glasskern.validation.comparisons import Comparisons


class IntensityPresenter(DensityPresenter):
    counts_events = True
    _limits_word = "window"
    _score_note = "The rows count as all the events of one more observation of the same window."

    @property
    def baseline(self) -> Baseline:
        return Baseline(in_words="the best constant rate")

    def comparisons(self, batch: Batch, shown: Presenter[Any] | None = None) -> Comparisons:
        """A column's groups hold counts of events in place of shares."""
        shares, seen = super().comparisons(batch), batch.weights.sum()
        variance_per_event = batch.weights @ batch.weights / seen
        counts = [
            replace(
                each,
                measure="events",
                is_share=False,
                actual=each.actual * seen,
                expected=each.expected * self._expected,
                errors=np.sqrt(each.expected * self._expected * variance_per_event),
            )
            for each in shares.terms
        ]
        return shares._replace(terms=counts)

    @property
    def _expected(self) -> float:
        return cast(float, self.record.total)

    @property
    def _mass(self) -> Mass:
        return Mass(self._expected, "events", "Rate of events over", fills_bounds=True)

    @property
    def _likelihood(self) -> Metric:
        return PoissonLogLikelihood(self._expected)

    def _baseline_likelihood(self, rows: ScoredRows) -> float:
        return even_rate_log_likelihood(self.record, rows)

    def lead(self) -> list[str]:
        return [
            "The model says how often events occur at each point of a window.",
            "The rate is never negative, and over the whole window it adds up to "
            f"{wording.number(self._expected, 6)} expected events.",
        ]

    def _form_promises(self) -> list[str]:
        return ["The rate is never negative.", "No event is expected outside the window."]
