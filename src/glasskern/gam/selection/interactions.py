"""Choosing the pairs and triples, and how much detail each gets.

This is forward selection by the gain in log marginal likelihood. A round screens candidates on the
residuals, admits the best, and chooses the smoothing again. Then terms that the fit left idle go,
and the busiest get a finer grid. Last, many weak pairs may join under a shared prior.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from glasskern.gam.design.matrix import Design
from glasskern.gam.selection.carrying import carried_over
from glasskern.gam.selection.screening import Gain, Places, chance_gains, is_nested, screen
from glasskern.gam.selection.shared_prior import weak_pair, weak_pairs, weigh
from glasskern.gam.selection.slopes import SlopeSearch
from glasskern.gam.smoothing.dispersion import DispersionRule
from glasskern.gam.smoothing.reml import Smoothing, choose_smoothing
from glasskern.gam.terms.base import Covariate, MainEffect, refusal
from glasskern.gam.terms.basis import TermBasis
from glasskern.gam.terms.tensor_product import MOST_LEVELS, POWERS, TensorProducts
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints

Interactions = str | int | Sequence[Places]
"""Automatic, a count of pairs, or the terms as places among the main effects."""

# The most pairs, and triples, after each round. Later rounds see what earlier ones left.
_MOST_TERMS = {2: (30, 50), 3: (20, 50)}
# The simulated updates of the smoothing after a round, and at the end. Each goes on from the last.
_ROUND_UPDATES, _LAST_UPDATES = 3, 2
# A round that adds less than this share of all gains hardly moves the fit, so one update does.
_MINOR_ROUND = 0.1
# The knots on a margin: of a pair with little gain, of any other, and of the busiest few.
_FEW_KNOTS, _KNOTS, _MANY_KNOTS, _TRIPLE_KNOTS = 16, 32, 64, 12
# A finer grid is dear, and pays only where a pair gains much or uses many edf.
_LITTLE_GAIN, _BUSY_EDF, _MOST_BUSY = 20, 40, 4
# Of the screening grid. Larger terms are fitted only if named.
_MOST_CELLS = 10_000
# A term that gains less per row, and less of what the curves gain, is not worth reading.
_LEAST_GAIN_PER_ROW, _LEAST_SHARE_OF_GAIN = 1e-4, 1e-3
# Of the screened θ, for each power in `POWERS`. Screening saw only a coarse grid, not the detail.
_FIRST_SHARES = np.array([0.1, 0.02, 0.002])
# Of any term. The k-th best also needs this/k more than chance would give it.
_LEAST_GAIN, _BEYOND_CHANCE = 2.5, 1.5
# A named term was never screened. It starts with a small θ, on the usual grid.
_UNSCREENED = Gain(_LITTLE_GAIN, 0.01)
# With weak pairs, the most interactions in all.
_MOST_INTERACTIONS = 150
# The candidates for the shared prior. A tall table gets fewer, by this budget of rows × pairs. With
# room for less than the fewest it gets none: its rows show screening every pair that matters.
_MOST_WEAK, _FEWEST_WEAK, _WEAK_BUDGET = 400, 100, 2e7
# Chance gains the shared prior this much in one table of fifty.
_LUCKY_GAIN = 2.0
# The rest pays for the largest weak pairs, so that a model grows with their gain. Each
# costs this, or this share of what a term must gain. More pairs than that gained little.
_WEAK_PRICE, _WEAK_SHARE = 0.125, 0.3
# A term with such a sum of squares is no weak one, even if others hid it at screening.
_LARGE = 100
# A pair with less gain and fewer edf may owe its place to luck. Such pairs yield to that prior, if
# it gains 1 for each of them.
_DOUBTFUL_GAIN, _DOUBTFUL_EDF = 10, 4
# A term whose Σ z² ends below this has not used one degree of freedom.
_IDLE_FIT = 0.7
# Past this gain, a term lends some to terms of correlated columns.
_STRONG = 1000
# What a term needs of a strong one's gain, with a column in common and without, by whether
# the rows are many.
_PROXY_SHARES, _MANY_ROWS = {False: (0.02, 0.02), True: (0.3, 0.05)}, 100_000
# Shaped terms lie wholly in the dense block, so they are coarse and share a budget of products.
_SHAPED_KNOTS, _SHAPED_PRODUCTS, _ALL_SHAPED_PRODUCTS = {2: 16, 3: 6}, 128, 1200
# Of a shaped pair within a triple: its knots and those halfway, so that their common grid is small.
_NESTED_KNOTS = 11


class Wanted(NamedTuple):
    """With "auto", `max_order` and `seeks_weak` say what to look for.

    Beside a list, `weak` has further pairs, each with its fixed variance in the solver's units.
    """

    interactions: Interactions
    max_order: int
    seeks_weak: bool
    weak: Mapping[Places, float]


@dataclass
class _Search:
    """Where the search stands. The state's design follows its terms only at each `rebuild`."""

    state: Smoothing
    products: TensorProducts
    rule: DispersionRule
    progress: Progress
    knots: dict[Places, int] = field(default_factory=dict)
    """The interactions with variances of their own, each with its most knots on a margin."""
    gains: dict[Places, float] = field(default_factory=dict)
    """What each of those promised at screening."""

    def admit(self, found: dict[Places, Gain]) -> None:
        for places, screened in found.items():
            pair = _FEW_KNOTS if screened.gain < _LITTLE_GAIN else _KNOTS
            self.knots[places] = pair if len(places) == 2 else _TRIPLE_KNOTS
            self.gains[places] = screened.gain
        self.rebuild({places: each.variance * _FIRST_SHARES for places, each in found.items()})
        added = sum(each.gain for each in found.values())
        is_minor = found and added < _MINOR_ROUND * sum(self.gains.values())
        self.smooth(1 if is_minor else _ROUND_UPDATES)

    def smooth(self, updates: int) -> None:
        self.state = choose_smoothing(self.state, self.rule, self.progress, updates)

    def screened(self, candidates: Ints, least: float, wanted: int = 0) -> dict[Places, Gain]:
        """Those whose gain is over `least`, the best first."""
        self.progress("screening interactions")
        found = screen(self.state, self.products, candidates, least, wanted)
        ranked = sorted(found.items(), key=lambda each: -np.float32(each[1].gain))
        return {places: each for places, each in ranked if each.gain > least}

    def by_term(self, per_coefficient: Floats) -> dict[Places, float]:
        """The sums for the interactions."""
        design = self.state.design
        each = zip(design.terms, design.by_term(per_coefficient), strict=True)
        return {t.places: total for t, total in each if len(t.margins) > 1 and not t.is_random}

    def sizes(self) -> dict[Places, float]:
        """Each one's sum of squares over the rows, in units of the noise."""
        expansion = self.state.expansion
        squares = expansion.likelihood.n_free * expansion.coefficients**2
        return self.by_term(squares * expansion.diagonal / self.state.dispersion)

    def drop_idle(self, order: int, floor: float) -> list[Places]:
        """Those that stood in for a better term at screening, and now have little fit or gain."""
        fits = self.by_term(np.sum([each.z**2 for each in self.state.point.predictors], axis=0))
        gains = self.sizes()
        least_gain = floor if self.rule.units.n_rows > _MANY_ROWS else 0.0
        idle = [
            p for p in fits if len(p) == order and (fits[p] < _IDLE_FIT or gains[p] < least_gain)
        ]
        self.knots = {places: n for places, n in self.knots.items() if places not in idle}
        return idle

    def grow_busy(self) -> bool:
        """Ask for a finer grid for the pairs with the most edf. Return whether any is new."""
        edfs = self.by_term(self.state.edfs)
        busy = [p for p in sorted(edfs, key=lambda p: -edfs[p]) if len(p) == 2][:_MOST_BUSY]
        grown: dict[Places, int] = {
            p: _MANY_KNOTS for p in busy if edfs[p] > _BUSY_EDF and p in self.knots
        }
        is_new = any(self.knots[places] < _MANY_KNOTS for places in grown)
        self.knots |= grown
        return is_new

    def rebuild(
        self, first_variances: Mapping[Places, Floats | float], weak: Sequence[TermBasis] = ()
    ) -> None:
        """Move the state to the design that `knots` describes, with any `weak` pairs last."""
        old, covariates = self.state.design, self.products.covariates
        # Few rows cannot fill a fine grid, which would only make the model file large.
        finest = max(_FEW_KNOTS, int(np.sqrt(self.rule.units.n_rows) / 1.5))
        shaped = [
            p for p in self.knots if any(covariates[j].effect.shape.is_constrained for j in p)
        ]
        products = int(np.clip(_ALL_SHAPED_PRODUCTS / max(len(shaped), 1), 8, _SHAPED_PRODUCTS))
        terms = [term for term in old.terms if len(term.margins) < 2 or term.is_random]
        for places, knots in self.knots.items():
            if places in shaped:
                is_nested = any({*places} < {*other} for other in shaped)
                coarse = _NESTED_KNOTS if is_nested else _SHAPED_KNOTS[len(places)]
                terms.append(self.products.basis(places, coarse, POWERS, products))
            else:
                terms.append(self.products.basis(places, min(knots, finest)))
        self.state = carried_over(self.state, Design([*terms, *weak]), first_variances)

    def keeping(self, kept: Callable[[Places], bool]) -> "_Search":
        return replace(self, knots={p: n for p, n in self.knots.items() if kept(p)})


