"""Each metric against scikit-learn or its formula, on whole rows and on rows cut into batches."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal, norm
from sklearn import metrics as reference
from sklearn.exceptions import UndefinedMetricWarning

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.metrics import constants, metrics
from glasskern.metrics.scored_rows import ScoredRows
from glasskern.rows.batches import LocalBatches
from glasskern.rows.given import given_rows

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((150, 2)), columns=["a", "b"])
numbers = np.exp(X["a"] + rng.normal(0, 0.3, 150)).to_numpy()
weights = rng.integers(4, size=150) / 3
KERNEL = {"features": "gaussian", "bandwidth": 1, "n_landmarks": 6, "alpha": 0.01}
FAMILIES = {"gaussian": 0, "poisson": 1, "tweedie": 1.5, "gamma": 2}
CASES = {
    "two": (gk.AdditiveClassifier(interactions=0), 1 * (numbers > 1.6)),
    "three": (gk.AdditiveClassifier(interactions=0), np.digitize(numbers, [1.3, 2])),
    **{name: (gk.AdditiveRegressor(family=name, interactions=0), numbers) for name in FAMILIES},
    "square": (gk.NonNegativeRegressor(**KERNEL), numbers),
    "quantiles": (gk.MultiQuantileRegressor(quantiles=(0.9, 0.2), **KERNEL), numbers),
    "variance": (gk.HeteroscedasticRegressor(**KERNEL), numbers),
    "density": (gk.PSDDensity(**KERNEL), None),
    "intensity": (gk.PSDIntensity(bounds={"a": (0, 1), "b": (0, 1)}, **KERNEL), None),
}


@cache
def fitted(name):
    model, y = CASES[name]
    return model.fit(X, y), y


@pytest.fixture(params=["whole", "split"])
def scored(request):
    """A record and its rows. Split, the first batch is one row, so its own target never varies."""

    def of(name):
        model, y = fitted(name)
        record = fitted_record(model)
        rows = given_rows(X, y, weights, "Scoring", needs_target=y is not None)
        if request.param == "split":
            cuts = (slice(1), slice(1, 40), slice(40, None))
            rows = replace(rows, batches=LocalBatches([rows.batches.whole.rows(c) for c in cuts]))
        return record, ScoredRows.of(record, rows)

    return of


def weighted(function, *arguments, **options):
    return pytest.approx(function(*arguments, sample_weight=weights, **options), rel=1e-10)


def mean(values):
    return pytest.approx(np.average(values, weights=weights), rel=1e-10)


@pytest.mark.parametrize("name", ["two", "three"])
def test_metrics_of_classes(scored, name):
    (model, y), (record, rows) = fitted(name), scored(name)
    chances, score = model.predict_proba(X), partial(rows.score, record)
    assert score(metrics.LogLoss()) == weighted(reference.log_loss, y, chances)
    assert score(metrics.Accuracy()) == weighted(reference.accuracy_score, y, model.predict(X))
    assert model.score(X, y, weights) == pytest.approx(score(metrics.Accuracy()))
    shares, constant = (
        np.bincount(y, weights) / weights.sum(),
        constants.constant_shares(record, rows),
    )
    assert rows.score(constant, metrics.LogLoss()) == pytest.approx(-shares @ np.log(shares))
    assert rows.score(constant, metrics.Accuracy()) == pytest.approx(shares.max())


def test_area_under_roc(scored):
    (model, y), (record, rows) = fitted("two"), scored("two")
    expected = weighted(reference.roc_auc_score, y, model.decision_function(X))
    assert rows.score(record, metrics.AreaUnderRoc()) == expected


@pytest.mark.parametrize("only", [0, 1, 2])
def test_the_constant_of_one_class_is_certain(only):
    record = fitted_record(fitted("three")[0])
    rows = ScoredRows.of(record, given_rows(X, np.full(150, only), None, "Scoring"))
    assert rows.score(constants.constant_shares(record, rows), metrics.LogLoss()) == 0


@pytest.mark.parametrize(("name", "power"), FAMILIES.items())
def test_deviance_and_its_share(scored, name, power):
    (model, y), (record, rows) = fitted(name), scored(name)
    means, deviance = model.predict(X), metrics.Deviance()
    expected = weighted(reference.mean_tweedie_deviance, y, means, power=power)
    assert rows.score(record, deviance) == expected
    share = metrics.ShareExplained(deviance, constants.constant_rate(record, rows))
    expected = weighted(reference.d2_tweedie_score, y, means, power=power)
    assert rows.score(record, share) == expected
    assert model.score(X, y, weights) == expected


def test_squared_error_and_its_share(scored):
    (model, y), (record, rows) = fitted("square"), scored("square")
    expected = weighted(reference.root_mean_squared_error, y, model.predict(X))
    assert rows.score(record, metrics.RootMeanSquaredError()) == expected
    share = metrics.ShareExplained(metrics.SquaredError(), constants.constant_mean(record, rows))
    expected = weighted(reference.r2_score, y, model.predict(X))
    assert rows.score(record, share) == expected
    assert model.score(X, y, weights) == expected
    assert rows.target_varies()


def test_pinball_loss_and_coverage(scored):
    (model, y), (record, rows) = fitted("quantiles"), scored("quantiles")
    (high, low), score = model.predict_quantiles(X).T, partial(rows.score, record)
    expected = weighted(reference.mean_pinball_loss, y, low, alpha=0.2)
    assert score(metrics.PinballLoss((0.2,))) == expected
    assert score(metrics.Coverage(0.9)) == mean(y <= high)
    inside = (low <= y) & (y <= high)
    assert score(metrics.Coverage(0.9, 0.2)) == mean(inside)
    shares = [
        reference.d2_pinball_score(y, quantile, alpha=level, sample_weight=weights)
        for quantile, level in ((high, 0.9), (low, 0.2))
    ]
    assert model.score(X, y, weights) == pytest.approx(np.mean(shares), rel=1e-10)


def test_gaussian_log_likelihood(scored):
    (model, y), (record, rows) = fitted("variance"), scored("variance")
    metric, expected = metrics.GaussianLogLikelihood(), norm(*model.predict(X, return_std=True))
    assert rows.score(record, metric) == mean(expected.logpdf(y))
    assert model.score(X, y, weights) == mean(expected.logpdf(y))
    best = norm(np.average(y, weights=weights), np.sqrt(np.cov(y, aweights=weights, ddof=0)))
    assert rows.score(constants.constant_gaussian(record, rows), metric) == mean(best.logpdf(y))


def test_log_density(scored):
    (model, _), (record, rows) = fitted("density"), scored("density")
    assert rows.score(record, metrics.LogDensity()) == mean(model.score_samples(X))
    assert model.score(X, None, weights) == mean(model.score_samples(X))
    best = multivariate_normal(np.average(X, 0, weights), np.cov(X.T, aweights=weights, ddof=0))
    assert constants.best_gaussian_log_density(record, rows) == mean(best.logpdf(X))


def test_poisson_log_likelihood(scored):
    (model, _), (record, rows) = fitted("intensity"), scored("intensity")
    rates = record.total * np.exp(record.density.log_density(X.to_numpy()))
    expected = pytest.approx((weights @ np.log(rates) - record.total) / weights.sum())
    assert rows.score(record, metrics.PoissonLogLikelihood(record.total)) == expected
    assert model.score(X, None, weights) == expected
    even = constants.even_rate_log_likelihood(record, rows)
    assert even == pytest.approx(np.log(weights.sum()) - 1)


@pytest.mark.parametrize("name", ["gaussian", "square", "quantiles"])
def test_a_constant_target_that_is_missed_scores_zero(name):
    assert fitted(name)[0].score(X, np.full(150, 2.0)) == 0


def test_a_constant_target_that_is_met_scores_one():
    model = fitted("gaussian")[0]
    assert model.score(X[:1], model.predict(X[:1])) == 1


@pytest.mark.parametrize("name", ["square", "quantiles"])
def test_one_row_has_no_share_explained(name):
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(fitted(name)[0].score(X[:1], [1.0]))


def test_accuracy_counts_an_unknown_label_as_wrong():
    model = fitted("two")[0]
    y = np.r_[np.full(30, 7), model.predict(X)[30:]]
    assert model.score(X, y) == model.score(X, 1.0 * y) == pytest.approx(0.8)


@pytest.mark.parametrize("label", ["1", 0.5])
def test_accuracy_refuses_labels_of_another_sort(label):
    with pytest.raises(ValueError, match=f"holds {label!r}, but the model's classes are 0 and 1"):
        fitted("two")[0].score(X, [label] * 150)


@pytest.mark.parametrize("name", ["two", "poisson"])
def test_score_warns_of_changed_rows_once(name):
    model, y = fitted(name)
    with pytest.warns(UserWarning, match="'b' has missing values in 100%") as caught:
        model.score(X.assign(b=np.nan), y)
    assert len(caught) == 1


def test_a_target_outside_the_family_is_refused():
    with pytest.raises(ValueError, match="negative in 150 of its rows"):
        fitted("poisson")[0].score(X, -numbers)
