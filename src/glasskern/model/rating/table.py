"""The rating table: an intercept and rated terms, measured from a base, and as one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glasskern.model.asked_values import SUFFIXES, AskedValues
from glasskern.model.effects import INTERCEPT, Effects
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.heads.ordinal import OrdinalHead
from glasskern.model.rating.horizon import at_horizon
from glasskern.model.rating.points import Points
from glasskern.model.rating.sides import Place
from glasskern.model.rating.terms import RatedTerm
from glasskern.model.record import PredictionRecord
from glasskern.runtime.values import Floats
from glasskern.tables.frames import Name
from glasskern.tables.schema import position_of

_ROLE_VALUES = {"offset": "add {}", "exposure": "multiply the prediction by {}"}


@dataclass(frozen=True)
class Rating:
    """`intercepts` has one for each predictor, and `base` an encoded value for some features."""

    record: PredictionRecord
    intercepts: Floats
    terms: tuple[RatedTerm, ...]
    base: dict[int, Floats]
    points: Points | None

    @classmethod
    def of(cls, record: PredictionRecord, base: Any, points: Any, adverse: Any) -> "Rating":
        scale = Points.of(record, points, adverse)
        if isinstance(record.head, HazardHead):
            record = at_horizon(record)
        model = Effects.of(record)
        bases = _encoded_base(model, base)
        intercepts, terms = np.array([each.intercept for each in model.predictors]), []
        for key in model.keys:
            term = RatedTerm.of(model, key)
            if set(key) <= set(bases):
                moved = term.at([bases[side.feature] for side in term.sides])
                term = replace(term, effects=(term.effects.T - moved).T)
                intercepts = intercepts + moved
            terms.append(term)
        return cls(record, intercepts, tuple(terms), bases, scale)

    def frame(self) -> Any:
        """With several predictors, each class's table follows the last."""
        n_sides = max((len(term.sides) for term in self.terms), default=1)
        places = [field + suffix for suffix in SUFFIXES[:n_sides] for field in Place._fields]
        headings = ["term", *places, "effect", "ratio", "share"]
        labels, frames = Effects.of(self.record).labels, []
        for output in range(len(self.intercepts)):
            parts = [self._constants(output), *(self.rows(term, output) for term in self.terms)]
            frame = pd.concat(parts, ignore_index=True).reindex(columns=headings)
            frames.append(frame.assign(**{"class": labels[output]}) if labels else frame)
        table = pd.concat(frames, ignore_index=True)
        if self.record.head.has_ratios:
            with np.errstate(over="ignore"):
                table["ratio"] = np.exp(table["effect"])
        if self.points:
            table["points"] = self.points.per_effect * table["effect"] + 0.0  # Not −0.
            table.loc[0, "points"] += self.points.at_zero
        return table

    def rows(self, term: RatedTerm, output: int = 0) -> Any:
        """A term's places, effects and shares."""
        at = np.indices([len(side.nodes) for side in term.sides]).reshape(len(term.sides), -1)
        sides = [
            pd.DataFrame(side.places).take(own).reset_index(drop=True).add_suffix(suffix)
            for side, own, suffix in zip(term.sides, at, SUFFIXES, strict=False)
        ]
        return pd.concat(sides, axis=1).assign(
            term=term.name,
            effect=term.listed(term.effects[output]),
            share=term.listed(term.weights) / term.weights.sum(),
        )

    def _constants(self, output: int) -> Any:
        """The intercept, and all else that a prediction needs beside the terms."""
        record, head = self.record, self.record.head
        rows: list[tuple[Name, str, str, float, float]]
        rows = [(INTERCEPT, "every row", "intercept", self.intercepts[output], 1.0)]
        for role, j in record.roles.items():
            value = _ROLE_VALUES[role].format(record.schema.names[j])
            rows.append((f"({role})", value, role, np.nan, np.nan))
        if isinstance(head, OrdinalHead):
            for below, cut in zip(head.classes, head.cuts, strict=False):
                rows.append(("(threshold)", f"above {below}", "threshold", -cut, np.nan))
        return pd.DataFrame(rows, columns=["term", "value", "kind", "effect", "share"])


def _encoded_base(model: Effects, base: Any) -> dict[int, Floats]:
    if base is None:
        return {}
    if not isinstance(base, Mapping):
        raise TypeError(f"base takes a dict from columns to values; got {base!r}.")
    features, found = model.record.features, {}
    for name, value in base.items():
        j = position_of(name, [column.name for column in features], "base")
        if (j,) not in model.keys:
            raise ValueError(f"base names column {name!r}, which has no term of its own.")
        if np.ndim(value):
            raise ValueError(f"base takes one value for column {name!r}; got {value!r}.")
        asked = AskedValues.of("base", [value], [features[j]], [features[j].name])
        asked.refuse_unseen("base", model.profile((j,)))
        found[j] = asked.encoded[0]
    return found
