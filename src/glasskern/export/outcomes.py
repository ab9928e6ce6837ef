"""A regression's outcome for SQL and ONNX: its law in words, and its interval or parameters by row.

Only the normal law, warped or not, has quantiles that an engine can work out. For any other, an
export gives the parameters that a library's quantile function takes. With a trend's state it gives
the trend's error in their place, since their quantiles would be far too narrow for a forecast.
"""

import re
from typing import cast

import numpy as np

from glasskern.export.graph import Node, as_node
from glasskern.functions.grids import function_on
from glasskern.functions.laws.continuous import PRECISIONS, WarpedNormal
from glasskern.functions.laws.counts import NO_EXCESS
from glasskern.model.computation import Computation
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.mean import HurdleHead
from glasskern.model.predictors import new_group_loadings, own_deviations, random_effects
from glasskern.model.reading.confidence import refuse_edited
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.model.reading.predictor_draws import is_category
from glasskern.model.reading.regression import has_hurdle, is_huber, mean_head, outcome_of
from glasskern.model.record import PredictionRecord, Record
from glasskern.model.terms import Term
from glasskern.runtime.arguments import check_level
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn

# No name of the user's stands in these, nor a mark that a driver takes for a parameter.
_BOUNDS = (
    "lower and upper hold the noise and the spread of a new level or group. They leave out the "
    "uncertainty of the fit, so they are narrower than those of predict_interval."
)
_TREND_BOUNDS = (
    "lower and upper hold the noise, the error of the trend, and the spread of a new level or "
    "group. They leave out the uncertainty of the other terms, so they can be narrower than those "
    "of predict_interval."
)
_TREND_ERROR = (
    "The mean is uncertain too. On the scale of the link its error is normal, with the standard "
    "deviation trend_std, which leaves out the uncertainty of the other terms. For an interval, "
    "draw the mean and then the outcome. The law at the prediction alone is too narrow."
)
_PARAMETERS = "They leave out the uncertainty of the fit, and the spread of a new level or group."
# By the law, or else by its variance function.
_VARIANCES = {
    "normal": "d * e",
    "successes": "m * (1 - m / e) * (1 + (e - 1) * min((d - 1) / k, 1))",
    "shares": "d * m * (1 - m / e)",
    "positive counts": "that of the law with the mean m, whose size is 1 / d",
    "power": "d * e * (m / e)^p",
    "negative binomial": "m + d * m^2",
}


def with_interval(record: Record, rows: Computation[Node], level: float) -> dict[str, Node]:
    """The outputs that `interval` adds."""
    check_level("interval", level)
    record.refuse_combined("has no intervals and no distribution")
    if not has_outcomes(record):
        raise ValueError(
            "interval is for AdditiveRegressor. The export of a quantile model has its quantiles "
            "without it, and that of a variance model its std."
        )
    record = cast(PredictionRecord, record)
    refuse_edited(record)
    outcome, dispersions = outcome_of(record), mean_head(record).dispersions(rows)
    own = {"dispersion": _at_least(dispersions, outcome.least_dispersion)}
    if outcome.law == "normal":
        return _bounds(record, rows, level) | (own if _series_ratios(record) else {})
    if errors := _trend_errors(rows):
        found = {"trend_std": rows.ops.sqrt(_sum_of_squares(rows, errors)), **own}
    else:
        found = _parameters(record, rows)
    warn(
        f"The quantiles of this outcome, which is {_law(record)}, have no closed form. In place of "
        f"lower and upper, the export gives {', '.join(found)}."
        + (f" {_TREND_ERROR}" if errors else "")
    )
    return found


