from glasskern.model.reading.margins import Place as Place  # noqa: F401  FORWARD
from glasskern.model.reading.margins import Margin as Side  # noqa: F401  FORWARD
