"""Importing a library that not every user needs, with an error that says how to install it."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str, feature: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{feature} needs {module}. From a checkout of glasskern: pip install '.[{extra}]'"
        ) from error
