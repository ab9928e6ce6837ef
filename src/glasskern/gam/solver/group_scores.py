"""What each group's rows say of its own effects, with the rest of the model held.

Those are a score u and its variance H, as in the quadratic expansion of the log-likelihood where
the grouping's effects are 0. They are all that it takes to look for random slopes and to test them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glasskern.gam.design.chunks import AnyChunk
from glasskern.gam.design.matrix import Design, Grouping
from glasskern.gam.solver.absorbed import Absorbed
from glasskern.gam.solver.likelihood import RowDerivatives
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.solver.noise import Noise, regular
from glasskern.gam.terms.random_effect import RandomSlope
from glasskern.runtime.values import Floats, Ints

# Of a function's information. With less left, the other functions can stand in for it.
_LEFT = 1e-6
# Of a row's noise. A leverage is an estimate, and 1/(1 − h) would magnify its error without bound.
_LEAST_LEFT = 0.05
# In η, as a root mean square. Over it, a link may change the curvature more than threefold.
_LONGEST_STEP = 1.25


class Entries(NamedTuple):
    """Independent scores and their variances, of coefficients that have one prior variance.

    By its residuals, each one's noise is so many times the model's: its `excess`, of at least 1.
    """

    scores: Floats
    variances: Floats
    excess: Floats


@dataclass(frozen=True, kw_only=True)
class _WithinGroups(Noise):
    """With each residual inflated by (1 + o)²/(1 + ō), for the odds o of its leverage in its group.

    A fit's own inflations know too little of how far out along a slope a row lies.
    """

    groups: Grouping
    covariances: Floats
    mean_odds: float

    def variances(self, chunk: AnyChunk, derivatives: RowDerivatives) -> Floats:
        nodes, z = self.groups.at(chunk.rows.positions)
        variances = np.einsum("ai,iab,bi->i", z, self.covariances[nodes], z) / self.dispersion
        leverages = variances * chunk.by_row(derivatives.curvature) * chunk.rows.copies
        inflation = 1 / np.maximum(1 - leverages, _LEAST_LEFT) ** 2 / (1 + self.mean_odds)
        return super().variances(chunk, derivatives._replace(inflation=inflation))


@dataclass(frozen=True)
class GroupScores:
    """Groups × functions, and × functions again. `priors` has each function's prior variance.

    The `information` is after any finer groupings have taken up what they can. Before that, it is
    `plain`, or by the rows' own noise `noisy`.
    """

    nodes: Ints
    scores: Floats
    information: Floats
    plain: Floats
    noisy: Floats
    priors: Floats

    @classmethod
    def of(cls, at: Iterate, place: int, is_robust: bool = False) -> "GroupScores":
        """For the grouping at `place`. Unless it `is_robust`, the rows have the model's noise."""
        groupings, likelihood = at.design.groupings, at.expansion.likelihood
        noise = Noise(likelihood.family, False, at.dispersion)
        k = [each.place for each in groupings].index(place)
        residuals, _, noisy, plain = noise.group_moments(groupings[k], at.expansion) / at.dispersion
        if is_robust and not likelihood.has_known_noise:
            noisy = _own_noise(at, groupings[k], plain).group_moments(groupings[k], at.expansion)[2]
            noisy /= at.dispersion
        nodes = np.flatnonzero(plain[: groupings[k].n_groups, 0, 0])
        information = (Absorbed(at, groupings[: k + 1]).information[k] if k else plain)[nodes]
        plain, noisy = plain[nodes], noisy[nodes] / at.dispersion
        if likelihood.family.link != "identity":
            stiffness = _stiffness(residuals[nodes, 0], plain)
            information, plain, noisy = (stiffness * each for each in (information, plain, noisy))
        own = groupings[k].coefficients[nodes]
        fitted = np.einsum("gab,gb->ga", information, at.expansion.coefficients[own])
        priors = at.scales[own].max(axis=0, initial=0) ** 2
        scores = residuals[nodes, 0] + fitted
        return cls(nodes, scores, information, plain, noisy, priors)

    def entries(self, tested: Ints, shares: Floats) -> Entries:
        """Of some functions with these shares of a prior variance, given the group's others.

        The intercept is left free, so only what varies within a group counts. What all the groups
        have in common does not.
        """
        others = np.setdiff1d(np.flatnonzero(self.priors > 0), [0, *tested])
        precisions, others = np.diag(np.r_[0, 1 / self.priors[others]]), np.r_[0, others]
        rows = self.information[:, others]
        functions = np.zeros((*self.scores.shape, len(tested)))
        functions[:, tested] = np.eye(len(tested))
        among = regular(rows[..., others]) + precisions
        functions[:, others] = -np.linalg.solve(among, rows[..., tested])
        functions *= np.sqrt(shares)
        blocks = self.information[:, tested] * np.sqrt(shares)[:, None] @ functions
        variances, vectors = np.linalg.eigh(blocks)
        is_kept = variances > _LEFT * (self.plain[:, tested, tested] @ shares)[:, None]
        scores = functions.mT @ self.scores[..., None]
        scores -= blocks @ np.linalg.pinv(blocks.sum(axis=0)) @ scores.sum(axis=0)
        noisy, plain = (
            np.sum(functions * (each @ functions), axis=(1, 2)) for each in (self.noisy, self.plain)
        )
        excess = np.maximum(noisy / np.maximum(plain, 1e-100), 1)[:, None] * is_kept
        return Entries((vectors.mT @ scores)[..., 0][is_kept], variances[is_kept], excess[is_kept])


def _stiffness(residuals: Floats, hessians: Floats) -> Floats:
    """For each group, the factor on its curvature by which its Newton step is not too long.

    One event at a tiny mean has a score of 1 and next to no curvature. Its quadratic would promise
    a vast gain from a vast step, which the true loss does not give.
    """
    squares = residuals[:, None] @ np.linalg.solve(regular(hessians), residuals[..., None])
    steps = np.sqrt(np.maximum(squares, 0) / hessians[:, :1, :1])
    return np.maximum(steps / _LONGEST_STEP, 1)


def _own_noise(at: Iterate, groups: Grouping, hessians: Floats) -> Noise:
    likelihood, scales = at.expansion.likelihood, at.scales[groups.coefficients]
    priors = scales[:, :, None] * scales[:, None]
    covariances = priors * np.linalg.inv(np.eye(groups.n_functions) + priors * hessians)
    leverage = min(float(np.vdot(covariances, hessians)) / likelihood.n_rows, 1 - _LEAST_LEFT)
    own = likelihood.family, True, at.dispersion
    return _WithinGroups(
        *own, groups=groups, covariances=covariances, mean_odds=leverage / (1 - leverage)
    )


def slope_entries(at: Iterate, term: RandomSlope, component: int, is_robust: bool) -> Entries:
    """Of one component of a term, which the iterate may lack."""
    old = design = at.design
    if term not in old.terms:  # Its coefficients are 0, so the rows' derivatives stay as they are.
        design = Design([*old.terms, term])
        likelihood, added = replace(at.expansion.likelihood, design=design), design.size - old.size
        coefficients = np.pad(at.expansion.coefficients, (0, added))
        expansion = replace(at.expansion, likelihood=likelihood, coefficients=coefficients)
        at = replace(at, expansion=expansion, scales=np.pad(at.scales, (0, added)))
    place, shares = term.places[0], term.shares[component]
    start = design.coefficient_slices[design.terms.index(term)].start
    tested = np.flatnonzero(design.grouping(place).coefficients[0] == start) + shares.nonzero()[0]
    return GroupScores.of(at, place, is_robust).entries(tested, shares[shares > 0])
