"""Choosing a schema for a training table: each column's kind, and a category's levels.

Every choice rests on surveys of the rows whose results add up, so that a table in memory and one
in many parts get the same schema. `storage` surveys how cells are stored, and `tallies` counts
levels. `schemas` chooses from those, and `doubts` words the warnings about its guesses.
"""

from glasskern.tables.inference.schemas import (
    Survey,
    TableInParts,
    numbers_only_schema,
    schema_of_parts,
)
from glasskern.tables.inference.storage import survey_storages

__all__ = ["Survey", "TableInParts", "numbers_only_schema", "schema_of_parts", "survey_storages"]
