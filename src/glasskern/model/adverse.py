from glasskern.model.reading.reasons import adverse_sign as adverse_sign  # noqa: F401  FORWARD
