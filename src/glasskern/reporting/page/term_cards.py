"""The cards of a sum of terms: a curve or levels for a column, and a map and lines for a pair."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glasskern.model.reading.effects import Effects
from glasskern.model.terms import Key
from glasskern.reporting import wording
from glasskern.reporting.drawing.canvas import CLASSES
from glasskern.reporting.drawing.figures import bare_panel
from glasskern.reporting.drawing.scales import Range
from glasskern.reporting.page.cards import Card, Picture, Scales, under_any_reading
from glasskern.reporting.views.effect_scales import EffectScale
from glasskern.reporting.views.overview import View, as_probabilities, most_moved, shared_ranges
from glasskern.reporting.views.pair_lines import pair_lines
from glasskern.reporting.views.pairs import PairView
from glasskern.reporting.views.terms import TermView, effect_range

MAPS_PER_PAIR = 3
_HAZARD = EffectScale("Hazard", "log")


@dataclass(frozen=True)
class TermCards:
    """`views` gives those of a term, for at most so many classes. Ids start with `prefix`.

    An "outcome" among `scales` suits whole effects of a column. Several classes have no such scale,
    since each probability depends on all their effects. They get pictures of `probabilities`.
    """

    model: Effects
    views: Callable[[Key, int], list[View]]
    scales: Scales
    prefix: str = "term"
    weight: str = "rows"
    probabilities: EffectScale | None = None

    def cards(self, most: int | None = None) -> list[Card]:
        """The most important first."""
        model, keys = self.model, self.model.by_importance()[:most]
        groups = {key: self.views(key, MAPS_PER_PAIR if len(key) == 2 else 1) for key in keys}
        ranges = iter(shared_ranges([view for group in groups.values() for view in group]))
        chances = self._probability_views(groups)
        chances_range = effect_range(list(chances.values()))
        cards = []
        for key, group in groups.items():
            name = f"{self.prefix}-{model.keys.index(key)}"
            pictures = [self._picture(f"{name}-{k}", v, next(ranges)) for k, v in enumerate(group)]
            if len(key) == 2 and isinstance(group[0], PairView):
                pictures.append(self._lines(f"{name}-lines", key))
            if self.probabilities and key in chances:
                scales: Scales = {"outcome": self.probabilities}
                pictures.insert(0, self._curve(f"{name}-p", chances[key], chances_range, scales))
            columns = tuple(wording.title(column.name) for column in model.columns(key))
            remark = group[0].remark if len(key) == 1 else ", ".join(model.profile(key).shape)
            cards.append(Card(name, columns, pictures, model.importance(key), remark))
        return cards

    def _picture(self, name: str, view: View, effects: Range) -> Picture:
        if isinstance(view, TermView):
            scales = under_any_reading(_HAZARD) if view.is_baseline else self.scales
            return self._curve(name, view, effects, scales)
        part = "" if view.held else "the part of the pair alone"
        return Picture(
            name,
            " ".join(filter(None, [f"The effect of {view.title}", view.remark, view.held])),
            bare_panel(view, effects),
            caption=wording.phrases(part, view.remark),
            scales=self._scales_of_a_part,
            weight=self.weight,
            form="" if view.held else "map",
        )

    def _curve(self, name: str, view: TermView, effects: Range, scales: Scales) -> Picture:
        return Picture(
            name,
            f"The effect of {view.title}",
            bare_panel(view, effects),
            key=list(zip(view.classes, CLASSES, strict=False)),
            scales=scales,
            names=view.classes,
            weight="events" if view.count_events else self.weight,
            table=view,
        )

    def _lines(self, name: str, key: Key) -> Picture:
        (output,) = most_moved(self.model, key, 1)
        view = pair_lines(self.model, key, output)
        return Picture(
            name,
            f"The effect of {wording.title(self.model.name(key))} together, as lines",
            bare_panel(view, effect_range([view])),
            caption=wording.phrases(f"both columns together, along {view.title}", view.remark),
            key=list(zip(view.classes, CLASSES, strict=False)),
            scales=self._scales_of_a_part if self.probabilities else self.scales,
            names=view.classes,
            weight=self.weight,
            form="lines",
        )

    @property
    def _scales_of_a_part(self) -> Scales:
        """What an interaction adds is no outcome by itself, so it stays a ratio or a change."""
        return {**self.scales, "outcome": self.scales.get("ratio") or self.scales["sum"]}

    def _probability_views(self, groups: dict[Key, list[View]]) -> dict[Key, TermView]:
        if not self.probabilities:
            return {}
        intercepts = np.array([predictor.intercept for predictor in self.model.predictors])
        return {
            key: as_probabilities(view, intercepts)
            for key, (view, *_) in groups.items()
            if isinstance(view, TermView)
        }
