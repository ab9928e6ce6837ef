"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, $1 234.50 or 8.9%."""

import re
from typing import Any

import numpy as np
import pandas as pd

_CURRENCY = "[$€£¥]"
_OTHER_MARK = {".": ",", ",": "."}

LIKE_A_NUMBER = r"[-+−(]?[$€£¥]? ?[-+−]?[.,]?\d[\d.,'’_ ]*([eE][-+]?\d+)?[%$€£¥)-]?"
"""Wider than what `read_numbers` takes, so that (1.5) is refused and not a category."""

_CODE = r".*[A-Za-z].*\d.*|\d+[-/]\d+|\d+([-./]\d+){2,}"
_AMOUNT_OR_DATE = r"[-+]?[\d.,]+[eE][-+]\d+|(USD|EUR|GBP|CHF|Rs\.?|R\$) ?[\d.,]+|\d{4}-\d\d-\d\d.*"
# Slips stay below this share of a column's distinct words, and below these counts: of codes such
# as A/5 21171, and of words that differ in more than their digits.
_SHARE_OF_CODES = 0.05
_LEAST_CODES = 3
_LEAST_FORMS = 8


def decimal_marks(decimal: str | None, thousands: str | None) -> list[str]:
    """The decimal marks that the user's flags leave open."""
    return [decimal] if decimal else [mark for mark in ".," if mark != thousands]


def read_numbers(words: Any, decimal: str, thousands: str | None) -> Any:
    """Return a series of floats, with NaN where a word is no number with this decimal mark."""
    if decimal == "." and are_plain(words):
        return pd.Series(words.astype("float64[pyarrow]").to_numpy(float), words.index)
    if words.str.endswith("%").any():
        return _read_percentages(words, decimal, thousands)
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


def _read_percentages(words: Any, decimal: str, thousands: str | None) -> Any:
    """Beside 8.9%, a bare 8.9 could be on either scale, so it is no number. Zero is on both."""
    has_sign = words.str.fullmatch(f"[^%eE{_CURRENCY[1:-1]}]*%").astype(bool)
    # Moving the exponent rounds once, so that 8.9% is the very float that 0.089 is.
    scaled = words.str.replace(" ?%$", "e-2", regex=True).where(has_sign, words + "e0")
    values = read_numbers(scaled, decimal, thousands)
    return values.where(has_sign | (values == 0))


def with_every_digit(words: Any, values: Any) -> Any:
    """The words' values, with whole numbers that a float would round as integers."""
    is_large = values.abs().between(2**53, np.inf, inclusive="left")
    if not is_large.any():
        return values
    cells = zip(words, values, is_large, strict=True)
    exact = [_whole_number(word, value) if large else value for word, value, large in cells]
    return pd.Series(exact, values.index, dtype=object)


def _whole_number(word: str, value: float) -> int | float:
    """The word's digits, if they spell the value with or without a fraction of zeros."""
    for text in (word, re.sub(r"[.,]0*$", "", word)):
        digits = re.sub(r"\D", "", text).lstrip("0")
        if float(digits) == abs(value):
            return int(digits) if value > 0 else -int(digits)
    return value


def are_plain(words: Any) -> bool:
    """Whether all are written as programs write them, which is quick to read."""
    return bool(words.str.fullmatch(r"-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,2})?").all())


def are_codes(words: Any) -> bool:
    """Whether leading zeros, as in 01234, mark these words as labels."""
    return bool(words.str.fullmatch(r"0\d+").any() and not words.str.contains("[.,]").any())


def are_mixed_codes(numbers: Any, others: Any) -> bool:
    """Whether distinct words that are no `numbers` show all to be labels, as tickets are.

    A few such words are more likely slips, or marks of a missing value, in a column of numbers.
    """
    is_code = others.str.fullmatch(_CODE) & ~others.str.fullmatch(_AMOUNT_OR_DATE)
    if is_code.any() and numbers.str.fullmatch(r"\d+[eE]\d+").all() and len(numbers):
        return True  # 12E3 is a number only by accident, beside 12D3.
    if len(others) < _SHARE_OF_CODES * (len(numbers) + len(others)):
        return False
    forms = others.str.replace(r"[\d., ]+", "", regex=True).str.lower()
    return bool(is_code.sum() >= _LEAST_CODES or forms.nunique() >= _LEAST_FORMS)
