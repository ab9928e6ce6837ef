"""The base for a model of a whole range of outcomes: fans, coverage, and what drives them."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from glasskern.metrics.metrics import Coverage
from glasskern.metrics.predictions import Predictions
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.model.heads.base import CENTRE, LOG_SPREAD
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.reporting import wording
from glasskern.reporting.page import descriptions
from glasskern.reporting.presenters.base import Evidence, Presenter, Score
from glasskern.reporting.views.effect_scales import RATIO, EffectScale
from glasskern.reporting.views.fans import (
    Band,
    FanSource,
    Ranking,
    fan_view,
    fan_views,
    leading_terms,
)
from glasskern.reporting.views.overview import views_of
from glasskern.reporting.views.series import Forecast
from glasskern.rows.batches import Batch
from glasskern.rows.given import GivenRows
from glasskern.runtime.values import Floats
from glasskern.validation.comparisons import Comparisons, Outcome, by_each_column, dialled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FANS, _MOST_DRIVERS = 40, 12


class SpreadPresenter(Presenter[PredictionRecord]):
    template = "kinds/spread.html"
    _middle_name: ClassVar[str]
    _adjustment: ClassVar[str] = ""
    """Ends "The model starts from a centre and a spread for each row, and adjusts them"."""

    @property
    def title(self) -> str:
        return f"The likely range of {self._target}"

    @property
    def fans(self) -> FanSource:
        centre = self._drivers.get("centre")
        return FanSource(self.record, self._quantiles_at, self._middle_name, centre)

    def coverage(self, rows: GivenRows) -> dict[float, float]:
        return self._coverage(self.scored(rows), self.record)

    def figure(self, term: Any) -> "Figure":
        from glasskern.reporting.drawing.spreads import spread_figure

        schema, caption = self.record.schema, f"Predicted range of {self._target}"
        if len(schema.columns) > 1:
            caption += ", with the other columns at typical values"
        if term is not None:
            return spread_figure(caption, fan_view(self.fans, schema.position(term, "term")))
        on = {"centre": wording.one_line(self._target, 20), "spread": "its log"}
        if self._centre_multiplies:
            on["centre"] = "its log"
        rankings = [
            Ranking(f"What drives the {name}", f"typical effect on {on[name]}", leading_terms(each))
            for name, each in self._drivers.items()
        ]
        return spread_figure(caption, fan_views(self.fans)[0], self._training_coverage, rankings)

    def comparisons(self, batch: Batch, shown: Presenter[Any] | None = None) -> Comparisons:
        """For the middle, and for the widest band."""
        predicted = Predictions(self.record, batch)
        outcomes = [self._middle_outcome(predicted)]
        if self._band_mass:
            inside = self._band.row_values(predicted)
            name, expected = f"share in the {self._band_name} band", self._band_mass
            outcomes.append(
                Outcome(name, True, inside, np.full(len(inside), expected), batch.weights)
            )
        return by_each_column(outcomes, *dialled(self.record, batch.X))

    def column_notes(self, j: int) -> list[str]:
        if centre := self._drivers.get("centre"):
            return descriptions.range_and_gaps(centre, j)
        return super().column_notes(j)

    @property
    def drivers(self) -> Effects | None:
        return self._drivers.get("centre")

    def facts(self, evidence: Evidence | None) -> dict[str, Any]:
        from glasskern.reporting.page import sections
        from glasskern.reporting.page.cards import Gallery, under_any_reading
        from glasskern.reporting.page.term_cards import TermCards

        galleries = [sections.fan_gallery(fan_views(self.fans)[:_MOST_FANS])]
        name = wording.one_line(self._target, 28)
        scales = {
            "centre": RATIO if self._centre_multiplies else EffectScale(f"Change in {name}"),
            "spread": EffectScale("Factor on the width", "log"),
        }
        for part, model in self._drivers.items():
            cards = TermCards(
                model, partial(views_of, model), under_any_reading(scales[part]), part
            )
            galleries.append(Gallery(f"The {part}", cards.cards(_MOST_DRIVERS)))
        test = self._coverage(evidence.rows, evidence.presenter.record) if evidence else {}
        return {
            "galleries": galleries,
            "adjustment": self._adjustment,
            "calibration_rows": self._calibration_rows,
            "centre_multiplies": self._centre_multiplies,
            **sections.coverage(self._levels, self._training_coverage, test),
        }

    @property
    def _centre_multiplies(self) -> bool:
        return bool(cast(Any, self.record.head).location.link == "log")

    @property
    def _levels(self) -> list[float]:
        """Those that are shown: in rising order, and with 0.5."""
        raise NotImplementedError

    @staticmethod
    def _quantiles(predicted: Predictions) -> dict[float, Floats]:
        """For each of `_levels`."""
        raise NotImplementedError

    def _middle_outcome(self, predicted: Predictions) -> Outcome:
        raise NotImplementedError

    @property
    def _training_coverage(self) -> dict[float, float]:
        return {}

    @property
    def _calibration_rows(self) -> Any:
        """How many the last calibration had; None without one."""
        changes = [each for each in self.record.history if each.action == "calibrate"]
        return changes[-1].details.get("rows") if changes else None

    @cached_property
    def _drivers(self) -> dict[str, Effects]:
        """The predictors behind learned features. A Gaussian kernel's have no terms."""
        if not self.record.predictor(CENTRE).terms:
            return {}
        named = {"centre": CENTRE, "spread": LOG_SPREAD}
        return {name: Effects.of(self.record, predictor) for name, predictor in named.items()}

    @property
    def _band(self) -> Coverage:
        """The widest one."""
        return Coverage(self._quantiles, high=self._levels[-1], low=self._levels[0])

    @property
    def _band_mass(self) -> float:
        return self._levels[-1] - self._levels[0]

    @property
    def _band_name(self) -> str:
        return wording.level_name(self._band_mass)

    def _forecast(self, batch: Batch) -> Forecast:
        lines, name = self._quantiles_at(batch.X), f"{self._middle_name} {self._target}"
        band = Band(f"{self._band_name} band", lines[self._levels[0]], lines[self._levels[-1]])
        middle = Outcome(name, False, batch.y, lines[0.5], batch.weights)
        return Forecast([middle], band if self._band_mass else None)

    def _band_scores(self) -> list[Score]:
        """None for a median alone."""
        meaning = "The share of outcomes inside the band. Nearer to what it promises is better."
        score = Score(f"coverage of the {self._band_name} band", self._band, meaning)
        return [score] if self._band_mass else []

    def _coverage(self, rows: ScoredRows, record: PredictionRecord) -> dict[float, float]:
        return rows.scores(record, {at: Coverage(self._quantiles, at) for at in self._levels})

    def _quantiles_at(self, X: Floats) -> dict[float, Floats]:
        return self._quantiles(
            Predictions(self.record, Batch(X, np.zeros(len(X)), np.ones(len(X))))
        )
