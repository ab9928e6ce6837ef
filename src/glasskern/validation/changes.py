"""`compare`: how far each term and each prediction moves from one model to the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasskern.estimators.base import fitted_record
from glasskern.model.features import CUT, TIME, CutFeature, TimeFeature
from glasskern.model.heads.hazard import HazardHead
from glasskern.model.reading.effects import Effects
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Key
from glasskern.runtime.values import Floats, replace
from glasskern.tables.frames import is_dask_frame
from glasskern.tables.schema import Column

# Round steps either way. For a ratio they are percentages, as a rate filing lists them.
_STEPS = np.array([-20, -10, -5, -2, -1, 1, 2, 5, 10, 20])
_TERM_COLUMNS = ["status", "old", "new", "change", "largest"]


@dataclass(frozen=True, repr=False)
class Changes:
    """What `compare` returns.

    Attributes:
        terms: For each term, its `status` ("both", "old only" or "new only") and its standard
            deviation over the rows in the `old` and the `new` model, on the link scale. `change` is
            that of the difference, and `largest` the furthest that it moves one row against the
            mean. They are NaN between models with different links.
        rows: For each range from `low` to under `high`, the `count` and the `share` of the rows
            whose prediction moves by so much.
        measure: What is compared, such as "prediction".
        is_ratio: Whether a move is new / old. If not, it is new − old.
        means: The mean over the rows, in the old model and in the new one.
    """

    terms: Any
    rows: Any
    measure: str
    is_ratio: bool
    means: tuple[float, float]

    @property
    def headline(self) -> str:
        old, new = self.means
        moved = f" ({new / old - 1:+.1%})" if self.is_ratio and old else ""
        return f"The mean {self.measure} goes from {old:.4g} to {new:.4g}{moved}."

    def __repr__(self) -> str:
        return f"{self.headline}\n\n{self.terms}\n\n{self.rows}"


def compare(old: Any, new: Any, X: Any) -> Changes:
    """How two models differ on the rows of X: the frames `terms` and `rows`.

    Predictions move by ratios if both models have a log link, and else by differences. For two
    classes the prediction is the probability of `classes_[1]`; for more, that of the class that the
    old model finds likeliest. For survival it is the risk by the earlier of the two horizons.

    The result also has the two `means`, and a `headline` that words them.

    Args:
        old: A fitted model with one prediction for each row.
        new: Another of the same outcome, such as one from `refit`.
        X: Rows in memory, with the columns of both.
    """
    before, after = (fitted_record(model).as_prediction() for model in (old, new))
    if not (before and after) or any("quantiles" in each.kind for each in (before, after)):
        raise ValueError(
            "compare takes two models with one prediction for each row, such as "
            "AdditiveClassifier, AdditiveRegressor or AdditiveSurvival."
        )
    if is_dask_frame(X):
        raise TypeError("compare takes rows in memory, but X is a Dask frame. Compute a sample.")
    if before.classes != after.classes or _is_survival(before) != _is_survival(after):
        raise ValueError(
            "compare takes two models of one outcome, but these differ in their kind, their "
            "classes, or the order of those."
        )
    if not len(X):
        raise ValueError("compare needs at least one row.")
    measure, (was, now) = _predictions(old, new, X)
    is_ratio = all(getattr(each.head, "link", None) == "log" for each in (before, after))
    means = float(was.mean()), float(now.mean())
    return Changes(_terms(before, after, X), _rows(was, now, is_ratio), measure, is_ratio, means)


class _NamedTerm(NamedTuple):
    title: str
    effects: Effects
    key: Key

    @property
    def is_stepped(self) -> bool:
        return getattr(self.effects.term(self.key).axes[0], "stepped", False)

    def centred(self, rows: Floats) -> tuple[Floats, Floats]:
        """With its first feature. A constant is the intercept's, wherever a fit has put it."""
        found = self.effects.record.feature_values(self.key, rows)
        features = dict(zip(self.key, found, strict=True))
        terms = [predictor.term(self.key) for predictor in self.effects.predictors]
        values = np.array([term.function(*(features[j] for j in term.features)) for term in terms])
        return values - values.mean(axis=1, keepdims=True), found[0]


def _terms_by_name(record: PredictionRecord) -> dict[Any, _NamedTerm]:
    """By what is the same whatever the order of a table's columns. A baseline moves no row."""
    parts, found = record.predicting_parts, {}
    for part, own in parts.items():
        effects = Effects.of(own)
        for key in effects.keys if effects.predictors else ():
            title = f"{part}: " * (len(parts) > 1) + str(effects.name(key))
            names = frozenset(column.name for column in effects.columns(key))
            if not names <= {TIME, CUT}:
                found[part, names] = _NamedTerm(title, effects, key)
    return found


