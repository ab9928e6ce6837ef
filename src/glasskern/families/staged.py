"""Families whose target is reached in stages: stretches of time, or the cuts between classes.

Each stage has an intercept of its own, and together those are the *baseline*. A row's loss is a sum
over its *pieces*, each a plain row at one stage. Pieces are made anew in each pass and never kept.
"""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import numpy as np

from glasskern.families.base import Derivatives, Family
from glasskern.runtime.values import Floats, Ints


class Pieces(NamedTuple):
    """For each piece: the place of its row, its stage, and its target in the `piece_family`."""

    owners: Ints
    stages: Ints
    y: Floats


class Coupling(NamedTuple):
    """A convex loss per unit of weight in the baseline alone, with its derivatives there."""

    value: float
    gradient: Floats
    hessian: Floats


@dataclass(frozen=True, eq=False)
class StagedFamily(Family):
    """A fit starts from `baseline`. `shares` say how much each stage counts in an average."""

    baseline: Floats = field(kw_only=True)
    shares: Floats = field(kw_only=True)
    pieces_per_row: float = field(kw_only=True)
    piece_family: ClassVar[Family]

    def pieces(self, y: Floats) -> Pieces:
        raise NotImplementedError

    def coupling(self, baseline: Floats) -> Coupling | None:
        """What the loss holds besides its pieces."""
        return None

    def refinement_sums(self, y: Floats, linear: Floats, weights: Floats) -> Floats:
        """What `refined` needs of the rows. Their η leaves out all that depends on the stage."""
        return np.empty(0)

    def refined(self, sums: Floats) -> Self:
        """Itself; or one whose `baseline` is right for that η, in more detail than stages give."""
        return self

    def __call__(self, y: Floats, linear: Floats) -> Derivatives:
        """The sums over each row's pieces, with the baseline held where it starts."""
        owners, stages, own = self.pieces(y)
        of_pieces = self.piece_family(own, linear[owners] + self.baseline[stages])
        return Derivatives(*(np.bincount(owners, each, len(y)).astype(float) for each in of_pieces))

    def linear_at(self, mean: float) -> float:
        """The baseline that a fit starts from is already right for a model without terms."""
        return 0.0
