"""How a category's labels relate: which may mean one level, their order, and how many they are."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise, product
from typing import TypeVar

# As pandas writes an interval of numbers.
_EDGE = r"-?(?:inf|\d+(?:\.\d+)?(?:e[-+]\d+)?)"
_BIN = re.compile(rf"([(\[])({_EDGE}), ({_EDGE})([)\]])")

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


def bin_spellings(label: str) -> list[str]:
    """Of a bin such as (0, 25], with each whole edge as an integer and as a float.

    pandas turns the edges into floats when a missing value, or one fraction, comes among them.
    """
    if not (found := _BIN.fullmatch(label)):
        return []
    opening, low, high, closing = found.groups()
    edges = product(_edge_spellings(low), _edge_spellings(high))
    return [f"{opening}{left}, {right}{closing}" for left, right in edges]


def _edge_spellings(edge: str) -> list[str]:
    number = float(edge)
    is_whole = number.is_integer() and abs(number) < 2**53  # Beyond that, floats merge edges.
    return [str(int(number)), str(number)] if is_whole else [edge]


def are_mostly_distinct(n_labels: int, n_rows: float) -> bool:
    """Whether nearly every row has a label of its own, as in a column of IDs."""
    return n_labels > 0.9 * n_rows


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
