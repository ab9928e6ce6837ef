"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    caller, level = inspect.currentframe(), 1
    while caller is not None and caller.f_globals.get("__name__", "").startswith("glasskern."):
        caller, level = caller.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
