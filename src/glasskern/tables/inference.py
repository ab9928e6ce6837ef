from glasskern.rows.given import GivenRows as TableInParts  # noqa: F401  FORWARD
from glasskern.rows.inference import infer_schema as schema_of_parts  # noqa: F401  FORWARD
from glasskern.rows.inference import numbers_only_schema as numbers_only_schema  # noqa: F401  FORWARD
