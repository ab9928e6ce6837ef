"""The posterior of random effects, in the room of a few numbers for each group.

Given the other coefficients c, the groups' effects err by L·ξ, for a sparse L and standard normals
ξ. They also move against c: if the intercept is higher, then every known group's effect is lower.
So a known group's mean is far surer than either part of it. A new group errs by a draw from the
prior.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from glasskern.functions.axes import Axis
from glasskern.runtime.values import Floats, Value


class GroupErrors(Value, frozen=True, dict=True):
    """Of one term, whose coefficients run by the node of its groups, and then by function.

    `functions` is functions × the nodes of its number; an intercept has the one value 1. Its rows
    of L have their `values` at these `normals`, from each of the `starts` on. A predictor's terms
    share `n_normals` of those. `couplings` is coefficients × the predictor's `group_directions`.
    `prior` is functions × the standard normals of a new group, which a column's terms share.
    `means` has the mean over the groups of each function's true coefficient.
    """

    functions: Floats
    couplings: Floats
    starts: Floats
    normals: Floats
    values: Floats
    n_normals: int
    prior: Floats
    means: Floats

    def _check(self) -> None:
        is_flat = self.starts.ndim == self.normals.ndim == self.values.ndim == 1
        is_table = self.functions.ndim == self.couplings.ndim == self.prior.ndim == 2
        self._require(is_flat and is_table, "sizes must agree")
        self._require(
            self.prior.shape[:1] == self.functions.shape[:1] == self.means.shape, "sizes must agree"
        )
        self.root.check_format()

    def suits(self, sizes: tuple[int, ...]) -> bool:
        """Whether it fits a table of these sizes."""
        count, n_nodes = self.functions.shape
        return len(self.couplings) == sizes[0] * count and (sizes[1:] or (1,)) == (n_nodes,)

    @cached_property
    def root(self) -> Any:
        """L, as coefficients × normals."""
        places = self.normals.astype(np.int64), self.starts.astype(np.int64)
        return sparse.csr_array(
            (self.values.copy(), *places), (len(self.couplings), self.n_normals)
        )

    def functions_at(self, axes: Sequence[Axis], values: Sequence[Floats]) -> Floats:
        """Rows × functions."""
        if len(axes) == 1:
            return np.ones((len(values[0]), 1))
        nodes, shares = axes[1].locate(values[1])
        rises = np.diff(self.functions, append=self.functions[:, -1:])
        return np.asarray(self.functions[:, nodes] + shares * rises[:, nodes]).T

    def columns_at(self, axes: Sequence[Axis], values: Sequence[Floats]) -> Any:
        """Sparse rows × coefficients."""
        count, nodes = len(self.functions), axes[0].locate(values[0])[0]
        places = nodes[:, None] * count + np.arange(count)
        starts = np.arange(len(nodes) + 1) * count
        entries = self.functions_at(axes, values).ravel(), places.ravel(), starts
        return sparse.csr_array(entries, (len(nodes), len(self.couplings)))