def add_interactions(
    state: Smoothing,
    covariates: Sequence[Covariate],
    asked: Wanted,
    gain: float,
    rule: DispersionRule,
    progress: Progress,
) -> Smoothing:
    """`gain` is the log-likelihood that the curves have gained over a constant."""
    wanted, max_order, seeks_weak, weak = asked
    if not (wanted or weak) or len(covariates) < 2:
        return state
    named = [] if isinstance(wanted, str | int) else wanted
    of_groups = [p for p in named if covariates[p[0]].effect.is_absorbed]
    slopes = SlopeSearch(rule, progress, of_groups, wanted == "auto")
    if state.design.groupings:  # Slopes come first, or their chance patterns would pass for pairs.
        state = slopes.added(state)
    design = state.design
    curves = [
        np.array([term.table(each.coefficients[block]) for each in state.expansion.members])
        for term, block in zip(design.terms[1:], design.coefficient_slices[1:], strict=True)
        if len(term.margins) == 1
    ]
    search = _Search(state, TensorProducts(covariates, curves), rule, progress)
    if not isinstance(wanted, str | int):
        fixed = [p for p in wanted if p not in of_groups]
        _add_named(search, [p for p in fixed if all(map(search.products.varies, p))])
        if weak := {p: v for p, v in weak.items() if all(map(search.products.varies, p))}:
            search.rebuild(weak, [weak_pair(search.products, places) for places in weak])
    elif isinstance(wanted, int):
        found = search.screened(_candidates(search, 2), -np.inf, wanted)
        _add_named(search, list(found)[:wanted], found)
    else:
        floor = min(_LEAST_GAIN_PER_ROW * rule.units.n_rows, _LEAST_SHARE_OF_GAIN * gain)
        for order in range(2, max_order + 1):
            _add_automatic(search, order, floor)
        if len(search.knots) < len(search.by_term(search.state.edfs)):  # Some have just gone idle.
            search.rebuild({})
        search = _with_weak_pairs(search, floor) if seeks_weak else search
    if search.state is state:
        return state
    search.smooth(_LAST_UPDATES)
    return slopes.pruned(search.state)


