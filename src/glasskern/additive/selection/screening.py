"""Scoring pairs by the evidence that each would add to a fitted model."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from glasskern.additive.solver.hessians import WholeHessian
from glasskern.additive.solver.newton import Iterate, State
from glasskern.additive.terms import loops
from glasskern.additive.terms.design import Chunk, Design
from glasskern.additive.terms.pairs import PairCatalogue
from glasskern.families.base import Family
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

_FUNCTIONS = loops.PROBES
_THETAS = np.geomspace(1e-7, 10, 33)
# Rows times pairs that get an exact Hessian.
_BUDGET = 2e7
_SHORTLIST = 30
_BLOCK_ROWS = 2048
_UPPER = np.triu_indices(_FUNCTIONS + 1)


def score_pairs(state: State, catalogue: PairCatalogue, candidates: Ints, least: float) -> Floats:
    """The log evidence that each candidate pair's 4 × 4 leading products would add.

    That is the best over θ of ½·Σᵢ [θgᵢ²/(1 + θλᵢ) − log(1 + θλᵢ)], where λ are the eigenvalues
    of the products' Hessian, and g is the gradient in that basis. Three estimates of the Hessian
    follow each other, each dearer and for fewer pairs: as if the columns were independent; with
    the pair's two main effects projected out; and with the whole model projected out. A pair that
    the first puts far below `least`, or behind too many others, scores 0.
    """
    modes = catalogue.modes
    likelihood = state.likelihood
    n_rows = likelihood.n_rows
    tables = [each.probes * np.sqrt(each.probe_variances) for each in modes]
    at = (likelihood.design, likelihood.family, likelihood.based(state.point.coefficients), tables)
    pulls = likelihood.rows.total(partial(_pulls, *at)) / state.dispersion
    picks = np.column_stack(
        [np.zeros(len(modes), int), 1 + np.arange(len(modes) * _FUNCTIONS).reshape(len(modes), -1)]
    )
    gradients = pulls[picks[candidates[:, 0], :, None], picks[candidates[:, 1], None]]

    chosen = np.arange(len(candidates))
    if len(candidates) > (most := int(np.clip(_BUDGET / n_rows, 20, 1000))):
        variances = np.array([each.probe_variances for each in modes])
        strengths = variances[candidates[:, 0], :, None] * variances[candidates[:, 1], None]
        strengths *= state.curvature.total_weight / state.dispersion
        rough = _best_evidence(*(x.reshape(len(x), -1) for x in (gradients[:, 1:, 1:], strengths)))
        chosen = np.sort(np.argsort(-rough, kind="stable")[:most])
        chosen = chosen[rough[chosen] > (0.7 * least if likelihood.is_sketched else -np.inf)]
    scores = np.zeros(len(candidates))
    if not len(chosen):
        return scores
    moments = likelihood.rows.total(partial(_moments, *at, candidates[chosen])) / state.dispersion
    pulls, strengths = _without_mains(gradients[chosen], moments)
    scores[chosen] = _best_evidence(pulls, strengths)
    # Flexible curves soak up part of a pair, unless the rows far outnumber their freedom.
    if not likelihood.is_sketched and state.freedoms.sum() > 0.01 * n_rows:
        hopeful = _best_evidence(pulls, strengths / 4)
        best = chosen[np.argsort(-hopeful, kind="stable")[:_SHORTLIST]]
        scores[best] = _scores_beside_the_model(state, catalogue, candidates[best])
    return scores


def _scores_beside_the_model(state: State, catalogue: PairCatalogue, candidates: Ints) -> Floats:
    design, posterior = state.likelihood.design, state.posterior()
    pairs = [catalogue.pair(first, second, _FUNCTIONS**2) for first, second in candidates]
    wider = replace(state.likelihood, design=design.with_pairs([*design.pairs, *pairs]))
    coefficients = np.pad(state.point.coefficients, (0, wider.design.size - design.size))
    whole = replace(wider, probes=()).hessian(coefficients)
    hessian = cast(WholeHessian, whole).matrix / state.dispersion
    pull = wider.at(coefficients).pull / state.dispersion
    current = Iterate(posterior, state.point, posterior.whiten(state.point.coefficients))
    unfinished = posterior.root_solve(current.gradient, transposed=True)
    scores = []
    for pair, block in zip(pairs, wider.design.pair_blocks[len(design.pairs) :], strict=True):
        scale = np.sqrt(catalogue.prior(pair).parts[0].diagonal())
        explained = posterior.root_solve(
            posterior.whitened_pull(hessian[block, : design.size]).T, True
        )
        rest = (hessian[block, block] - explained.T @ explained) * np.outer(scale, scale)
        strengths, vectors = np.linalg.eigh(rest)
        # Leaving out the weak directions' ties can overstate what the model explains.
        strengths = np.maximum(strengths, 0.1 * (scale**2 * hessian[block, block].diagonal()).min())
        gradient = (pull[block] + unfinished @ explained) * scale @ vectors
        scores.append(_best_evidence(gradient[None], strengths[None])[0])
    return np.array(scores)


def _without_mains(gradients: Floats, moments: Floats) -> tuple[Floats, Floats]:
    size = _FUNCTIONS + 1
    place = np.zeros((size, size), int)
    place[_UPPER] = place[_UPPER[::-1]] = np.arange(len(_UPPER[0]))
    hessians = moments[:, place[:, None, :, None], place[None, :, None, :]].reshape(
        -1, size**2, size**2
    )
    is_product = np.outer(np.arange(size), np.arange(size)).ravel() > 0
    gradients, across = gradients.reshape(-1, size**2), hessians[:, is_product][:, :, ~is_product]
    mains = hessians[:, ~is_product][:, :, ~is_product]
    loadings = across @ np.linalg.inv(mains + 1e-6 * mains[:, :1, :1] * np.eye(mains.shape[1]))
    rest = hessians[:, is_product][:, :, is_product] - loadings @ across.transpose(0, 2, 1)
    pulls = gradients[:, is_product] - np.einsum("kij,kj->ki", loadings, gradients[:, ~is_product])
    strengths, vectors = np.linalg.eigh(rest)
    return np.einsum("kij,ki->kj", vectors, pulls), np.maximum(strengths, 0)


def _best_evidence(gradients: Floats, strengths: Floats) -> Floats:
    gains = [
        np.sum(theta * gradients**2 / (1 + theta * strengths) - np.log1p(theta * strengths), axis=1)
        for theta in _THETAS
    ]
    return np.max(gains, axis=0) / 2


def _pulls(
    design: Design, family: Family, coefficients: Floats, tables: list[Floats], chunks: list[Chunk]
) -> Floats:
    """ZᵀRZ for the probes Z and the residuals R: one symmetric product for each sign."""
    total = np.zeros((1 + len(tables) * _FUNCTIONS,) * 2)
    table = np.vstack([*tables, np.zeros(_FUNCTIONS)])
    values = np.empty((_BLOCK_ROWS // 2, len(total)))
    for chunk, scores in zip(chunks, design.each_score(chunks, coefficients), strict=True):
        residual = chunk.weights * family(chunk.y, scores).residual
        roots = np.sqrt(np.abs(residual))
        for sign in (1, -1):
            chosen = np.flatnonzero(sign * residual > 0)
            for rows in row_blocks(len(chosen), len(values)):
                Z = values[: rows.stop - rows.start]
                loops.write_probes(
                    chunk.positions, chosen[rows], design.starts - 1, table, roots, Z
                )
                total += sign * (Z.T @ Z)
    return total


def _moments(
    design: Design,
    family: Family,
    coefficients: Floats,
    tables: list[Floats],
    pairs: Ints,
    chunks: list[Chunk],
) -> Floats:
    """For each pair, Σ W·(products within the first column) ⊗ (products within the second)."""
    picks, tables = np.column_stack(_UPPER), [np.insert(each, 0, 1, axis=1) for each in tables]
    total = np.zeros((len(pairs), len(picks), len(picks)))
    for chunk, scores in zip(chunks, design.scores(chunks, coefficients), strict=True):
        roots = (chunk.weights * family(chunk.y, scores).curvature) ** 0.25
        for rows in row_blocks(len(roots), _BLOCK_ROWS):
            squares = {}
            for j in np.unique(pairs):
                values = loops.read_rows(chunk.positions[j, rows], tables[j]) * roots[rows, None]
                squares[j] = np.empty((len(values), len(picks)))
                loops.write_products(values, values, picks, squares[j], 0)
            for k, (first, second) in enumerate(pairs):
                total[k] += squares[first].T @ squares[second]
    return total
