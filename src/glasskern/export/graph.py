"""The graph that every export is written from. A node stands for one number per row.

| Operation | Value | `detail` |
| --- | --- | --- |
| column | A number, or a level's place on its `LevelAxis` | The column's place |
| constant | | The number |
| curve | A function of the operand | The `Curve` |
| lookup | The entry that the operands index, one for each axis | The array |
| total | The operands' sum, in any order | |
| add | Their sum, strictly from the left | |
| dot | Their sum, each times its weight | The weights |
| smallest | The k-th smallest of them, from 0 | k |
| label | The label of the first largest of them | The labels |
| remainder | That of the operand, from 0 up to the period | The period |
| exp | e to the operand, or to the cap if that is less | The cap |

The other operations are what their names say.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

Operation = Literal[
    "column", "constant", "curve", "lookup", "total", "add", "dot", "smallest", "label", "exp",
    "subtract", "multiply", "divide", "negate", "square", "sqrt", "cos", "maximum", "remainder",
    "log",
]  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    operation: Operation
    operands: tuple["Node", ...] = ()
    detail: Any = None

    def __add__(self, other: "Node | float") -> "Node":
        return Node("add", (self, as_node(other)))

    def __radd__(self, other: float) -> "Node":
        return as_node(other) + self

    def __sub__(self, other: "Node | float") -> "Node":
        return Node("subtract", (self, as_node(other)))

    def __mul__(self, other: "Node | float") -> "Node":
        if other is self:  # SQL can then write it once, and needs no subquery to name it.
            return Node("square", (self,))
        return Node("multiply", (self, as_node(other)))

    def __truediv__(self, other: "Node | float") -> "Node":
        return Node("divide", (self, as_node(other)))

    def __rtruediv__(self, other: float) -> "Node":
        return as_node(other) / self

    def __neg__(self) -> "Node":
        return Node("negate", (self,))


def as_node(value: Node | float) -> Node:
    return value if isinstance(value, Node) else Node("constant", (), float(value))


def in_order(wanted: Iterable[Node]) -> list[Node]:
    """The wanted nodes and all that they need, each once and after its operands."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for operand in node.operands:
                visit(operand)
            found[node] = None

    for node in wanted:
        visit(node)
    return list(found)
