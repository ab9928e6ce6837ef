"""Every estimator behaves as scikit-learn expects."""

import pickle

import numpy as np
import pytest
from samples import mixed, numbers
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import glasskern as gk
from glasskern.estimators import registry
from glasskern.estimators.base import outputs_of

FIXED_KERNEL = {"features": "gaussian", "bandwidth": 5.0, "alpha": 0.01, "n_landmarks": None}
# Each as it comes, and set up so that a weight of 2 is the row twice.
ESTIMATORS = [
    (gk.AdditiveClassifier(), {"frequency_weights": True}),
    (gk.AdditiveRegressor(), {"frequency_weights": True}),
    (gk.AdditiveRegressor(family="poisson"), {"frequency_weights": True}),
    (gk.KernelLogisticClassifier(), {"alpha": 0.5}),
    (gk.KernelLogisticClassifier(kernel="tangent", width=300), {"alpha": 0.5}),
    (gk.SaturnnClassifier(width=300), {"max_distance": 2.0}),
    (gk.NonNegativeRegressor(), FIXED_KERNEL),
    (gk.HeteroscedasticRegressor(), FIXED_KERNEL),
    (gk.MultiQuantileRegressor(), FIXED_KERNEL),
    (gk.PSDDensity(), FIXED_KERNEL),
    (gk.PSDIntensity(), FIXED_KERNEL),
]
EQUIVALENCE = "check_sample_weight_equivalence_on_dense_data"
# The checks give no window to an intensity, and some have dependent columns or few rows.
pytestmark = pytest.mark.filterwarnings(
    "ignore:(bounds gives no window|The rows lie in a plane|Too few rows for an interval)"
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [each for each, _ in ESTIMATORS], ids=repr)
def test_check_estimator(estimator):
    relative = {EQUIVALENCE: "automatic choices take weights as relative"}
    estimator_checks.check_estimator(estimator, expected_failed_checks=relative)


@pytest.mark.parametrize(("estimator", "arguments"), ESTIMATORS, ids=repr)
def test_a_weight_of_two_can_be_the_row_twice(estimator, arguments):
    counting = type(estimator)(**estimator.get_params() | arguments)
    getattr(estimator_checks, EQUIVALENCE)(type(estimator).__name__, counting)


@pytest.mark.parametrize(
    ("estimator", "argument", "good", "bad"),
    [
        (gk.AdditiveClassifier(), "smoothing", 1.0, 1e9),
        (gk.AdditiveRegressor(), "smoothing", 1.0, 1e9),
        (gk.KernelLogisticClassifier(), "alpha", 0.01, 1e6),
    ],
)
def test_grid_search_over_a_pipeline(estimator, argument, good, bad):
    X, _, y, classes = numbers(200)
    name = f"{type(estimator).__name__.lower()}__{argument}"
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), {name: [bad, good]}, cv=2)
    search.fit(X, classes if is_classifier(estimator) else y)
    assert search.best_params_ == {name: good}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@pytest.mark.parametrize("name", registry.ESTIMATORS)
def test_a_fitted_model_survives_pickling(name):
    X, _, y, classes = numbers(120, 2)
    model = getattr(gk, name)()
    y = np.column_stack([np.abs(y), classes]) if name == "AdditiveSurvival" else np.abs(y)
    model.fit(X, classes if is_classifier(model) else y)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_equal(outputs_of(copy, X), outputs_of(model, X))
    assert copy.certificate_ == model.certificate_
    assert copy.get_params() == model.get_params()


def test_grid_search_takes_text_and_gaps():
    search = GridSearchCV(gk.AdditiveRegressor(), {"max_knots": [2, 16]}, cv=2).fit(*mixed())
    assert search.best_params_ == {"max_knots": 16}


@pytest.mark.parametrize("call", [lambda m: m.summary(), lambda m: m.curve(0), gk.plot])
def test_reading_needs_a_fit(call):
    with pytest.raises(NotFittedError):
        call(gk.AdditiveRegressor())


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(gk, name).__doc__ for name in gk.__all__)
    assert not hasattr(gk, "no_such_name")
