"""Ordered classes in a fit: the cuts go in as the baseline, and come out in the head.

The model is that of proportional odds, unless effects differ between the cuts. Cumulative log-odds
could then cross, so the sequential model takes its place. Both have an exact likelihood, and
Akaike's criterion chooses between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self, cast

import numpy as np

from glasskern.estimators.fitting.task import Task
from glasskern.families.base import Family
from glasskern.families.ordinal import Cumulative, OrderedFamily, Sequential
from glasskern.functions.axes import LevelAxis
from glasskern.functions.grids import Grid, function_on
from glasskern.gam.fit import AdditiveFit, Settings, fit_additive
from glasskern.gam.terms.base import MainEffect
from glasskern.gam.terms.baseline import Baseline
from glasskern.model.features import CutFeature
from glasskern.model.heads.classes import OrdinalHead, SequentialHead
from glasskern.model.predictors import Predictor
from glasskern.model.record import PredictionRecord
from glasskern.model.terms import Term, TermProfile, TermUncertainty
from glasskern.rows.batches import Batch, Batches
from glasskern.rows.training import TrainingSet
from glasskern.rows.value_weights import ValueWeights
from glasskern.runtime import values
from glasskern.runtime.progress import Progress
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.cells import label
from glasskern.tables.targets import Label

# In log-likelihood. Akaike's criterion forgets that the terms were chosen on the same rows, and
# where the odds are proportional, chance all but never gains as much.
_CLEAR_GAIN = 8
# Shares that agree in so many decimals are equal, in any order of the rows.
_DECIMALS = 9


@dataclass(frozen=True)
class Cuts:
    """Those between the `seen` classes: the places of the ones that some rows have.

    `shares` are those classes', and `periods` numbers the cuts for the fit. The sequential model
    starts from the cut `middle`.
    """

    classes: tuple[Label, ...]
    seen: tuple[int, ...]
    shares: Floats
    periods: Ints
    middle: int

    @classmethod
    def of(cls, training: TrainingSet, earlier: SequentialHead | None) -> Self:
        """The middle cut is the one that comes nearest to halving the rows, or the `earlier` one.

        The numbers start at an end that the rows choose, and so one that turns with the order.
        """
        centres = np.zeros(len(training.schema.columns))
        for j, own in training.values.items():
            centres[j] = np.median(own.values) if len(own.values) else 0
        sums = training.batches.total(partial(_class_sums, len(training.classes), centres))
        seen = np.flatnonzero(sums[0])
        shares = sums[:, seen] / sums[0].sum()
        leans = np.round(shares - shares[:, ::-1], _DECIMALS)
        periods = np.arange(len(seen) - 1)[:: -1 if next(iter(leans[leans != 0]), 0) < 0 else 1]
        distances = np.round(np.abs(np.cumsum(shares[0]) - 0.5), _DECIMALS)
        middle = periods[distances[periods].argmin()]
        if earlier:  # Its terms mean what they do only from there.
            middle = np.searchsorted(seen[1:-1], earlier.seen[earlier.middle], "right")
        return cls(training.classes, tuple(seen.tolist()), shares[0], periods, int(middle))

    @property
    def feature(self) -> CutFeature:
        labels = [label(self.classes[k]) for k in self.seen]
        return CutFeature(tuple(map(" | ".join, pairwise(labels))), self.middle)

    def among_seen(self, batch: Batch) -> Batch:
        return replace(batch, y=np.searchsorted(self.seen, batch.y).astype(float))

    def family(self, task: Task, is_sequential: bool) -> OrderedFamily:
        """The sequential one if it is asked for, or if the task may have a term with the cut."""
        asked, last = task.settings.interactions, len(task.main_effects) - 1
        may_pair = bool(asked) if isinstance(asked, str | int) else any(last in p for p in asked)
        may_pair &= len(self.periods) > 1 and not cast(Baseline, task.main_effects[-1]).proportional
        if is_sequential or may_pair:
            return Sequential.of_classes(self.shares, self.periods, self.middle)
        return Cumulative.of_classes(self.shares, self.periods)

    def record(
        self, family: Family, fitted: Predictor, cut: int, fields: dict[str, Any]
    ) -> PredictionRecord:
        """With the feature `cut` as a category of its own, or else as thresholds in the head."""
        if isinstance(family, Sequential):
            terms = tuple(self._by_cut(t) if cut in t.features else t for t in fitted.terms)
            fields = fields | {"derived": (*fields["derived"], self.feature)}
            return PredictionRecord(
                **fields,
                predictors=(values.replace(fitted, terms=terms),),
                head=SequentialHead(self.classes, self.seen, self.middle),
            )
        places = self.periods.astype(float)
        thresholds = -(fitted.intercept + fitted.term((cut,)).function(places))
        head = OrdinalHead(self.classes, self.seen, thresholds, fitted.covariances_of(cut, places))
        rest = values.replace(fitted.without_feature(cut), intercept=0.0)
        return PredictionRecord(**fields, predictors=(rest,), head=head)

    def _by_cut(self, term: Term) -> Term:
        """With the cuts as the levels of its last axis, in place of the periods."""
        nodes, axes = np.r_[self.periods, -1, -1], (*term.axes[:-1], LevelAxis(len(self.periods)))
        profile, known = cast(TermProfile, term.profile), cast(TermUncertainty, term.uncertainty)
        factors = (*known.factors[:-1], *(each[:, nodes] for each in known.factors[-1:]))
        profile = values.replace(
            profile,
            axes=axes,
            weights=profile.weights[..., nodes],
            errors=cast(Floats, profile.errors)[..., nodes],
            uncertainty=values.replace(
                known, independent=known.independent[..., nodes], factors=factors
            ),
        )
        effects = term.function.effects if isinstance(term.function, Grid) else term.table()
        return Term(term.features, function_on(axes, effects[..., nodes]), profile)


def fit_ordered(
    batches: Batches[Batch],
    effects: Sequence[MainEffect],
    family: OrderedFamily,
    settings: Settings,
    progress: Progress,
    *,
    is_last_use: bool,
) -> AdditiveFit:
    """As `fit_additive`. A sequential model whose terms nobody named must beat the cumulative."""
    *columns, baseline = effects

    def fitted(own: OrderedFamily, is_last_use: bool) -> AdditiveFit:
        periods = ValueWeights(np.arange(float(len(own.periods))), own.shares)
        cuts = Baseline(
            baseline.column,
            values=periods,
            proportional=isinstance(own, Cumulative),
            joins_triples=True,
        )
        every = [*columns, cuts]
        return fit_additive(batches, every, own, settings, progress, is_last_use=is_last_use)

    if isinstance(family, Cumulative) or not isinstance(settings.interactions, str | int):
        return fitted(family, is_last_use)
    sequential = fitted(family, False)
    cumulative = fitted(Cumulative.of_classes(family.class_shares, family.periods), is_last_use)
    differs = any(len(columns) in places for places in sequential.interactions)
    is_better = _akaike(sequential) + _CLEAR_GAIN < _akaike(cumulative)
    return sequential if differs and is_better else cumulative


def _akaike(fit: AdditiveFit) -> float:
    """loss/φ + edf: about the loss at new targets, and half of the AIC."""
    best = fit.solutions[0]
    return best.expansion.loss / best.dispersion + fit.posterior.edf


def _class_sums(n_classes: int, centres: Floats, batch: Batch) -> Floats:
    """For each class, Σ w and Σ w·(the number of columns above their centres)."""
    counts = sum(batch.X[:, j] > centre for j, centre in enumerate(centres))
    places = batch.y.astype(np.intp)
    return np.array([np.bincount(places, batch.weights * each, n_classes) for each in (1, counts)])
