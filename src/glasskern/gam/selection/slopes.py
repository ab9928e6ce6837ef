"""Choosing the random slopes and curves, and their correlation with the intercepts.

A candidate joins if the groups' scores along it vary more than the model's noise would make them.
It stays if, once fitted, they also vary more than the rows' own noise would. So neither an outlier
nor a few noisy groups pass for slopes. A slope that stays may then become a curve.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from glasskern.gam.design.matrix import Design
from glasskern.gam.far_values import bulk_range
from glasskern.gam.selection.carrying import carried_over
from glasskern.gam.selection.screening import Gain, Places
from glasskern.gam.smoothing.dispersion import DispersionRule
from glasskern.gam.smoothing.reml import Smoothing, choose_smoothing
from glasskern.gam.solver.group_scores import GroupScores, slope_entries
from glasskern.gam.terms.base import refusal
from glasskern.gam.terms.basis import Margin
from glasskern.gam.terms.random_effect import RandomSlope
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats

# Each round sees what the earlier ones left, and admits up to so many.
_ROUNDS, _MOST_PER_ROUND = 4, 3
# In log marginal likelihood, beyond the log of the number of candidates. Chance gives one candidate
# as much in one table of 80.
_LEAST_GAIN = 2.5
# So much is gained where the scores vary a fifth more than they should. With very many groups, the
# approximations of a fit would else pass for slopes.
_LEAST_GAIN_PER_SCORE = 0.01
# Of the rows. With fewer left over, slopes could take the place of all the noise.
_SPARE_SHARE = 0.1
# Rows times candidates, each of which costs a pass. Even a tall table gets a choice.
_BUDGET, _FEWEST_CANDIDATES = 2e7, 10
# The values of θ that are tried, times a typical score's variance.
_STRENGTHS = np.geomspace(0.02, 2e4, 25)
# A curve has a function for so many rows of the average group, up to a limit.
_ROWS_PER_FUNCTION, _MOST_WAVES = 3, 10
# Under a link, a new group's mean bends along the number, so even a line needs a few knots. Their
# number is within this range, and else what so many cells allow.
_KNOTS, _CELLS = (4, 12), 400_000
# So many groups give the correlations well enough, in so many steps of the EM algorithm.
_EM_GROUPS, _EM_STEPS = 2000, 60
# The simulated updates of the smoothing after each of those estimates.
_UPDATES = (2, 3)


class _Candidate(NamedTuple):
    """The groups' and the number's places, and whether it is a curve or a line."""

    places: Places
    is_curve: bool


@dataclass
class SlopeSearch:
    """`named` slopes always stay. Others are looked for if it `is_automatic`."""

    rule: DispersionRule
    progress: Progress
    named: Sequence[Places]
    is_automatic: bool
    bar: float = _LEAST_GAIN
    tried: set[_Candidate] = field(default_factory=set)

    def added(self, state: Smoothing) -> Smoothing:
        firsts = (_first(state, places) for places in self.named)
        if named := [_term(state, each) for each in firsts if each]:
            variances = {t.places: _gain(state, t, False).variance for t in named}
            state = self._fitted(state, named, variances)
        for _ in range(_ROUNDS):
            if not (found := self._screened(state)):
                break
            self.tried |= set(found)
            terms = _slopes(state) | {each.places: _term(state, each) for each in found}
            variances = {each.places: gain.variance for each, gain in found.items()}
            trial = self._fitted(state, list(terms.values()), variances)
            if any(self._stays(trial, _slopes(trial)[each.places]) for each in found):
                state = self.pruned(trial)
        return state

    def pruned(self, state: Smoothing) -> Smoothing:
        """Without the slopes and curves that the rows' own noise, or other terms, explain."""
        kept, before = [], list(_slopes(state).values())
        for term in before:
            if self._stays(state, term):
                kept.append(term)
            elif len(term.components) > 1:
                kept.append(_term(state, _Candidate(term.places, False)))
        return state if kept == before else self._fitted(state, kept, {})

    def _stays(self, state: Smoothing, term: RandomSlope) -> bool:
        is_asked = term.places in self.named and len(term.components) == 1
        return is_asked or _gain(state, term, True).gain > self.bar

    def _screened(self, state: Smoothing) -> dict[_Candidate, Gain]:
        """The best few that are clear, and of each number only one."""
        held, design = _slopes(state), state.design
        candidates = [_Candidate(p, True) for p, t in held.items() if t.run and len(t.shares) == 1]
        if self.is_automatic:
            sizes = design.by_term(state.expansion.coefficients**2 * state.expansion.diagonal)
            ranked = (design.terms[k].places for k in np.argsort(-sizes.astype(np.float32)))
            pairs = [(g.place, *p) for p in ranked if len(p) == 1 for g in design.groupings]
            candidates += filter(None, (_first(state, p) for p in pairs if p not in held))
        most = max(int(_BUDGET / self.rule.units.n_rows), _FEWEST_CANDIDATES)
        candidates = [each for each in candidates if each not in self.tried][:most]
        self.bar = max(self.bar, _LEAST_GAIN + np.log(max(len(candidates), 1)))
        gains = {}
        for each in candidates:
            self.progress("screening random slopes")
            term = _term(state, each)
            is_new = each.places not in held or len(term.components) > 1
            if is_new and _leaves_noise(state, term):
                gains[each] = _gain(state, term, False)
        best: dict[int, _Candidate] = {}
        for each in sorted(gains, key=lambda each: -np.float32(gains[each].gain)):
            if gains[each].gain > self.bar:
                best.setdefault(each.places[1], each)
        return {each: gains[each] for each in list(best.values())[:_MOST_PER_ROUND]}

    def _fitted(
        self, state: Smoothing, slopes: Sequence[RandomSlope], first: Mapping[Places, float]
    ) -> Smoothing:
        """With just these slopes. `first` has a θ for the last component of any that is new."""
        changed = {term.places[0] for term in {*slopes} ^ {*_slopes(state).values()}}
        state = _with_slopes(state, slopes, first)
        for updates in _UPDATES:
            for place in [each.place for each in state.design.groupings if each.place in changed]:
                state = _with_covariance(state, place)
            state = choose_smoothing(state, self.rule, self.progress, updates)
        return state


