"""A term as effects at the nodes of its axes, where those say all that there is to say of it."""

from dataclasses import dataclass

import numpy as np

from glasskern.functions.axes import Axis, NumberAxis, node_inputs, node_weights
from glasskern.functions.curves import Curve
from glasskern.functions.grids import Grid, function_on
from glasskern.model.effects import Effects
from glasskern.model.rating.sides import Side
from glasskern.model.terms import Key
from glasskern.runtime.values import Floats
from glasskern.tables.frames import Name

# Far above the rounding of a line's slope, and far below any difference that matters.
_SAME_EFFECT = 1e-10


@dataclass(frozen=True)
class RatedTerm:
    """`effects` has a table for each predictor. Those and `weights` have an entry for each node."""

    name: Name
    sides: tuple[Side, ...]
    effects: Floats
    weights: Floats

    @classmethod
    def of(cls, model: Effects, key: Key) -> "RatedTerm":
        profile, name = model.profile(key), model.name(key)
        functions = [predictor.term(key).function for predictor in model.predictors]
        axes, weights = profile.axes, profile.weights
        if isinstance(functions[0], Grid):
            effects = [each.effects for each in functions if isinstance(each, Grid)]
        else:
            if curves := [each for each in functions if isinstance(each, Curve)]:
                axes = (_exact_axis(curves, axes[0], name),)
            if axes[0] is not profile.axes[0]:
                weights = node_weights(axes[0], profile.axes[0].points, weights)
            effects = [each(node_inputs(axes[0])) for each in functions]
        along = [np.moveaxis(weights, k, 0).reshape(a.size, -1).sum(1) for k, a in enumerate(axes)]
        sides = map(Side, model.term(key).features, model.columns(key), axes, along)
        return cls(name, tuple(sides), np.array(effects), weights)

    def at(self, values: list[Floats]) -> Floats:
        """Each predictor's effect at one row."""
        axes = [side.axis for side in self.sides]
        return np.array([function_on(axes, each)(*values)[0] for each in self.effects])

    def listed(self, table: Floats) -> Floats:
        """The entries of a table in the order of the rows, in which the last side runs fastest."""
        return table[np.ix_(*(side.nodes for side in self.sides))].ravel()


def _exact_axis(curves: list[Curve], profiled: Axis, name: Name) -> Axis:
    """The axis that the term is shown on, or else one with all of the curves' own knots."""
    knots = np.unique(np.concatenate([curve.knots for curve in curves]))
    reach = np.ptp(knots) or abs(knots[0]) or 1.0
    # One more knot at each end holds the slope with which a curve goes on.
    wider = np.r_[knots[0] - reach, knots, knots[-1] + reach]
    inner = [wider[:-1] + share * np.diff(wider) for share in (0.3, 0.6)]
    probes = np.concatenate([wider, *inner])
    for axis in (profiled, NumberAxis(wider, curves[0].special, straight=True)):
        inputs = node_inputs(axis)
        pairs = ((axis.function(curve(inputs))(probes), curve(probes)) for curve in curves)
        if all(np.allclose(*pair, _SAME_EFFECT, _SAME_EFFECT) for pair in pairs):
            return axis
    raise ValueError(
        f"The curve of {name!r} bends between its knots, so no table holds it exactly. Fit an "
        "AdditiveClassifier or an AdditiveRegressor, whose curves are straight between knots."
    )
