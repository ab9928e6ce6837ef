"""A density's marginals on grids, at a cost that suits a picture."""

from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import logsumexp

from glasskern.functions.gaussian.density import Density, as_arrays
from glasskern.functions.gaussian.gaussians import Gaussians
from glasskern.functions.warp import Warp
from glasskern.reporting.views.stops import cell_edges
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

# Gaussians times points: a few seconds of work at most.
_BUDGET = 20_000_000
_LEAST_DRAWS, _MOST_DRAWS = 20_000, 600_000
_BLOCK_CELLS = 1_000_000
# Of a calendar, in one picture. More would fall between its points.
_MOST_CHANGES = 60


class Marginals:
    """Exact where that is quick, and else a smoothed histogram of weighted draws."""

    def __init__(self, density: Density) -> None:
        self._density = density

    def is_exact(self, columns: tuple[int, ...], n_points: int) -> bool:
        """Whether so many points of this marginal are cheap. Hidden bounds never are."""
        density = self._density
        kept = [density.shown[j] for j in columns]
        hidden = [ends for j, ends in enumerate(density.bounds) if j not in kept]
        n_terms = len(density.form.means) ** 2 / 2
        is_open = all(ends == (None, None) for ends in hidden)
        return not hidden or (is_open and n_terms * n_points <= _BUDGET)

    def exact(self, columns: tuple[int, ...], grids: list[Floats]) -> Floats:
        mesh = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
        logs = self._density.marginal(list(columns)).log_density(mesh.reshape(-1, len(grids)))
        heights = np.exp(logs).reshape(mesh.shape[:-1])
        for k, (j, x) in enumerate(zip(columns, grids, strict=True)):
            if calendar := self.fine_calendar(j, x[[0, -1]]):
                mean_slope = np.ptp(calendar(x)) / np.ptp(x)
                heights *= mean_slope / calendar.slopes(mesh[..., k])
        return heights

    def warp(self, column: int) -> Warp | None:
        return self._density.warps[self._density.shown[column]] if self._density.warps else None

    def fine_calendar(self, column: int, ends: Floats) -> Warp | None:
        """One that changes too often between these ends to be drawn. Its mean rate stands in."""
        warp = self.warp(column)
        return warp if warp and np.ptp(np.searchsorted(warp.knots, ends)) > _MOST_CHANGES else None

    def estimated(self, columns: tuple[int, ...], grids: list[Floats]) -> Floats:
        """On even grids. Each point has the cell around it, and so half a cell at an end."""
        X, weights = self.draws
        edges = [cell_edges(x) for x in grids]
        masses = np.histogramdd(X[:, list(columns)], edges, weights=weights)[0]
        sizes = np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)
        masses, sizes = (gaussian_filter(part, 1.2, mode="constant") for part in (masses, sizes))
        return masses / sizes

    def bulk(self, column: int) -> Floats:
        """The ends of a stretch that holds nearly all of a column's mass."""
        X, weights = self.draws
        order = np.argsort(X[:, column])
        return np.interp([0.002, 0.998], np.cumsum(weights[order]), X[order, column])

    @cached_property
    def draws(self) -> tuple[Floats, Floats]:
        """Rows, and weights that sum to 1. Unlike exact draws, their cost is known beforehand."""
        density, form = self._density, self._density.form
        size, rng = len(density.centre), np.random.default_rng(0)
        # The data's own spread covers for features that lie mostly outside the bounds.
        spread = Gaussians(np.zeros((1, size)), 1.5 * np.eye(size)[None])
        proposal = Gaussians.joined([form.gaussians, spread])
        heights = np.sum(form.factor**2, axis=1) + np.exp(form.log_mixture)
        shares = np.r_[0.6 * heights / heights.sum() + 0.1 / len(heights), 0.3]
        counts = rng.multinomial(np.clip(_BUDGET // len(shares), _LEAST_DRAWS, _MOST_DRAWS), shares)
        parts = zip(counts, proposal.means, np.linalg.cholesky(proposal.covariances), strict=True)
        Z = np.vstack([mean + rng.normal(size=(n, size)) @ root.T for n, mean, root in parts])
        X, (low, high) = density.values_at(Z), as_arrays(density.bounds)
        inside = ((low <= X) & (high >= X)).all(axis=1)
        Z, logs = Z[inside], np.empty(inside.sum())
        for rows in row_blocks(len(Z), max(1, _BLOCK_CELLS // (len(shares) + size**2))):
            each = proposal.log_densities(Z[rows])
            logs[rows] = form.log_values(each[:, :-1]) - logsumexp(each + np.log(shares), axis=1)
        return X[inside][:, list(density.shown)], np.exp(logs - logsumexp(logs))