def outcome_notes(record: Record, level: float | None, added: list[str]) -> dict[str, str]:
    """Sentences by their topics. `added` names the outputs of `with_interval`, at this level."""
    if not has_outcomes(record):
        return {}
    record = cast(PredictionRecord, record)
    zero = "0 with the chance zero_probability, and otherwise " if has_hurdle(record) else ""
    law = f"The outcome is {zero}{_law(record)}."
    has_trend = any(term.paths for term in record.predictor(LINEAR).terms)
    if outcome_of(record).law != "normal":
        quantiles = "Its quantiles have no closed form. "
        if has_trend:
            quantiles += _TREND_ERROR if added else "An export with an interval gives trend_std."
        elif added:
            quantiles += f"Its parameters are {', '.join(added)}. {_PARAMETERS}"
        else:
            quantiles += "An export with an interval gives its parameters."
    elif added:
        quantiles = f"At the level {level}, {_TREND_BOUNDS if has_trend else _BOUNDS}"
    else:
        quantiles = "An export with an interval gives lower and upper."
    return {"law": law, "variance": _variance(record), "quantiles": quantiles}


def _series_ratios(record: PredictionRecord) -> list[float]:
    """Of each series' dispersion to the model's, if each has its own."""
    found = (term.paths.dispersions for term in record.predictor(LINEAR).terms if term.paths)
    return [ratio for each in found if each is not None for ratio in each]


def _is_plain(record: PredictionRecord) -> bool:
    """Whether whole numbers vary just as Poisson's or the binomial law has them."""
    outcome = outcome_of(record)
    largest = outcome.dispersion * max(_series_ratios(record), default=1)
    return not outcome.is_varying and largest < outcome.least_dispersion + NO_EXCESS


def _law(record: PredictionRecord) -> str:
    outcome = outcome_of(record)
    match outcome.law:
        case "normal" if outcome.scores != outcome.residuals:
            return "spread as the residuals of training were"
        case "tweedie":
            return f"Tweedie, a Poisson sum of gamma amounts, of the power {outcome.tweedie_power}"
        case "counts":
            return "Poisson" if _is_plain(record) else "negative binomial"
        case "positive counts":
            return f"{'Poisson' if _is_plain(record) else 'negative binomial'} without its zeros"
        case "successes":
            return "binomial" if _is_plain(record) else "beta-binomial"
        case "shares":
            low, high = outcome.margins
            rounded = f", rounded to 0 below {low} and to 1 above {1 - high}" if low or high else ""
            return f"a beta share{' of the exposure' * (record.head.exposure is not None)}{rounded}"
    return outcome.law


def _variance(record: PredictionRecord) -> str:
    """`Outcome.deviations`, squared, in words."""
    outcome = outcome_of(record)
    if outcome.law == "positive counts" and outcome.variance == "power":
        formula = "d times that of the Poisson law without its zeros whose mean is m"
    else:
        formula = _VARIANCES.get(outcome.law) or _VARIANCES[outcome.variance]
    typical: object = float(max(outcome.dispersion, outcome.least_dispersion))
    if _series_ratios(record):
        typical = "dispersion (that of the series, which an export with an interval gives)"
    values = {
        "m": "prediction / (1 - zero_probability)" if has_hurdle(record) else "prediction",
        "d": "dispersion" if outcome.is_varying else typical,
        "e": "the exposure" if "exposure" in record.roles and not has_hurdle(record) else 1,
        "p": outcome.power,
        "k": max(outcome.trials - 1, 1e-9),
    }
    used = ", ".join(
        f"{name} = {values[name]}" for name in values if re.search(rf"\b{name}\b", formula)
    )
    return f"Its {'squared scale' if is_huber(record) else 'variance'} is {formula}, with {used}."


def _exposure(record: PredictionRecord, rows: Computation[Node]) -> Node:
    """That by which the law's mean is multiplied."""
    if record.head.exposure is None or has_hurdle(record):
        return as_node(1)
    return rows.feature(record.head.exposure)


