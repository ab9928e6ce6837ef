"""The columns that push each row most towards the adverse outcome, in order."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glasskern.functions.axes import NumberAxis, node_inputs
from glasskern.model.computation import Computation, compute_rows
from glasskern.model.operations import V
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.regression import has_hurdle
from glasskern.model.reading.shares import Share, Shares
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.runtime.arguments import check_choice, check_count
from glasskern.runtime.values import Floats
from glasskern.tables.frames import Name
from glasskern.tables.targets import Label

TIE = 1e-9
"""Pushes that differ by this share are equal. Engines round differently, but by far less."""
# Sharing rows between knots leaves rounding errors of under this share at nodes that have none.
_LEAST_WEIGHT = 1e-13


def reason_headings(top: int) -> list[str]:
    return [f"{word}_{k}" for k in range(1, top + 1) for word in ("reason", "effect")]


def _is_reached(term: Term) -> Any:
    is_reached = term.weights > _LEAST_WEIGHT * term.weights.sum()
    axis, *others = term.axes
    if others or not isinstance(axis, NumberAxis) or axis.stepped:
        return is_reached
    # An edit adds knots that have no weight of their own, though rows lie around them.
    if len(ends := np.flatnonzero(is_reached[: len(axis.knots)])):
        is_reached[ends[0] : ends[-1]] = True
    return is_reached


@dataclass(frozen=True)
class Reasons:
    """A column's push is its value among the `shares`, times the `sign` that makes it adverse.

    It is a reason only if that is over twice the `tolerance`. With m the largest push that is
    left, the next reason is the first column whose push is at least m·(1 − TIE) − tolerance.
    Rounding each push instead would part two equal ones that lie on either side of a step.
    """

    record: PredictionRecord
    shares: Shares
    sign: int
    tolerance: float

    @classmethod
    def of(cls, record: PredictionRecord, adverse: object) -> "Reasons":
        if has_hurdle(record):
            raise ValueError(
                "A hurdle's mean is the product of two parts, so no one sum of terms gives its "
                'reasons. Read each with explain(X, predictor=...), or fit family="tweedie".'
            )
        if record.causes:
            raise ValueError(
                "Each competing cause has its own sum of terms, so no one sum gives the reasons. "
                "Read each with explain(X, predictor=cause), or fit without competing."
            )
        sign = adverse_sign(record, adverse)
        shares = Shares.of(record, *Effects.of(record).predictors)
        every = (share for own in shares.by_column.values() for share in own)
        sizes = (np.abs(s.table(shares.held)[_is_reached(s.term)]).max(initial=0) for s in every)
        return cls(record, shares, sign, TIE * float(max(sizes, default=0)))

    @property
    def names(self) -> list[Name]:
        """Of the columns that have a term, in the table's order."""
        return [self.record.schema.names[j] for j in self.shares.by_column]

    def pushes(self, rows: Computation[V]) -> list[V]:
        """One for each of `names`."""
        return [self.shares.value(rows, j) * float(self.sign) for j in self.shares.by_column]

    def frame(self, X: Floats, index: Any, top: int, baseline: str, n_jobs: int | None) -> Any:
        check_count("top", top)
        check_choice("baseline", baseline, ("average", "best"))
        leads = [self._lead(j) if baseline == "best" else 0.0 for j in self.shares.by_column]

        def of_block(rows: Computation[Floats]) -> dict[int, Floats]:
            # The last column is no reason, and is chosen once the others have run out.
            pushes = np.column_stack([*self.pushes(rows), rows.ops.total(0.0, [])])
            measured = pushes + np.array([*leads, 0.0])
            is_reason = measured > 2 * self.tolerance
            return dict(enumerate(self._ranked(np.where(is_reason, measured, 0.0), top)))

        found = compute_rows(of_block, X, self.record.predictors, self.record.derived, n_jobs)
        names = np.array([*self.names, None], object)
        columns = [
            pd.Series(values) if k % 2 else pd.Series(names[values.astype(int)], dtype=object)
            for k, values in found.items()
        ]
        frame = pd.DataFrame(dict(zip(reason_headings(top), columns, strict=True)))
        return frame if index is None else frame.set_axis(index)

    def _ranked(self, left: Floats, top: int) -> list[Floats]:
        """The place and the push of the first reason, then of the second, and so on."""
        found, rows = [], np.arange(len(left))
        for _ in range(top):
            largest = left.max(axis=1)
            first = np.argmax(left >= (largest * (1 - TIE) - self.tolerance)[:, None], axis=1)
            found.append(np.where(largest > 0, first, -1))
            found.append(np.where(largest > 0, left[rows, first], np.nan))
            left[rows, first] = 0
        return found

    def _lead(self, j: int) -> float:
        """How far the column's best lies below its mean. A date's trend and cycles add theirs."""
        least = sum(map(self._least_sum, self.shares.by_feature(j)))
        return self.sign * self.shares.mean(j) - least

    def _least_sum(self, shares: list[Share]) -> float:
        """minₓ Σ (the share's least value at x), over the x and the cells that training reached."""
        points, curves = [], []
        for share in shares:
            axis, table = share.term.axes[share.k], self.sign * share.table(self.shares.held)
            least = np.where(_is_reached(share.term), table, np.inf).min(axis=share.others)
            is_reached = np.isfinite(least)
            points.append(node_inputs(axis)[is_reached])
            curves.append(axis.function(np.where(is_reached, least, least.min())))
        # A pair's knots are coarser than the column's own, and may lie where no row does.
        own = [x for x, share in zip(points, shares, strict=True) if not share.others]
        x = np.concatenate(own or points)
        return float(np.sum([curve(x) for curve in curves], axis=0).min())


def adverse_sign(record: PredictionRecord, adverse: object) -> int:
    """1 if the `adverse` outcome gets likelier as the predictor rises, and −1 if as it falls.

    A model without classes counts upwards. The class may be given as text, as a command has it.
    """
    classes = record.classes
    if not classes:
        if adverse is not None:
            raise ValueError(
                "adverse names a class, and this model has none. A higher prediction "
                "always counts as adverse, so leave it out."
            )
        return 1
    if len(record.head.predictors) > 1:
        raise ValueError(
            f"This model has {len(classes)} classes without an order, so an effect has no one "
            "adverse direction. Fit AdditiveClassifier to whether a row is of the adverse class."
        )
    if adverse is None:
        raise ValueError(
            f"adverse must name the class that counts against a row: {classes[0]!r} or "
            f"{classes[-1]!r}."
        )
    place = _place(adverse, classes)
    if 0 < place < len(classes) - 1:
        raise ValueError(
            f"adverse must be the lowest or the highest of the ordered classes, {classes[0]!r} or "
            f"{classes[-1]!r}; got {adverse!r}."
        )
    return 1 if place else -1


def _place(adverse: object, classes: Sequence[Label]) -> int:
    if np.isscalar(adverse):
        for matches in (operator.eq, _is_spelled):
            for place, label in enumerate(classes):
                if matches(adverse, label):
                    return place
    raise ValueError(f"adverse must be one of the classes {list(classes)}; got {adverse!r}.")


def _is_spelled(given: object, label: Label) -> bool:
    """Whether it is the text of a number or a truth value, such as "1" for 1.0 or "true"."""
    if not isinstance(given, str) or isinstance(label, str):
        return False
    if given.casefold() == str(label).casefold():
        return True
    try:
        return float(given) == label
    except ValueError:
        return False
