"""Many levels from a few. The solver's work grows with the cube of the levels that it is given.

So it is given some anchors, and each level between two of them takes a fixed share of their
spacing.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from glasskern.model.heads.forms import Forms
from glasskern.model.heads.quantiles import stacked
from glasskern.model.operations import ArrayOperations
from glasskern.runtime.values import Floats

_MOST_ANCHORS = 11
# A normal's own spacing weighs as much as this many rows, so that an empty spacing is divided too.
_PRIOR_ROWS = 2


def anchors_of(levels: Sequence[float]) -> list[float]:
    """The ends and the median, and then each time the level farthest from them in normal scores."""
    scores, chosen = ndtri(levels), {0, levels.index(0.5), len(levels) - 1}
    while len(chosen) < min(len(levels), _MOST_ANCHORS):
        chosen.add(int(np.abs(scores[:, None] - scores[list(chosen)]).min(axis=1).argmax()))
    return [levels[k] for k in sorted(chosen)]


def filled_in(
    levels: Sequence[float], forms: Forms, outputs: Floats, z: Floats, weights: Floats
) -> tuple[Forms, Floats]:
    """From the anchors' forms and outputs, the forms of all levels, and rows × levels of z."""
    ops, (*spacings, median) = ArrayOperations(len(z)), outputs.T
    at_anchors = np.column_stack(stacked(ops, [*spacings, median], anchors_of(levels).index(0.5)))
    divided = _divided_spacings(levels, at_anchors, z, weights)
    factors = tuple(np.sqrt(share) * forms.factors[k] for k, share in divided)
    values = stacked(
        ops, [*(share * spacings[k] for k, share in divided), median], levels.index(0.5)
    )
    return Forms(forms.basis, factors, forms.linear), np.column_stack(values)


def _divided_spacings(
    levels: Sequence[float], at_anchors: Floats, z: Floats, weights: Floats
) -> list[tuple[int, float]]:
    """For each spacing between levels, the anchors' spacing that it lies in, and its share of that.

    A level lies at that quantile of the rows' places in the spacing, (z − low)/(high − low).
    """
    found = []
    for k, (first, last) in enumerate(pairwise(map(levels.index, anchors_of(levels)))):
        if last == first + 1:
            found.append((k, 1.0))
            continue
        low, high, inner = at_anchors[:, k], at_anchors[:, k + 1], levels[first + 1 : last]
        places = (np.clip(z, low, high) - low) / np.where(high > low, high - low, 1)
        places[z > high] = 1
        seen = np.quantile(places, inner, weights=weights, method="inverted_cdf")
        normal = np.interp(ndtri(inner), ndtri([levels[first], levels[last]]), [0, 1])
        prior = _PRIOR_ROWS / (_PRIOR_ROWS + np.count_nonzero((places > 0) & (places < 1)))
        shares = np.diff(np.r_[0, (1 - prior) * seen + prior * normal, 1])
        found += [(k, max(float(share), 0.0)) for share in shares]
    return found
