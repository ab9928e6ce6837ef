"""A spreadsheet formula with its present value, which a viewer shows without recalculating."""

import operator
from dataclasses import dataclass
from typing import Any

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@dataclass(frozen=True)
class Formula:
    """The value of a gap is NaN, and its cell holds ""."""

    text: str
    value: Any

    @classmethod
    def of(cls, given: "Formula | float") -> "Formula":
        return given if isinstance(given, Formula) else cls(literal(given), float(given))

    def __str__(self) -> str:
        return self.text

    def _with(self, sign: str, other: Any) -> "Formula":
        right = Formula.of(other)
        return Formula(f"({self}{sign}{right})", _OPERATORS[sign](self.value, right.value))

    def __add__(self, other: Any) -> "Formula":
        return self._with("+", other)

    def __radd__(self, other: Any) -> "Formula":
        return Formula.of(other) + self

    def __sub__(self, other: Any) -> "Formula":
        return self._with("-", other)

    def __mul__(self, other: Any) -> "Formula":
        return self._with("*", other)

    def __truediv__(self, other: Any) -> "Formula":
        return self._with("/", other)

    def __rtruediv__(self, other: Any) -> "Formula":
        return Formula.of(other) / self

    def __neg__(self) -> "Formula":
        return Formula(f"(-{self})", -self.value)


def literal(number: float) -> str:
    return repr(float(number)).removesuffix(".0").upper()
