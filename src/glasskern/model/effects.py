from glasskern.model.reading.effects import CONFIDENCE_LEVEL as BAND_LEVEL  # noqa: F401  FORWARD
from glasskern.model.reading.effects import Effects as Effects  # noqa: F401  FORWARD
from glasskern.model.reading.effects import INTERCEPT as INTERCEPT  # noqa: F401  FORWARD
from glasskern.model.reading.effects import OFFSET as OFFSET  # noqa: F401  FORWARD
from glasskern.model.reading.margins import node_labels as node_labels  # noqa: F401  FORWARD
