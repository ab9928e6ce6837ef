from glasskern.tables.dates import all_changes as all_changes  # noqa: F401  FORWARD
from glasskern.tables.dates import clock_changes as clock_changes  # noqa: F401  FORWARD
from glasskern.tables.dates import local_changes as local_changes  # noqa: F401  FORWARD
