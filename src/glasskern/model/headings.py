"""The headings of terms' effects in a flat table, which the command and SQL share."""

from collections.abc import Callable


def term_heading(key: object) -> str:
    """The heading of a column of `explain`. With many classes it is "class: term"."""
    return ": ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def free_heading(heading: str, is_taken: Callable[[str], bool]) -> str:
    """The heading, lengthened until it is not taken."""
    while is_taken(heading):
        heading += " (effect)"
    return heading
