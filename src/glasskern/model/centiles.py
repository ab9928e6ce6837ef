from glasskern.model.heads.centiles import centiles as centiles  # noqa: F401  FORWARD
from glasskern.model.heads.centiles import centiles_among as centiles_among  # noqa: F401  FORWARD
