"""SATURNN, a wide layer of one-column neurons, and logistic regression in its kernels.

The log-odds of each are a sum of one curve per column, and read like those of a GAM.
"""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from glasskern.estimators.shared.sum_of_terms import SumOfTermsClassifier
from glasskern.families.binomial import Binomial
from glasskern.functions.axes import NumberAxis, node_weights
from glasskern.functions.curves import Curve
from glasskern.functions.warp import Warps
from glasskern.gam.terms.knots import choose_knots
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.classes import LogitHead
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.terms import Term, TermProfile
from glasskern.rows.training import TrainingSet
from glasskern.runtime.arguments import (
    check_choice,
    check_count,
    check_flag,
    check_positive,
    check_seed,
)
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, replace
from glasskern.saturnn.exact import fit_kernel
from glasskern.saturnn.expected import bind_expected
from glasskern.saturnn.network import Network, train
from glasskern.saturnn.neurons import SortedColumn, Start
from glasskern.saturnn.scaling import ScaledTable
from glasskern.saturnn.tangent import bind_tangent

_LINEARIZED = "linearized"
# The most values at which `curve` lists a term. The curve itself may have a knot at every row.
_LISTED_VALUES = 128


@dataclass(kw_only=True, eq=False, repr=False)
class _SaturnnBase(SumOfTermsClassifier):
    width: int = 10_000
    radius: float = 1.0
    scale: bool = True
    random_state: Any = 0
    verbose: bool = False

    def _check_arguments(self) -> None:
        check_count("width", self.width)
        check_positive("radius", self.radius)
        check_flag("scale", self.scale)
        check_seed(self.random_state)

    def _draw_start(self, n_columns: int) -> Start:
        return Start.draw(self.width, n_columns, self.radius, self.random_state)


@dataclass(kw_only=True, eq=False, repr=False)
class SaturnnClassifier(_SaturnnBase):
    """A ReLU network in which each neuron reads one column, so that it is a sum of curves.

    The log-odds are ψ(x) = [β₀ + Σₖ βₖ·relu(sₖ·x[vₖ] + bₖ)] / √p. Training moves β and b, but no
    further than `max_distance` from their random start. That problem is not convex, so the
    certificate has no optimality gap. X must hold numbers with no missing value, and y two classes.

    Args:
        width: The number of neurons, p.
        radius: The kinks start in [−radius, radius].
        max_distance: The paper's R. "auto" takes the norm of the expected-kernel fit; None sets
            no limit (SATURNN∞), which leaves `max_iter` as the only guard against overfitting.
        scale: Whether to map each column's training range to [−radius, radius], with any far
            values drawn in.
        random_state: The seed of the start.
        tol: Training ends when ten steps lower the loss by less than this share.
        max_iter: The most steps.
        verbose: Whether to show a progress bar.

    Attributes:
        max_distance_: The R in force.
        distance_: How far training moved, ‖θ − θ⁰‖.
    """

    max_distance: float | str | None = "auto"
    tol: float = 1e-6
    max_iter: int = 2000

    def linearized(self) -> Self:
        """The fitted classifier whose log-odds are ψ(x; θ⁰) + ∇ψ(x; θ⁰)·(θ − θ⁰).

        It can be read, plotted and saved. Fitting it again trains a network.
        """
        record, predictor = self._fitted, self._fitted.predictor(_LINEARIZED)
        assert record.certificate
        objective = record.objectives[_LINEARIZED]
        linear = replace(
            record,
            predictors=(replace(predictor, name=LINEAR), predictor),
            certificate=dataclasses.replace(record.certificate, objective=objective),
            training_predictions=None,  # They are those of the network.
        )
        model: Self = clone(self)
        return model._adopt(linear)

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_positive("max_distance", self.max_distance, also=("auto", None))

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        table = ScaledTable.of(training, self.radius, self.scale)
        X, y, weights = table.rows.X, table.rows.y, table.rows.weights
        if self.max_distance == "auto":
            kernel = bind_expected(table, self.width)
            fit = fit_kernel(kernel, table, None, tol=1e-10, max_iter=100, progress=progress)
            limit = float(np.sqrt(abs(fit.dual_coef @ kernel.multiply(fit.dual_coef))))
        else:
            limit = float(self.max_distance or np.inf)
        network = Network(list(map(SortedColumn, X.T, table.scales)), self._draw_start(X.shape[1]))
        theta, certificate = train(network, y, weights, limit, self.tol, self.max_iter, progress)
        psi, linear = network.at(theta), network.linearized(theta)
        return PredictionRecord(
            **training.record_fields(),
            certificate=certificate,
            choices={
                "max_distance": None if self.max_distance is None else limit,
                "distance": float(np.linalg.norm(theta - network.origin)),
            },
            takes_missing=False,
            predictors=tuple(
                _centred_predictor(name, each.constant, each.curves(), training, table.warps)
                for name, each in ((LINEAR, psi), (_LINEARIZED, linear))
            ),
            head=LogitHead(training.classes),
            objectives={_LINEARIZED: float(weights @ Binomial()(y, linear.at_rows()).value)},
        )

    @classmethod
    def _accepts(cls, record: Any) -> bool:
        if record.kind != "logit" or _LINEARIZED not in record.objectives:
            return False
        return [predictor.name for predictor in record.predictors] == [LINEAR, _LINEARIZED]


