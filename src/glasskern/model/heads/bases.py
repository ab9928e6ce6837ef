from glasskern.model.heads.forms import Basis as Basis  # noqa: F401  FORWARD
from glasskern.model.heads.forms import Forms as Forms  # noqa: F401  FORWARD
from glasskern.model.heads.forms import HARMONICS as HARMONICS  # noqa: F401  FORWARD
from glasskern.model.heads.forms import KernelBasis as KernelBasis  # noqa: F401  FORWARD
from glasskern.model.heads.forms import WaveBasis as WaveBasis  # noqa: F401  FORWARD
