"""Scores of predicted risks by one time, under censoring. `follow_up` explains the masses.

Their influences hold the part that comes from estimating the censoring.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glasskern.metrics.concordance import NoComparablePairError, concordance, of_cause
from glasskern.metrics.estimates import POSITIVE, SHARE, UNBOUNDED, Estimate
from glasskern.metrics.follow_up import FollowUp, Status
from glasskern.metrics.metrics import area_under_roc
from glasskern.rows.batches import Batch
from glasskern.runtime.values import Floats, Ints
from glasskern.tables.lifetimes import ENTRY


@dataclass(frozen=True)
class Risks:
    """Each row's predicted risk, beside its status by that time. No weight is 0.

    With `folds`, only rows of one fold are ranked, since each fold's fit has a level of its own.
    """

    predicted: Floats
    status: Status
    folds: Ints | None = None

    def auc(self) -> Estimate | None:
        """The chance that a row with the event by then has a higher risk than one without it.

        That is the cumulative/dynamic AUC (Blanche and others, 2013). A row that ends by another
        cause is without it.
        """
        status = self.status
        known = status.mass > 0
        rows = Batch(self.predicted[known], status.outcome[known], status.mass[known])
        found = area_under_roc(rows, rows.X, self.known_folds)
        if not found:
            return None
        return replace(found, influences=self.through_censoring(found.influences), is_normal=False)

    def concordance(self) -> Estimate | None:
        """Harrell's C of these risks, over the whole follow-up."""
        rows, cause = self.status.follow_up, self.status.cause
        folds = np.zeros(len(rows.y), np.intp) if self.folds is None else self.folds
        values, influences = np.full((2, len(folds)), np.nan)
        for own in (folds == fold for fold in np.flatnonzero(np.bincount(folds))):
            is_same = cause is None and own.all()
            fold = rows if is_same else FollowUp(of_cause(rows.y[own], cause), rows.weights[own])
            with suppress(NoComparablePairError):
                values[own], slopes = concordance(fold, self.predicted[own])
                influences[own] = slopes * fold.weights.sum()
        if not (weights := rows.weights * ~np.isnan(values)).any():
            return None
        value = round(float(weights @ np.nan_to_num(values) / weights.sum()), 14)
        found = self._estimate(value, np.nan_to_num(influences) / weights.sum(), SHARE)
        step = rows.weights.sum() / (rows.changes @ rows.is_event) if value in (0, 1) else 0.0
        return replace(found, step=step)

    def brier(self) -> Estimate:
        """The mean of (outcome − risk)² (Graf and others, 1999)."""
        errors = self.status.outcome - self.predicted
        return self._estimate(*self.status.mean(errors**2), POSITIVE)

    def observed(self) -> Estimate:
        return self._estimate(*self.status.mean(self.status.outcome), SHARE)

    def observed_to_expected(self) -> Estimate | None:
        observed, expected = self.observed(), self._mean(self.predicted)
        if not expected.value > 0:
            return None
        ratio = observed.value / expected.value
        influences = (observed.influences - ratio * expected.influences) / expected.value
        return Estimate(ratio, influences, POSITIVE, step=self.step / expected.value)

    def net_benefits(self, thresholds: Floats) -> Iterator[Estimate]:
        """P·(F − t)/(1 − t), for the share P of rows whose risk reaches t, and their incidence F.

        That is the form of Vickers and others (2008). It is NaN if their follow-up ends too soon.
        """
        for t in thresholds:
            if not (is_high := self.predicted >= t).any():
                yield Estimate(0.0, np.zeros(len(is_high)), step=self.step)
                continue
            share = self._mean(is_high)
            groups = is_high - np.int8(1)  # The high risks are group 0, and the rest in none.
            risks, slopes = self.status.group_risks(groups, 1)
            gain = self._estimate((risks[0] - t) / (1 - t), slopes / (1 - t))
            influences = share.value * gain.influences + gain.value * share.influences
            yield Estimate(share.value * gain.value, influences, step=self.step)

    def through_censoring(self, influences: Floats) -> Floats:
        """A score's influences, from those that it has among the rows with mass, as weighted so."""
        on_masses, known = self.status.mass.copy(), self.status.mass > 0
        on_masses[known] *= influences
        return self.status.influence(on_masses) * self._per_share

    @property
    def known_folds(self) -> Ints | None:
        return None if self.folds is None else self.folds[self.status.mass > 0]

    @cached_property
    def step(self) -> float:
        """The influence of an event that was not seen: a known row stands for so many."""
        weights = self.status.follow_up.weights
        return float(weights.sum() / (weights @ (self.status.mass > 0)))

    @cached_property
    def shares(self) -> Floats:
        """Of the population. Late entry hides short lives, which the masses make up for."""
        return self.status.mass if self._is_truncated else 1 / self._per_share

    def _mean(self, values: Floats) -> Estimate:
        if self._is_truncated:
            return self._estimate(*self.status.mean(values))
        return Estimate.of_mean(values, self.shares)

    def _estimate(
        self, value: float, slopes: Floats, bounds: tuple[float, float] = UNBOUNDED
    ) -> Estimate:
        """From its slopes by the log of each weight."""
        return Estimate(value, slopes * self._per_share, bounds)

    @cached_property
    def _per_share(self) -> Floats:
        weights = self.status.follow_up.weights
        return np.asarray(weights.sum() / weights)

    @cached_property
    def _is_truncated(self) -> bool:
        return bool(np.ptp(self.status.follow_up.y[:, ENTRY]))
