"""A regression's predictive distribution as plain data, for `quantilesOf` in outcome.js.

The graph gives a row's predictors. Their errors would take hundreds of curves there, so they go
as packed tables, from which the page works out `predictor_variances`.
"""

import base64
from typing import Any

import numpy as np
from msgspec.structs import asdict

from glasskern.export.graph import Node
from glasskern.functions.axes import Axis, NumberAxis
from glasskern.model.computation import Computation
from glasskern.model.extrapolation import onward_slopes
from glasskern.model.heads.base import LINEAR, ZERO
from glasskern.model.heads.mean import HurdleHead
from glasskern.model.predictors import Predictor, own_deviations
from glasskern.model.reading.predictor_draws import counted_twice
from glasskern.model.reading.regression import mean_head, outcome_of
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term
from glasskern.runtime.values import Floats

# Of a float32's bytes. The first two are within 0.4% of it, which does for an error. A function
# needs three, as a straight one goes on by the difference of two values. A place needs all.
_ERRORS, _FUNCTIONS, _PLACES = 2, 3, 4
# With more than this many, the groups move against only the strongest directions.
_MOST_COUPLINGS, _LEAST_DIRECTIONS = 150_000, 2


def outcome_nodes(record: PredictionRecord, rows: Computation[Node]) -> dict[str, Node]:
    """What the distribution reads of a row: these by name, and the features by their places."""
    head = mean_head(record)
    found = {"linear": rows.predictor(LINEAR), "dispersion": head.dispersions(rows)}
    if isinstance(head, HurdleHead):
        found["linear"] = head.at_exposure(rows, LINEAR)
        found["chance"] = head.chance_at(rows, head.at_exposure(rows, ZERO))
    elif head.exposure is not None:
        found["exposure"] = rows.feature(head.exposure)
    terms = record.predictor(LINEAR).terms
    return found | {str(j): rows.feature(j) for term in terms for j in term.features}


def outcome_data(record: PredictionRecord) -> dict[str, Any]:
    head, outcome = mean_head(record), outcome_of(record)
    return asdict(outcome) | {
        "link": head.link,
        "isWhole": outcome.is_whole,
        "truncation": getattr(head, "truncation", None),
        "posterior": _posterior(record.predictor(LINEAR)),
    }


def _posterior(predictor: Predictor) -> dict[str, Any]:
    assert predictor.covariance_root is not None
    groups = list(filter(None, (term.group_errors for term in predictor.terms)))
    n_effects = sum(len(each.couplings) for each in groups)
    kept = slice(-max(_MOST_COUPLINGS // max(n_effects, 1), _LEAST_DIRECTIONS), None)
    directions = predictor.group_directions
    return {
        "root": _packed(predictor.covariance_root, _ERRORS),
        "twice": counted_twice(predictor),
        "directions": _packed(np.empty(0) if directions is None else directions[kept], _FUNCTIONS),
        "terms": [_term(term, kept) for term in predictor.terms if _is_uncertain(term)],
    }


def _is_uncertain(term: Term) -> bool:
    """A trend's uncertainty speaks for the other terms of its state, whose tables are large."""
    own = term.uncertainty
    assert own
    if own.n_shared or own.groups or own.independent.any():
        return True
    return any(onward_slopes(term, k) is not None for k in range(len(term.axes)))


def _term(term: Term, directions: slice) -> dict[str, Any]:
    own = term.uncertainty
    assert own
    found: dict[str, Any] = {
        "axes": [
            _axis(term.axes[k], j, onward_slopes(term, k)) for k, j in enumerate(term.features)
        ],
        "tables": [_packed(each, _FUNCTIONS) for each in own.shared],
        "factors": [_packed(each, _FUNCTIONS) for each in own.factors],
    }
    if not (groups := own.groups):
        deviations = own_deviations(term)
        if not term.paths:
            return found | {"independent": _packed(deviations, _ERRORS)}
        return found | {"trend": _packed(deviations, _FUNCTIONS)}
    found["groups"] = {
        "new": np.flatnonzero(term.is_new).tolist(),
        "functions": _packed(groups.functions, _FUNCTIONS),
        "prior": _packed(groups.prior, _FUNCTIONS),
        "couplings": _packed(groups.couplings[:, directions], _ERRORS),
        "starts": _packed(groups.starts, _PLACES),
        "normals": _packed(groups.normals, _PLACES),
        "values": _packed(groups.values, _ERRORS),
    }
    return found


def _axis(axis: Axis, feature: int, onward: Floats | None) -> dict[str, Any]:
    found = {"feature": feature, "size": axis.size}
    if not isinstance(axis, NumberAxis):
        return found
    lists = {"knots": axis.knots, "special": axis.special, "onward": onward}
    return found | asdict(axis) | {k: v if v is None else v.tolist() for k, v in lists.items()}


def _packed(values: Floats, n_bytes: int) -> dict[str, Any]:
    """The first bytes of each as a float32, rounded, in Base64. The `scale` is a power of 2."""
    scale = 2.0 ** np.frexp(np.abs(values).max(initial=0))[1]
    bits = (values.ravel() / scale).astype(np.float32).view(np.uint32)
    bits = (bits + np.uint32(256 ** (4 - n_bytes) // 2)).astype(">u4")
    text = base64.b64encode(bits.view(np.uint8).reshape(-1, 4)[:, :n_bytes].tobytes()).decode()
    return {"shape": values.shape, "scale": float(scale), "bytes": n_bytes, "text": text}
