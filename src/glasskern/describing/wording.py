"""Values as short text, the same in plots, tables and the report."""

import datetime as dt
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence, Sized
from decimal import ROUND_CEILING, Context
from itertools import chain, pairwise, takewhile
from typing import Any

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.tables.cells import Kind, from_seconds
from glasskern.tables.dates import DAY, HOUR
from glasskern.tables.frames import Name

_TIME_UNITS = ((DAY, "day"), (HOUR, "hour"), (60, "minute"), (1, "second"))
CELL_DIGITS = 10
"""Enough for what people type, and too few to show the rounding of a computed value."""

# Unicode's two non-characters, which XML cannot hold.
_NOT_IN_XML = "\ufffe\uffff"


def number(value: float, digits: int = 3) -> str:
    """To so many significant digits; whole numbers below a billion are written out.

    Four digits take no comma, since they may be a year.
    """
    text = f"{value + 0.0:.{digits}g}"  # Adding zero turns −0 into 0.
    if 1000 <= abs(float(text)) < 1e9 and abs(value) >= 10 ** (digits - 1):
        text = f"{value:,.0f}" if abs(value) >= 9999.5 else f"{value:.0f}"
    elif 1 <= abs(float(text)) < 1000:  # One digit of 70 is not "7e1".
        text = f"{float(text):.{max(digits, 3)}g}"
    text = text.replace("inf", "∞")
    return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def digits_for(values: Floats) -> int:
    """The significant digits that show these values' differences to about a thousandth."""
    finite = values[np.isfinite(values)]
    if not (len(finite) and (spread := np.ptp(finite))):
        return 4
    return int(np.clip(4 + np.log10(np.abs(finite).max() / spread), 4, 15))


def time_unit(seconds: float) -> tuple[int, str]:
    """The length and name of the largest unit that goes into a time span a few times."""
    return next((unit for unit in _TIME_UNITS if seconds >= 3 * unit[0]), _TIME_UNITS[-1])


def elapsed(time: float, is_span: bool) -> str:
    """A survival model's time, which is a plain number or a span in seconds."""
    if not is_span:
        return number(time, 4)
    size, unit = time_unit(time)
    return f"{number(time / size, 4)} {unit}s"


def p_value(value: float) -> str:
    if math.isnan(value):
        return "—"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def bound(value: float) -> str:
    """Rounded up, so that what is shown is still a bound."""
    return number(float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(str(value))))


def in_column(value: float, largest: float) -> str:
    """With the decimals that give the largest number of a table's column three digits."""
    if not 0.001 <= largest < 1e9:
        return number(value)
    text = f"{value:z,.{max(0, 2 - math.floor(math.log10(largest)))}f}"
    return text if max(largest, abs(value)) >= 9999.5 else text.replace(",", "")


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    is_round = share in (0, 1) or 0.0995 <= share < 0.995
    return f"{share:.0%}" if is_round else f"{share:.1%}"


def probability(share: float) -> str:
    """With two digits of the smaller of the share and its complement, as far as 0.01%."""
    nearer = min(share, 1 - share)
    if nearer < 1e-4:
        return "<0.01%" if share < 0.5 else ">99.99%"
    return f"{share:.{1 if nearer >= 0.01 else 2 if nearer >= 0.001 else 3}%}"


def cell(value: object) -> str:
    """A level, a special code or a point of a curve."""
    if isinstance(value, float):
        is_long_code = value.is_integer() and float(f"{value:.{CELL_DIGITS}g}") != value
        return number(value, 16 if is_long_code and abs(value) < 2**53 else CELL_DIGITS)
    if isinstance(value, dt.datetime | dt.timedelta):
        return str(value).removesuffix(" 00:00:00").removeprefix("0 days ")
    return printable(str(value))


def rounded_time(value: float, spread: float, kind: Kind, fewest_steps: int = 30) -> Any:
    """A date, time or duration, to whole days or seconds if the spread has so many of those."""
    step = next((step for step in (DAY, 1) if spread > fewest_steps * step), 1e-6)
    return from_seconds(value // step * step, kind)


def title(name: Name) -> str:
    return f"column {name}" if isinstance(name, int) else printable(name)


def phrases(*parts: str) -> str:
    """Those that are not empty, with commas between them."""
    return ", ".join(filter(None, parts))


def interactions(keys: Iterable[Sized]) -> list[str]:
    """The kinds of terms of several columns that are among these."""
    orders = set(map(len, keys))
    return [word for order, word in ((2, "pair"), (3, "triple")) if order in orders]


def joined(parts: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def level_name(level: float) -> str:
    """That of a quantile."""
    return f"{100 * level:.10g}%"


def value_labels(values: Floats, kind: Kind) -> list[str]:
    """No more exact than their spread calls for."""
    spread = np.subtract(*np.quantile(values, [0.75, 0.25])) or np.ptp(values)
    if kind == "number":
        ratio = np.median(np.abs(values)) / spread if spread else 1
        return [number(v, 3 + int(np.log10(max(ratio, 1)))) for v in values]
    return [cell(rounded_time(v, spread, kind, fewest_steps=10)) for v in values]


def edge_labels(ends: Sequence[str]) -> list[str]:
    """Of the intervals that end at these edges, and of the one past them."""
    return [f"up to {ends[0]}", *(f"{a} to {b}" for a, b in pairwise(ends)), f"past {ends[-1]}"]


def printable(text: str) -> str:
    """Control characters, which neither a font nor HTML can hold, become spaces."""
    if text.isprintable():
        return text
    return "".join(
        " " if unicodedata.category(c) in ("Cc", "Cs") or c in _NOT_IN_XML else c for c in text
    )


def one_line(text: str, width: int) -> str:
    """Cut to `width` Latin letters. The middle goes, as like names often differ at the end."""
    letters = printable(text)
    if display_width(letters) <= width:
        return letters
    keep = min(len(letters), width) - 1
    while True:
        tail = keep // 3
        cut = f"{letters[: keep - tail]}…{letters[len(letters) - tail :]}"
        if display_width(cut) <= width or keep <= 1:
            return cut
        keep -= 1


def told_apart(labels: Sequence[str], width: int) -> list[str]:
    """Each as `one_line`; but those that would then be alike are shown from where they differ.

    Any that are alike even so, as they differ again further on, are numbered.
    """
    whole = [printable(label) for label in labels]
    short = {label: one_line(label, width) for label in whole}
    for group in _alike(short):
        short |= _from_first_difference(group, width)
    for count, label in enumerate(chain.from_iterable(_alike(short)), 1):
        mark = f"#{count}"
        short[label] = one_line(short[label], max(1, width - len(mark))) + mark
    return [short[label] for label in whole]


def _alike(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for label, shown in short.items():
        groups[shown].append(label)
    return [group for group in groups.values() if len(group) > 1]


def _from_first_difference(labels: list[str], width: int) -> dict[str, str]:
    """With a little of what comes before it, back to the start of a word if that is near."""
    letters = max(1, (width - 2) // max(map(display_width, "".join(labels))))
    agreeing = takewhile(lambda column: len(set(column)) == 1, zip(*labels, strict=False))
    first = len(list(agreeing))
    earliest = max(0, first - letters // 2)
    start = max(earliest, labels[0].find(" ", earliest, first) + 1)
    shown = {}
    for label in labels:
        end = "…" if len(label) > start + letters else ""
        shown[label] = f"…{label[start : start + letters]}{end}"
    return shown


def display_width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
