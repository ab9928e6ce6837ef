"""Functions of one feature: a piecewise polynomial of a number, or one effect for each level."""

from functools import cached_property

import numpy as np
from msgspec import UNSET, UnsetType, field

from glasskern.functions.lookup import evaluate_pieces
from glasskern.runtime.values import Floats, Value, is_increasing, replace
from glasskern.tables.narrow_floats import step_aliases, without_aliases


class Curve(Value, frozen=True, dict=True, tag="curve"):
    """A piecewise polynomial, with effects of their own for missing values and special codes.

    Where i of the knots are ≤ x, the value is Σₖ pieces[i, k]·(x − knots[max(i − 1, 0)])ᵏ.
    So the first and the last piece say how the curve goes on beyond the knots.

    With a `unit`, that difference is divided by it. Only a column of extreme size has one: in
    its own units, the coefficient of a cube would overflow or vanish. With a `period`, an x
    that is no special code is first replaced by its remainder. A float32 beside a step is read as
    the number that it stands for, by `aliases`.
    """

    knots: Floats
    pieces: Floats
    missing: float = 0.0
    special: Floats = field(default_factory=lambda: np.empty(0))
    special_effects: Floats = field(default_factory=lambda: np.empty(0))
    unit: float | UnsetType = UNSET
    period: float | None = None

    def _check(self) -> None:
        self._require(is_increasing(self.knots) and self.knots.size, "knots must increase")
        self._require(
            self.pieces.ndim == 2 and self.pieces.size and len(self.pieces) == len(self.knots) + 1,
            "there must be one more piece than knots",
        )
        self._require(
            is_increasing(self.special) and self.special.shape == self.special_effects.shape,
            "each special code needs one effect",
        )
        self._require(self.unit is UNSET or self.unit > 0, "the unit must be positive")
        self._require(self.period is None or self.period > 0, "the period must be positive")

    @cached_property
    def aliases(self) -> dict[float, float]:
        return step_aliases(self.knots, stepped=not self.pieces[:, 1:].any())

    def __call__(self, x: Floats) -> Floats:
        within = without_aliases(x if self.period is None else x % self.period, self.aliases)
        effects = evaluate_pieces(within, self.knots, self.pieces, self.missing, self.unit or 1.0)
        for k in range(len(self.special)):
            effects[x == self.special[k]] = self.special_effects[k]
        return effects

    def shifted(self, by: float) -> "Curve":
        """The curve plus a constant. Missing values and special codes keep their effects."""
        pieces = self.pieces.copy()
        pieces[:, 0] += by
        return replace(self, pieces=pieces)


class LevelTable(Value, frozen=True, tag="levels"):
    """One effect per level; `other` is that of any label that the schema does not list."""

    effects: Floats
    other: float
    missing: float

    def _check(self) -> None:
        self._require(self.effects.ndim == 1, "effects must be a list of numbers")

    def __call__(self, codes: Floats) -> Floats:
        table = np.append(self.effects, (self.other, self.missing))
        return table[np.fmin(codes, len(table) - 1).astype(np.intp)]  # fmin replaces NaN.
