"""Warnings about text that is read as a category, though the user may not have meant one."""

import re
from collections import Counter
from typing import Any

import pandas as pd

from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name
from glasskern.tables.levels import are_mostly_distinct, two_spellings
from glasskern.tables.pooling import (
    FEW_LEVELS,
)

# As Python spells them. A leading zero shows a code, which was text all along.
_SPELLED_OBJECTS = {
    "numbers": re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?"),
    "times": re.compile(r"(-?\d+ days?,? \+?)?\d\d?:\d\d:\d\d(\.\d+)?"),
}
# With a smaller share of words among its labels, a column is numbers with a few slips.
_LEAST_WORD_SHARE = 0.1


def doubt_of_category(name: Name, seen: Counter[str], lone: set[str], is_dask: bool) -> str | None:
    """A warning for text that was likely not meant as a category."""
    if is_dask and (what := _spelled_objects(seen)):
        return (
            f"Column {name!r} holds {what} but is read as a category, because they are stored as "
            "text. Dask turns decimals, times and other objects into text unless its setting "
            '"dataframe.convert-string" is False. Set that, convert the column, or list it as '
            "categorical."
        )
    if len(seen) <= FEW_LEVELS:
        return None
    labels, most_words = pd.Series(list(seen)), _LEAST_WORD_SHARE * len(seen)
    # Parsing is slow, and in ordinary text the first labels hold enough words.
    words = _words_among(labels.iloc[: len(labels) // 5])
    if len(words) < most_words and len(words := _words_among(labels)) < most_words:
        cause = f"it also holds {words.iloc[0]!r}" if len(words) else "they are stored as text"
        return (
            f"Column {name!r} holds numbers but is read as a category, because {cause}. Convert "
            "it to get a curve, drop it if it is an ID, or list it as categorical."
        )
    if lone and are_mostly_distinct(len(seen), seen.total()):
        return (
            f"Column {name!r} looks like an ID: it has {len(seen):,} labels in "
            f"{seen.total():,.0f} rows. Labels seen once are pooled, so it says little: drop it."
        )
    return None


def warn_of_spellings(name: Name, seen: Counter[str]) -> None:
    if pair := two_spellings(seen):
        warn(
            f"Column {name!r} holds both {pair[0]!r} and {pair[1]!r}, which count as two levels. "
            "Spell them alike if they are one, or list the column as categorical."
        )


def _words_among(labels: Any) -> Any:
    return labels[pd.to_numeric(labels, errors="coerce").isna()]


def _spelled_objects(seen: Counter[str]) -> str | None:
    for what, pattern in _SPELLED_OBJECTS.items():
        if seen and all(pattern.fullmatch(text) for text in seen):
            return what
    return None
