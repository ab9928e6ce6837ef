from glasskern.model.terms import has_unweighed_knots as has_unweighed_knots  # noqa: F401  FORWARD
