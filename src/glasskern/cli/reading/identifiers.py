"""Whether a column tells rows apart, rather than telling something about them."""

import re
from typing import Any

import numpy as np

from glasskern.runtime.values import Floats
from glasskern.tables.cells import as_labels, as_numbers
from glasskern.tables.levels import are_mostly_distinct
from glasskern.tables.schema import Column

# In fewer rows, any measurement may well have no ties.
_LEAST_ROWS = 20
# Independent draws that should tie this often have none in under 1% of tables.
_TELLING_TIES = 5
_ID_NAME = re.compile(r"^id\b|\b(id|key|no|nr|num|number|index|row|customer|account)$")
_MEASURE_NAME = re.compile(
    r"\b(price|cost|amount|value|income|salary|revenue|sales|population|area|count|total|age"
    r"|year|date|time|timestamp|epoch|at)s?\b"
)


def looks_like_an_id(column: Column, cells: Any) -> bool:
    if len(cells) < _LEAST_ROWS or column.kind not in ("number", "code", "text"):
        return False
    if column.has_levels:
        return are_mostly_distinct(len(as_labels(cells, column.kind)[1]), len(cells))
    values = as_numbers(cells, "number", column.name)
    # Above 2⁵³ distinct cells may be equal as floats.
    if not ((values >= 0) & (values == np.round(values))).all() or not cells.is_unique:
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", str(column.name)).lower().strip()
    if _ID_NAME.search(words):
        return True
    return not _MEASURE_NAME.search(words) and _are_serial(values)


def _are_serial(values: Floats) -> bool:
    """Whether distinct whole numbers seem handed out, not measured."""
    least, lower, upper, most = np.quantile(values, [0, 0.25, 0.75, 1])
    are_years, are_ages = least >= 1500 and most <= 2200, least > 1 and most <= 120
    if are_years or are_ages:
        return False
    are_crowded = len(values) ** 2 / 4 >= _TELLING_TIES * (upper - lower)
    digits = len(f"{least:.0f}")
    are_of_one_length = digits == len(f"{most:.0f}")
    are_long = digits >= 8 or (digits >= 6 and most - least < least / 10)
    return bool(are_crowded or (are_of_one_length and are_long))
