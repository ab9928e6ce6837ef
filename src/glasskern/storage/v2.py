"""The migration of a version 2 file. Every field that it lacks has a default that suits it."""

from glasskern.editing.terms import without_column
from glasskern.model.record import PredictionRecord, Record

LATER_ARGUMENTS = {"MultiQuantileRegressor": {"bounds": None}}
"""What a model was fitted with if its file lacks an argument, where that is not the default."""


def from_version_2(record: Record) -> Record:
    """Such a file kept a column after edits had dropped its last term."""
    if not (isinstance(record, PredictionRecord) and record.is_edited):
        return record
    for j in reversed(range(len(record.schema.columns))):
        read = {record.source_of(k) for key in record.predictors[0].keys for k in key}
        if j not in {*read, *record.roles.values()}:
            record = without_column(record, j)
    return record
