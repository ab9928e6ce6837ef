"""to_onnx: one input for each column, the graph's operations, and the head's outputs."""

from typing import Any

import numpy as np

from glasskern.export import codes
from glasskern.export.graph import Node, in_order
from glasskern.export.lowering import lower_model
from glasskern.export.onnx.builder import Builder
from glasskern.runtime.extras import import_extra
from glasskern.tables.schema import Column


def to_onnx(model: Any, *, times: Any = None) -> Any:
    """Return an `onnx.ModelProto` with one input vector per column, for any model of `to_sql`.

    Text is a string, with "" for a gap. All else is float64, with NaN for a gap: booleans as 0
    and 1, dates in seconds since 1970 (UTC), times and durations in seconds. The outputs are
    those of `to_sql`, which also says what `times` are.
    """
    lowered = lower_model(model, "to_onnx", times)
    onnx = import_extra("onnx", "onnx", "to_onnx")
    columns, outputs = lowered.columns, lowered.outputs
    names = [str(column.name) for column in columns]
    for name in names:
        if not name or name in outputs or names.count(name) > 1:
            raise ValueError(f"ONNX cannot name an input {name!r}. Rename that column, and refit.")

    builder, values = Builder(onnx, names), dict[Node, str]()
    for node in in_order(outputs.values()):
        if node.operation == "column":
            values[node] = _encoded(builder, columns[node.detail])
        else:
            values[node] = builder.operation(node, [values[each] for each in node.operands])
    for name, node in outputs.items():
        builder.output(name, values[node])

    def vector(name: str, kind: str) -> Any:
        return onnx.helper.make_tensor_value_info(name, getattr(onnx.TensorProto, kind), ["rows"])

    inputs = [vector(str(c.name), "STRING" if c.kind == "text" else "DOUBLE") for c in columns]
    results = [vector(name, _type_of(node)) for name, node in outputs.items()]
    title = type(model).__name__
    return onnx.helper.make_model(
        onnx.helper.make_graph(builder.nodes, title, inputs, results, builder.constants),
        opset_imports=[onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=9,
        producer_name="glasskern",
    )


def _type_of(output: Node) -> str:
    if output.operation != "label":
        return "DOUBLE"
    return "STRING" if isinstance(output.detail[0], str) else "INT64"


def _encoded(builder: Builder, column: Column) -> str:
    """Numbers as they are; levels as their slots."""
    op, cell, other = builder.op, str(column.name), len(column.levels)
    if not column.has_levels:
        return cell
    if column.kind == "text":
        keys, slots = [*column.places, ""], [*column.places.values(), other + 1]
        table = {"keys_strings": keys, "values_int64s": slots, "default_int64": other}
        return op("LabelEncoder", cell, domain="ai.onnx.ml", **table)
    by_number = _slots_by_number(column)
    numbers = sorted(by_number)
    below = builder.count_at_most(np.array(numbers), cell)
    is_level = op("Equal", op("Gather", np.r_[np.nan, numbers], below), cell)
    slot = op("Gather", [other, *map(by_number.get, numbers)], below)
    return builder.where_missing(cell, other + 1, op("Where", is_level, slot, other))


def _slots_by_number(column: Column) -> dict[float, int]:
    """A large code arrives rounded, which will do while no two levels round alike."""
    slots = codes.slots_by_number(column)
    for level, slot in codes.large_codes(column).items():
        if (first := slots.setdefault(float(level), slot)) != slot:
            raise ValueError(
                f"ONNX takes column {column.name!r} as float64, which cannot tell its codes "
                f"{column.levels[first]} and {level} apart. Store them as text, and refit."
            )
    return slots
