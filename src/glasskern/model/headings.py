"""The headings of terms' effects in a flat table, which the command and SQL share."""

from collections.abc import Callable


def term_heading(key: object) -> str:
    """Of a column of `explain`. With many classes its key is a pair, headed "class: term"."""
    return ": ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def free_heading(heading: str, is_taken: Callable[[str], bool]) -> str:
    while is_taken(heading):
        heading += " (effect)"
    return heading
