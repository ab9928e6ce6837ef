from glasskern.model.reading.term_errors import effect_errors as band_errors  # noqa: F401  FORWARD
from glasskern.model.reading.term_errors import node_loadings as node_loadings  # noqa: F401  FORWARD
from glasskern.model.reading.term_errors import within_rows as within_rows  # noqa: F401  FORWARD
