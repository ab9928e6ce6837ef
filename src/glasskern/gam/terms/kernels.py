"""Prior covariances of a column's effects at its nodes, one for each kind of behaviour."""

import numpy as np

from glasskern.runtime.values import Floats


def ordinary_kernels(
    gram: Floats, places: Floats | None, is_cycle: bool = False
) -> dict[str, Floats]:
    """Those of knots at the places t or, without places, of levels. `gram` is their BᵀwB.

    With Δ = |t − t′|, knots have the kernels linear t·t′, smooth Δ³ without its constant and line,
    rough −Δ, and white, the identity. Levels have the identity. Around a cycle there is no line,
    the smooth kernel is −(Δ·(1 − Δ))², and the rough one −Δ·(1 − Δ).
    """
    identity = np.eye(len(gram))
    # Two values mean the same whether they are stored as numbers, booleans or text.
    if places is None or len(gram) == 2:
        return {"category": standardised(identity, gram)}
    distance = np.abs(places[:, None] - places)
    if is_cycle:
        around = distance * (1 - distance)
        kernels = {"smooth": -(around**2), "rough": -around, "white": identity}
    else:
        flat = without_line(gram, places)
        kernels = {
            "linear": np.outer(places, places),
            "smooth": flat @ distance**3 @ flat.T,
            "rough": -distance,
            "white": identity,
        }
    return {kind: standardised(kernel, gram) for kind, kernel in kernels.items()}


def without_line(gram: Floats, places: Floats) -> Floats:
    """The matrix that takes a function's best straight line in t out of it."""
    weights = gram.sum(axis=0)
    line = np.column_stack([np.ones(len(places)), places - np.average(places, weights=weights)])
    return np.eye(len(places)) - line @ (line.T @ gram / np.diag(line.T @ gram @ line)[:, None])


def centred(covariance: Floats, weights: Floats) -> Floats:
    shares = weights / weights.sum()
    covariance = covariance - shares @ covariance
    return covariance - (covariance @ shares)[:, None]


def standardised(covariance: Floats, gram: Floats) -> Floats:
    """Centred over these rows. With `gram` as shares of all rows, of variance 1 over all."""
    covariance = centred(covariance, gram.sum(axis=0))
    return covariance / np.vdot(covariance, gram)


def eigenfunctions(covariance: Floats, gram: Floats) -> tuple[Floats, Floats]:
    """Of a centred covariance: variances in falling order, and functions as nodes × functions.

    The functions are orthonormal over the training rows, and each has a fixed sign.
    """
    root = np.linalg.cholesky(gram + 1e-12 * np.diag(gram.diagonal()))
    variances, vectors = np.linalg.eigh(root.T @ covariance @ root)
    variances, vectors = variances[:0:-1], vectors[:, :0:-1]  # The least is the constant's.
    irregular = np.cos(np.arange(len(vectors)) ** 2)  # No symmetry makes a vector orthogonal to it.
    vectors = vectors * np.where(irregular @ vectors < 0, -1, 1)
    return np.maximum(variances, 1e-14 * variances[0]), np.linalg.solve(root.T, vectors)


def tilted(covariance: Floats, weights: Floats) -> Floats:
    """A slight tilt orders levels of equal weight, which rounding would otherwise do."""
    tilt = np.linspace(1, 0.99, len(weights))
    return centred(covariance * np.outer(tilt, tilt), weights)
