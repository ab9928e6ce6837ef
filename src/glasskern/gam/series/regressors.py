"""The other columns' coefficients beside the states, by generalised least squares.

The filter's innovations whiten each column (de Jong's augmented filter, 1991). So an effect is told
from what a level or a season could explain as well, and has the error that goes with that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from glasskern.gam.series import kalman
from glasskern.gam.series.cells import Cells
from glasskern.gam.solver.block import inverse_root
from glasskern.runtime.threads import map_in_order
from glasskern.runtime.values import Floats

# So many draws from their posterior stand for their error, where the states' variances are chosen.
_DRAWS = 4
# Updates of their variance components at one Hessian, and the gain at which those end.
_MOST_UPDATES, _SMALL_GAIN = 12, 0.05


@dataclass
class Regressors:
    """The `matrix` is rows × coefficients, and the `variances` are their components'.

    `scales` gives the coefficients' prior deviations at any variances, with or without the user's
    smoothing. `update` takes a step on those, from each coefficient's z² and degrees of freedom,
    and returns its gain too. `root` is that of their posterior covariance. The level takes up the
    columns' `means`, by precision.
    """

    matrix: Floats
    coefficients: Floats
    variances: Floats
    scales: Callable[[Floats, bool], Floats]
    update: Callable[[Floats, Floats, Floats], tuple[Floats, float]]
    hessian: Floats = field(default_factory=lambda: np.empty((0, 0)))
    root: Floats | None = None
    means: Floats = field(default_factory=lambda: np.empty(0))

    def work(self, size: int) -> float:
        """The products of one fit, beside a state of this size."""
        return float(self.matrix.size * (self.matrix.shape[1] + 4 * size))

    def effects(self) -> Floats:
        """At each row: their sum, and draws of its error whose squares sum to its variance."""
        if self.root is None:
            return self.matrix @ self.coefficients[:, None]
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(self.root), _DRAWS))
        errors = self.root @ signs / np.sqrt(_DRAWS)
        return self.matrix @ np.column_stack([self.coefficients, errors])

    def gram(
        self,
        cells: Cells,
        models: Sequence[kalman.Model],
        responses: Floats,
        precisions: Floats,
        uses_scatter: bool,
        n_jobs: int | None,
    ) -> Floats:
        """Of the rows' responses and then the columns, under the inverse of their covariance.

        If it `uses_scatter` within the cells, the rows' `precisions` must be the true ones.
        """
        means, self.means = cells.means(precisions), precisions @ self.matrix / precisions.sum()
        y, columns = means @ responses, means @ self.matrix

        def of_series(k: int) -> Floats:
            filtered, span = kalman.gains_of(models[k]), cells.spans[k]
            own = np.column_stack([y[span], columns[span]])
            missed = kalman.innovations(models[k], filtered.gains, own)
            missed /= np.sqrt(filtered.variances)[:, None]
            return missed.T @ missed

        gram = np.asarray(sum(map_in_order(of_series, range(len(models)), n_jobs)))
        if uses_scatter and len(y) < len(responses):
            apart = responses - y[cells.of_rows], self.matrix - columns[cells.of_rows]
            scaled = np.column_stack(apart) * np.sqrt(precisions)[:, None]
            gram += scaled.T @ scaled
        return gram

    def fit(self, gram: Floats) -> None:
        """Their variances and then themselves."""
        self.hessian = gram[1:, 1:]
        for _ in range(_MOST_UPDATES):
            z, edfs = self._solve(gram[1:, 0], False)
            variances, gain = self.update(self.variances, z**2, edfs)
            if gain < _SMALL_GAIN:
                break
            self.variances = variances
        self._solve(gram[1:, 0], True)

    def _solve(self, scores: Floats, is_final: bool) -> tuple[Floats, Floats]:
        """Return the coefficients over their prior deviations, and their degrees of freedom."""
        scales = self.scales(self.variances, is_final)
        root = self._factor(scales)
        z = root @ (root.T @ (scales * scores))
        self.coefficients = scales * z
        return z, np.maximum(1 - np.einsum("ij,ij->i", root, root), 0)

    def _factor(self, scales: Floats) -> Floats:
        root = inverse_root(self.hessian * np.outer(scales, scales) + np.eye(len(scales)))
        self.root = scales[:, None] * root
        return root

    def renew(self, gram: Floats) -> None:
        """Take its Hessian for the next steps."""
        self.hessian = gram[1:, 1:]
        self._factor(self.scales(self.variances, True))

    def step(self, scores: Floats) -> tuple[Floats, float]:
        """A Newton step by the last Hessian, and their share in the optimality gap before it.

        The rows' `scores` are at the states' optimum for the coefficients as they stand.
        """
        assert self.root is not None
        scales = np.maximum(self.scales(self.variances, True), 1e-150)
        gradient = self.coefficients / scales - scales * (scores @ self.matrix)
        return -self.root @ (self.root.T @ (gradient / scales)), float(gradient @ gradient / 2)

    @property
    def penalty(self) -> float:
        z = self.coefficients / np.maximum(self.scales(self.variances, True), 1e-150)
        return float(z @ z / 2)
