"""A regression's outcome for SQL and ONNX: its law in words, and its interval or parameters by row.

Only the normal law, warped or not, has quantiles that an engine can work out. For any other, an
export gives the parameters that a library's quantile function takes.
"""

from collections import defaultdict
from typing import cast

import numpy as np

from glasskern.export.graph import Node
from glasskern.functions.axes import LevelAxis
from glasskern.functions.laws.continuous import WarpedNormal
from glasskern.model.computation import Computation
from glasskern.model.heads.base import LINEAR
from glasskern.model.heads.mean import HurdleHead, MeanHead
from glasskern.model.heads.outcome import Outcome
from glasskern.model.reading.confidence import refuse_edited
from glasskern.model.reading.outcomes import has_outcomes
from glasskern.model.reading.predictor_draws import own_deviations
from glasskern.model.record import PredictionRecord, Record
from glasskern.runtime.arguments import check_level
from glasskern.runtime.warning import warn

# Of a variance over Poisson's or the binomial one. With none, a law's parameters are infinite.
_LEAST_EXCESS = 1e-7
# Of a beta law, a + b. At this it is all but a coin's toss.
_LEAST_PRECISION = 1e-6

# No name of the user's stands in these, nor a mark that a driver takes for a parameter.
_BOUNDS = (
    "lower and upper hold the noise and the spread of a new level or group. They leave out the "
    "uncertainty of the fit, so they are narrower than those of predict_interval."
)
_PARAMETERS = "They leave out the uncertainty of the fit, and the spread of a new level or group."


def with_interval(record: Record, rows: Computation[Node], level: float) -> dict[str, Node]:
    """The outputs that `interval` adds."""
    check_level("interval", level)
    if not has_outcomes(record):
        raise ValueError(
            "interval is for AdditiveRegressor. The export of a quantile model has its quantiles "
            "without it, and that of a variance model its std."
        )
    refuse_edited(record := cast(PredictionRecord, record))
    head = cast(MeanHead, record.head)
    if _outcome(head).law == "normal":
        return _bounds(head, rows, level)
    found = _parameters(head, rows)
    warn(
        f"The quantiles of this outcome, which is {_law(head)}, have no closed form. In place of "
        f"lower and upper, the export gives {', '.join(found)}."
    )
    return found


def outcome_notes(record: Record, level: float | None, added: list[str]) -> dict[str, str]:
    """Sentences by their topics. `added` names the outputs of `with_interval`, at this level."""
    if not has_outcomes(record):
        return {}
    head = cast(MeanHead, cast(PredictionRecord, record).head)
    law, mean = f"The outcome is {_law(head)}.", "m = prediction"
    if isinstance(head, HurdleHead):
        law = f"The outcome is 0 with the chance zero_probability, and otherwise {_law(head)}."
        mean += " / (1 - zero_probability)"
    if _outcome(head).law != "normal":
        quantiles = "Its quantiles have no closed form. "
        if added:
            quantiles += f"Its parameters are {', '.join(added)}. {_PARAMETERS}"
        else:
            quantiles += "An export with an interval gives its parameters."
    elif added:
        quantiles = f"At the level {level}, {_BOUNDS}"
    else:
        quantiles = "An export with an interval gives lower and upper."
    return {"law": law, "variance": _variance(head, mean), "quantiles": quantiles}


def _outcome(head: MeanHead) -> Outcome:
    assert head.outcome
    return head.outcome


def _is_plain(outcome: Outcome) -> bool:
    """Whether whole numbers vary just as Poisson's or the binomial law has them."""
    return not outcome.is_varying and outcome.dispersion < outcome.least_dispersion + _LEAST_EXCESS


def _law(head: MeanHead) -> str:
    outcome = _outcome(head)
    match outcome.law:
        case "normal" if outcome.scores != outcome.residuals:
            return "spread as the residuals of training were"
        case "tweedie":
            return f"Tweedie, a Poisson sum of gamma amounts, of the power {outcome.tweedie_power}"
        case "counts":
            return "Poisson" if _is_plain(outcome) else "negative binomial"
        case "positive counts":
            return f"{'Poisson' if _is_plain(outcome) else 'negative binomial'} without its zeros"
        case "successes":
            return "binomial" if _is_plain(outcome) else "beta-binomial"
        case "shares":
            low, high = outcome.margins
            rounded = f", rounded to 0 below {low} and to 1 above {1 - high}" if low or high else ""
            return f"a beta share{' of the exposure' * (head.exposure is not None)}{rounded}"
    return outcome.law


