"""Fitted functions as SQL expressions of an encoded column. A gap is NULL."""

from collections.abc import Callable, Sequence

from glasskern.functions.curves import Curve, LevelTable
from glasskern.runtime.values import Floats


def number(value: float) -> str:
    """An effect or a coefficient. A negligible one is 0, as PostgreSQL fails on underflow."""
    return _exact(value if abs(value) > 1e-200 else 0.0)


def _exact(value: float) -> str:
    """With an exponent, so that no engine takes it for a decimal of few digits."""
    text = repr(float(value) + 0.0)  # Adding zero turns −0 into 0.
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text.startswith("-") else text


def quoted(text: object, mark: str) -> str:
    if "\0" in str(text):
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + str(text).replace(mark, 2 * mark) + mark


def total(terms: Sequence[str]) -> str:
    """A balanced sum, since engines limit the depth of an expression."""
    if len(terms) <= 8:
        return " + ".join(terms)
    return f"({total(terms[: len(terms) // 2])}) + ({total(terms[len(terms) // 2 :])})"


def function(fitted: Curve | LevelTable, x: str) -> str:
    if isinstance(fitted, LevelTable):
        effects = [*fitted.effects, fitted.other]
        inside = _search(x, range(1, len(effects)), lambda i: number(effects[i]))
        special = ""
    else:
        inside = _search(x, fitted.knots.tolist(), lambda i: _polynomial(fitted, i, x))
        codes = zip(fitted.special, fitted.special_effects, strict=True)
        special = "".join(
            f" WHEN {x} = {_exact(code)} THEN {number(effect)}" for code, effect in codes
        )
    return f"CASE WHEN {x} IS NULL THEN {number(fitted.missing)}{special} ELSE {inside} END"


def bilinear(cells: Floats, cell: str, u: str, v: str) -> str:
    def leaf(i: int) -> str:
        a, *rest = cells[i]
        factors = zip(rest, (u, v, f"{u} * {v}"), strict=True)
        return " + ".join([number(a), *(f"{number(k)} * {name}" for k, name in factors if k)])

    return _search(cell, range(1, len(cells)), leaf)


def _polynomial(curve: Curve, piece: int, x: str) -> str:
    *lower, highest = curve.pieces[piece]
    step = f"({x} - {_exact(curve.knots[max(piece - 1, 0)])})"
    if curve.unit:
        step = f"({step} / {_exact(curve.unit)})"
    is_vast = curve.knots[-1] - curve.knots[0] > 1e100  # Then no slope is negligible.
    text = _exact(highest) if is_vast else number(highest)
    for coefficient in reversed(lower):
        text = number(coefficient) + ("" if text == number(0) else f" + {step} * ({text})")
    return text


def _search(x: str, edges: Sequence[float], leaf: Callable[[int], str]) -> str:
    """A binary search for leaf(i), where i of the edges are ≤ x."""

    def between(first: int, last: int) -> str:
        if first == last:
            return leaf(first)
        middle = (first + last) // 2
        below, above = between(first, middle), between(middle + 1, last)
        if below == above:
            return below
        return f"CASE WHEN {x} < {_exact(edges[middle])} THEN {below} ELSE {above} END"

    return between(0, len(edges))