def _add_named(
    search: _Search, named: list[Places], found: dict[Places, Gain] | None = None
) -> None:
    if named:
        search.admit({places: (found or {}).get(places, _UNSCREENED) for places in named})
        search.grow_busy()
        search.admit({})


def _add_automatic(search: _Search, order: int, floor: float) -> None:
    dropped: list[Places] = []
    for most in _MOST_TERMS[order]:
        candidates = _candidates(search, order)
        n_held = sum(len(places) == order for places in search.knots)
        room = most - n_held
        # As in Benjamini and Hochberg's rule, the more terms stand out, the less each must.
        ranks = n_held + 1 + np.arange(room)
        bars = _BEYOND_CHANCE / ranks + chance_gains(search.state, len(candidates), ranks)
        untried = _without(candidates, [*search.knots, *dropped])
        least = max(_LEAST_GAIN, floor, bars.min(initial=np.inf))
        found = search.screened(untried, least) if room and len(untried) else {}
        gains = np.array([each.gain for each in found.values()])[:room]
        n_clear = np.flatnonzero(gains > bars[: len(gains)]).max(initial=-1) + 1
        # If all that there is room for are clear, the rest may yet take the place of proxies.
        found = dict(list(found.items())[: len(found) if n_clear == room else n_clear])
        if most < _MOST_TERMS[order][-1]:
            found = _without_proxies(found, search.rule.units.n_rows)
        found = dict(list(found.items())[:room])
        if not (search.grow_busy() or found):
            return
        search.admit(found)
        dropped += search.drop_idle(order, floor)


