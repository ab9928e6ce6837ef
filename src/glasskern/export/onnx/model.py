"""to_onnx."""

from functools import cache, reduce
from typing import Any

import numpy as np

from glasskern.export import pieces
from glasskern.export.onnx.graph import Graph
from glasskern.functions.grids import Surface
from glasskern.functions.sums import Term
from glasskern.model.record import AdditiveRecord
from glasskern.runtime.extras import import_extra
from glasskern.tables.schema import Column


def to_onnx(model: Any) -> Any:
    """An `onnx.ModelProto` of a model of additive form, with one input vector per column.

    Text is a string, with "" for a gap. All else is float64, with NaN for a gap: booleans as 0
    and 1, dates in seconds since 1970 (UTC), times and durations in seconds. The outputs are
    those of `to_sql`.
    """
    record = pieces.exportable(model, "to_onnx")
    onnx = import_extra("onnx", "onnx", "to_onnx")
    names, prefix = [str(name) for name in record.schema.names], "_"
    while any(name.startswith(prefix) for name in names):
        prefix += "_"
    graph = Graph(onnx, prefix)
    outputs = _outputs(graph, record, [_encoded(graph, column) for column in record.schema.columns])
    for name in names:
        if not name or name in outputs or names.count(name) > 1:
            raise ValueError(f"ONNX cannot name an input {name!r}. Rename that column, and refit.")
    for name, value in outputs.items():
        graph.op("Identity", value, name=name)

    def vector(name: str, kind: str) -> Any:
        return onnx.helper.make_tensor_value_info(name, getattr(onnx.TensorProto, kind), ["rows"])

    label = (
        "DOUBLE"
        if record.link != "softmax"
        else "STRING"
        if isinstance(record.classes[0], str)
        else "INT64"
    )
    inputs = [
        vector(str(c.name), "STRING" if c.kind == "text" else "DOUBLE")
        for c in record.schema.columns
    ]
    results = [vector(name, label if name == "prediction" else "DOUBLE") for name in outputs]
    return onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, type(model).__name__, inputs, results, graph.constants),
        opset_imports=[onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=9,
        producer_name="glasskern",
    )


def _encoded(graph: Graph, column: Column) -> str:
    """Numbers as they are; levels as their slots."""
    cell, count = str(column.name), len(column.levels)
    if not column.has_levels:
        return cell
    if column.kind == "text":
        slots: dict[str, Any] = {
            "keys_strings": [*column.levels, ""],
            "values_int64s": [*range(count), count + 1],
        }
        return graph.op("LabelEncoder", cell, domain="ai.onnx.ml", default_int64=count, **slots)
    values = np.array([np.nan, *map(pieces.level_number, column.levels)])
    below = graph.count_at_most(values[1:] if count else values, cell)
    is_level = graph.op("Equal", graph.op("Gather", values, below), cell)
    return graph.where_missing(
        cell, count + 1, graph.op("Where", is_level, graph.op("Sub", below, 1), count)
    )


def _outputs(graph: Graph, record: AdditiveRecord, columns: list[str]) -> dict[str, str]:
    op = graph.op
    surfaces = [t for t in record.scores[0].function.terms if isinstance(t.function, Surface)]
    axes = {j: a for t in surfaces for j, a in zip(t.columns, t.function.axes, strict=True)}  # type: ignore[union-attr]

    @cache
    def located(j: int) -> tuple[str, str]:
        slot, share = (graph.function(each, columns[j]) for each in pieces.locators(axes[j]))
        return graph.cast(slot, "INT64"), share

    def effect(term: Term) -> str:
        if not isinstance(term.function, Surface):
            return graph.function(term.function, columns[term.columns[0]])
        (row, u), (column, v) = map(located, term.columns)
        cell = op("Add", op("Mul", row, term.function.axes[1].size), column)
        a, b, c, d = (op("Gather", each, cell) for each in pieces.cells(term.function).T)
        return op("Add", op("Add", a, op("Mul", b, u)), op("Mul", op("Add", c, op("Mul", d, u)), v))

    def total(values: list[Any]) -> str:
        return str(reduce(lambda left, right: op("Add", left, right), values))

    offset = [] if record.offset is None else [columns[record.offset]]
    scores = [
        total([s.function.intercept, *offset, *map(effect, s.function.terms)])
        for s in record.scores
    ]
    if record.link == "softmax":
        top, best = op("Max", *scores), 0
        odds = [op("Exp", op("Sub", score, top)) for score in scores]
        for k in reversed(range(len(scores))):
            best = op("Where", op("Equal", scores[k], top), k, best)  # type: ignore[assignment]
        labels = np.array(
            record.classes, object if isinstance(record.classes[0], str) else np.int64
        )
        whole = total(odds)
        shares = {
            pieces.probability_name(c): op("Div", each, whole)
            for c, each in zip(record.classes, odds, strict=True)
        }
        return {"prediction": op("Gather", labels, best), **shares}
    (mean,) = scores
    if record.link == "log":
        mean = op("Exp", op("Where", op("Greater", mean, 700.0), 700.0, mean))
    if record.link == "logit":  # onnxruntime's Sigmoid is inexact in the tails.
        mean = op("Div", 1.0, op("Add", 1.0, op("Exp", op("Neg", mean))))
    return {
        "prediction": mean if record.exposure is None else op("Mul", mean, columns[record.exposure])
    }
