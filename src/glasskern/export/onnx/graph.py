"""An ONNX graph under construction, and fitted functions as its nodes. All reals are float64."""

from typing import Any

import numpy as np

from glasskern.functions.curves import Curve, LevelTable
from glasskern.runtime.values import Floats


class Graph:
    def __init__(self, onnx: Any, prefix: str) -> None:
        """Inner names start with `prefix`, with which no input's may."""
        self._onnx, self._prefix = onnx, prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. Inputs that are not names become constants."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        name = name or f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(self._onnx.helper.make_node(kind, names, [name], **attributes))
        return name

    def cast(self, x: str, to: str) -> str:
        return self.op("Cast", x, to=getattr(self._onnx.TensorProto, to))

    def where_missing(self, x: str, missing: Any, otherwise: str) -> str:
        return self.op("Where", self.op("Equal", x, x), otherwise, missing)

    def count_at_most(self, knots: Floats, x: str) -> str:
        """How many knots are ≤ x, by an unrolled binary search. For NaN, none."""
        depth = len(knots).bit_length()
        padded = np.r_[-np.inf, knots, np.full(2**depth - len(knots), np.nan)]
        count: Any = 0
        for bit in reversed(range(depth)):
            further = self.op("Add", count, 2**bit)
            is_below = self.op("LessOrEqual", self.op("Gather", padded, further), x)
            count = self.op("Where", is_below, further, count)
        return str(count)

    def function(self, fitted: Curve | LevelTable, x: str) -> str:
        """Of a column of numbers, or of a column of slots on its `LevelAxis`."""
        if isinstance(fitted, LevelTable):
            return self.op("Gather", np.r_[fitted.effects, fitted.other, fitted.missing], x)
        piece = self.count_at_most(fitted.knots, x)
        step = self.op("Sub", x, self.op("Gather", np.r_[fitted.knots[0], fitted.knots], piece))
        if fitted.unit:
            step = self.op("Div", step, fitted.unit)
        *lower, value = (self.op("Gather", column, piece) for column in fitted.pieces.T)
        for coefficient in reversed(lower):
            value = self.op("Add", self.op("Mul", value, step), coefficient)
        for code, effect in zip(fitted.special, fitted.special_effects, strict=True):
            value = self.op("Where", self.op("Equal", x, code), effect, value)
        return self.where_missing(x, float(fitted.missing), value)

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}c{len(self.constants)}"
        array = np.asarray(value, np.int64 if isinstance(value, int) else None)
        self.constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name
