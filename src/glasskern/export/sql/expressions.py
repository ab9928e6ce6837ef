"""The graph's operations as SQL expressions of their operands. A missing value is NULL."""

from collections.abc import Callable, Sequence
from itertools import groupby
from math import ceil

import numpy as np

from glasskern.export.graph import Node
from glasskern.export.sql.dialects import Dialect
from glasskern.functions.curves import Curve
from glasskern.runtime.values import Floats

# These write an operand more than once, so it must be a name. Hence no CASE of one operation
# stands in a CASE of another.
REPEAT_OPERANDS = ("curve", "lookup", "smallest", "label", "exp", "remainder")
# How tightly an expression holds together. All others need no brackets.
BINDING = {"total": 1, "add": 1, "dot": 1, "subtract": 1, "negate": 1, "multiply": 2, "divide": 2}

_SIGNS = {"add": " + ", "subtract": " - ", "multiply": " * ", "divide": " / "}
# SQL Server nests ten CASEs, and a lookup may search along three axes.
_SEARCH_DEPTH = 3
# Up to this many branches, one CASE is about as quick as anything else.
_FEW_BRANCHES = 16
# Engines limit the depth of an expression, and SQLite the arguments of a function.
_GROUP_SIZE = 50
# PostgreSQL fails on underflow. So an exponent stops here, and a smaller effect than this is 0.
_LEAST_LOG, _NEGLIGIBLE = -600, 1e-200


def expression(node: Node, operands: Sequence[str], dialect: Dialect) -> str:
    """Any operation but "column". The operands of "smallest" are followed by their `ranks`."""
    detail = node.detail
    match node.operation:
        case "constant":
            return exact(detail)
        case "curve":
            return as_double(_curve(detail, operands[0]))
        case "lookup":
            return _lookup(detail, operands, dialect)
        case "total":
            return _grouped(operands, lambda parts: "\n    + ".join(parts), "({})")
        case "dot":
            pairs = zip(detail, operands, strict=True)
            return " + ".join(f"{_number(weight)} * {each}" for weight, each in pairs)
        case "smallest":
            count = len(node.operands)
            return match(str(detail), operands[count:], operands[:count])
        case "label":  # Adding zero turns True into 1.
            labels = [quoted(c, "'") if isinstance(c, str) else repr(c + 0) for c in detail]
            return match(greatest(operands, dialect), operands, labels)
        case "exp":  # LEAST and GREATEST would skip a NULL.
            x, cap, floor = operands[0], detail, _LEAST_LOG
            ends = f"WHEN {x} > {cap} THEN {cap} WHEN {x} < {floor} THEN {floor}"
            return f"EXP(CASE {ends} ELSE {x} END)"
        case "remainder":
            x, period = operands[0], exact(detail)
            return f"({x} - {period} * FLOOR({x} / {period}))"
        case "negate":
            return f"-{operands[0]}"
        case "square":
            return f"POWER({operands[0]}, 2)"
        case "log":
            return f"LN({operands[0]})"
        case "sqrt" | "cos":
            return f"{node.operation.upper()}({operands[0]})"
        case "maximum":
            return greatest(operands, dialect)
        case _:
            return _SIGNS[node.operation].join(operands)


def ranks(values: Sequence[str]) -> list[str]:
    """For each value, how many come before it when sorted. Equal values keep their order."""

    def rank(i: int) -> str:
        others = [(each, "<=" if j < i else "<") for j, each in enumerate(values) if j != i]
        counts = [f"CASE WHEN {each} {sign} {values[i]} THEN 1 ELSE 0 END" for each, sign in others]
        return _grouped(counts or ["0"], " + ".join, "({})")

    return [rank(i) for i in range(len(values))]


def exact(value: float) -> str:
    """With an exponent, so that no engine takes it for a decimal of few digits."""
    text = repr(float(value) + 0.0)  # Adding zero turns −0 into 0.
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text.startswith("-") else text


def quoted(text: object, mark: str) -> str:
    if "\0" in str(text):
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + str(text).replace(mark, 2 * mark) + mark


def as_double(text: str) -> str:
    return f"CAST({text} AS DOUBLE PRECISION)"


def _flushed(values: Floats | float) -> Floats:
    return np.where(np.abs(values) > _NEGLIGIBLE, values, 0.0)


