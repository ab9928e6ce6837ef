"""Where a shape and the rows disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glasskern.gam.solver.newton import Iterate
from glasskern.runtime.values import Floats

# In log-likelihood: four standard errors on one condition.
CLEAR_COST = 8.0
# Of a curve's variance. With many rows, even a harmless wiggle costs much.
_MUCH_OF_THE_CURVE = 0.25


@dataclass(frozen=True)
class Conflict:
    """What a column's shape costs in the objective, and the share of its curve that it changes.

    `variance` is that of the curve without the shape, in the solver's units.
    """

    cost: float
    share: float
    variance: float

    @property
    def is_clear(self) -> bool:
        return self.cost > CLEAR_COST and self.share > _MUCH_OF_THE_CURVE


def conflicts_of(free: Iterate, shaped: Iterate, forces: dict[int, Floats]) -> dict[int, Conflict]:
    """By column of the table, from the fits without and with the shapes.

    `forces` holds Cᵀλ by the place of its column. For a quadratic loss the shapes cost
    ½·λᵀC·(shaped − free), which splits by column.
    """
    design, found = free.design, {}
    before, after = (each.expansion.coefficients for each in (free, shaped))
    for place, force in forces.items():
        term, block = design.terms[1 + place], design.coefficient_slices[1 + place]
        covariate = term.margins[0].covariate
        curves = np.column_stack([term.table(each[block]) for each in (after - before, before)])
        changed, whole = covariate.gram(curves).diagonal()
        cost = float(force @ (shaped.z - free.z) / 2)
        share = float(changed / whole) if whole else 0.0
        found[covariate.effect.column] = Conflict(
            cost, share, float(whole / covariate.weights.sum())
        )
    return found


def judged_together(
    fits: Sequence[dict[int, Conflict]], scales: Sequence[float]
) -> list[dict[int, Conflict]]:
    """For several fits to one table, each with the unit of its effects.

    The worst of many costs more by chance. And a curve that is all but flat is easily changed
    whole, so it counts as at least as large as the column's curves are on average.
    """
    judged: list[dict[int, Conflict]] = [{} for _ in fits]
    for j in fits[0]:
        sizes = np.array([fit[j].variance for fit in fits]) * np.square(scales)
        factors = sizes / np.maximum(sizes, sizes.mean() or 1)
        for fit, factor, found in zip(fits, factors, judged, strict=True):
            cost = fit[j].cost - float(np.log(len(fits)))
            found[j] = replace(fit[j], cost=cost, share=float(factor * fit[j].share))
    return judged
