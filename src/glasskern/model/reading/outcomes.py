"""The predictive distribution of a regression: its outcome's law, over the fit's own uncertainty.

The linear predictor is normal, and is centred so that the outcome's mean is the prediction. A small
part of its variance only widens the law. The rest is integrated by the trapezoid rule, with nodes
so close that the widened laws run together. Most rows have no rest, and so one law in closed form.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from glasskern.functions.laws.continuous import WarpedNormal
from glasskern.functions.laws.mixture import Mixture
from glasskern.model.computation import Computation
from glasskern.model.heads.base import LINEAR, ZERO, pooled_log_odds
from glasskern.model.heads.mean import HurdleHead, MeanHead
from glasskern.model.heads.outcome import Outcome
from glasskern.model.operations import ArrayOperations
from glasskern.model.reading.predictor_draws import (
    Variances,
    add_path_draws,
    predictor_draws,
    predictor_variances,
)
from glasskern.model.reading.regression import mean_head
from glasskern.model.record import PredictionRecord, Record
from glasskern.runtime.threads import row_blocks
from glasskern.runtime.values import Floats, Ints

# A law widens by a deviation of η up to this, or this share of its own or of all that η has. No
# probability is then off by 0.01.
_SMALL, _SHARE, _LARGEST_WIDENING = 0.1, 0.25, 0.5
# In deviations: the space between nodes, at which their ripple is under 1e-4, and their reach.
_SPACING, _REACH = 1.2, 4.2
# Of η under the log link. With more, a row far outside the data would be all of a simulated total,
# and an interval that keeps the mean would lie below it.
_LARGEST_LOG_DEVIATION = 3.0
# Of log-odds, whose outcome is then all or nothing.
_LARGEST_DEVIATIONS = {"identity": np.inf, "log": _LARGEST_LOG_DEVIATION, "logit": 30.0}
# e to minus this power is still a float, with room for a law's other factors.
_LARGEST_LOG = 660
_THREE_POINTS = np.sqrt(3) * np.array([[-1], [0], [1]]), np.array([1, 4, 1]) / 6
# Rows × draws at a time, which bounds the memory.
_DRAWN_CELLS = 2**20


def has_outcomes(record: Record) -> bool:
    model = record.as_prediction()
    return bool(model and isinstance(model.head, MeanHead) and model.head.outcome)


def at_rows(
    record: PredictionRecord,
    X: Floats,
    wanted: Callable[[Mixture, Floats], Sequence[Floats]],
    y: Floats | None = None,
    n_jobs: int | None = None,
) -> Floats:
    """Rows × what is `wanted` of the distribution and y. An edited fit counts as exact."""

    def of_block(rows: Computation[Floats]) -> Sequence[Floats]:
        mixture = _Rows.of(record, rows).mixture()
        with np.errstate(over="ignore"):  # A y may be infinitely far out.
            return wanted(mixture, outcomes[rows.places])

    outcomes = np.zeros(len(X)) if y is None else y
    return record.compute_matrix(of_block, X, n_jobs)


def quantiles(
    record: PredictionRecord, X: Floats, levels: Sequence[float], n_jobs: int | None = None
) -> Floats:
    """Rows × levels. Not even rounding puts a higher level's below a lower one's."""
    rising, places = np.unique(levels, return_inverse=True)
    found = at_rows(record, X, lambda law, _: list(map(law.quantile, rising)), None, n_jobs)
    return np.maximum.accumulate(found, axis=1)[:, places]


def draws(
    record: PredictionRecord,
    X: Floats,
    labels: Mapping[int, Ints],
    n_draws: int,
    seed: int,
    noise: np.random.Generator,
) -> Floats:
    """Rows × draws. The `seed` settles the coefficients, and `labels` tell new levels apart."""
    found = np.zeros((len(X), n_draws))
    # For all the rows at once, since a path is simulated from its start.
    for term in (each for each in record.predictor(LINEAR).terms if each.paths):
        of_series = labels[term.features[1]] if term.features[1:] else None
        add_path_draws(term, record.feature_values(term.features, X), of_series, seed, found)
    tilts = _Tilts(np.random.default_rng([seed, 0, 1]).standard_normal(n_draws), record.n_rows)

    def of_block(rows: Computation[Floats]) -> dict[int, Floats]:
        own = {j: each[some][rows.places] for j, each in labels.items()}

        def errors(name: str) -> Floats:
            own_seed = 2 * seed + (name == ZERO)
            drawn = predictor_draws(record.predictor(name), rows.feature, own, n_draws, own_seed)
            return drawn + found[some][rows.places] if name == LINEAR else drawn

        return {0: _Rows.of(record, rows).draws(rows, errors, tilts, noise)}

    for some in row_blocks(len(X), max(_DRAWN_CELLS // n_draws, 1)):
        found[some] = record.compute(of_block, X[some], n_jobs=1)[0]
    return found


class _Tilts(NamedTuple):
    """A table of residuals has an error too, such as that of its share of outliers.

    So all the rows of a draw share a part of their normal scores, by which the mean of the
    residuals varies as that of the `n_rows` training rows does.
    """

    normals: Floats
    n_rows: int

    def applied(self, law: WarpedNormal, scores: Floats) -> Floats:
        share = min(law.inefficiency / self.n_rows, 1)
        return law.at_scores(np.sqrt(1 - share) * scores + np.sqrt(share) * self.normals)


@dataclass(frozen=True)
class _Rows:
    """η is normal about its `centres`. The law's `exposures` multiply the mean, and are never 0.

    `errors` are the share `kept` of the posterior's.
    """

    head: MeanHead
    centres: Floats
    errors: Floats
    kept: Floats
    dispersions: Floats
    exposures: Floats
    zero_chances: Floats

    @classmethod
    def of(cls, record: PredictionRecord, rows: Computation[Floats]) -> "_Rows":
        head = mean_head(record)
        linear = rows.predictor(LINEAR)
        exposures = np.ones(len(linear)) if head.exposure is None else rows.feature(head.exposure)
        _check_trials(record, exposures)
        zero_chances, exposures = 1.0 * (exposures == 0), np.where(exposures > 0, exposures, 1)
        if isinstance(head, HurdleHead):
            linear, exposures = head.at_exposure(rows, LINEAR), np.ones(len(linear))
            zero_chances = 1 - head.chance_at(rows, head.at_exposure(rows, ZERO))
        variances = _variances(rows, LINEAR)
        errors = np.sqrt(variances.within + variances.beyond)
        kept = np.minimum(_LARGEST_DEVIATIONS[head.link] / np.maximum(errors, 1e-300), 1)
        centres = _centres(head.link, linear, kept**2 * variances.within)
        return cls(
            head, centres, kept * errors, kept, head.dispersions(rows), exposures, zero_chances
        )

    def mixture(self) -> Mixture:
        inner = self._widening()
        outer = np.sqrt(np.maximum(self.errors**2 - inner**2, 0))
        steps = _SPACING * inner / np.maximum(np.maximum(outer, inner), 1e-300)
        halves = np.where(outer > 0, np.ceil(_REACH / np.maximum(steps, 1e-9)), 0).astype(int)
        counts = 2 * halves + 1
        owners = np.repeat(np.arange(len(counts)), counts)
        z = (np.arange(len(owners)) - (np.cumsum(counts) - halves - 1)[owners]) * steps[owners]
        weights = np.exp(-(z**2) / 2)
        weights /= np.bincount(owners, weights)[owners]

        points, shares = _THREE_POINTS
        linear = self.centres[owners] + z * outer[owners] + points * inner[owners]
        means, deviations = self._moments(linear, owners)
        mean, roots = shares @ means, np.sqrt(shares)[:, None]
        deviation = np.hypot.reduce(roots * np.hypot(deviations, means - mean))
        if self.head.link == "identity":  # Exact, where the points would lose digits.
            mean = means[1]
            deviation = np.hypot(deviations[1], self.errors * self.exposures)
        laws = self._outcome.law_at(mean, deviation, self.exposures[owners])
        most = self.exposures if self.head.link == "logit" else np.full(len(counts), np.inf)
        return Mixture(laws, mean, deviation, weights, counts, self.zero_chances, most)

    def draws(
        self,
        rows: Computation[Floats],
        errors: Callable[[str], Floats],
        tilts: _Tilts,
        noise: np.random.Generator,
    ) -> Floats:
        """`errors` gives the draws of a predictor's error, as rows × draws."""
        shifts, owners = self.kept[:, None] * errors(LINEAR), np.arange(len(self.centres))[:, None]
        means, deviations = self._moments(self.centres[owners] + shifts, owners)
        exposures = np.broadcast_to(self.exposures[owners], shifts.shape)
        if self.head.link == "identity":  # The law is that of the noise and the error together.
            whole = np.hypot(deviations, (self.errors * self.exposures)[owners]) + 1e-300
            scores = (shifts * exposures + deviations * noise.standard_normal(shifts.shape)) / whole
            law = self._outcome.law_at((self.centres * self.exposures)[owners], whole, exposures)
            found = tilts.applied(cast(WarpedNormal, law), scores)
        else:
            found = self._outcome.law_at(means, deviations, exposures).draw(noise)
        chances = 1 - self.zero_chances[:, None]
        if isinstance(head := self.head, HurdleHead):
            zero = _centres("logit", head.at_exposure(rows, ZERO), _variances(rows, ZERO).within)
            chances = head.chance_at(rows, zero + errors(ZERO).T).T
        return np.where(noise.random(found.shape) < chances, found, 0)

    def _widening(self) -> Floats:
        """The part of η's deviation that widens the law."""
        if self.head.link == "identity":
            return self.errors
        nearby = self.centres + np.array([[0], [_SMALL]])
        means, deviations = self._moments(nearby, np.arange(len(self.centres)))
        with np.errstate(divide="ignore", over="ignore"):
            own = _SMALL * deviations[0] / (means[1] - means[0])  # The law's, in units of η.
        allowed = np.maximum(np.clip(_SHARE * own, _SMALL, _LARGEST_WIDENING), _SHARE * self.errors)
        return np.minimum(self.errors, allowed)

    def _moments(self, linear: Floats, owners: Ints) -> tuple[Floats, Floats]:
        """The law's mean and deviation at some values of η, each of one of the rows."""
        if self.head.link != "identity":
            largest = _LARGEST_LOG / (1 + 2 * self._outcome.is_whole)  # A count is squared.
            linear = np.clip(linear, -largest, largest)
        exposures = self.exposures[owners]
        means = self.head.rate_at(ArrayOperations(1), linear) * exposures
        return means, self._outcome.deviations(means, self.dispersions[owners], exposures)

    @property
    def _outcome(self) -> Outcome:
        assert self.head.outcome
        return self.head.outcome


