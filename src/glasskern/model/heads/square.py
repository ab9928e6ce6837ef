from glasskern.model.heads.forms import SquareHead as SquareHead  # noqa: F401  FORWARD