@dataclass(kw_only=True, eq=False, repr=False)
class KernelLogisticClassifier(_SaturnnBase):
    """Logistic regression in a kernel of SATURNN, solved exactly with no n × n matrix.

    It minimises Σᵢ wᵢ·logloss(yᵢ, fᵢ) + (α/2)·aᵀKa with f = Ka. X must hold numbers with no
    missing value, and y two classes.

    Args:
        kernel: "expected" for the paper's EKLR, "tangent" for its KLR.
        width: The number of neurons in the network whose kernel this is.
        radius: Their kinks lie in [−radius, radius].
        alpha: α, or "auto" to choose it by the marginal likelihood.
        scale: Whether to map each column's training range to [−radius, radius], with any far
            values drawn in.
        random_state: The seed of the tangent kernel's neurons. The expected kernel draws nothing.
        tol: The duality gap to reach, relative to the objective.
        max_iter: The most Newton steps.
        verbose: Whether to show a progress bar.

    Attributes:
        alpha_: The α in force.
        dual_coef_: a, with one entry per training row.
    """

    kernel: str = "expected"
    alpha: float | str = "auto"
    tol: float = 1e-14
    max_iter: int = 100

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("kernel", self.kernel, ("expected", "tangent"))
        check_positive("alpha", self.alpha, also=("auto",))

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        table = ScaledTable.of(training, self.radius, self.scale)
        if self.kernel == "expected":
            kernel = bind_expected(table, self.width)
        else:
            kernel = bind_tangent(table, self._draw_start(len(table.scales)))
        alpha = None if self.alpha == "auto" else float(self.alpha)
        fit = fit_kernel(kernel, table, alpha, self.tol, self.max_iter, progress)
        a, dual_coef = fit.dual_coef, np.zeros(len(training.kept))
        dual_coef[training.kept] = a
        constant, curves = kernel.constant * a.sum(), kernel.curves(a)
        return PredictionRecord(
            **training.record_fields(),
            certificate=fit.certificate,
            choices={"alpha": fit.alpha},
            arrays={"dual_coef": dual_coef},
            takes_missing=False,
            predictors=(
                _centred_predictor(LINEAR, constant, curves, training, table.warps, fit.freedoms),
            ),
            head=LogitHead(training.classes),
        )

    @classmethod
    def _accepts(cls, record: Record) -> bool:
        return record.kind == "logit" and "dual_coef" in record.arrays


def _centred_predictor(
    name: str,
    constant: float,
    curves: Iterable[tuple[Curve, Floats]],
    training: TrainingSet,
    warps: Warps,
    freedoms: Sequence[float] | None = None,
) -> Predictor:
    """Move each curve's mean into the intercept. A curve comes with its values at the rows."""
    terms, weights = [], training.whole.weights
    for j, (curve, effects) in enumerate(curves):
        mean = float(effects[0] + np.average(effects - effects[0], weights=weights))
        spread = float(np.sqrt(np.average((effects - mean) ** 2, weights=weights)))
        axis = NumberAxis(choose_knots(training.values[j], _LISTED_VALUES).values)
        freedom = None if freedoms is None else freedoms[j]
        constant += mean
        at_nodes = node_weights(axis, training.whole.X[:, j], weights)
        profile = TermProfile((axis,), at_nodes, spread, freedom)
        own = warp.before(curve) if (warp := warps[j]) else curve
        terms.append(Term((j,), own.shifted(-mean), profile))
    return Predictor(name, float(constant), tuple(terms))
