"""A classifier that is one wide layer of neurons, each of which reads a single column.

Its log-odds are thus a sum of one piecewise linear curve per column, and read like those of a GAM.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from glasskern.estimators.shared.saturnn import SaturnnFamily, centred_predictor
from glasskern.families.binomial import Binomial
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.classes import LogitHead
from glasskern.model.record import PredictionRecord
from glasskern.rows.training import TrainingSet
from glasskern.runtime import values as runtime_values
from glasskern.runtime.arguments import check_positive
from glasskern.runtime.progress import Progress
from glasskern.saturnn.descent import train
from glasskern.saturnn.exact import fit_kernel
from glasskern.saturnn.expected import bind_expected
from glasskern.saturnn.network import Network
from glasskern.saturnn.neurons import SortedColumn

_LINEARIZED = "linearized"


class SaturnnClassifier(SaturnnFamily):
    """A ReLU network in which each neuron reads one column, so that it is a sum of curves.

    The log-odds are ψ(x) = [β₀ + Σₖ βₖ·relu(sₖ·x[vₖ] + bₖ)] / √p. Training moves β and b, but no
    further than `max_distance` from their random start. That problem is not convex, so the
    certificate has no gap. X must hold numbers without gaps, and y two classes.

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

    def __init__(
        self,
        *,
        width: int = 10_000,
        radius: float = 1.0,
        max_distance: float | str | None = "auto",
        scale: bool = True,
        random_state: Any = 0,
        tol: float = 1e-6,
        max_iter: int = 2000,
        verbose: bool = False,
    ) -> None:
        self.width = width
        self.radius = radius
        self.max_distance = max_distance
        self.scale = scale
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def linearized(self) -> Self:
        """The fitted classifier whose log-odds are ψ(x; θ⁰) + ∇ψ(x; θ⁰)·(θ − θ⁰).

        It can be read, plotted and saved. Fitting it again trains a network.
        """
        record, predictor = self._fitted, self._fitted.predictor(_LINEARIZED)
        assert record.certificate
        linear = runtime_values.replace(
            record,
            predictors=(runtime_values.replace(predictor, name=LINEAR), predictor),
            certificate=replace(record.certificate, objective=record.objectives[_LINEARIZED]),
            training_predictions=None,  # They are those of the network.
        )
        model: Self = clone(self)
        return model._adopt(linear)

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_positive("max_distance", self.max_distance, also=("auto", None))

    def _solve(self, training: TrainingSet, progress: Progress) -> PredictionRecord:
        table, summaries, scales, warps = self._survey(training)
        X, y, weights = table.whole.X, table.whole.y, table.whole.weights
        if self.max_distance == "auto":
            kernel = bind_expected(X, scales, self.width)
            fit = fit_kernel(
                kernel, table, summaries, alpha=None, tol=1e-10, max_iter=100, progress=progress
            )
            a = fit.dual_coef
            limit: float | None = float(np.sqrt(abs(a @ kernel.multiply(a))))
        else:
            limit = None if self.max_distance is None else float(self.max_distance)
        columns = [SortedColumn(x, scale) for x, scale in zip(X.T, scales, strict=True)]
        network = Network(columns, self._draw_start(len(columns)))
        theta, certificate = train(network, y, weights, limit, self.tol, self.max_iter, progress)
        psi, linear = network.at(theta), network.linearized(theta)
        return PredictionRecord(
            **training.record_fields(),
            certificate=certificate,
            choices={
                "max_distance": limit,
                "distance": float(np.linalg.norm(theta - network.origin)),
            },
            takes_gaps=False,
            predictors=tuple(
                centred_predictor(name, each.constant, each.curves(), training, warps)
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
