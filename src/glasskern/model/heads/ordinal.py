from glasskern.model.heads.classes import OrdinalHead as OrdinalHead  # noqa: F401  FORWARD
