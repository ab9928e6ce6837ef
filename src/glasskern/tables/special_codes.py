"""Special codes in a column whose floats are, or once were, too narrow to hold them exactly."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn
from glasskern.tables.frames import Name


def is_never_rounded(code: float) -> bool:
    return code % 1 == 0 and rounded_code(code, np.float16) == code


def code_aliases(codes: Sequence[float]) -> dict[float, float]:
    """From what a float32 makes of a code, widened or in its shortest spelling, to that code.

    A whole number is no alias, since 1,000,000,000 may be a true value beside 999,999,999.
    """
    meant = defaultdict(set)
    for code in codes:
        single = rounded_code(code, np.float32)
        meant[single].add(code)
        if single == code:  # The code itself may come from a float32.
            meant[float(str(np.float32(code)))].add(code)
    return {
        alias: min(own)
        for alias, own in meant.items()
        if len(own) == 1 and alias not in codes and np.isfinite(alias) and not alias.is_integer()
    }


def with_exact_codes(
    values: Floats, codes: Sequence[float], stored_as: type[np.floating], name: Name
) -> Floats:
    """The values, with each rounded code put back. They were stored as floats of that type."""
    meant = defaultdict(list)
    for code in codes:
        meant[rounded_code(code, stored_as)].append(code)
    aliases = code_aliases(codes)
    for rounded, own in meant.items():
        if len(own) == 1 and rounded != own[0] and np.isfinite(rounded):
            aliases[rounded] = own[0]
        elif len(own) > 1 and (values == rounded).any():
            warn(
                f"Column {name!r} is stored as {stored_as.__name__}, which cannot tell the special "
                f"codes {own[0]:.17g} and {own[1]:.17g} apart. Store it as float64."
            )
    for alias, code in aliases.items():
        values = np.where(values == alias, code, values)
    return values


def rounded_code(code: float, stored_as: type[np.floating]) -> float:
    with np.errstate(over="ignore"):
        return float(stored_as(code))
