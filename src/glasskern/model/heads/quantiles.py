"""Heads whose quantiles cross at no input: by spacings that are never negative, or by sorting."""

from collections.abc import Sequence

from msgspec import field

from glasskern.model.computation import Computation
from glasskern.model.heads.base import Head, Layout
from glasskern.model.heads.bounds import Bounds, PointMass
from glasskern.model.heads.conformal import ordered_outwards
from glasskern.model.heads.forms import Forms
from glasskern.model.heads.location import Location
from glasskern.model.operations import Operations, V
from glasskern.runtime.values import Floats


class _LastSteps(Head, frozen=True, kw_only=True):
    """`shifts` are a calibration's, one for each fitted level. The point masses serve `cdf`."""

    shifts: tuple[float, ...] = ()
    bounds: Bounds = Bounds()
    point_masses: tuple[PointMass, ...] = field(default=(), name="piles")


class LevelsHead(_LastSteps, frozen=True):
    """`levels` are those asked for, in the user's order. The median is always fitted too.

    `coverage` is the share of the training rows below each fitted level, each row as if left out
    of the centre and the spread.
    """

    levels: tuple[float, ...]
    coverage: Floats

    explained = ()

    def _check(self) -> None:
        self._require(self.levels and all(0 < at < 1 for at in self.levels), "levels lie in (0, 1)")
        self._require(self.coverage.shape == (len(self.fitted_levels),), "sizes must agree")
        self._require(len(self.shifts) in (0, len(self.fitted_levels)), "each level needs a shift")

    def suits(self, layout: Layout) -> bool:
        return all(mass.predictor in layout.predictors for mass in self.point_masses)

    @property
    def fitted_levels(self) -> list[float]:
        return with_median(self.levels)

    def quantiles(self, rows: Computation[V]) -> dict[float, V]:
        """By fitted level, in rising order."""
        levels, found = self.fitted_levels, self.uncalibrated(rows)
        if self.shifts:
            unit = self.shift_unit(rows)
            found = [each + unit * shift for each, shift in zip(found, self.shifts, strict=True)]
            found = ordered_outwards(rows.ops, found, levels.index(0.5))
        return {at: self.bounds.held(rows.ops, q) for at, q in zip(levels, found, strict=True)}

    def uncalibrated(self, rows: Computation[V]) -> list[V]:
        """The rising quantiles that a calibration starts from, before their bounds."""
        raise NotImplementedError

    def shift_unit(self, rows: Computation[V]) -> V:
        """What a shift is measured in. Only a unit that is the same in every row keeps shapes."""
        return rows.ops.total(1.0, [])

    def outputs(self, rows: Computation[V]) -> dict[str, V]:
        found = self.quantiles(rows)
        return {"prediction": found[0.5], **{f"q{level}": found[level] for level in self.levels}}


class QuantileHead(LevelsHead, frozen=True, tag="quantiles"):
    """For (y − centre)/spread, the linear form is the median, and the PSD forms the spacings."""

    forms: Forms
    location: Location = Location()

    def _check(self) -> None:
        super()._check()
        fits = len(self.forms.factors) + 1 == len(self.fitted_levels)
        self._require(fits and self.forms.linear is not None, "each level needs a form")

    @property
    def predictors(self) -> tuple[str, ...]:
        return self.location.predictors_with(self.forms.basis.predictors)

    def suits(self, layout: Layout) -> bool:
        return super().suits(layout) and self.forms.suits(layout)

    def shift_unit(self, rows: Computation[V]) -> V:
        return self.location.centre_and_spread(rows)[1]

    def uncalibrated(self, rows: Computation[V]) -> list[V]:
        standardised = stacked(rows.ops, self.forms.values(rows), self.fitted_levels.index(0.5))
        return self.location.quantiles(rows, self.fitted_levels, standardised)


class SortedQuantileHead(LevelsHead, frozen=True, tag="sorted quantiles"):
    """Each fitted level has a predictor, and the quantiles are their values, sorted.

    The k-th smallest of increasing functions is increasing, so the predictors' shapes hold. That is
    the rearrangement of Chernozhukov, Fernández-Val and Galichon (2010).
    """

    location: Location = Location()

    @property
    def predictors(self) -> tuple[str, ...]:
        return (*self.level_predictors, *self.location.predictors)

    @property
    def level_predictors(self) -> tuple[str, ...]:
        return tuple(f"level {k}" for k in range(len(self.fitted_levels)))

    def uncalibrated(self, rows: Computation[V]) -> list[V]:
        linear = [rows.predictor(name) for name in self.level_predictors]
        if self.location.unit:  # At the typical noise, since the row's own would break the shapes.
            shifts = self.location.shifts(rows, self.fitted_levels, rows.ops.total(1.0, []))
            linear = [each + shift for each, shift in zip(linear, shifts, strict=True)]
        return rows.ops.sort([self.location.unlinked(rows, each) for each in linear])


def with_median(levels: Sequence[float]) -> list[float]:
    return sorted({0.5, *levels})


def stacked(ops: Operations[V], forms: Sequence[V], middle: int) -> list[V]:
    """Levels from their spacings and, last, the median. Rounding is monotone, so none cross."""
    *spacings, median = forms
    below = ops.running_totals(spacings[:middle][::-1])
    above = ops.running_totals(spacings[middle:])
    return [
        *(median - each for each in reversed(below)),
        median,
        *(median + each for each in above),
    ]
