from glasskern.tables.schema import role_position as role_position  # noqa: F401  FORWARD
from glasskern.tables.schema import role_values as role_values  # noqa: F401  FORWARD
