from glasskern.model.record import Change as Change  # noqa: F401  FORWARD
