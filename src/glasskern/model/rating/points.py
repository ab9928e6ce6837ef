"""A scorecard's scale of points."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from glasskern.model.adverse import adverse_sign
from glasskern.model.record import PredictionRecord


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
