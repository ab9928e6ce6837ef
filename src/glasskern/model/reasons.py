from glasskern.model.reading.reasons import Reasons as Reasons  # noqa: F401  FORWARD
from glasskern.model.reading.reasons import TIE as TIE  # noqa: F401  FORWARD
from glasskern.model.reading.reasons import reason_headings as reason_headings  # noqa: F401  FORWARD
