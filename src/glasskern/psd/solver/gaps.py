from glasskern.psd.solver.problem import frobenius_gap as frobenius_gap  # noqa: F401  FORWARD
from glasskern.psd.solver.problem import least_eigenvalue as least_eigenvalue  # noqa: F401  FORWARD
