from glasskern.model.summaries import Bins as Bins  # noqa: F401  FORWARD
from glasskern.model.summaries import MOST_BINS as MOST_BINS  # noqa: F401  FORWARD
from glasskern.model.summaries import MOST_LEVELS as MOST_LEVELS  # noqa: F401  FORWARD
from glasskern.model.summaries import MOST_INTERVALS as MOST_STRETCHES  # noqa: F401  FORWARD
from glasskern.model.summaries import TrainingPredictions as TrainingPredictions  # noqa: F401  FORWARD
from glasskern.model.summaries import interval_starts as stretch_starts  # noqa: F401  FORWARD
from glasskern.model.summaries import without_last_bits as without_last_bits  # noqa: F401  FORWARD
