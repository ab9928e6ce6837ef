"""A regression as it is asked for, and one fit of its mean, from which the next may start."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from glasskern.families.base import Family
from glasskern.gam.fit import AdditiveFit, Settings, fit_additive
from glasskern.gam.regression.left_out import LeftOutRows, MeanModel
from glasskern.gam.regression.sample import TrainingRows
from glasskern.gam.terms.base import MainEffect
from glasskern.model.certificate import Certificate
from glasskern.rows.batches import Batch
from glasskern.runtime.progress import Progress

# Far finer than any parameter that is estimated from a rough fit.
_ROUGH_TOL = 1e-5

Change = Callable[[Batch], Batch]


@dataclass(frozen=True)
class Stage:
    """The `fit`, which was to the rows after any `change`, and all that is known of the outcome.

    `others` are the certificates of further predictors.
    """

    fit: AdditiveFit
    model: MeanModel
    change: Change | None = None
    others: tuple[Certificate, ...] = ()

    def with_model(self, **changes: Any) -> "Stage":
        return replace(self, model=replace(self.model, **changes))


@dataclass(frozen=True)
class Problem:
    """A `dispersion` that was given is the outcome's. That of the `settings` is the loss's."""

    rows: TrainingRows
    effects: Sequence[MainEffect]
    settings: Settings
    dispersion: float | None
    progress: Progress

    @property
    def rough(self) -> "Problem":
        """With curves alone, and without their shapes. That is enough to estimate a parameter."""
        tol = max(self.settings.tol, _ROUGH_TOL)
        cheap = replace(self.settings, interactions=0, weak_pairs={}, inference=False, tol=tol)
        return replace(
            self, effects=[each.without_slope() for each in self.effects], settings=cheap
        )

    @property
    def with_own_knots(self) -> "Problem":
        """For rows that are changed so much that the columns' values must be counted anew."""
        return replace(self, effects=[replace(each, values=None) for each in self.effects])

    def with_loss_dispersion(self, dispersion: float | None) -> "Problem":
        return replace(self, settings=replace(self.settings, dispersion=dispersion))

    def fit(self, family: Family, change: Change | None = None, is_last: bool = False) -> Stage:
        """If it `is_last`, a cluster drops the rows as soon as they are placed."""
        batches, tallies = self.rows.batches, self.rows.tallies
        asked = self.effects, family, self.settings, self.progress
        fit = fit_additive(batches.map(change) if change else batches, *asked, is_last_use=is_last)
        outcome = fit.family.first_outcome(
            self.dispersion or fit.dispersion,
            are_whole=tallies.are_trials if family.is_share else not tallies.fractions,
            has_zeros=bool(tallies.zeros),
            trials=tallies.mean_exposure if family.is_share else 1.0,
        )
        # Uneven weights make the rows worth less, by the factor that they raise φ.
        worth = fit.units.weight * fit.own_dispersion / fit.solutions[0].dispersion
        return Stage(fit, MeanModel(fit.family, fit.predictors[0], outcome, worth), change)

    def left_out(self, stage: Stage) -> LeftOutRows:
        """Those of the sample."""
        return stage.model.left_out(self.rows.sample)
