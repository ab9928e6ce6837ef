from glasskern.tables.dates import new_years_day as new_years_day  # noqa: F401  FORWARD
from glasskern.tables.dates import read_years as read_years  # noqa: F401  FORWARD