def _with_weak_pairs(search: _Search, floor: float) -> _Search:
    """Not where rows are dependent, which would pass for many weak pairs.

    Nor with a shape or the period, where each pair costs much more than its table.
    """
    effects = [each.effect for each in search.products.covariates]
    is_plain = np.array([not (e.shape.is_constrained or e.varies_by_period) for e in effects])
    # The best of many weak pairs have just been selected. Without them the rest would look idle.
    sizes = search.sizes()
    trial = search.keeping(
        lambda p: search.gains[p] >= _LITTLE_GAIN or sizes[p] > _LARGE or not is_plain[[*p]].all()
    )
    candidates = _candidates(search, 2)
    candidates = _without(candidates[is_plain[candidates].all(axis=1)], list(trial.knots))
    most = min(int(_WEAK_BUDGET / search.rule.units.n_rows), _MOST_WEAK)
    if search.state.design.has_clusters or len(candidates) < 2 or most < _FEWEST_WEAK:
        return search
    search.progress("weighing weak interactions")
    weak = weak_pairs(search.state, search.products, candidates, most)
    if len(trial.knots) < len(search.knots):
        trial.rebuild({})
        trial.smooth(1)
    trial.rebuild({term.places: 1.0 for term in weak}, weak)
    design, masses = trial.state.design, trial.state.expansion.cell_curvatures
    spans = design.cell_slices[-len(weak) :]
    crossed = [t for t, span in zip(weak, spans, strict=True) if not is_nested(t, masses[span])]
    if len(crossed) < 2:
        return search
    if len(crossed) < len(weak):
        trial.rebuild({}, weak := crossed)
    return _with_paid_pairs(search, trial, weak, floor)


