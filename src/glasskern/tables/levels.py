"""Labels that differ from a level, and yet may mean it."""

import unicodedata
from collections.abc import Sequence

import numpy as np

# A float32 holds any six digits. A level with more, that a float32 spells, was rounded to one.
_EXACT_DIGITS = 6


def plain_spelling(text: str) -> str:
    """What is left of a label without letter case, extra spaces or a choice of Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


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


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _was_float32(level: str) -> bool:
    single = np.float32(level)
    digits = level.partition("e")[0].replace(".", "").strip("-0")
    is_long = len(digits) > _EXACT_DIGITS and not float(level).is_integer()
    return is_long and float(level) in (float(single), float(str(single)))
