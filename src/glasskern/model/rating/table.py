from glasskern.model.reading.rating import Rating as Rating  # noqa: F401  FORWARD
