"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 or $1 234.50."""

import re
from typing import Any

import pandas as pd

_CURRENCY = "[$€£¥]"
_OTHER_MARK = {".": ",", ",": "."}

LIKE_A_NUMBER = r"[-+−(]?[$€£¥]? ?[-+−]?[.,]?\d[\d.,'’_ ]*([eE][-+]?\d+)?[%$€£¥)-]?"
"""Wider than what `read_numbers` takes, so that 12% or (1.5) is refused and not a category."""


def decimal_marks(decimal: str | None, thousands: str | None) -> list[str]:
    """The decimal marks that the user's flags leave open."""
    return [decimal] if decimal else [mark for mark in ".," if mark != thousands]


def read_numbers(words: Any, decimal: str, thousands: str | None) -> Any:
    """Return a series of floats, with NaN where a word is no number with this decimal mark."""
    if decimal == "." and are_plain(words):
        return pd.Series(words.astype("float64[pyarrow]").to_numpy(float), words.index)
    words = words.str.replace("−", "-", regex=False)
    priced = words[words.str.contains(_CURRENCY)]
    if len(priced):  # Only the first currency goes: amounts in two do not share a scale.
        symbol = re.escape(re.findall(_CURRENCY, priced.iloc[0])[0])
        words = words.str.replace(f"^([-+]?){symbol} ?| ?{symbol}$", r"\1", regex=True)
    group = f"[{thousands}]" if thousands else f"[{_OTHER_MARK[decimal]} '’]"
    point = f"[{decimal}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    number = rf"[-+]?(({whole}({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|[iI]nf(inity)?)"
    plain = words[words.str.fullmatch(number)].str.replace(group, "", regex=True)
    plain = plain.str.replace(decimal, ".", regex=False)
    return pd.Series(plain.to_numpy(object), plain.index, dtype=float).reindex(words.index)


def are_plain(words: Any) -> bool:
    """Whether all are written as programs write them, which is quick to read."""
    return bool(words.str.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,2})?").all())


def are_codes(words: Any) -> bool:
    """Whether leading zeros, as in 01234, mark these words as labels."""
    return bool(words.str.fullmatch(r"0\d+").any() and not words.str.contains("[.,]").any())
