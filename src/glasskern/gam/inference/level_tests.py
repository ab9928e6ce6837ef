"""Whether a category has any effect, where its levels are too many for a dense block.

It has none if the residuals of two independent *units* of one level are unrelated. A unit is a
row, or all the rows that a group has in that level. This score test assumes no variance for them.
"""

from functools import partial
from itertools import takewhile

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, fdtrc, ndtr

from glasskern.gam.design.matrix import Design, Grouping
from glasskern.gam.inference.clusters import count_units
from glasskern.gam.inference.group_errors import centre_slopes
from glasskern.gam.smoothing.dispersion import spare_share
from glasskern.gam.solver.group_scores import slope_entries
from glasskern.gam.solver.likelihood import ExpandedBatch, each_row
from glasskern.gam.solver.newton import Iterate
from glasskern.gam.terms.random_effect import RandomSlope
from glasskern.runtime.values import Floats, Ints

# Of the squared sums of squares. A smaller variance is rounding: no two units share a level.
_NO_PAIRS = 1e-10
# With more degrees of freedom, a χ² is normal.
_NORMAL = 1e8


def level_p_value(best: Iterate, k: int, edfs: Floats) -> float:
    """That of term k, from the residuals r + (1 − h)·W·c that rows would have without its effects.

    Of those effects c, the other terms would take up the share h: their degrees of freedom over
    the number of groups or rows. `edfs` has an entry for each coefficient.
    """
    expansion, likelihood = best.expansion, best.expansion.likelihood
    design = likelihood.design
    (margin,) = design.terms[k].margins
    effects = expansion.coefficients[design.coefficient_slices[k]]
    if margin.effect.is_absorbed:  # As they are read out: at the mean of each number.
        cells = design.tables(expansion.coefficients)
        centre_slopes(design, expansion.coefficients, cells)
        effects = cells[design.cell_slices[k]]
    groups = _units(design, k)
    grouped = (groups.place, groups.n_groups) if groups else None
    is_other = ~design.is_random
    is_other[design.coefficient_slices[k]] = False
    n_units = count_units(design, groups) if groups else likelihood.n_rows
    effects = effects * spare_share(n_units, edfs[is_other].sum())
    work = partial(_row_powers, margin.place, effects, grouped)
    powers = expansion.rows.total(work)
    if groups:
        powers += _cell_powers(best, groups, margin.place, effects)
    masses = expansion.cell_curvatures[design.cell_slices[k]]
    is_level = margin.covariate.weights > 0
    if margin.effect.is_absorbed:  # Pooled levels and missing values are no group.
        is_level[margin.covariate.n_own_levels :] = False
    if not masses[is_level].any():
        return 1.0
    # Large levels count alike, and small ones by their size.
    return agreement_tail(powers[:, is_level], 1 / (masses[is_level] + masses[is_level].mean()))


def _units(design: Design, k: int) -> Grouping | None:
    """The grouping whose groups are the units in a test of term k. One of groups needs a finer."""
    finer = list(takewhile(lambda each: k not in each.terms, design.groupings))
    return finer[-1] if finer else None


def slope_p_value(best: Iterate, term: RandomSlope, edf: float) -> float:
    """By the F test of the groups' scores along its first component, each over its own noise."""
    likelihood = best.expansion.likelihood
    scores, variances, excess = slope_entries(best, term, 0, is_robust=True)
    if (n := len(scores) - np.count_nonzero(term.shares[0])) < 1:
        return 1.0
    spare = spare_share(likelihood.n_rows, edf) * likelihood.n_rows
    return float(fdtrc(n, spare, np.sum(scores**2 / variances / excess) / n))


def agreement_tail(powers: Floats, weights: Floats) -> float:
    """The tail of T = Σ a·((Σ r)² − Σ r²), from each level's Σ r, Σ r², Σ r⁴, Σ r⁶ and weight a.

    Under random signs, T has mean 0, variance 2·Σ a²·Σ rᵢ²·rⱼ² and third cumulant
    8·Σ a³·Σ rᵢ²·rⱼ²·rₖ², over different units. It is referred to the scaled χ² that has those.
    """
    sums, squares, fourths, sixths = powers
    variance = 2 * weights**2 @ (squares**2 - fourths)
    if variance <= _NO_PAIRS * weights**2 @ squares**2:
        return 1.0
    standard = weights @ (sums**2 - squares) / np.sqrt(variance)
    skew = 8 * weights**3 @ (squares**3 - 3 * squares * fourths + 2 * sixths) / variance**1.5
    if skew <= np.sqrt(8 / _NORMAL):
        return float(ndtr(-standard))
    edf = 8 / skew**2
    return float(chdtrc(edf, max(edf + standard * np.sqrt(2 * edf), 0)))


def _powers(levels: Ints, residuals: Floats, counts: Floats | float, n_levels: int) -> Floats:
    squares = residuals * residuals
    each = residuals, squares, squares * squares, squares * squares * squares
    return np.array([np.bincount(levels, counts * own, n_levels) for own in each], float)


def _row_powers(
    place: int, effects: Floats, grouped: tuple[int, int] | None, batch: ExpandedBatch
) -> Floats:
    """Of the rows in no group. `grouped` is the place of the groups, and their number."""
    total = np.zeros((4, len(effects)))
    for chunk, own in each_row(batch):
        levels = chunk.positions[place].astype(np.intp)
        residuals = own.residual + own.curvature * effects[levels]
        if grouped:
            residuals *= chunk.positions[grouped[0]] >= grouped[1]
        total += _powers(levels, residuals * chunk.copies, 1 / chunk.copies, len(effects))
    return total


def _cell_powers(best: Iterate, groups: Grouping, place: int, effects: Floats) -> Floats:
    """Of each group's sum in each level, once the groups' effects have taken up what they can."""
    own, n_groups, n_levels = groups.coefficients[:, 0], groups.n_groups, len(effects)
    sums = best.expansion.rows.total(partial(_cell_sums, groups.place, len(own), place, n_levels))
    residuals, masses = sums[:n_groups, :n_levels], sums[:n_groups, n_levels:]
    variances = best.scales[own][:n_groups] ** 2
    taken = variances * (masses @ effects) / (variances * masses.sum(axis=1) + best.dispersion)
    cells = (residuals + masses * effects - masses * taken[:, None]).tocoo()
    return _powers(cells.col, cells.data, 1.0, n_levels)


def _cell_sums(
    group_place: int, n_groups: int, place: int, n_levels: int, batch: ExpandedBatch
) -> sparse.csr_array:
    """Groups × levels: the sums of r, and beside them those of W."""
    total = sparse.csr_array((n_groups, 2 * n_levels))
    for chunk, own in each_row(batch):
        groups, levels = chunk.positions[[group_place, place]].astype(np.intp)
        at = np.tile(groups, 2), np.r_[levels, n_levels + levels]
        total += sparse.csr_array((np.r_[own.residual, own.curvature], at), total.shape)
    return total
