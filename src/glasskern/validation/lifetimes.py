"""A survival model is scored by its risks, once the times and any cause are known."""

from typing import Any, cast

from glasskern.metrics.scored_rows import ANY_READER, ScoredRows
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.lifetimes import with_times
from glasskern.model.record import PredictionRecord
from glasskern.rows.given import GivenRows
from glasskern.runtime.values import replace
from glasskern.tables.lifetimes import lifetime_frame
from glasskern.validation.risks import RiskScorer
from glasskern.validation.scorer import Scorer


class HazardScorer(Scorer[PredictionRecord]):
    read_y = staticmethod(lifetime_frame)

    def scored(self, rows: GivenRows, reader: str = ANY_READER) -> ScoredRows:
        target = cast(HazardHead, self.record.head).target
        return ScoredRows.of_lifetimes(self.record, rows, target, reader)

    def at(self, times: Any, cause: Any) -> RiskScorer:
        head = cast(HazardHead, self.record.head)
        if times is None:
            return RiskScorer(
                replace(self.record, head=replace(head, times=(head.horizon,))), cause
            )
        return RiskScorer(cast(PredictionRecord, with_times(self.record, times)), cause)