def _leaves_noise(state: Smoothing, term: RandomSlope) -> bool:
    """Whether enough rows are left beyond their groups' own coefficients, once it has joined."""
    slopes = (_slopes(state) | {term.places: term}).values()
    n_functions = 1 + sum(each.counts[1] for each in slopes if each.places[0] == term.places[0])
    groups = term.margins[0].covariate
    sizes = groups.weights[: groups.n_own_levels]
    if not state.expansion.likelihood.is_even:  # Then one heavy row would pass for several.
        sizes = np.full(np.count_nonzero(sizes), sizes.sum() / np.count_nonzero(sizes))
    return bool(np.maximum(sizes - n_functions, 0).sum() >= _SPARE_SHARE * sizes.sum())


def _slopes(state: Smoothing) -> dict[Places, RandomSlope]:
    return {term.places: term for term in state.design.terms if isinstance(term, RandomSlope)}


def _margins(state: Smoothing, places: Places) -> list[Margin]:
    return [state.design.terms[1 + j].margins[0] for j in places]


def _first(state: Smoothing, places: Places) -> _Candidate | None:
    """The simplest term of these columns, if they allow any."""
    groups, number = (each.covariate for each in _margins(state, places))
    n_knots = np.count_nonzero(number.free < number.n_ordinary)
    n_groups = np.count_nonzero(groups.weights[: groups.n_own_levels])
    if min(n_knots, n_groups) < 2 or refusal([groups.effect, number.effect]):
        return None
    return _Candidate(places, number.effect.line(number) is None)


def _term(state: Smoothing, candidate: _Candidate) -> RandomSlope:
    groups, number = _margins(state, candidate.places)
    covariate, n_groups = number.covariate, groups.covariate.n_reached_levels
    line, n_waves, knots = number.effect.line(covariate), 0, 2
    if candidate.is_curve:
        n_functions = int(state.expansion.likelihood.n_rows / n_groups / _ROWS_PER_FUNCTION)
        n_waves = min(max(n_functions - 1, int(line is None)), _MOST_WAVES)
    if n_waves or state.expansion.likelihood.family.link != "identity":
        knots = max(int(np.clip(_CELLS / n_groups, *_KNOTS)), n_waves + 2)
    nodes = number.effect.coarse_nodes(covariate, knots)
    if line is not None and (bulk := bulk_range(covariate)):  # A far value would be all the line.
        ends = np.searchsorted(covariate.axis.points[: len(line)], bulk)
        nodes, line = np.union1d(nodes, ends), np.clip(line, *line[ends])
    return RandomSlope.along(groups, replace(number, nodes=nodes), line, n_waves)


