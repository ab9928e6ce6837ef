"""The basis of a term of one column: a curve, or an effect for each level."""

import numpy as np

from glasskern.functions.axes import NumberAxis
from glasskern.gam.terms import kernels
from glasskern.gam.terms.bases import Side, TermBasis
from glasskern.gam.terms.columns import PlacedColumn
from glasskern.runtime.values import Floats

# With more, each level is a function of its own, which needs no matrix.
_FEW_LEVELS = 32
# The functions are those of this mix: the line first, and then ever quicker waves.
_MIX = {"smooth": 1, "rough": 0.05, "white": 1e-4}
# More than all the waves together, so that the line is a function of its own.
_LINE_FIRST = 10


def curve_basis(place: int, column: PlacedColumn) -> TermBasis:
    """Effects are 0 on a node that no row reached.

    Each kernel is kept as its variance along each function. A special code and a gap each have a
    function and a part of their own. So has the line in x of a convex or concave column, since the
    linear kernel is a line in the knots' places.
    """
    nodes = np.arange(column.axis.size)
    is_used, is_ordinary = column.is_reached.copy(), nodes < column.n_ordinary
    if column.input.is_group:  # Groups past the limit share the node of new ones: it is not fitted.
        is_used[column.n_own_levels] = False
    is_many = column.places is None and np.count_nonzero(is_used) > _FEW_LEVELS
    if (is_many and not column.input.is_shaped) or column.input.is_group:
        parts = 1.0 * np.array([is_used & is_ordinary, is_used & ~is_ordinary])
        kind = "group" if column.input.is_group else "category"
        kept = parts.any(axis=1)
        kinds = tuple(np.array([kind, "missing"])[kept].tolist())
        return TermBasis((Side(place, column, nodes, None),), kinds, parts[kept])

    ordinary, apart = nodes[is_used & is_ordinary], nodes[is_used & ~is_ordinary]
    ordinary = np.setdiff1d(ordinary, column.tied).astype(int)
    functions, variances = _ordinary_functions(column, ordinary)
    if column.input.is_stage:
        parts = np.ones((1, functions.shape[1]))
        return TermBasis((Side(place, column, nodes, functions),), ("baseline",), parts)
    # Two nodes have one contrast between them, which needs one function.
    contrasted = apart if len(ordinary) else apart[1:]
    singles = [("missing", 1.0 * (nodes == node), is_used) for node in contrasted]
    if column.input.bend and len(ordinary) > 2:
        assert isinstance(column.axis, NumberAxis)
        line = (column.axis.knots - column.axis.knots[0]) / np.ptp(column.axis.knots)
        singles.append(("line", np.pad(line, (0, len(nodes) - len(line))), is_ordinary))
    count = functions.shape[1]
    parts = np.zeros((len(variances) + len(singles), count + len(singles)))
    parts[: len(variances), :count] = np.reshape(list(variances.values()), (len(variances), count))
    parts[len(variances) :, count:] = np.eye(len(singles))
    functions = np.column_stack([functions, *(_unit(column, *each[1:]) for each in singles)])
    kinds = (*variances, *(each[0] for each in singles))
    return TermBasis((Side(place, column, nodes, functions),), kinds, parts)


def _ordinary_functions(column: PlacedColumn, used: np.ndarray) -> tuple[Floats, dict[str, Floats]]:
    """Those on the `used` knots or levels, and each kernel's variance along each of them."""
    hats = column.hats(np.arange(column.axis.size), used)
    if len(used) < 2:
        return hats[:, :0], {}
    gram = column.gram(hats) / column.weights.sum()
    places = None if column.places is None else column.places[used]
    found = kernels.ordinary_kernels(gram, places, bool(column.tied))
    if "category" in found:
        mix = kernels.tilted(found["category"], gram.sum(axis=0))
    elif column.tied:
        mix = kernels.tilted(_waves(found), gram.sum(axis=0))
    else:
        assert places is not None
        flat = kernels.without_line(gram, places)
        mix = _LINE_FIRST * found["linear"] + flat @ _waves(found) @ flat.T
    functions = kernels.eigenfunctions(mix, gram)[1]
    duals = gram @ functions
    variances = {kind: np.sum(duals * (kernel @ duals), axis=0) for kind, kernel in found.items()}
    return hats @ functions, {kind: np.maximum(each, 0) for kind, each in variances.items()}


def _waves(found: dict[str, Floats]) -> Floats:
    waves: Floats = np.sum([share * found[kind] for kind, share in _MIX.items()], axis=0)
    return waves


def _unit(column: PlacedColumn, values: Floats, where: np.ndarray) -> Floats:
    """Centred over the rows on some nodes, and of variance 1 over all rows."""
    values = where * (values - np.average(values, weights=column.weights * where))
    return values / np.sqrt(column.gram(values[:, None]).item() / column.weights.sum())