def _with_paid_pairs(
    search: _Search, trial: _Search, weak: Sequence[TermBasis], floor: float
) -> _Search:
    """The largest `weak` pairs, as far as their gain in the `trial` pays for them."""
    shared = weigh(trial.state, weak)
    n_paid = int((shared.gain - _LUCKY_GAIN) / max(_WEAK_PRICE, _WEAK_SHARE * floor))
    if n_paid < 2:
        return search

    edfs = search.by_term(search.state.edfs * search.state.expansion.likelihood.n_free)
    doubtful = {
        places
        for places in search.knots.keys() - trial.knots.keys()
        if len(places) == 2
        and search.gains[places] < _DOUBTFUL_GAIN
        and edfs[places] < _DOUBTFUL_EDF
    }
    if len(doubtful) < shared.gain:
        search = search.keeping(lambda places: places not in doubtful)
    largest = np.argsort(-shared.sizes.astype(np.float32), kind="stable")
    largest = largest[: min(n_paid, np.count_nonzero(shared.sizes))]
    kept = [weak[k] for k in largest if weak[k].places not in search.knots]
    kept = kept[: _MOST_INTERACTIONS - len(search.knots)]
    search.rebuild({term.places: shared.variance for term in kept}, kept)
    return search


def _without(candidates: Ints, tried: Sequence[Places]) -> Ints:
    order = candidates.shape[1]
    own = np.reshape([places for places in tried if len(places) == order], (-1, order))
    digits = int(max(candidates.max(initial=0), own.max(initial=0)) + 1) ** np.arange(order)
    return candidates[~np.isin(candidates @ digits, own @ digits)]


def _candidates(search: _Search, order: int) -> Ints:
    """Candidates × places, as an array, since a wide table has millions.

    A triple is tried only if two of its pairs are in the model; first those of the busiest.
    """
    covariates = search.products.covariates
    sizes = np.array(
        [c.axis.size if c.has_levels else min(c.axis.size, _FEW_KNOTS) for c in covariates]
    )
    if order == 2:
        varies = np.array([search.products.varies(j) for j in range(len(covariates))])
        varies &= [not each.effect.is_absorbed for each in covariates]
        places = np.flatnonzero(varies & (sizes <= MOST_LEVELS + 2)).astype(np.int32)
        candidates = np.column_stack([places[each] for each in np.triu_indices(len(places), 1)])
    else:
        edfs = search.by_term(search.state.edfs)
        pairs, promise = [p for p in search.knots if len(p) == 2], dict[Places, float]()
        for one, other in combinations(pairs, 2):
            if len(triple := tuple(sorted({*one, *other}))) == 3:
                promise[triple] = promise.get(triple, 0) + edfs[one] * edfs[other]
        candidates = np.array(sorted(promise, key=lambda t: -promise[t]), np.int32).reshape(-1, 3)
    candidates = candidates[sizes[candidates].prod(axis=1) <= _MOST_CELLS]
    return candidates[_are_allowed([each.effect for each in covariates], candidates)]


def _are_allowed(effects: Sequence[MainEffect], candidates: Ints) -> np.ndarray:
    """Most main effects differ in nothing but their column, and those are asked only once."""
    numbers: dict[MainEffect, int] = {}
    barred = {column for each in effects for column in each.barred_columns}
    kinds = (e if e.column in barred else replace(e, column=-1) for e in effects)
    codes = np.array([numbers.setdefault(each, len(numbers)) for each in kinds])
    distinct, order = list(numbers), candidates.shape[1]
    cells = tuple(codes[candidates].T)
    is_allowed = np.zeros([len(distinct)] * order, bool)
    is_allowed[cells] = True
    for cell in np.argwhere(is_allowed):
        is_allowed[tuple(cell)] = refusal([distinct[k] for k in cell]) is None
    return is_allowed[cells]


def _without_proxies(found: dict[Places, Gain], n_rows: float) -> dict[Places, Gain]:
    """Terms that may only stand in for a strong one wait for the next round.

    With many rows, even a faint likeness gains much, and a needless term is dear.
    """
    strong = {places: each.gain for places, each in found.items() if each.gain > _STRONG}
    sharing, apart = _PROXY_SHARES[n_rows > _MANY_ROWS]

    def is_proxy(places: Places, gain: float) -> bool:
        return any(
            gain < (sharing if {*places} & {*other} else apart) * strong[other] for other in strong
        )

    return {places: each for places, each in found.items() if not is_proxy(places, each.gain)}