def _variances(rows: Computation[Floats], name: str) -> Variances:
    predictor = rows.fitted(name)
    if predictor.covariance_root is None:
        return Variances(*np.zeros((2, len(rows.feature(0)))))
    return predictor_variances(predictor, rows.feature)


def _centres(link: str, linear: Floats, variances: Floats) -> Floats:
    """The c at which the mean of link⁻¹(c + error) is link⁻¹(η), for errors of these variances."""
    variances = np.minimum(variances, _LARGEST_LOG_DEVIATION**2)
    if link != "logit":
        return linear - variances / 2 if link == "log" else linear
    points, weights = hermegauss(12)
    centres, errors = linear, np.sqrt(variances)[:, None] * points
    for _ in range(6):  # Each step takes over half of what is left, and mostly nearly all.
        centres = centres + linear - pooled_log_odds(centres[:, None] + errors, weights)
    return centres


def _check_trials(record: PredictionRecord, trials: Floats) -> None:
    head = mean_head(record)
    if head.outcome and head.outcome.law == "successes" and (trials != np.rint(trials)).any():
        raise ValueError(
            f"The exposure column {record.schema.names[cast(int, head.exposure)]!r} counts trials, "
            f"but holds {trials[trials != np.rint(trials)][0]:g}, which is no whole number."
        )
