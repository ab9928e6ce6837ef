from glasskern.tables.targets import warn_if_reordered as warn_if_reordered  # noqa: F401  FORWARD
