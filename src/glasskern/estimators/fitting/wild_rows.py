"""The warning for one row whose target is wild, as a mistyped one is.

A heavy tail has large errors too, but each has another not far below it. A wild row holds most of
the fit's loss, and stands alone.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from glasskern.additive.fit import AdditiveFit
from glasskern.additive.terms.passes.chunks import Chunk
from glasskern.families.base import Family
from glasskern.rows.batches import LocalBatches
from glasskern.rows.training import TrainingSet
from glasskern.runtime.values import Floats
from glasskern.runtime.warning import warn

# An error ten times the next. If the tail has a variance, that is in under 1% of tables.
_LOSS_OVER_NEXT = 100
# An error of three standard deviations of y. In a nearly exact fit, a harmless one may stand out.
_LOSS_OVER_CONSTANT = 9
# Among fewer rows that are not 0, as with rare counts, any of them may stand alone.
_LEAST_EVENTS = 30


class _Losses(NamedTuple):
    """Some rows' losses, summed. `worst` holds (loss, weight, position) for the largest two."""

    worst: list[tuple[float, float, int]]
    n_rows: int
    n_events: int
    weight: float
    total: float
    constant_total: float

    @classmethod
    def of(cls, losses: Floats, constant: Floats, weights: Floats, n_events: int) -> "_Losses":
        places = np.argsort(losses) if len(losses) < 2 else np.argpartition(losses, -2)[-2:]
        worst = [(float(losses[i]), float(weights[i]), int(i)) for i in places]
        sums = weights.sum(), weights @ losses, weights @ constant
        return cls(worst, len(losses), n_events, *map(float, sums))


def warn_of_wild_row(fit: AdditiveFit, training: TrainingSet) -> None:
    """Rows are judged by the family's own loss, so that a large count may have a large error."""
    expansion, units = fit.solutions[0].expansion, fit.units
    zero = -units.centre / units.scale
    of_chunk = partial(_chunk_losses, fit.family, expansion.likelihood.base, zero)
    likelihood = replace(expansion.likelihood, rows=expansion.likelihood.rows.in_order())
    position = _wild_position(likelihood.total(expansion.coefficients, of_chunk))
    if position is not None:
        _warn(
            position, training, "That one row holds most of the fit's loss, and blurs every effect."
        )


def without_wild_residual(means: Floats, training: TrainingSet) -> TrainingSet:
    """For a table in memory, by squared error. A wild target is cut to the others' range.

    A variance would else grow around that one row, and take the mean with it.
    """
    y, weights = training.whole.y, training.whole.weights
    scale = np.abs(y).max() or 1.0  # So that no square leaves the range of a float.
    losses, constant = (((y - m) / scale) ** 2 for m in (means, np.average(y, weights=weights)))
    position = _wild_position([_Losses.of(losses, constant, weights, int(np.count_nonzero(y)))])
    if position is None:
        return training
    _warn(position, training, "It was fitted as if at the nearest target of any other row.")
    others = np.delete(y, position)
    tamed = replace(training.whole, y=np.clip(y, others.min(), others.max()))
    return replace(training, batches=LocalBatches.of(tamed))


def _chunk_losses(
    family: Family, base: float, zero: float, chunk: Chunk, linear: Floats
) -> list[_Losses]:
    constant = np.full(len(chunk), base) if chunk.offset is None else base + chunk.offset
    precision = chunk.loss_weights / chunk.weights
    losses, constant = (precision * family(chunk.y, each).value for each in (linear, constant))
    return [_Losses.of(losses, constant, chunk.weights, int(np.count_nonzero(chunk.y != zero)))]


def _wild_position(parts: list[_Losses]) -> int | None:
    if sum(part.n_events for part in parts) < _LEAST_EVENTS:
        return None
    worst, start = [], 0
    for part in parts:
        worst += [(loss, weight, start + i) for loss, weight, i in part.worst]
        start += part.n_rows
    (next_loss, _, _), (loss, weight, position) = sorted(worst)[-2:]
    total = sum(part.total for part in parts)
    usual = sum(part.constant_total for part in parts) / sum(part.weight for part in parts)
    is_alone = loss > _LOSS_OVER_NEXT * next_loss and loss > _LOSS_OVER_CONSTANT * usual > 0
    return position if is_alone and weight * loss > total / 2 else None


def _warn(position: int, training: TrainingSet, consequence: str) -> None:
    warn(
        f"The target {training.target!r} {_where(training, position)}, far from what the other "
        f"rows predict. {consequence} Mend or drop it if it is mistyped."
    )


def _where(training: TrainingSet, position: int) -> str:
    if training.index is None:
        return f"is wild in the row at position {position:,} (from 0, among those with weight)"
    (label,) = training.index[position : position + 1].tolist()
    return f"is {training.whole.y[position]:.10g} in the row with index {label!r}"
