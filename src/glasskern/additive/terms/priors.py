"""Priors: a term's coefficients have covariance Σₖ θₖKₖ, one Kₖ for each kind of behaviour."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, null_space
from scipy.linalg.lapack import dtrtri

from glasskern.runtime.values import Floats

PriorParts = list[tuple[str, Floats]]
"""Each part's kind, and its covariance K."""


@dataclass(frozen=True)
class Prior:
    """The parts, parts × r × r, in an orthonormal basis, slots × r, of the effects they allow."""

    basis: Floats
    kinds: tuple[str, ...]
    parts: Floats

    @classmethod
    def of(cls, basis: Floats, parts: PriorParts) -> "Prior":
        rank = basis.shape[1]
        reduced = np.array([basis.T @ part @ basis for _, part in parts])
        return cls(basis, tuple(kind for kind, _ in parts), reduced.reshape(len(parts), rank, rank))

    def factors(self, thetas: Floats) -> tuple[Floats, Floats]:
        """L with LLᵀ = Σₖ θₖKₖ in the basis, and L⁻ᵀ."""
        covariance = np.tensordot(thetas, self.parts, 1)
        if not len(covariance):
            return covariance, covariance
        # Rounding in a large part can outweigh the whole of a small one.
        covariance += 1e-13 * covariance.trace() * np.eye(len(covariance))
        factor = cholesky(covariance, lower=True, check_finite=False)
        return factor, dtrtri(factor, lower=True)[0].T


# Wide enough to leave the intercept free, yet finite, so that the gap covers it too.
INTERCEPT_PRIOR = Prior(np.ones((1, 1)), ("intercept",), np.full((1, 1, 1), 1e6))


def column_prior(parts: PriorParts, gram: Floats) -> Prior:
    """Effects have mean zero over the training rows, and are 0 on a slot that no row reached."""
    weights = gram.sum(axis=0)
    used = np.flatnonzero(weights > 0)
    basis = np.zeros((len(weights), len(used) - 1))
    basis[used] = null_space(weights[None, used] / weights.sum())
    return Prior.of(basis, parts)


def column_parts(
    gram: Floats, n_ordinary: int, places: Floats | None, line: Floats | None
) -> PriorParts:
    """The parts of one column, each centred and of unit variance over the training rows.

    The first `n_ordinary` slots are knots at the places t or, without places, levels. With
    Δ = |t − t′|, knots have the parts linear t·t′, smooth Δ³ without its constant and line,
    rough −Δ, and white, the identity. Levels have the identity. Each later slot (a special code,
    a gap) has a part of its own. A convex or concave column also has x·x′, for the knots' values
    `line`: the linear part is a line in t, not in x.
    """
    weights = gram.sum(axis=0)
    used = np.flatnonzero(weights > 0)
    ordinary = used[used < n_ordinary]
    parts: PriorParts = []
    if len(ordinary) > 1:
        for kind, covariance in _ordinary_parts(weights[ordinary], places):
            parts.append((kind, _standardised(covariance, ordinary, gram)))
    if len(ordinary) > 2 and line is not None:
        parts.append(("line", _standardised(np.outer(line, line), ordinary, gram)))
    # Two slots have one contrast between them, which needs one part.
    for slot in used[len(ordinary) :][int(not len(ordinary) and len(used) <= 2) :]:
        parts.append(("missing", _standardised(np.diag(1.0 * (used == slot)), used, gram)))
    return parts


def _ordinary_parts(weights: Floats, places: Floats | None) -> PriorParts:
    identity = np.eye(len(weights))
    # Two values mean the same whether they are stored as numbers, booleans or text.
    if places is None or len(weights) == 2:
        return [("category", identity)]
    distance = np.abs(places[:, None] - places)
    line = np.column_stack([np.ones(len(places)), places - np.average(places, weights=weights)])
    off_line = identity - line @ (line.T * weights / (weights @ line**2)[:, None])
    return [
        ("linear", np.outer(places, places)),
        ("smooth", off_line @ distance**3 @ off_line.T),
        ("rough", -distance),
        ("white", identity),
    ]


def _standardised(covariance: Floats, slots: np.ndarray, gram: Floats) -> Floats:
    """Centre a covariance over the rows on `slots`, and scale it to unit variance over all."""
    weights = gram.sum(axis=0)
    share = weights[slots] / weights[slots].sum()
    centred = covariance - share @ covariance
    centred -= (centred @ share)[:, None]
    part = np.zeros_like(gram)
    part[np.ix_(slots, slots)] = centred
    return part * (weights.sum() / np.vdot(part, gram))
