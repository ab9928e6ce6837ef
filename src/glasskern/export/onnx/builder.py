"""An ONNX graph under construction, and our operations as its nodes. All reals are float64."""

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from glasskern.export.graph import Node
from glasskern.functions.curves import Curve
from glasskern.runtime.values import Floats

_SAME_IN_ONNX = {
    "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negate": "Neg", "sqrt": "Sqrt",
    "maximum": "Max",
}  # fmt: skip


class Builder:
    """Equal nodes and equal constants are added once, so curves on one axis share their search."""

    def __init__(self, onnx: Any, inputs: Sequence[str]) -> None:
        self._onnx, self._first_input, self._prefix = onnx, inputs[0], "_"
        while any(name.startswith(self._prefix) for name in inputs):
            self._prefix += "_"
        self._known: dict[Hashable, str] = {}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output's name. Inputs that are not names become constants."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        key = (kind, *names, repr(attributes))
        if key not in self._known:
            self._known[key] = name = f"{self._prefix}{len(self.nodes)}"
            outputs = [name, f"{name}places"] if kind == "TopK" else [name]
            self.nodes.append(self._onnx.helper.make_node(kind, names, outputs, **attributes))
        return self._known[key]

    def output(self, name: str, value: str) -> None:
        self.nodes.append(self._onnx.helper.make_node("Identity", [self._per_row(value)], [name]))

    def operation(self, node: Node, operands: list[str]) -> str:
        """Any operation but "column", on the names of its operands."""
        op, detail = self.op, node.detail
        match node.operation:
            case "constant":
                return self._constant(detail)
            case "curve":
                return self._curve(detail, operands[0])
            case "lookup":
                return self._lookup(detail, operands)
            case "total" | "add":
                return reduce(lambda left, right: op("Add", left, right), operands)
            case "dot":  # onnxruntime would fold a constant factor into a MatMul, as a float32.
                products = op("Mul", self._side_by_side(operands), detail)
                return op("ReduceSum", products, [1], keepdims=0)
            case "smallest":
                rising = op("TopK", self._side_by_side(operands), [len(operands)], largest=0)
                return op("Gather", rising, detail, axis=1)
            case "label":
                labels = np.array(detail, object if isinstance(detail[0], str) else np.int64)
                best = op("ArgMax", self._side_by_side(operands), axis=1, keepdims=0)
                return op("Gather", labels, best)
            case "exp":
                x, cap = operands[0], float(detail)
                return op("Exp", op("Where", op("Greater", x, cap), cap, x))
            case "remainder":  # That of a float has the sign of x.
                signed = op("Mod", operands[0], detail, fmod=1)
                return op("Where", op("Less", signed, 0.0), op("Add", signed, detail), signed)
            case "square":
                return op("Mul", *operands, *operands)
            case "cos":  # Older versions of onnxruntime have no Cos for float64.
                return op("Sin", op("Add", *operands, np.pi / 2))
            case _:
                return op(_SAME_IN_ONNX[node.operation], *operands)

    def where_missing(self, x: str, missing: Any, otherwise: str) -> str:
        return self.op("Where", self.op("Equal", x, x), otherwise, missing)

    def count_at_most(self, knots: Floats, x: str) -> str:
        """How many knots are ≤ x, by an unrolled binary search. For NaN, none."""
        depth = len(knots).bit_length()
        padded = np.r_[-np.inf, knots, np.full(2**depth - len(knots), np.nan)]
        count = self._constant(0)
        for bit in reversed(range(depth)):
            further = self.op("Add", count, 2**bit)
            is_below = self.op("LessOrEqual", self.op("Gather", padded, further), x)
            count = self.op("Where", is_below, further, count)
        return count

    def _curve(self, curve: Curve, x: str) -> str:
        piece = self.count_at_most(curve.knots, x)
        step = self.op("Sub", x, self.op("Gather", np.r_[curve.knots[0], curve.knots], piece))
        if curve.unit:
            step = self.op("Div", step, curve.unit)
        *lower, value = (self.op("Gather", column, piece) for column in curve.pieces.T)
        for coefficient in reversed(lower):
            value = self.op("Add", self.op("Mul", value, step), coefficient)
        for code, effect in zip(curve.special, curve.special_effects, strict=True):
            value = self.op("Where", self.op("Equal", x, code), effect, value)
        return self.where_missing(x, float(curve.missing), value)

    def _lookup(self, table: Floats, indices: list[str]) -> str:
        place, *others = (self.op("Cast", i, to=self._onnx.TensorProto.INT64) for i in indices)
        for size, index in zip(table.shape[1:], others, strict=True):
            place = self.op("Add", self.op("Mul", place, size), index)
        return self.op("Gather", table.ravel(), place)

    def _side_by_side(self, values: list[str]) -> str:
        """A matrix, rows × values."""
        columns = (self.op("Unsqueeze", self._per_row(each), [1]) for each in values)
        return self.op("Concat", *columns, axis=1)

    def _per_row(self, value: str) -> str:
        """What depends on no column is a single number until here."""
        return self.op("Expand", value, self.op("Shape", self._first_input))

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        key = (
            array.dtype.str,
            array.shape,
            tuple(array) if array.dtype == object else array.tobytes(),
        )
        if key not in self._known:
            self._known[key] = name = f"{self._prefix}c{len(self.constants)}"
            self.constants.append(self._onnx.numpy_helper.from_array(array, name))
        return self._known[key]