def _bounds(record: PredictionRecord, rows: Computation[Node], level: float) -> dict[str, Node]:
    """m + Q(z)·√(φ·e + e²·v), where v is the variance of the row's trend, new levels and groups."""
    head, outcome = mean_head(record), outcome_of(record)
    ops, exposure = rows.ops, _exposure(record, rows)
    variance = _sum_of_squares(rows, _new_loadings(rows) + _trend_errors(rows))
    deviation = ops.sqrt(exposure * (head.dispersions(rows) + exposure * variance))
    standard = WarpedNormal(np.zeros(2), np.ones(2), outcome.scores, outcome.residuals)
    low, high = standard.quantile(np.array([1 - level, 1 + level]) / 2)
    mean = head.mean_at(rows, rows.predictor(LINEAR))
    return {"lower": mean + deviation * low, "upper": mean + deviation * high}


def _at_least(value: Node, least: float) -> Node:
    return Node("at least", (value,), float(least))


def _sum_of_squares(rows: Computation[Node], values: list[Node]) -> Node:
    return rows.ops.total(0.0, [each * each for each in values])


def _trend_errors(rows: Computation[Node]) -> list[Node]:
    """The standard deviation of each trend that has a state."""
    trends = (term for term in rows.fitted(LINEAR).terms if term.paths)
    return [rows.effect(Term(t.features, function_on(t.axes, own_deviations(t)))) for t in trends]


def _new_loadings(rows: Computation[Node]) -> list[Node]:
    """The linear predictor's, on the standard normals of each level or group that is new."""
    ops, terms, found = rows.ops, rows.fitted(LINEAR).terms, []

    def by_level(term: Term, table: Floats) -> Node:
        return ops.curve(term.axes[0].function(table), rows.feature(term.features[0]))

    for term in filter(is_category, terms):
        found.append(by_level(term, own_deviations(term) * term.is_new))
    for own in random_effects(terms).values():
        is_new = by_level(own[0], np.r_[own[0].is_new[:-1], 1.0])  # A missing group is nobody's.
        found += [is_new * each for each in new_group_loadings(own, ops, rows.feature)]
    return found


def _parameters(record: PredictionRecord, rows: Computation[Node]) -> dict[str, Node]:
    """As SciPy and R take them. None divides by the exposure, which may be 0."""
    head, outcome = mean_head(record), outcome_of(record)
    ops, exposure = rows.ops, _exposure(record, rows)
    linear = (
        head.at_exposure(rows, LINEAR) if isinstance(head, HurdleHead) else rows.predictor(LINEAR)
    )
    rate, dispersion = head.rate_at(ops, linear), head.dispersions(rows)
    if outcome.law == "positive counts":  # Its own parameters are the roots of equations.
        return {"positive_mean": rate} | ({} if outcome.is_varying else {"dispersion": dispersion})
    if outcome.law in ("gamma", "tweedie"):
        p, q = outcome.power, outcome.tweedie_power
        shape = exposure * ops.exp(linear * (2 - p)) / dispersion
        scale = dispersion * ops.exp(linear * (p - 1))
        if outcome.law == "gamma":
            return {"gamma_shape": shape, "gamma_scale": scale}
        return {
            "poisson_mean": shape / (2 - q),
            "gamma_shape": as_node((2 - q) / (q - 1)),
            "gamma_scale": scale * (q - 1),
        }
    if outcome.law == "counts":
        mean = rate * exposure
        if _is_plain(record):
            return {"poisson_mean": mean}
        excess = dispersion - 1.0 if outcome.variance == "power" else dispersion * mean
        excess = _at_least(excess, NO_EXCESS)
        return {"nbinom_size": mean / excess, "nbinom_probability": 1.0 / (excess + 1.0)}
    if outcome.law == "shares":
        precision = exposure / dispersion - 1.0
    elif _is_plain(record):
        return {"binomial_probability": rate}
    else:
        precision = (outcome.trials - 1) / _at_least(dispersion - 1.0, NO_EXCESS) - 1.0
    precision = _at_least(precision, PRECISIONS[0])
    return {"beta_a": precision * rate, "beta_b": precision * head.rate_at(ops, -linear)}
