"""to_onnx: one input for each column, the graph's operations as ONNX's, and the head's outputs."""

from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from glasskern.export import codes
from glasskern.export.graph import Node, in_order
from glasskern.export.lowering import lower_model
from glasskern.functions.curves import Curve
from glasskern.runtime.extras import import_extra
from glasskern.runtime.values import Floats
from glasskern.tables.schema import Column

_SAME_IN_ONNX = {
    "subtract": "Sub", "multiply": "Mul", "divide": "Div", "negate": "Neg", "sqrt": "Sqrt",
    "log": "Log", "maximum": "Max",
}  # fmt: skip


def to_onnx(model: Any, *, times: Any = None, interval: float | None = None) -> Any:
    """Return an `onnx.ModelProto` with one input vector per column, for any model of `to_sql`.

    Text is a string, and "" if it is missing. All else is float64, and NaN if it is missing:
    booleans as 0 and 1, dates in seconds since 1970 (UTC), times and durations in seconds. The
    outputs are those of `to_sql`, which also says what `times` and `interval` are. A regressor's
    metadata has the "law", the "variance" and the "quantiles" of its outcome in words.
    """
    lowered = lower_model(model, "to_onnx", times, interval)
    onnx = import_extra("onnx", "onnx", "to_onnx")
    columns, outputs = lowered.columns, lowered.outputs
    names = [str(column.name) for column in columns]
    for name in names:
        if not name or name in outputs or names.count(name) > 1:
            raise ValueError(f"ONNX cannot name an input {name!r}. Rename that column, and refit.")

    builder, values = _Builder(onnx, columns), dict[Node, str]()
    for node in in_order(outputs.values()):
        values[node] = builder.operation(node, [values[each] for each in node.operands])
    for name, node in outputs.items():
        builder.output(name, values[node])

    def vector(name: str, kind: str) -> Any:
        return onnx.helper.make_tensor_value_info(name, getattr(onnx.TensorProto, kind), ["rows"])

    inputs = [vector(str(c.name), "STRING" if c.kind == "text" else "DOUBLE") for c in columns]
    results = [vector(name, _type_of(node)) for name, node in outputs.items()]
    title = type(model).__name__
    exported = onnx.helper.make_model(
        onnx.helper.make_graph(builder.nodes, title, inputs, results, builder.constants),
        opset_imports=[onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=9,
        producer_name="glasskern",
    )
    onnx.helper.set_model_props(exported, lowered.notes)
    return exported


def _type_of(output: Node) -> str:
    if output.operation != "label":
        return "DOUBLE"
    return "STRING" if isinstance(output.detail[0], str) else "INT64"


class _Builder:
    """An ONNX graph under construction, in which all reals are float64.

    Equal nodes and equal constants are added once, so curves on one axis share their search.
    """

    def __init__(self, onnx: Any, columns: Sequence[Column]) -> None:
        self._onnx, self._columns, self._prefix = onnx, columns, "_"
        while any(str(column.name).startswith(self._prefix) for column in columns):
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
        """One of ours, on the names of its operands."""
        op, detail = self.op, node.detail
        match node.operation:
            case "column":
                return self._encoded(self._columns[detail])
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
            case "at least":
                return op("Where", op("Less", operands[0], detail), detail, operands[0])
            case "remainder":  # That of a float has the sign of x.
                signed = op("Mod", operands[0], detail, fmod=1)
                return op("Where", op("Less", signed, 0.0), op("Add", signed, detail), signed)
            case "square":
                return op("Mul", *operands, *operands)
            case "cos":  # Older versions of onnxruntime have no Cos for float64.
                return op("Sin", op("Add", *operands, np.pi / 2))
            case _:
                return op(_SAME_IN_ONNX[node.operation], *operands)

    def _encoded(self, column: Column) -> str:
        """Numbers as they are; levels as their places."""
        op, cell, other = self.op, str(column.name), len(column.levels)
        if not column.has_levels:
            return cell
        if column.kind == "text":
            keys, places = [*column.places, ""], [*column.places.values(), other + 1]
            table = {"keys_strings": keys, "values_int64s": places, "default_int64": other}
            return op("LabelEncoder", cell, domain="ai.onnx.ml", **table)
        by_number = _levels_by_number(column)
        numbers = sorted(by_number)
        below = self._count_at_most(np.array(numbers), cell)
        is_level = op("Equal", op("Gather", np.r_[np.nan, numbers], below), cell)
        place = op("Gather", [other, *map(by_number.get, numbers)], below)
        return self._where_missing(cell, other + 1, op("Where", is_level, place, other))

    def _where_missing(self, x: str, missing: Any, otherwise: str) -> str:
        return self.op("Where", self.op("Equal", x, x), otherwise, missing)

    def _count_at_most(self, knots: Floats, x: str) -> str:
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
        piece = self._count_at_most(curve.knots, x)
        step = self.op("Sub", x, self.op("Gather", np.r_[curve.knots[0], curve.knots], piece))
        if curve.unit:
            step = self.op("Div", step, curve.unit)
        *lower, value = (self.op("Gather", column, piece) for column in curve.pieces.T)
        for coefficient in reversed(lower):
            value = self.op("Add", self.op("Mul", value, step), coefficient)
        for code, effect in zip(curve.special, curve.special_effects, strict=True):
            value = self.op("Where", self.op("Equal", x, code), effect, value)
        return self._where_missing(x, float(curve.missing), value)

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
        return self.op("Expand", value, self.op("Shape", str(self._columns[0].name)))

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


def _levels_by_number(column: Column) -> dict[float, int]:
    """A large code arrives rounded, which will do while no two levels round alike."""
    places = codes.levels_by_number(column)
    for level, place in codes.large_codes(column).items():
        if (first := places.setdefault(float(level), place)) != place:
            raise ValueError(
                f"ONNX takes column {column.name!r} as float64, which cannot tell its codes "
                f"{column.levels[first]} and {level} apart. Store them as text, and refit."
            )
    return places
