"""The kinds of term that a column may get by default."""

from glasskern.gam.terms.base import MainEffect, Shape
from glasskern.gam.terms.curve import Smooth
from glasskern.gam.terms.factor import Factor, MergedFactor
from glasskern.gam.terms.random_effect import RandomEffect
from glasskern.tables.schema import Column

KINDS: list[type[MainEffect]] = [RandomEffect, MergedFactor, Factor, Smooth]
"""The first that takes a column has it. Cycles and trends come from the estimators' arguments."""


def main_effect(place: int, column: Column, shape: Shape) -> MainEffect:
    return next(filter(None, (kind.for_column(place, column, shape) for kind in KINDS)))
