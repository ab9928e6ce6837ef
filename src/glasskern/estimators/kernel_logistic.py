"""Exact logistic regression in one of SATURNN's kernels.

Both kernels are sums over the columns, so the fit is a GAM with one penalty for all its curves.
"""

from typing import Any

import numpy as np

from glasskern.estimators.shared.saturnn import SaturnnFamily, centred_predictor
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.classes import LogitHead
from glasskern.model.record import PredictionRecord, Record
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import check_choice, check_positive
from glasskern.runtime.progress import Progress
from glasskern.saturnn.exact import fit_kernel
from glasskern.saturnn.expected import bind_expected
from glasskern.saturnn.tangent import bind_tangent


class KernelLogisticClassifier(SaturnnFamily):
    """Logistic regression in a kernel of SATURNN, solved exactly with no n × n matrix.

    It minimises Σᵢ wᵢ·logloss(yᵢ, fᵢ) + (α/2)·aᵀKa with f = Ka. X must hold numbers without gaps,
    and y two classes.

    Args:
        kernel: "expected" for the paper's EKLR, "tangent" for its KLR.
        width: The number of neurons in the network whose kernel this is.
        radius: Their kinks lie in [−radius, radius].
        alpha: α, or "auto" to choose it by the evidence.
        scale: Whether to map each column's training range to [−radius, radius], with any far
            values drawn in.
        random_state: The seed of the tangent kernel's neurons. The expected kernel draws nothing.
        tol: The gap to reach, relative to the objective.
        max_iter: The most Newton steps.
        verbose: Whether to show a progress bar.

    Attributes:
        alpha_: The α in force.
        dual_coef_: a, with one entry per training row.
    """

    def __init__(
        self,
        *,
        kernel: str = "expected",
        width: int = 10_000,
        radius: float = 1.0,
        alpha: float | str = "auto",
        scale: bool = True,
        random_state: Any = 0,
        tol: float = 1e-14,
        max_iter: int = 100,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.width = width
        self.radius = radius
        self.alpha = alpha
        self.scale = scale
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("kernel", self.kernel, ("expected", "tangent"))
        check_positive("alpha", self.alpha, also=("auto",))

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        table, summaries, scales, warps = self._survey(training)
        if self.kernel == "expected":
            kernel = bind_expected(table.whole.X, scales, self.width)
        else:
            kernel = bind_tangent(table.whole.X, scales, self._draw_start(len(scales)))
        alpha = None if self.alpha == "auto" else float(self.alpha)
        fit = fit_kernel(kernel, table, summaries, alpha, self.tol, self.max_iter, progress)
        a, dual_coef = fit.dual_coef, np.zeros(len(training.kept))
        dual_coef[training.kept] = a
        constant, curves = kernel.constant * a.sum(), kernel.curves(a)
        return PredictionRecord(
            **training.record_fields(),
            certificate=fit.certificate,
            choices={"alpha": fit.alpha},
            arrays={"dual_coef": dual_coef},
            takes_gaps=False,
            predictors=(
                centred_predictor(LINEAR, constant, curves, training, warps, fit.freedoms),
            ),
            head=LogitHead(training.classes),
        )

    @classmethod
    def _accepts(cls, record: Record) -> bool:
        return record.kind == "logit" and "dual_coef" in record.arrays
