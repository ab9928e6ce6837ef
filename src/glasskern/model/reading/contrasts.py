"""Contrasts: how far a predictor moves when some columns go from one value to another."""

from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import ndtri

from glasskern.model.extrapolation import onward_errors
from glasskern.model.heads.classes import SequentialHead
from glasskern.model.predictors import Predictor
from glasskern.model.reading.effects import Effects
from glasskern.model.reading.term_errors import (
    difference_bound,
    is_passing,
    node_loadings,
    within_rows,
)
from glasskern.model.terms import UNDERSMOOTHING, Key, Term
from glasskern.runtime.values import Floats

# The root has the digits of a float32, so a smaller share of the precision is rounding.
_LEAST_KEPT = 1e-6
SLACK_SHARE = 0.5
"""About doubles a prior variance, as that was only estimated. Few rows need this to cover."""

Setting = Mapping[int, Floats]
"""Encoded values for some features, by their places. All have one length."""


def contrast(
    effects: Effects,
    address: object,
    base: Any,
    value: Any,
    level: float,
    fixed: Mapping[int, float] | None = None,
) -> Any:
    """The user's frame. Other features are averaged, unless `fixed` at an encoded value."""
    if effects.labels:
        raise ValueError(
            f"contrast takes two classes; this model has {len(effects.labels)}. Fit an "
            "AdditiveClassifier to one class against another, or against the rest."
        )
    key = effects.find(address)
    features, order = effects.term(key).features, effects.order(key, address)
    before, after = effects.asked("base", base, address), effects.asked("value", value, address)
    before.refuse_unseen("base", effects.profile(key))
    after.refuse_unseen("value", effects.profile(key))
    if len(before) not in (1, len(after)):
        raise ValueError(
            f"base has {len(before)} entries and value has {len(after)}. "
            "Give one base, or one for each value."
        )
    head, cut = effects.record.head, effects.record.cut
    if cut is not None and cut not in features:
        # Only at the middle cut are the log-odds those of all rows.
        fixed = {cut: cast(SequentialHead, head).middle}
    held = {j: np.full(len(after), x, float) for j, x in (fixed or {}).items()}
    if not held.keys().isdisjoint(features):
        raise ValueError(f"A contrast of {address!r} cannot also hold one of its columns fixed.")
    start, end = (
        {j: np.resize(x, len(after)) for j, x in zip(features, each.encoded, strict=True)}
        for each in (before, after)
    )
    of_states = effects.record.state_keys
    difference, centre, errors = differences(effects.predictors[0], start, end, held, of_states)
    if is_passing(effects.record, key):
        errors = np.nan * errors
    reach = ndtri((1 + level) / 2) * errors
    found = {
        "difference": difference,
        "lower": np.minimum(centre - reach, difference),
        "upper": np.maximum(centre + reach, difference),
    }
    if head.has_ratios:
        with np.errstate(over="ignore"):
            ratios = np.exp(list(found.values()))
        found |= dict(zip(("ratio", "ratio_lower", "ratio_upper"), ratios, strict=True))
    return pd.DataFrame(found, after.index(order))


def differences(
    predictor: Predictor,
    base: Setting,
    value: Setting,
    held: Setting,
    of_states: Container[Key] = (),
) -> tuple[Floats, Floats, Floats]:
    """η(value) − η(base), and the centre and the standard deviation of its interval.

    Before `less_shrunk`, the variance is ‖rootᵀ(v(value) − v(base))‖² plus the independent rest.
    v holds the shared functions. It and η are averaged over the training rows in every feature that
    is neither set nor `held`. The deviation is NaN for a predictor without covariances.
    The terms `of_states` have errors but no correlations, so their part is a bound.
    """
    start, end = {**held, **base}, {**held, **value}
    terms = [term for term in predictor.terms if not value.keys().isdisjoint(term.features)]
    # Unless a group is named, the contrast is the population's, in which the slopes' mean is 0.
    terms = [
        t for t in terms if t.features[0] in end or not (t.profile and t.profile.standard_deviation)
    ]

    def change(term: Term, read: Callable[..., Any]) -> Any:
        return _averaged(term, read, end) - _averaged(term, read, start)

    difference: Any = sum(change(term, term.function) for term in terms)
    if predictor.covariance_root is None:
        return difference, difference, np.full(len(difference), np.nan)
    loadings, rest = np.zeros((predictor.n_shared, len(difference))), np.zeros(len(difference))
    centre = difference
    for term in (t for t in terms if t.key in of_states and set(t.features) <= end.keys()):
        ends = [[each[j] for j in term.features] for each in (start, end)]
        rest += difference_bound(term, *ends) ** 2
    terms = [term for term in terms if term.key not in of_states]
    for term in terms:
        own = term.uncertainty
        assert own
        if own.groups and len(term.features) > 1:
            if term.features[1] in end:
                made_up, variance = _of_slope(predictor, term, start, end)
                loadings, rest = loadings - made_up, rest + variance
            continue
        if own.n_shared:
            shared = change(term, partial(_shared, term))
            loadings = loadings + predictor.root_of(term.key).T @ shared
        shifts, errors = less_shrunk_levels(term)
        if shifts:
            centre = centre + change(term, shifts)
        # An interaction's functions are centred along each axis, so averaging removes the rest.
        if set(term.features) <= end.keys():
            ends = [[each[j] for j in term.features] for each in (start, end)]
            before, after = (node_loadings(term, errors, within_rows(term, x)) for x in ends)
            rest += (after - before).power(2).sum(axis=1)
            before, after = (onward_errors(term, x) for x in ends)
            rest += np.sum((after - before) ** 2, axis=0)
    moves, widening = less_shrunk(predictor, {term.key: 1 for term in terms})
    variance = np.sum((widening @ loadings) ** 2, axis=0) + rest
    return difference, centre + moves @ loadings, np.sqrt(variance)


