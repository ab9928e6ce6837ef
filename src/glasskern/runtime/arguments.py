"""Checks of a user's arguments. Each error names the argument, what it takes and what it got."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from glasskern.runtime.values import Floats


def check_positive(name: str, value: Any, *, also: Collection[object] = ()) -> None:
    """Require a finite number above zero, or one of `also`."""
    if not (_is_among(value, also) or (_is_a(value, Real) and 0 < value < math.inf)):
        raise _refusal(name, value, "a positive number", also)


def check_count(name: str, value: Any, *, least: int = 1, also: Collection[object] = ()) -> None:
    """Require a whole number of at least `least`, or one of `also`."""
    if not (_is_among(value, also) or (_is_a(value, Integral) and value >= least)):
        wanted = "a positive whole number" if least == 1 else f"a whole number of at least {least}"
        raise _refusal(name, value, wanted, also)


def check_level(name: str, value: Any) -> None:
    if not (_is_a(value, Real) and 0 < value < 1):
        raise _refusal(name, value, "a number between 0 and 1", ())


def check_choice(name: str, value: Any, choices: Collection[object]) -> None:
    if not _is_among(value, choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, Integral | np.bool_):
        raise _refusal(name, value, "True or False", ())


def check_n_jobs(value: Any) -> None:
    if value is not None and not (_is_a(value, Integral) and value != 0):
        raise _refusal("n_jobs", value, "a whole number other than 0", (None,))


def check_seed(value: Any) -> None:
    is_seed = _is_a(value, Integral) and 0 <= value < 2**32
    if not (is_seed or value is None or isinstance(value, np.random.RandomState)):
        raise _refusal("random_state", value, "a whole number from 0 to 2³² − 1", (None,))


def checked_matrix(name: str, value: Any) -> Floats:
    matrix = np.asarray(value)
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiub":
        raise ValueError(f"{name} must be a matrix of numbers; got the shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise ValueError(f"{name} holds NaN or infinity.")
    return np.asarray(matrix, float)


def _is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _is_among(value: Any, choices: Collection[object]) -> bool:
    return (value is None or isinstance(value, str) or _is_a(value, Real)) and value in choices


def _refusal(name: str, value: Any, wanted: str, also: Collection[object]) -> ValueError:
    return ValueError(f"{name} must be {' or '.join([wanted, *map(repr, also)])}; got {value!r}.")
