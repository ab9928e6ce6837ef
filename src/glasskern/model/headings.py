from glasskern.model.reading.effects import free_heading as free_heading  # noqa: F401  FORWARD
from glasskern.model.reading.effects import term_heading as term_heading  # noqa: F401  FORWARD
