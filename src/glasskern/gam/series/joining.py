"""One predictor from the states' terms, common and own, and those of the other columns."""

from typing import cast

import numpy as np

from glasskern.functions.axes import node_inputs
from glasskern.functions.grids import function_on
from glasskern.gam.inference.posterior import rounded
from glasskern.gam.series.readout import Readout
from glasskern.model.predictors import Predictor
from glasskern.model.terms import Term, TermProfile, TermUncertainty
from glasskern.runtime import values
from glasskern.runtime.values import Floats


def state_terms(own: Readout, common: Readout | None) -> tuple[list[Term], float]:
    """Them all, and the level that they lie about. Several series also get their mean levels."""
    terms, level = own.terms(), float(np.average(own.levels, weights=own.sizes))
    if not own.series:
        return terms, level
    if not common:
        return [*map(_margin_of, terms), _of_levels(own, level), *terms], level
    shared = common.terms()
    shared[0], terms[0] = _counted_once(shared[0], terms[0])
    return [*shared, _of_levels(own, level), *terms], level + common.levels.item()


def _of_levels(own: Readout, mean: float) -> Term:
    """Their errors count in the trends', so a prediction takes none from here."""
    axis, feature, levels = own.series, own.timeline.clock.series, own.levels - mean
    assert axis
    assert feature is not None
    effects, weights, errors = map(own.by_node, (levels, own.sizes, own.level_errors))
    importance = float(np.sqrt(np.average(levels**2, weights=own.sizes)))
    known = TermUncertainty((), np.zeros(axis.size))
    profile = TermProfile((axis,), weights, importance, len(levels) - 1.0, (), errors, known)
    return Term((feature,), axis.function(effects), profile)


def _counted_once(common: Term, own: Term) -> tuple[Term, Term]:
    """The two trends, with a part of the common one's variance moved to each series' own.

    The common trend holds the mean of the series' own wandering, and a total would count it twice.
    For S series with the variances v, that is S/(S − 1)/Σ(1/v).
    """
    assert common.errors is not None
    assert own.errors is not None
    errors = own.errors[:, own.weights.any(axis=0)]
    n_series = errors.shape[1]
    twice = n_series / (n_series - 1) / np.sum(np.maximum(errors, 1e-150) ** -2, axis=1)
    moved = np.minimum(twice, common.errors**2)

    def changed(term: Term, by: Floats) -> Term:
        assert term.profile
        assert term.uncertainty
        deviations = rounded(np.sqrt(np.maximum(term.uncertainty.independent**2 + by, 0)))
        known = values.replace(term.uncertainty, independent=deviations)
        return values.replace(term, profile=values.replace(term.profile, uncertainty=known))

    return changed(common, -moved), changed(own, moved[:, None])


def _margin_of(pair: Term) -> Term:
    """The main effect 0, for series that have nothing in common."""
    axes, weights = pair.axes[:1], pair.weights.sum(axis=1)
    profile = TermProfile(
        axes, weights, 0.0, 0.0, (), 0 * weights, TermUncertainty((), 0 * weights)
    )
    return Term(pair.features[:1], function_on(axes, 0 * weights), profile)


def _with_added(term: Term, other: Term) -> Term:
    """The main effect of the states, plus what the additive fit has along the same feature."""
    (axis,), profile, known = term.axes, term.profile, other.uncertainty
    assert profile
    assert other.profile
    table = term.table() + other.function(node_inputs(axis))
    importance = float(np.sqrt(np.average(table**2, weights=term.weights)))
    profile = values.replace(profile, importance=importance)
    if known and (known.n_shared or known.independent.any()):  # A cycle, on the same axis.
        freedom = (profile.degrees_of_freedom or 0) + (other.profile.degrees_of_freedom or 0)
        errors = rounded(np.hypot(cast(Floats, profile.errors), cast(Floats, other.errors)))
        profile = values.replace(
            profile, uncertainty=known, errors=errors, degrees_of_freedom=freedom
        )
    return Term(term.features, axis.function(table), profile)


def with_state_terms(others: Predictor, intercept: float, of_states: list[Term]) -> Predictor:
    """With these terms and this much more intercept.

    Main effects come first, in the order of their features. Shared functions keep theirs.
    """
    own = {term.key: term for term in of_states}
    terms = [_with_added(own.pop(t.key), t) if t.key in own else t for t in others.terms]
    every = sorted([*terms, *own.values()], key=lambda term: len(term.key) > 1)
    if not others.terms:
        every.sort(key=lambda term: (len(term.key), term.key))
    return values.replace(others, intercept=others.intercept + intercept, terms=tuple(every))