def _variance(head: MeanHead, mean: str) -> str:
    """`Outcome.deviations`, squared, in words."""
    outcome = _outcome(head)
    if outcome.law == "positive counts" and outcome.variance == "power":
        formula = "d times that of the Poisson law without its zeros whose mean is m"
    elif outcome.law == "positive counts":
        formula = "that of the law with the mean m, whose size is 1 / d"
    elif outcome.variance == "power":
        formula = f"d * e * (m / e)^{outcome.power}" if outcome.power else "d * e"
    elif outcome.variance == "negative binomial":
        formula = "m + d * m^2"
    elif outcome.is_whole:
        correlation = f"min((d - 1) / {max(outcome.trials - 1, 1e-9)}, 1)"
        formula = f"m * (1 - m / e) * (1 + (e - 1) * {correlation})"
    else:
        formula = "d * m * (1 - m / e)"
    typical = float(max(outcome.dispersion, outcome.least_dispersion))
    values = [mean, f"d = {'dispersion' if outcome.is_varying else typical}"]
    if "e" in formula.replace(")", " ").split():
        has_exposure = head.exposure is not None and not isinstance(head, HurdleHead)
        values.append(f"e = {'the exposure' if has_exposure else 1}")
    what = "squared scale" if head.family == "huber" else "variance"
    return f"Its {what} is {formula}, with {', '.join(values)}."


def _exposure(head: MeanHead, rows: Computation[Node]) -> Node:
    """That by which the law's mean is multiplied."""
    if head.exposure is None or isinstance(head, HurdleHead):
        return rows.ops.total(1.0, [])
    return rows.feature(head.exposure)


def _bounds(head: MeanHead, rows: Computation[Node], level: float) -> dict[str, Node]:
    """m + Q(z)·√(φ·e + e²·v), where v is the variance of the row's new levels and groups."""
    ops, outcome, exposure = rows.ops, _outcome(head), _exposure(head, rows)
    squares = [each * each for each in _new_loadings(rows)]
    deviation = ops.sqrt(exposure * (head.dispersions(rows) + exposure * ops.total(0.0, squares)))
    standard = WarpedNormal(np.zeros(2), np.ones(2), outcome.scores, outcome.residuals)
    low, high = standard.quantile(np.array([1 - level, 1 + level]) / 2)
    mean = head.mean_at(rows, rows.predictor(LINEAR))
    return {"lower": mean + deviation * low, "upper": mean + deviation * high}


def _new_loadings(rows: Computation[Node]) -> list[Node]:
    """The linear predictor's, on the standard normals of each level or group that is new."""
    ops, found, switches, of_groups = rows.ops, [], {}, defaultdict(list)
    for term in rows.fitted(LINEAR).terms:
        axis, *others = term.axes
        if not isinstance(axis, LevelAxis) or (others and not term.group_errors):
            continue
        level, is_new = rows.feature(term.features[0]), term.is_new.astype(float)
        if not (groups := term.group_errors):
            found.append(ops.curve(axis.function(own_deviations(term) * is_new), level))
            continue
        is_new[-1] = 1  # A missing group is nobody's.
        for k, by_node in enumerate(groups.prior.T @ groups.functions):
            if not by_node.any():
                continue
            loading = ops.total(by_node[0], [])
            if others:
                loading = ops.curve(others[0].function(by_node), rows.feature(term.features[1]))
            of_groups[term.features[0], k].append(loading)
        if not others:
            switches[term.features[0]] = ops.curve(axis.function(is_new), level)
    return found + [switches[j] * ops.total(0.0, own) for (j, _), own in of_groups.items()]


def _parameters(head: MeanHead, rows: Computation[Node]) -> dict[str, Node]:
    """As SciPy and R take them. None divides by the exposure, which may be 0."""
    ops, outcome, exposure = rows.ops, _outcome(head), _exposure(head, rows)
    is_hurdle = isinstance(head, HurdleHead)
    linear = (
        cast(HurdleHead, head).at_exposure(rows, LINEAR) if is_hurdle else rows.predictor(LINEAR)
    )
    rate, dispersion = head.rate_at(ops, linear), head.dispersions(rows)

    def at_least(value: Node, least: float) -> Node:
        return ops.maximum([value, ops.total(least, [])])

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
            "gamma_shape": ops.total((2 - q) / (q - 1), []),
            "gamma_scale": scale * (q - 1),
        }
    if outcome.law == "counts":
        mean = rate * exposure
        if _is_plain(outcome):
            return {"poisson_mean": mean}
        excess = dispersion - 1.0 if outcome.variance == "power" else dispersion * mean
        excess = at_least(excess, _LEAST_EXCESS)
        return {"nbinom_size": mean / excess, "nbinom_probability": 1.0 / (excess + 1.0)}
    if outcome.law == "shares":
        precision = exposure / dispersion - 1.0
    elif _is_plain(outcome):
        return {"binomial_probability": rate}
    else:
        precision = (outcome.trials - 1) / at_least(dispersion - 1.0, _LEAST_EXCESS) - 1.0
    precision = at_least(precision, _LEAST_PRECISION)
    return {"beta_a": precision * rate, "beta_b": precision * head.rate_at(ops, -linear)}