def _with_slopes(
    state: Smoothing, slopes: Sequence[RandomSlope], first: Mapping[Places, float]
) -> Smoothing:
    """A term that has changed keeps its θ, and starts without effects."""
    old, variances = state.design, {}
    known = dict(zip(old.components, state.variances.T, strict=True))
    for term in (each for each in slopes if each not in old.terms):
        own = [known[each] if each in known else first[term.places] for each in term.components]
        variances[term.places] = np.transpose(np.broadcast_arrays(*own))
    others = [each for each in old.terms if not isinstance(each, RandomSlope)]
    n_main = sum(len(each.margins) < 2 for each in others)
    return carried_over(state, Design([*others[:n_main], *slopes, *others[n_main:]]), variances)


def _gain(state: Smoothing, term: RandomSlope, is_robust: bool) -> Gain:
    """What its last component adds to the log marginal likelihood, less the price of its size.

    That is the best over θ of ½·Σ [θ·u²/(1 + θ·v) − log(1 + θ·v)], for the scores u and their
    variances v. If it `is_robust`, both are divided by the excess of their noise.
    """
    found = [slope_entries(at, term, -1, is_robust) for at in state.point.predictors]
    scores, variances, excess = map(np.concatenate, zip(*found, strict=True))
    if len(scores) < 2:
        return Gain(-np.inf, float(_STRENGTHS[0]))
    scores, variances = scores / excess, variances / excess
    tried = _STRENGTHS / np.median(variances)
    gains = [np.sum(k * scores**2 / (1 + k * variances) - np.log1p(k * variances)) for k in tried]
    gain = max(gains) / 2 - _LEAST_GAIN_PER_SCORE * len(scores)
    free_share = state.expansion.likelihood.n_free / len(found)
    return Gain(float(free_share * gain), float(tried[np.argmax(gains)]))


def _with_covariance(state: Smoothing, place: int) -> Smoothing:
    """With a grouping's offsets, variances and effects as its groups' scores call for."""
    design, grouping = state.design, state.design.grouping(place)
    slopes = [each for each in _slopes(state).values() if each.places[0] == place]
    found = [GroupScores.of(at, place) for at in state.point.predictors]
    components, shares = design.shares_of(grouping)
    step = -(-sum(len(each.nodes) for each in found) // _EM_GROUPS)
    mixing, variances = _expectation_maximisation(
        np.concatenate([each.scores[::step] for each in found]),
        np.concatenate([each.information[::step] for each in found]),
        shares,
        state.pooled_variances[components],
    )

    coefficients = np.array([each.coefficients for each in state.expansion.members])
    precision = np.diag(1 / (variances @ shares))
    for own, each in zip(coefficients, found, strict=True):
        hessians = mixing.T @ each.information @ mixing + precision
        effects = np.linalg.solve(hessians, (each.scores @ mixing)[..., None])
        own[grouping.coefficients[each.nodes]] = effects[..., 0]
    terms = list(design.terms)
    moves = np.split(mixing[0, 1:], np.cumsum([each.counts[1] for each in slopes]))
    for k, term, moved in zip(grouping.terms[1:], slopes, moves, strict=False):
        terms[k] = term.with_offsets(term.offsets + moved)
    likelihood = replace(state.expansion.likelihood, design=Design(terms))
    expansion = likelihood.at(coefficients if len(found) > 1 else coefficients[0])
    # The groups' quadratics can be far off under a link. Shrinking alone costs no row so much.
    if not expansion.loss < state.expansion.loss + state.dispersion * likelihood.n_rows:
        return state
    every = state.variances.copy()
    every[..., components] *= variances / state.pooled_variances[components]
    state = replace(state, expansion=expansion, variances=every, block=None, simulated=None)
    return state.with_inflations(expansion.diagonal)


def _expectation_maximisation(
    scores: Floats, information: Floats, shares: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """The T and θ under which a group's effects have the covariance T·diag(θ·shares)·Tᵀ.

    T is the identity but for its first row, which is the regression of the intercept on the other
    effects. The steps near a boundary only slowly, so few groups give no perfect correlation.
    """
    mixing, n = np.eye(scores.shape[1]), len(scores)
    inverse_shares = (shares > 0) / shares.sum(axis=0) / np.count_nonzero(shares, axis=1)[:, None]
    for _ in range(_EM_STEPS):
        root = mixing * np.sqrt(variances @ shares)
        covariances = root @ np.linalg.inv(np.eye(len(root)) + root.T @ information @ root) @ root.T
        means = np.einsum("gab,gb->ga", covariances, scores)
        moments = means.T @ means / n + covariances.mean(axis=0)
        squares = moments.diagonal().copy()
        mixing[0, 1:] = np.linalg.solve(moments[1:, 1:], moments[1:, 0])
        squares[0] -= mixing[0, 1:] @ moments[1:, 0]
        variances = inverse_shares @ squares
    return mixing, variances
