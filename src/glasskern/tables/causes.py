"""Competing risks: an event column that holds each row's cause, and 0 where it is censored."""

from collections.abc import Collection
from typing import Any

import numpy as np

from glasskern.runtime.values import Floats, Ints
from glasskern.runtime.warning import warn
from glasskern.runtime.words import listed
from glasskern.tables.cells import as_labels, label, stored_kind
from glasskern.tables.targets import Label, refuse_rows

CENSORED = "0"
# Each costs a fit, and more codes than this may be durations.
MOST_CAUSES = 10
_CODING = "With competing, it holds each row's cause, and 0 where the row is censored."


def cause_codes(cells: Any) -> tuple[Ints, list[str]]:
    """Each row's place among the codes. 1, 1.0, "1" and True are one code."""
    kind = stored_kind(cells, cells.name)
    if kind in ("date", "time", "duration"):
        raise ValueError(f"The event {cells.name!r} holds {kind}s. {_CODING}")
    places, found = as_labels(cells, "text")
    codes = [_code(each) if each else "" for each in found]
    is_missing = np.array([not each for each in codes])[places]
    refuse_rows(is_missing, f"The event {cells.name!r} is missing (NaN)", f" {_CODING}")
    return places, codes


def _code(cause: object) -> str:
    text = str(cause).strip()
    return {"True": "1", "False": CENSORED}.get(text) or label(text, "code")


def read_causes(codes: Collection[str], name: str) -> tuple[Label, ...]:
    """In order, from the codes of all the rows. They are whole numbers, or else text."""
    causes = sorted(set(codes) - {CENSORED})
    if len(causes) > MOST_CAUSES:
        raise ValueError(
            f"The event {name!r} holds more than {MOST_CAUSES} causes. {_CODING} Join the rare "
            "ones; or are duration and event swapped?"
        )
    if odd := list(filter(_is_negative_or_fraction, causes)):
        raise ValueError(f"The event {name!r} holds {odd[0]}, which is no cause. {_CODING}")
    folded = [each.casefold() for each in causes]
    if twins := [each for each in causes if folded.count(each.casefold()) > 1]:
        raise ValueError(
            f"The event {name!r} spells one cause as {listed(twins)}. Use one of them."
        )
    are_numbers = all(each.isdecimal() for each in causes)
    if not (are_numbers or CENSORED in codes):
        raise ValueError(f"{_uncensored(codes, name)} If none is, number the causes from 1.")
    warn_if_uncensored(codes, name)
    return tuple(sorted(map(int, causes))) if are_numbers else tuple(causes)


def warn_if_uncensored(codes: Collection[str], name: str) -> None:
    if CENSORED not in codes:
        warn(f"{_uncensored(codes, name)} As it is, every row counts as having had an event.")


def _uncensored(codes: Collection[str], name: str) -> str:
    return (
        f"The event {name!r} holds {listed(sorted(codes), MOST_CAUSES)}, and never 0. If a word, a "
        "code or a blank cell marks the rows that are censored, write 0 there."
    )


def _is_negative_or_fraction(code: str) -> bool:
    try:
        number = float(code)
    except ValueError:
        return False
    return not code[0].isalpha() and (number < 0 or number % 1 != 0)  # "nan" is a word.


def cause_numbers(cells: Any, causes: Collection[Label]) -> Floats:
    """0 where a row is censored, and else its cause's place, counted from 1."""
    (places, codes), known = cause_codes(cells), [CENSORED, *map(str, causes)]
    if len(causes) > 1 and stored_kind(cells, cells.name) == "boolean":
        raise ValueError(f"The event {cells.name!r} holds booleans, which name no cause. {_CODING}")
    if unknown := [codes[k] for k in np.unique(places) if codes[k] not in known]:
        raise ValueError(
            f"The event {cells.name!r} holds {unknown[0]!r}, but the model's causes are "
            f"{' and '.join(known[1:])}, with 0 for censored."
        )
    return np.array([known.index(c) if c in known else 0 for c in codes], float)[places]


def place_among(causes: Collection[Label], cause: object, argument: str = "cause") -> int:
    """Counted from 0."""
    known = list(map(str, causes))
    if not known:
        raise ValueError(f"{argument} is for a survival model with competing=True.")
    if _code(cause) not in known:
        raise ValueError(
            f"{argument} must be one of the causes, {' or '.join(map(repr, causes))}, since each "
            f"has a hazard of its own; got {cause!r}."
        )
    return known.index(_code(cause))
