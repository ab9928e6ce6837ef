"""Several results of one pass over rows, which add up together."""

from typing import Any


class Sums(dict[Any, Any]):
    """Adds key by key."""

    def __add__(self, other: "Sums") -> "Sums":
        return Sums({key: value + other[key] for key, value in self.items()})
