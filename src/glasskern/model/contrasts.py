from glasskern.model.reading.contrasts import Setting as Setting  # noqa: F401  FORWARD
from glasskern.model.reading.contrasts import contrast as contrast  # noqa: F401  FORWARD
from glasskern.model.reading.contrasts import differences as differences  # noqa: F401  FORWARD
