from glasskern.model.reading.lifetimes import at_time as at_time  # noqa: F401  FORWARD
from glasskern.model.reading.lifetimes import cumulative_hazards as cumulative_hazards  # noqa: F401  FORWARD
from glasskern.model.reading.lifetimes import hazard_contrast as hazard_contrast  # noqa: F401  FORWARD
from glasskern.model.reading.lifetimes import survival as survival  # noqa: F401  FORWARD
from glasskern.model.reading.lifetimes import with_times as with_times  # noqa: F401  FORWARD
