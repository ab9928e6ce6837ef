"""KernelLogisticClassifier."""

import numpy as np

from glasskern.core.arguments import check_choice, check_positive
from glasskern.core.progress import Progress
from glasskern.core.records import AdditiveRecord
from glasskern.core.training import Training, evidence_scale
from glasskern.saturnn.base import SaturnnFamily, centred_score
from glasskern.saturnn.exact import Problem, solve_exactly
from glasskern.saturnn.expected import bind_expected
from glasskern.saturnn.knot_model import KnotModel


class KernelLogisticClassifier(SaturnnFamily):
    """Logistic regression in a kernel of SATURNN, solved exactly with no n × n matrix."""

    def __init__(
        self,
        *,
        kernel: str = "expected",
        width: int = 10_000,
        radius: float = 1.0,
        alpha: float | str = "auto",
        scale: bool = True,
        tol: float = 1e-14,
        max_iter: int = 100,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.width = width
        self.radius = radius
        self.alpha = alpha
        self.scale = scale
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("kernel", self.kernel, ("expected",))
        check_positive("alpha", self.alpha, also=("auto",))

    def _solve(self, training: Training, progress: Progress) -> AdditiveRecord:
        table, summaries, scales = self._survey(training)
        kernel = bind_expected(training.X, scales, self.width)
        knots = KnotModel(table, summaries, kernel)
        alpha = None if self.alpha == "auto" else float(self.alpha)
        z, system = knots.fit(alpha, 1 / evidence_scale(training.weights), progress)
        problem = Problem(kernel, training.y, training.weights, system.alpha)
        a, certificate = solve_exactly(problem, knots, z, self.tol, self.max_iter, progress)
        freedom = system.freedom()
        freedoms = [float(freedom[span].sum()) for span in knots.spans[1:]]
        del knots
        dual_coef = np.zeros(len(training.kept))
        dual_coef[training.kept] = a
        constant = kernel.constant * a.sum()
        return AdditiveRecord(
            **training.record_fields(),
            certificate=certificate,
            choices={"alpha": system.alpha},
            arrays={"dual_coef": dual_coef},
            link="logit",
            scores=(centred_score(constant, kernel.curves(a), training, summaries, freedoms),),
        )
