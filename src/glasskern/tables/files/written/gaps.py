from glasskern.tables.files.written.columns import MISSING_MARKS as GAP_MARKS  # noqa: F401  FORWARD
