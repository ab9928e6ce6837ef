from glasskern.model.features import CalendarFeature as CalendarFeature  # noqa: F401  FORWARD
from glasskern.model.features import Cycle as Cycle  # noqa: F401  FORWARD
from glasskern.tables.moments import DAY as DAY  # noqa: F401  FORWARD
from glasskern.tables.moments import HOUR as HOUR  # noqa: F401  FORWARD
from glasskern.model.features import PERIODS as PERIODS  # noqa: F401  FORWARD
from glasskern.model.features import SECONDS as SECONDS  # noqa: F401  FORWARD
from glasskern.model.features import YEAR as YEAR  # noqa: F401  FORWARD
