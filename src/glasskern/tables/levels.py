"""How a category's labels relate: which may mean one level, their order, and how many they are."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, product
from typing import TypeVar

import numpy as np

from glasskern.tables.narrow_floats import EXACT_DIGITS

# As pandas writes an interval of numbers.
_EDGE = r"-?(?:inf|\d+(?:\.\d+)?(?:e[-+]\d+)?)"
_BAND = re.compile(rf"([(\[])({_EDGE}), ({_EDGE})([)\]])")

Level = TypeVar("Level", int, str)


def plain_spelling(text: str) -> str:
    """What is left of a label without letter case, extra spaces or a choice of Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def two_spellings(labels: Iterable[str]) -> tuple[str, str] | None:
    """The first two labels, in sorted order, that have the same plain spelling."""
    plain = {text: plain_spelling(text) for text in labels}
    if len(set(plain.values())) == len(plain):  # As is usual, and then no sorting is needed.
        return None
    first: dict[str, str] = {}
    for text in sorted(plain):
        if (other := first.setdefault(plain[text], text)) != text:
            return other, text
    return None


def band_spellings(label: str) -> list[str]:
    """Of a band such as (0, 25], with each whole edge as an integer and as a float.

    pandas turns the edges into floats when a gap, or one fraction, comes among them.
    """
    if not (band := _BAND.fullmatch(label)):
        return []
    opening, low, high, closing = band.groups()
    edges = product(_edge_spellings(low), _edge_spellings(high))
    return [f"{opening}{left}, {right}{closing}" for left, right in edges]


def _edge_spellings(edge: str) -> list[str]:
    number = float(edge)
    is_whole = number.is_integer() and abs(number) < 2**53  # Beyond that, floats merge edges.
    return [str(int(number)), str(number)] if is_whole else [edge]


def are_mostly_distinct(n_labels: int, n_rows: float) -> bool:
    """Whether nearly every row has a label of its own, as in a column of IDs."""
    return n_labels > 0.9 * n_rows


def rounded_matches(labels: list[str], levels: Sequence[str], is_float32: bool) -> dict[str, int]:
    """The place of the one level that each label equals, but for rounding to a float32.

    Either side may be the rounded one. `is_float32` says that the labels are stored so.
    """
    numbers = {text: _number(text) for text in labels if is_float32 or "." in text or "e-" in text}
    if not numbers:
        return {}
    matches = {}
    with np.errstate(over="ignore"):
        rounded = np.array(levels, float).astype(np.float32)
        for text, number in numbers.items():
            places = np.flatnonzero(rounded == np.float32(number))
            is_rounded = is_float32 or float(np.float32(number)) == number
            if len(places) == 1 and (is_rounded or _was_float32(levels[places[0]])):
                matches[text] = int(places[0])
    return matches


def common_order(orders: Iterable[Sequence[Level]]) -> list[Level] | None:
    """The one order of all levels that keeps each of `orders`; None if there is not exactly one.

    Each part of a table may list only the levels that it holds.
    """
    sorter: TopologicalSorter[Level] = TopologicalSorter()
    steps: set[tuple[Level, Level]] = set()
    for order in orders:
        for k, level in enumerate(order):
            sorter.add(level, *order[max(k - 1, 0) : k])
        steps.update(pairwise(order))
    try:
        merged = list(sorter.static_order())
    except CycleError:
        return None
    return merged if steps.issuperset(pairwise(merged)) else None


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _was_float32(level: str) -> bool:
    """A level of more digits than a float32 always holds, and that one spells, was rounded."""
    single = np.float32(level)
    digits = level.partition("e")[0].replace(".", "").strip("-0")
    is_long = len(digits) > EXACT_DIGITS and not float(level).is_integer()
    return is_long and float(level) in (float(single), float(str(single)))
