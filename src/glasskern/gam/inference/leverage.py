"""Approximate leave-one-out cross-validation of each training row's η, from its leverage."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from glasskern.families.base import Family
from glasskern.gam.design.chunks import Chunk
from glasskern.gam.design.matrix import WRITTEN_ROWS, DesignColumns, Grouping, Layout
from glasskern.gam.inference.clusters import Absorption
from glasskern.gam.inference.posterior import Posterior
from glasskern.gam.solver.absorbed import group_columns
from glasskern.gam.solver.newton import Iterate
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats

# A leverage is an estimate, and 1/(1 − h) would magnify its error without bound.
MOST_LEVERAGE = 0.95
# Of a mean, so that its square is still a float.
_LARGEST_LOG = 100


class _Groups(NamedTuple):
    """The groupings, σ·L/√φ for `Absorbed`'s root L, and the A of `Absorbed.solved`."""

    groupings: list[Grouping]
    root: Any
    moves: Floats


class LeftOut:
    """η − h/(1 − h)·(the row's Newton residual), with h its leverage; in the solver's units.

    At fixed smoothing that is exact for the Gaussian family, and one Newton step for the others.
    But h itself is only as exact as the `Posterior`.

    With groups, the row is left out and its group stays. The joint part of h is then
    W·(‖Lᵀσ·z‖² + ‖Rᵀ(b − Aᵀz)‖²)/φ, where b and z are the row's columns and those of its groups,
    and R is the posterior's root. Without Aᵀz, what a group's effect and a column that is constant
    within it share would count twice.
    """

    def __init__(self, best: Iterate, posterior: Posterior) -> None:
        likelihood = best.expansion.likelihood
        design, self._best = likelihood.design, best
        variances = posterior.overlapping_variances(likelihood.n_rows, at_new_rows=False)
        groups = None
        if design.groupings:
            found = Absorption.of(best, posterior.chosen)
            scales = sparse.diags_array(found.groups.scales / np.sqrt(best.dispersion))
            groups = _Groups(design.groupings, scales @ found.groups.root, found.moves)
            variances[design.is_random] = 0
        tables = design.variance_tables(variances / best.dispersion)
        root = posterior.root / np.sqrt(best.dispersion)
        at = design.layout, tables, design.columns(posterior.chosen), root, groups
        self._of_chunk = partial(_left_out, likelihood.family, *at)

    def values(self) -> Floats:
        """For a table in memory, in the order of its rows."""
        return np.concatenate(self._total(partial(_listed, self._of_chunk)))

    def squared_error(self, is_log: bool) -> float:
        """Σ w·(y − mean)², where the mean is exp(η) or η."""
        return float(self._total(partial(_squared_error, self._of_chunk, is_log)))

    def _total(self, function: partial) -> Floats:
        expansion = self._best.expansion
        total: Floats = expansion.likelihood.total(expansion.coefficients, function)
        return total


def _listed(left_out: partial, chunk: Chunk, linear: Floats) -> list[Floats]:
    return [left_out(chunk, linear)]


def _squared_error(left_out: partial, is_log: bool, chunk: Chunk, linear: Floats) -> float:
    linear = left_out(chunk, linear)
    means = np.exp(np.minimum(linear, _LARGEST_LOG)) if is_log else linear
    return float(chunk.loss_weights @ (chunk.y - means) ** 2)


def _left_out(
    family: Family,
    layout: Layout,
    tables: Floats,
    columns: DesignColumns,
    root: Floats,
    groups: _Groups | None,
    chunk: Chunk,
    linear: Floats,
) -> Floats:
    apart, joint = layout.read(chunk, layout.coarse(chunk), tables), np.zeros(len(chunk))
    for rows in row_blocks(len(chunk), WRITTEN_ROWS):
        positions = chunk.positions_at(rows)
        written = columns.at(positions)
        if groups:
            members = group_columns(groups.groupings, positions)
            written = written - (members @ groups.moves).T
            joint[rows] = (members @ groups.root).power(2).sum(axis=1)
        loadings = root.T @ written
        joint[rows] += np.einsum("ij,ij->j", loadings, loadings)
    _, residual, curvature = family(chunk.y, linear)
    # One observation is left out: a row with its copies, or one of those that a row counts.
    influences = np.array([apart, joint]) * chunk.loss_weights * chunk.copies
    # The two parts were fitted to the row each on its own. Their variances add only without it.
    without = influences / (1 - np.minimum(influences * curvature, MOST_LEVERAGE))
    return linear - without.sum(axis=0) * residual