def _of_slope(predictor: Predictor, term: Term, start: Setting, end: Setting) -> tuple[Any, Floats]:
    """The loadings that a known group's slope makes up for, and the variance that it adds."""
    own, ends = term.group_errors, [[each[j] for j in term.features] for each in (start, end)]
    assert own
    columns = own.columns_at(term.axes, ends[1]) - own.columns_at(term.axes, ends[0])
    before, after = (onward_errors(term, x) for x in ends)
    variance = (columns @ own.root).power(2).sum(axis=1) + np.sum((after - before) ** 2, axis=0)
    return predictor.root().T @ (columns @ own.couplings @ predictor.group_directions).T, variance


def less_shrunk(predictor: Predictor, shares: Mapping[Key, float]) -> tuple[Floats, Floats]:
    """The posterior, had these terms given up such shares of their slack, and so had wider priors.

    The smoothing is chosen from the same rows. An effect that is small by chance is shrunk more,
    and its posterior is narrower too, so the posterior misses real effects too often. With the
    slack Δ taken from the prior precision of the coefficients c, and M = I − rootᵀ·Δ·root, this is
    m = M⁻¹·rootᵀ·Δ·c and a W with WᵀW = M⁻¹. The loadings l give the shift m·l and the variance
    ‖W·l‖².
    """
    kept, gradient = np.eye(predictor.n_shared), np.zeros(predictor.n_shared)
    for key, share in shares.items():
        own = predictor.term(key).uncertainty
        if own and own.n_shared and own.slack is not None and own.coefficients is not None:
            root, slack = predictor.root_of(key), share * own.slack
            kept -= root.T @ (slack[:, None] * root)
            gradient += root.T @ (slack * own.coefficients)
    left, directions = np.linalg.eigh(kept)
    widening = directions.T / np.sqrt(np.maximum(left, _LEAST_KEPT))[:, None]
    return widening.T @ (widening @ gradient), widening


def widened_root(predictor: Predictor) -> Floats:
    """From the shared functions at a row to its loadings, with every term's `SLACK_SHARE`."""
    _, widening = less_shrunk(predictor, dict.fromkeys(predictor.keys, SLACK_SHARE))
    return widening @ predictor.root().T


def less_shrunk_levels(term: Term) -> tuple[Callable[..., Floats] | None, Floats]:
    """As `less_shrunk`, for what is independent: any shift of each level, and the nodes' errors."""
    own = term.uncertainty
    assert own
    errors = own.independent
    if term.errors is not None and not (own.n_shared or own.groups):
        errors = term.errors  # `independent` is scaled down, for a sum of all the terms.
    if not own.level_slack:
        return None, errors
    (axis,) = term.axes
    kept = np.maximum(1 - own.level_slack * errors**2, 1 / UNDERSMOOTHING)
    return axis.function(term.function(axis.points) * (1 / kept - 1)), errors / np.sqrt(kept)


def _shared(term: Term, *values: Floats) -> Floats:
    assert term.uncertainty
    return np.array(term.uncertainty.shared_at(term.axes, values))


def _averaged(term: Term, read: Callable[..., Any], setting: Setting) -> Any:
    """A function of the term's features, averaged over the training rows in those not set.

    It is linear between nodes, so the weights at the nodes give the rows' mean exactly.
    """
    given = tuple(k for k, j in enumerate(term.features) if j in setting)
    if len(given) == len(term.features):
        return read(*(setting[j] for j in term.features))
    (points, shares), means = term.cells_across(given), []
    for row in zip(*(setting[term.features[k]] for k in given), strict=True):
        for k, x in zip(given, row, strict=True):
            points[k] = np.full(len(shares), x)
        means.append(read(*points) @ shares)
    return np.stack(means, axis=-1)