def _scales(record: PredictionRecord) -> Any:
    """Equal for models whose effects mean the same."""
    heads = [part.head for part in record.predicting_parts.values()]
    return [getattr(head, "link", None) or type(head) for head in heads]


def _is_survival(record: PredictionRecord) -> bool:
    return isinstance(record.head, HazardHead)


def _predictions(old: Any, new: Any, X: Any) -> tuple[str, list[Floats]]:
    if _is_survival(old._fitted):
        time = min(old.horizon_, new.horizon_)
        risks = [1 - np.asarray(each.predict_survival(X, [time]))[:, 0] for each in (old, new)]
        return f"risk by {time:.6g}" if isinstance(time, float) else f"risk by {time}", risks
    if not old._fitted.classes:
        return "prediction", [np.asarray(each.predict(X), float) for each in (old, new)]
    was, now = (each.predict_proba(X) for each in (old, new))
    if len(old.classes_) == 2:
        return f"probability of {old.classes_[1]}", [was[:, 1], now[:, 1]]
    likeliest = np.arange(len(was)), was.argmax(axis=1)
    return "probability of the old model's likeliest class", [was[likeliest], now[likeliest]]


def _terms(old: PredictionRecord, new: PredictionRecord, X: Any) -> Any:
    lines = []
    for move in term_moves(old, new, X):
        moves = (move.size, np.abs(move.now - move.was).max()) if move.is_comparable else ()
        sizes = move.was.std(), move.now.std(), *(moves or (np.nan, np.nan))
        lines.append((move.title, move.status, *sizes))
    frame = pd.DataFrame(lines, columns=["term", *_TERM_COLUMNS]).set_index("term")
    return frame.sort_values("change", ascending=False, kind="stable")


class TermMove(NamedTuple):
    """A term's centred effects as predictors × rows, which are 0 in a model that lacks it.

    A function of one `column` has its `values` too. `are_steps` has a flag for each model.
    """

    title: str
    status: str
    was: Floats
    now: Floats
    is_comparable: bool
    column: Column | None
    values: Floats
    are_steps: list[bool]

    @property
    def size(self) -> float:
        return float((self.now - self.was).std())


def term_moves(old: PredictionRecord, new: PredictionRecord, X: Any) -> Iterator[TermMove]:
    """One at a time, since each is as long as the table."""
    before, after = _terms_by_name(_read_alike(old, new)), _terms_by_name(_read_alike(new, old))
    encoded = old.schema.encode(X), new.schema.encode(X)
    is_comparable = bool(before and after) and _scales(old) == _scales(new)
    for name, (title, effects, key) in (before | after).items():
        both, found = (before.get(name), after.get(name)), []
        for term, rows in zip(both, encoded, strict=True):
            centred = np.zeros((1, len(rows)))
            if term:
                centred, values = term.centred(rows)
            found.append(centred)
        was, now = np.broadcast_arrays(*found)
        column = effects.columns(key)[0] if len(key) == len(was) == 1 else None
        status = "new only" if name not in before else "both" if name in after else "old only"
        are_steps = [bool(term and term.is_stepped) for term in both]
        yield TermMove(title, status, was, now, is_comparable, column, values, are_steps)


def _read_alike(record: PredictionRecord, other: PredictionRecord) -> PredictionRecord:
    """Each model reads its pairs with the time or the cut at its own. Both take the earlier."""
    at = {type(f): f.at for f in other.derived if isinstance(f, TimeFeature | CutFeature)}
    derived = (
        replace(f, at=min(f.at, at.get(type(f), f.at)))
        if isinstance(f, TimeFeature | CutFeature)
        else f
        for f in record.derived
    )
    return replace(record, derived=tuple(derived))


def _rows(was: Floats, now: Floats, is_ratio: bool) -> Any:
    if is_ratio:  # Without exposure, both are 0.
        moves, edges = np.divide(now, was, np.ones(len(was)), where=now != was), 1 + _STEPS / 100
        shown = [f"{step:+d}%" for step in _STEPS]
    else:
        moves = now - was
        # The power of ten that puts all but a hundredth of the rows within 4 to 40 steps.
        reach = np.quantile(np.abs(moves), 0.99) or np.abs(moves).max() or 0.1
        edges = _STEPS * 10 ** np.floor(np.log10(reach / 4))
        shown = [f"{edge:+g}" for edge in edges]
    counts = np.bincount(np.searchsorted(edges, moves, "right"), minlength=len(edges) + 1)
    inner = (f"{low} to {high}" for low, high in pairwise(shown))
    index = pd.Index([f"under {shown[0]}", *inner, f"{shown[-1]} and over"], name="move")
    ends = {"low": np.r_[-np.inf, edges], "high": np.r_[edges, np.inf]}
    return pd.DataFrame(ends | {"count": counts, "share": counts / len(moves)}, index)
