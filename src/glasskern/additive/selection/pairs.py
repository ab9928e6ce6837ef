"""Choosing the pairs, and how much detail each gets. There is one state per output."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from glasskern.additive.selection.dispersion import DispersionRule
from glasskern.additive.selection.evidence import choose_smoothing
from glasskern.additive.selection.screening import score_pairs
from glasskern.additive.solver.hessians import WholeHessian
from glasskern.additive.solver.newton import Curvature, State
from glasskern.additive.terms.columns import ColumnBasis
from glasskern.additive.terms.pairs import MOST_PRODUCTS, PairCatalogue, modes_of
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

Interactions = str | int | Sequence[tuple[int, int]]
"""Automatic, a count, or the pairs as places among the inputs."""

Sizes = dict[tuple[int, int], int]
"""The pairs of a model, each with its number of products."""

_MOST_PAIRS = 40
_ALL_PRODUCTS = 3000
_ROUNDS = 3
_STRONG = 1000
# A pair that lowers the mean loss by less is not worth reading.
_LEAST_GAIN_PER_ROW = 1e-4
_FIRST_THETAS = (0.01, 0.002)


def add_pairs(
    states: list[State],
    columns: Sequence[ColumnBasis],
    wanted: Interactions,
    rule: DispersionRule,
    progress: Progress,
) -> list[State]:
    """Screen pairs on the residuals and refit; then let busy pairs grow, and screen again."""
    if not wanted or len(columns) < 2:
        return states
    blocks = states[0].likelihood.design.blocks[1:]
    curves = np.array([state.point.coefficients for state in states])
    catalogue = PairCatalogue(
        columns, [modes_of(c, curves[:, b]) for c, b in zip(columns, blocks, strict=True)]
    )
    if isinstance(wanted, str | int):
        candidates = [
            p for p in combinations(range(len(columns)), 2) if catalogue.is_affordable(*p)
        ]
        most = _MOST_PAIRS if isinstance(wanted, str) else wanted
    else:
        candidates, most = list(wanted), len(wanted)
    candidates = [pair for pair in candidates if catalogue.allows(*pair)]
    # The best of many useless pairs scores higher than the best of a few.
    by_chance = max(2.5, np.log(len(candidates) or 1) - 1)
    least_score = max(by_chance, _LEAST_GAIN_PER_ROW * rule.units.n_rows)
    if wanted != "auto":
        least_score = -np.inf
    sizes: Sizes = {}
    for is_more_to_come in reversed(range(_ROUNDS)):
        progress("screening pairs")
        proposed = _grown(states, sizes) if sizes else {}
        untried = [pair for pair in candidates if pair not in sizes]
        if untried and len(proposed) < most:
            scores = np.max(
                [score_pairs(s, catalogue, np.array(untried), least_score) for s in states], axis=0
            )
            order = np.argsort(-scores, kind="stable")
            passed = {untried[k]: scores[k] for k in order if scores[k] > least_score}
            chosen = _without_echoes(passed) if wanted == "auto" and is_more_to_come else passed
            proposed |= {
                pair: _first_size(passed[pair]) for pair in list(chosen)[: most - len(proposed)]
            }
        proposed = {
            pair: len(catalogue.pair(*pair, size).picks)
            for pair, size in _within_budget(proposed).items()
        }
        if proposed == sizes:
            break
        states = [
            choose_smoothing(_rebuilt(s, catalogue, proposed), rule, progress) for s in states
        ]
        sizes = proposed
        if wanted == "auto" and (idle := _idle_pairs(states)):
            candidates = [pair for pair in candidates if pair not in idle]
            sizes = {pair: size for pair, size in sizes.items() if pair not in idle}
            states = [_rebuilt(state, catalogue, sizes) for state in states]
    return states


def _without_echoes(scores: dict[tuple[int, int], float]) -> list[tuple[int, int]]:
    """A strong pair lends some of its score to pairs of correlated columns. Let those wait."""
    strong = {pair: score for pair, score in scores.items() if score > _STRONG}
    return [
        pair
        for pair, score in scores.items()
        if all(score > (0.3 if set(pair) & set(other) else 0.05) * s for other, s in strong.items())
    ]


def _first_size(score: float) -> int:
    return 32 if score < 20 else 64 if score < 100 else 128


def _grown(states: list[State], sizes: Sizes) -> Sizes:
    """Double the products of a pair that uses more than a fifth of them."""
    freedoms = np.max([state.freedoms[-len(sizes) :] for state in states], axis=0)
    return {
        pair: min(2 * size, MOST_PRODUCTS) if freedom > size / 5 else size
        for (pair, size), freedom in zip(sizes.items(), freedoms, strict=True)
    }


def _within_budget(sizes: Sizes) -> Sizes:
    share = min(1, _ALL_PRODUCTS / max(sum(sizes.values()), 1))
    return {pair: max(int(size * share), min(size, 8)) for pair, size in sizes.items()}


def _idle_pairs(states: list[State]) -> set[tuple[int, int]]:
    """Those that stood in for a better pair at screening, and that the refit left nearly unused."""
    pairs = states[0].likelihood.design.pairs
    fits: list[Floats] = []
    for state in states:
        posterior = state.posterior()
        z = posterior.whiten(state.point.coefficients)
        fits.append(np.array([z[span] @ z[span] for span in posterior.spans[-len(pairs) :]]))
    return {
        (p.first, p.second) for p, fit in zip(pairs, np.max(fits, axis=0), strict=True) if fit < 0.7
    }


def _rebuilt(state: State, catalogue: PairCatalogue, sizes: Sizes) -> State:
    """The state with these pairs, keeping what was learnt of those that it has."""
    old = state.likelihood.design
    design = old.with_pairs([catalogue.pair(*pair, size) for pair, size in sizes.items()])
    n_fixed = 1 + len(old.axes)
    known = {(pair.first, pair.second): n_fixed + k for k, pair in enumerate(old.pairs)}
    # Where each coefficient was, or −1 if it is new.
    source = np.full(design.size, -1)
    source[: old.blocks[n_fixed - 1].stop] = np.arange(old.blocks[n_fixed - 1].stop)
    thetas = list(state.thetas[:n_fixed])
    for pair, block in zip(sizes, design.pair_blocks, strict=True):
        thetas.append(state.thetas[known[pair]] if pair in known else np.array(_FIRST_THETAS))
        if pair in known:
            kept = np.arange(old.size)[old.blocks[known[pair]]][: block.stop - block.start]
            source[block.start : block.start + len(kept)] = kept
    coefficients = np.append(state.point.coefficients, 0.0)[source]
    likelihood = replace(state.likelihood, design=design)
    hessian = state.curvature.hessian
    if (source >= 0).all() and isinstance(hessian, WholeHessian):
        hessian = WholeHessian(hessian.matrix[np.ix_(source, source)], design.blocks)
        curvature = Curvature(hessian, state.curvature.coefficients[source])
    else:
        curvature = Curvature(likelihood.hessian(coefficients), coefficients)
    priors = [*state.priors[:n_fixed], *map(catalogue.prior, design.pairs)]
    return State(
        likelihood, priors, thetas, state.dispersion, curvature, likelihood.at(coefficients)
    )
