from glasskern.tables.dates import own_offsets as own_offsets  # noqa: F401  FORWARD
