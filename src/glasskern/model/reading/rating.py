"""A sum of terms as a rating table or a scorecard, from which a prediction can be worked out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glasskern.functions.axes import Axis, NumberAxis, node_inputs, node_weights
from glasskern.functions.curves import Curve
from glasskern.functions.grids import Grid
from glasskern.model.heads.classes import OrdinalHead
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.asked_values import AskedValues
from glasskern.model.reading.effects import INTERCEPT, Effects
from glasskern.model.reading.lifetimes import at_horizon
from glasskern.model.reading.margins import SUFFIXES, Margin, Place, crossed, margins_of
from glasskern.model.reading.reasons import adverse_sign
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key
from glasskern.runtime.values import Floats
from glasskern.tables.frames import Name
from glasskern.tables.schema import position_of

_ROLE_VALUES = {"offset": "add {}", "exposure": "multiply the prediction by {}"}
# Far above the rounding of a line's slope, and far below any difference that matters.
_SAME_EFFECT = 1e-10


@dataclass(frozen=True)
class Points:
    """points = score + doubling·log₂(the odds against `adverse` / odds) = at_zero + per_effect·η"""

    score: float
    odds: float
    doubling: float
    adverse: Any
    sign: int

    @classmethod
    def of(cls, record: PredictionRecord, points: Any, adverse: Any) -> "Points | None":
        if points is None:
            if adverse is not None:
                raise ValueError("adverse is for points. Give those too, such as (600, 50, 20).")
            return None
        if not (record.head.has_one_mean and record.classes):
            raise ValueError(
                "points measure the odds of one class against another, so they need a model such "
                "as an AdditiveClassifier of two classes."
            )
        given = list(points) if isinstance(points, tuple | list | np.ndarray) else []
        numbers = [float(v) for v in given if isinstance(v, Real) and not isinstance(v, bool)]
        are_three_numbers = len(given) == len(numbers) == 3 and np.isfinite(numbers).all()
        if not are_three_numbers or min(numbers[1:]) <= 0:
            raise ValueError(
                "points takes a score, the odds at that score, and the points that double the "
                f"odds, such as (600, 50, 20). The last two must be positive; got {points!r}."
            )
        score, odds, doubling = numbers
        return cls(score, odds, doubling, adverse, adverse_sign(record, adverse))

    @property
    def per_effect(self) -> float:
        return float(-self.sign * self.doubling / np.log(2))

    @property
    def at_zero(self) -> float:
        return float(self.score - self.doubling * np.log2(self.odds))


@dataclass(frozen=True)
class RatedTerm:
    """A term's rows of the table. `effects` is predictors × rows, and `places` has their labels."""

    name: Name
    margins: list[Margin]
    places: Any
    effects: Floats
    shares: Floats

    @classmethod
    def of(cls, model: Effects, key: Key, at_base: Floats) -> "RatedTerm":
        """`at_base` is taken from each predictor's effects."""
        term, name = model.term(key), model.name(key)
        functions = [predictor.term(key).function for predictor in model.predictors]
        margins, weights = margins_of(term, model.columns(key)), term.weights
        if curves := [each for each in functions if isinstance(each, Curve)]:
            if (axis := _exact_axis(curves, term.axes[0], name)) is not term.axes[0]:
                weights = node_weights(axis, term.axes[0].points, weights)
            margins = [replace(margins[0], axis=axis, weights=weights)]
        places, nodes = crossed([_listing(each) for each in margins])
        inputs = node_inputs(margins[0].axis)
        tables = (each.effects if isinstance(each, Grid) else each(inputs) for each in functions)
        effects = np.array([table[nodes] for table in tables]) - at_base[:, None]
        return cls(name, margins, pd.DataFrame(places), effects, weights[nodes] / weights.sum())

    def rows(self, output: int) -> Any:
        return self.places.assign(term=self.name, effect=self.effects[output], share=self.shares)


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
        if record.cut is not None:
            raise ValueError(
                "This model lets effects differ between the cuts, so no one table gives its "
                "predictions. Fit it with proportional=True."
            )
        model = Effects.of(record)
        bases = _encoded_base(model, base)
        intercepts, terms = np.array([each.intercept for each in model.predictors]), []
        for key in model.keys:
            at_base = np.zeros(len(intercepts))
            if set(key) <= set(bases):
                own = [predictor.term(key) for predictor in model.predictors]
                at_base = np.concatenate([t.function(*(bases[j] for j in t.features)) for t in own])
            terms.append(RatedTerm.of(model, key, at_base))
            intercepts = intercepts + at_base
        return cls(record, intercepts, tuple(terms), bases, scale)

    def frame(self) -> Any:
        """With several predictors, each class's table follows the last."""
        n_margins = max((len(term.margins) for term in self.terms), default=1)
        fields = [*Place._fields, *["group"] * any(c.merged for c in self.record.schema.columns)]
        places = [field + suffix for suffix in SUFFIXES[:n_margins] for field in fields]
        headings = ["term", *places, "effect", "ratio", "share"]
        labels, frames = Effects.of(self.record).labels, []
        for output in range(len(self.intercepts)):
            parts = [self._constants(output), *(term.rows(output) for term in self.terms)]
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


def _listing(margin: Margin) -> Any:
    listing, groups = pd.DataFrame(margin.places, margin.nodes), margin.column.group_names
    if groups:
        listing["group"] = listing["value"].map(groups).where(listing["kind"] == "level")
    return listing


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


def _exact_axis(curves: list[Curve], profiled: Axis, name: Name) -> Axis:
    """The axis that the term is shown on, or else one with all of the curves' own knots."""
    knots = np.unique(np.concatenate([curve.knots for curve in curves]))
    reach = np.ptp(knots) or abs(knots[0]) or 1.0
    # One more knot at each end holds the slope with which a curve goes on.
    wider = np.r_[knots[0] - reach, knots, knots[-1] + reach]
    inner = [wider[:-1] + share * np.diff(wider) for share in (0.3, 0.6)]
    probes = np.concatenate([wider, *inner])
    for axis in (profiled, NumberAxis(wider, curves[0].special, straight=True)):
        inputs = node_inputs(axis)
        pairs = ((axis.function(curve(inputs))(probes), curve(probes)) for curve in curves)
        if all(np.allclose(*pair, _SAME_EFFECT, _SAME_EFFECT) for pair in pairs):
            return axis
    raise ValueError(
        f"The curve of {name!r} bends between its knots, so no table holds it exactly. Fit an "
        "AdditiveClassifier or an AdditiveRegressor, whose curves are straight between knots."
    )
