from glasskern.validation.scorers import scorer_of as presenter_of  # noqa: F401  FORWARD
from glasskern.validation.validation import HeldOutRows as Evidence  # noqa: F401  FORWARD
