"""A record from a version 2 file. Every field that it lacks has a default that suits it."""

from glasskern.model.barring import features_of, without_column
from glasskern.model.record import PredictionRecord, Record


def without_dropped_columns(record: Record) -> Record:
    """Such a file kept a column after edits had dropped its last term."""
    if not (isinstance(record, PredictionRecord) and record.is_edited):
        return record
    for j in reversed(range(len(record.schema.columns))):
        read = {k for key in record.predictors[0].keys for k in key} | {*record.roles.values()}
        if read.isdisjoint(features_of(record, j)):
            record = without_column(record, j)
    return record
