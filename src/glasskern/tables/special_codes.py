from glasskern.tables.narrow_floats import code_aliases as code_aliases  # noqa: F401  FORWARD
from glasskern.tables.narrow_floats import rounded_code as rounded_code  # noqa: F401  FORWARD