def _number(value: float) -> str:
    return exact(float(_flushed(value)))


def _grouped(parts: Sequence[str], join: Callable[[Sequence[str]], str], bracket: str) -> str:
    if len(parts) <= _GROUP_SIZE:
        return join(parts)
    groups = (parts[first : first + _GROUP_SIZE] for first in range(0, len(parts), _GROUP_SIZE))
    return _grouped([bracket.format(join(group)) for group in groups], join, bracket)


def greatest(values: Sequence[str], dialect: Dialect) -> str:
    def of(parts: Sequence[str]) -> str:  # SQLite's MAX of one argument is the aggregate.
        return f"{dialect.greatest}({', '.join(parts)})" if parts[1:] else f"({parts[0]})"

    return _grouped(values, of, "{}")


def match(value: str, keys: Sequence[str], results: Sequence[str]) -> str:
    branches = (f"WHEN {key} THEN {result}" for key, result in zip(keys, results, strict=True))
    return f"CASE {value} {' '.join(branches)} END"


def branches_apart(curve: Curve, x: str) -> str:
    """The WHEN branches of the missing value and of the special codes."""
    codes = zip(curve.special, curve.special_effects, strict=True)
    special = "".join(f"WHEN {x} = {exact(code)} THEN {_number(effect)} " for code, effect in codes)
    return f"WHEN {x} IS NULL THEN {_number(curve.missing)} {special}"


def coefficients(curve: Curve) -> Floats:
    is_vast = curve.knots[-1] - curve.knots[0] > 1e100  # Then no slope is negligible.
    return curve.pieces if is_vast else _flushed(curve.pieces)


def _curve(curve: Curve, x: str) -> str:
    starts = [curve.knots[0], *curve.knots]
    pieces = [
        polynomial([exact(each) for each in rising], step(curve, x, exact(start)))
        for start, rising in zip(starts, coefficients(curve), strict=True)
    ]
    return search(x, [exact(knot) for knot in curve.knots], pieces, branches_apart(curve, x))


def step(curve: Curve, x: str, start: str) -> str:
    return f"({x} - {start})" + (f" / {exact(curve.unit)}" if curve.unit else "")


def polynomial(rising: Sequence[str], step: str) -> str:
    """By Horner's rule, from the coefficients of rising powers."""
    *lower, text = rising
    for coefficient in reversed(lower):
        factor = f"({text})" if " " in text else text
        text = coefficient + ("" if text == exact(0) else f" + {step} * {factor}")
    return text


def _lookup(table: Floats, indices: Sequence[str], dialect: Dialect) -> str:
    if dialect.entry is None or table.size <= _FEW_BRANCHES:
        return as_double(_searched_table(table, indices))
    strides = (table[(0,) * (k + 1)].size for k in range(table.ndim))
    place = " + ".join(i if n == 1 else f"{i} * {n}" for i, n in zip(indices, strides, strict=True))
    return dialect.entry(_flushed(table.ravel()), f"CAST({place} AS INTEGER)")


def _searched_table(table: Floats, indices: Sequence[str]) -> str:
    if not indices:
        return _number(float(table))
    parts = [_searched_table(part, indices[1:]) for part in table]
    return search(indices[0], [str(i) for i in range(1, len(parts))], parts)


def search(x: str, edges: Sequence[str], leaves: Sequence[str], first_branches: str = "") -> str:
    """leaves[i], where i of the edges are ≤ x, by a shallow tree of CASEs with many branches."""
    # Each is a leaf, and the edge below which it holds. Equal neighbours become one.
    pairs = zip(leaves, [*edges, ""], strict=True)
    branches = [list(run)[-1] for _, run in groupby(pairs, lambda pair: pair[0])]
    width = max(_FEW_BRANCHES, ceil(len(branches) ** (1 / _SEARCH_DEPTH)) + 1)

    def case(among: Sequence[tuple[str, str]], first: str = "") -> str:
        whens = first + "".join(f"WHEN {x} < {edge} THEN {leaf} " for leaf, edge in among[:-1])
        return f"CASE {whens}ELSE {among[-1][0]} END" if whens else among[-1][0]

    while len(branches) > width:
        groups = (branches[start : start + width] for start in range(0, len(branches), width))
        branches = [(case(group), group[-1][1]) for group in groups]
    return case(branches, first_branches)
