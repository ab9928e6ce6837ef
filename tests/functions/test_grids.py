import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RegularGridInterpolator

from glasskern.functions.axes import LevelAxis, NumberAxis
from glasskern.functions.grids import Grid

KNOTS = np.array([-1.5, -0.2, 0.1, 2.0])
AXES = {
    "flat": NumberAxis(KNOTS),
    "straight": NumberAxis(KNOTS[1:], straight=True),
    "coded": NumberAxis(KNOTS[:3], np.array([-999.0, 0.0])),
    "one knot": NumberAxis(KNOTS[:1]),
    "levels": LevelAxis(3),
}


def values_for(axis, rng, n=300):
    """Half at the axis's own nodes, the missing one too; half between and beyond any knots."""
    at_nodes = rng.choice(axis.points, n)
    if isinstance(axis, LevelAxis):
        return at_nodes
    return np.where(rng.random(n) < 0.5, at_nodes, rng.normal(0, 2, n))


def by_scipy(grid, row):
    """Pick the node of each level, code or missing value, and interpolate along the rest."""
    nodes, knots, point = [], [], []
    for axis, x in zip(grid.axes, row, strict=True):
        if np.isnan(x):
            nodes.append(-1)
        elif isinstance(axis, LevelAxis):
            nodes.append(int(x))
        elif x in axis.special:
            nodes.append(len(axis.knots) + list(axis.special).index(x))
        elif len(axis.knots) == 1:
            nodes.append(0)
        else:
            nodes.append(slice(len(axis.knots)))
            knots.append(axis.knots)
            point.append(x if axis.straight else np.clip(x, *axis.knots[[0, -1]]))
    effects = grid.effects[tuple(nodes)]
    if not knots:
        return effects
    return RegularGridInterpolator(knots, effects, bounds_error=False, fill_value=None)(point)[0]


@pytest.mark.parametrize(
    "names",
    [
        ("flat", "coded"),
        ("levels", "straight"),
        ("flat", "straight", "coded"),
        ("straight", "levels", "flat"),
        ("levels", "coded", "straight"),
        ("coded", "one knot", "levels"),
        ("levels", "levels", "levels"),
    ],
    ids=", ".join,
)
def test_a_grid_equals_scipys_interpolation(names):
    rng, axes = np.random.default_rng(0), tuple(AXES[name] for name in names)
    grid = Grid(axes, rng.normal(size=[axis.size for axis in axes]))
    values = [values_for(axis, rng) for axis in axes]
    expected = [by_scipy(grid, row) for row in zip(*values, strict=True)]
    assert_allclose(grid(*values), expected, atol=1e-12)


def test_a_grid_is_checked():
    with pytest.raises(ValueError, match="two or three axes"):
        Grid((LevelAxis(1),) * 4, np.zeros((3, 3, 3, 3)))
    with pytest.raises(ValueError, match="each combination of nodes"):
        Grid((LevelAxis(1),) * 3, np.zeros((3, 3, 2)))
