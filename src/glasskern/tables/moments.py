from glasskern.tables.dates import DAY as DAY  # noqa: F401  FORWARD
from glasskern.tables.dates import HOUR as HOUR  # noqa: F401  FORWARD
from glasskern.tables.dates import as_moments as as_moments  # noqa: F401  FORWARD
