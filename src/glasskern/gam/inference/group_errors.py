"""What a model keeps of its random effects' posterior, as `model.group_errors` describes it.

A slope is read out without its offset, which goes to the intercept. So a group's own term is its
effect at the mean of each number.
"""

from typing import Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from glasskern.gam.design.matrix import Design, Grouping
from glasskern.gam.inference.clusters import Absorption, count_units
from glasskern.gam.inference.posterior import Posterior, rounded
from glasskern.gam.smoothing.small_groups import mean_effects
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.random_effect import RandomSlope
from glasskern.model.group_errors import GroupErrors
from glasskern.runtime.values import Floats, Ints

# The couplings of a model file: so many directions, in up to so many numbers.
_MOST_DIRECTIONS, _MOST_COUPLINGS = 48, 1_200_000
# A direction that is left out adds at most this share of its noise's variance to any total.
_LEAST_SHARE = 0.02
# Crossed groups have a link for each two that meet. A model file keeps the strongest.
_MOST_LINKS = 1_000_000


class RandomTerm(NamedTuple):
    """In the user's units. Tables of its errors `given` the other coefficients, and of all."""

    groups: GroupErrors
    given: Floats
    errors: Floats
    standard_deviation: float | None


def centre_slopes(design: Design, coefficients: Floats, cells: Floats) -> None:
    """In the `cells`, move what each slope's offset adds to the groups' intercepts.

    Its mean over the groups goes to the model's intercept, so that theirs still average to 0.
    """
    for grouping in design.groupings:
        for k, term in _slopes(design, grouping).items():
            own = coefficients[design.coefficient_slices[k]].reshape(term.counts)
            cells[design.cell_slices[k]] = (own @ term.centred_functions.T).ravel()
            moved = own @ term.offsets
            mean = moved.sum() / np.count_nonzero(term.loadings[0, :: term.counts[1]])
            cells[design.cell_slices[grouping.terms[0]]] += moved - mean
            cells[0] += mean


def random_terms(
    best: Iterate, found: Absorption, saved: Posterior, scale: float, is_alone: bool
) -> tuple[dict[int, RandomTerm], Floats]:
    """By their places in the design; and the predictor's `group_directions`.

    If it `is_alone`, no other predictor shares its likelihood.
    """
    design, absorbed, terms = best.design, found.groups, {}
    couplings, directions = _couplings(found, saved)
    root = sparse.diags_array(absorbed.scales) @ _with_strongest_links(absorbed.root, absorbed.ends)
    for grouping, start, stop in zip(
        design.groupings, absorbed.ends, absorbed.ends[1:], strict=False
    ):
        slopes, n_nodes = _slopes(design, grouping), len(grouping.coefficients)
        centring = np.eye(grouping.n_functions)
        centring[0] = np.concatenate([[1], *(term.offsets for term in slopes.values())])
        priors = scale * centring * best.scales[grouping.coefficients[:-2]].max(axis=0, initial=0)
        means = mean_effects(best) if not start and is_alone else np.zeros(grouping.n_functions)
        widening = _widening(count_units(design, grouping))
        ends = np.cumsum([1, *(term.counts[1] for term in slopes.values())])
        for k, own in zip(grouping.terms, np.split(np.arange(ends[-1]), ends[:-1]), strict=True):
            picking = sparse.kron(sparse.eye_array(n_nodes), scale * centring[own], format="csr")
            rows = picking @ root[start:stop]
            rows.sum_duplicates()
            groups = GroupErrors(
                slopes[k].centred_functions.T if k in slopes else np.ones((1, 1)),
                rounded(picking @ couplings[start:stop]),
                rows.indptr.astype(float),
                rows.indices.astype(float),
                rounded(rows.data),
                root.shape[1],
                widening * priors[own],
                scale * centring[own] @ means,
            )
            run = slopes[k].run if k in slopes else None
            deviation = np.linalg.norm(priors[own[0]]) / run if run else np.linalg.norm(priors[own])
            is_new = best.scales[grouping.coefficients[:, 0]] == 0
            given, errors = (
                each.reshape(design.terms[k].shape) for each in _tables(groups, is_new)
            )
            shown = float(deviation) if np.count_nonzero(~is_new[:-2]) > 1 else None
            terms[k] = RandomTerm(groups, rounded(given), rounded(errors), shown)
    return terms, directions / scale


def _slopes(design: Design, grouping: Grouping) -> dict[int, RandomSlope]:
    return {k: cast(RandomSlope, design.terms[k]) for k in grouping.terms[1:]}


def _widening(n_groups: float) -> float:
    """The spread is itself estimated, so a new group has the variance of Student's t."""
    return float(np.sqrt(1 + 2 / max(n_groups - 3, 1)))


def _couplings(found: Absorption, saved: Posterior) -> tuple[Floats, Floats]:
    """C and V with C·V ≈ A, along the directions in which A·R moves the rows most.

    R is the posterior's root. Those are the leading eigenvectors Q of Rᵀ·SᵀA·R, and C = A·R·Q.
    """
    root = np.zeros((len(found.chosen), len(saved.root)))
    kept = np.searchsorted(found.chosen, saved.chosen)
    root[kept] = saved.root
    sizes, vectors = np.linalg.eigh(root.T @ found.taken @ root)
    most = min(_MOST_DIRECTIONS, _MOST_COUPLINGS // len(found.moves))
    count = max(min(int(np.sum(sizes > _LEAST_SHARE * found.groups.dispersion)), most), 1)
    along = root @ vectors[:, -count:]
    directions = along.T @ found.taken[:, kept] / np.maximum(sizes[-count:, None], 1e-100)
    return found.moves @ along, directions


def _with_strongest_links(root: Any, ends: Ints) -> Any:
    entries = root.tocoo()
    rows, columns = (np.searchsorted(ends, at, side="right") for at in entries.coords)
    sizes = np.where(rows == columns, np.inf, np.abs(entries.data).astype(np.float32))
    if len(links := sizes[rows != columns]) <= _MOST_LINKS:
        return root
    entries.data *= sizes > np.partition(links, -_MOST_LINKS)[-_MOST_LINKS]
    entries.eliminate_zeros()
    return entries.tocsr()


def _tables(groups: GroupErrors, is_new: np.ndarray) -> tuple[Floats, Floats]:
    """The standard deviation at each cell, without the couplings and with them."""
    given, coupled = np.empty((2, len(is_new), groups.functions.shape[1]))
    for k, functions in enumerate(groups.functions.T):
        cells = sparse.kron(sparse.eye_array(len(is_new)), functions[None], format="csr")
        given[:, k] = (cells @ groups.root).power(2).sum(axis=1)
        given[is_new, k] = np.sum((functions @ groups.prior) ** 2)
        coupled[:, k] = np.sum((cells @ groups.couplings) ** 2, axis=1)
    return np.sqrt(given), np.sqrt(given + coupled)
