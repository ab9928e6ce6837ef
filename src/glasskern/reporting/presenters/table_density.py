"""The density of a table with categories, piles and gaps: it is shown by its samples."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from glasskern.metrics.metrics import LogDensity
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.record import TableDensityRecord
from glasskern.reporting import wording
from glasskern.reporting.page import descriptions
from glasskern.reporting.page.calculator import Answer
from glasskern.reporting.presenters.base import Baseline, Evidence, Presenter, Score
from glasskern.reporting.views.densities import chosen_columns
from glasskern.reporting.views.samples import N_SAMPLES, Samples
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime.words import counted
from glasskern.validation.comparisons import Comparisons

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTTED, _MOST_PAIRS = 24, 6


class TableDensityPresenter(Presenter[TableDensityRecord]):
    template = "kinds/table_density.html"
    has_target = False

    @property
    def title(self) -> str:
        return f"The density of a table of {counted(len(self.record.schema.columns), 'column')}"

    @property
    def answers(self) -> list[Answer]:
        return []

    @property
    def baseline(self) -> Baseline:
        return Baseline("Independent", "the same model with its columns taken as independent")

    def count_outside(self, rows: GivenRows) -> int:
        return int(self.scored(rows).batches.total(partial(_count_beyond, self.record)))

    def figure(self, term: Any) -> "Figure":
        from glasskern.reporting.drawing.samples import samples_figure

        places, samples = chosen_columns(self.record, term), Samples(self.record)
        if term is not None and len(places) == 2:
            return samples_figure([], [samples.pair(*places)], "Shares of the samples")
        columns = [samples.column(j) for j in places[:_MOST_PLOTTED]]
        pairs = samples.leading_pairs(_MOST_PAIRS) if term is None else []
        caption = "Shares of the samples"
        if any(self.record.summaries):
            caption += " and the training rows"
        if len(columns) < len(places):
            caption += f" (the first {len(columns)} of {len(places):,} columns)"
        if pairs:
            caption += ", and the most dependent pairs"
        return samples_figure(columns, pairs, caption)

    def comparisons(self, batch: Batch, shown: Presenter[Any] | None = None) -> Comparisons:
        """None as tables: the pictures of `facts` compare the rows with the model."""
        return Comparisons([], [])

    def column_notes(self, j: int) -> list[str]:
        record, summary = self.record, self.record.summaries[j]
        limits = descriptions.limits("bounded", record.bounds[j], record.schema.columns[j])
        gaps = [f"{wording.percent(summary.gaps)} missing"] if summary and summary.gaps else []
        return super().column_notes(j) + limits + gaps

    def lead(self) -> list[str]:
        said = "The model says which rows are common and which are rare, and draws new ones."
        return [said, *descriptions.conditioning(self.record)]

    def facts(self, evidence: Evidence | None) -> dict[str, Any]:
        from glasskern.reporting.page import sections

        record = evidence.presenter.record if evidence else self.record
        batch = evidence.batch if evidence else None
        samples = Samples(record, batch)
        columns = [samples.column(j) for j in range(len(record.schema.columns))]
        pairs = samples.leading_pairs(_MOST_PAIRS)
        logs = np.empty(0) if batch is None else record.density.log_density(batch.X)
        return {
            "galleries": [sections.sample_columns(columns), sections.sample_pairs(pairs)],
            "n_samples": N_SAMPLES,
            "sources": list(columns[0].shares),
            "n_ruled_out": int(np.isneginf(logs).sum()),
        }

    def baseline_scores(self, rows: ScoredRows, scores: list[Score]) -> dict[str, float]:
        """The mean of Σⱼ log fⱼ(xⱼ), for the marginals fⱼ."""
        density, batch = self.record.density, rows.batches.whole
        places = range(len(self.record.schema.columns))
        logs = sum(density.marginal([j]).log_density(batch.X[:, [j]]) for j in places)
        return {scores[0].name: float(np.average(logs, weights=batch.weights))}

    def _scored_by(self, rows: ScoredRows) -> list[Score]:
        meaning = (
            "How well the model expected these rows, per row: a log probability for discrete "
            "cells, and a log density for continuous ones. Higher is better."
        )
        return [Score("mean log-likelihood", LogDensity(), meaning)]

    def _form_promises(self) -> list[str]:
        is_bounded = any(ends != (None, None) for ends in self.record.bounds)
        return [
            "The density is never negative.",
            f"Its probabilities add up to 1{' within the bounds' * is_bounded}.",
        ]

    def _input_promise(self) -> str:
        return "A gap counts as a value with a probability of its own, so samples can have gaps."


def _count_beyond(record: TableDensityRecord, batch: Batch) -> int:
    """A special code may lie past a bound and still have a probability."""
    low, high = np.array(record.bounds, float).T  # An open end is NaN, which nothing passes.
    beyond = batch.X[((low > batch.X) | (high < batch.X)).any(axis=1)]
    return int(np.isneginf(record.density.log_density(beyond)).sum()) if len(beyond) else 0
