from glasskern.model.reading.asked_values import AskedValues as AskedValues  # noqa: F401  FORWARD
from glasskern.model.reading.margins import SUFFIXES as SUFFIXES  # noqa: F401  FORWARD
