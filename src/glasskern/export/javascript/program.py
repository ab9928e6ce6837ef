"""A graph as a list of steps in JSON, for `evaluate` in evaluate.js."""

import base64
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

from glasskern.export.graph import Node, in_order
from glasskern.tables.schema import Column


def evaluator(with_outcome: bool) -> str:
    """The source of `evaluate(steps, row)`, which returns the value of every step.

    `with_outcome` adds that of `quantilesOf(outcome)`.
    """
    names = ["evaluate.js", *(["laws.js", "outcome.js"] if with_outcome else [])]
    return "".join((files(__package__) / name).read_text(encoding="utf-8") for name in names)


class Program:
    """Each of `steps` is an operation, the places of its operands, and its detail."""

    def __init__(self, wanted: Iterable[Node], columns: Sequence[Column]) -> None:
        self.places = {node: place for place, node in enumerate(in_order(wanted))}
        self.steps = [
            [node.operation, [self.places[each] for each in node.operands], _detail(node, columns)]
            for node in self.places
        ]


def _detail(node: Node, columns: Sequence[Column]) -> Any:
    detail = node.detail
    match node.operation:
        case "column":
            missing = len(columns[detail].levels) + 1 if columns[detail].has_levels else None
            return {"place": detail, "missing": missing}
        case "curve":
            return {
                "knots": detail.knots.tolist(),
                "pieces": detail.pieces.tolist(),
                "unit": detail.unit or 1,
                "missing": detail.missing,
                "special": detail.special.tolist(),
                "specialEffects": detail.special_effects.tolist(),
            }
        case "lookup":  # In half the room of their digits.
            packed = base64.b64encode(detail.astype("<f8").tobytes()).decode()
            return {"shape": detail.shape, "packed": packed}
        case "dot":
            return detail.tolist()
        case _:
            return detail
