"""Input that no model can take gets an error that names the column and the cause."""

import numpy as np
import pandas as pd
import pytest
from samples import mixed, numbers

import glasskern as gk

CLASSIFIERS = [gk.AdditiveClassifier, gk.KernelLogisticClassifier, gk.SaturnnClassifier]
NUMBERS_ONLY = [gk.KernelLogisticClassifier, gk.SaturnnClassifier]
ALL = [
    *CLASSIFIERS,
    gk.AdditiveRegressor,
    gk.NonNegativeRegressor,
    gk.MultiQuantileRegressor,
    gk.HeteroscedasticRegressor,
]


@pytest.fixture
def table():
    X, _, _, classes = numbers(60)
    return pd.DataFrame(X, columns=["a", "b", "c"]), pd.Series(classes, name="sick", dtype=float)


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_infinity_in_x(estimator, infinity, table):
    X, y = table
    bad = X.assign(b=X["b"].mask(X.index == 3, infinity))
    with pytest.raises(ValueError, match=r"infinite.*'b'"):
        estimator().fit(bad, y)
    with pytest.raises(ValueError, match=r"infinite.*'b'"):
        estimator().fit(X, y).predict(bad)


@pytest.mark.parametrize("estimator", ALL)
def test_bad_targets_and_weights(estimator, table):
    X, y = table
    weights = pd.Series(np.ones(60), name="w")
    for arguments, message in [
        ((X, y.mask(y.index == 7)), r"'sick' has a missing value.*1 row, first at position 7"),
        ((X, y.mask(y.index == 7, np.inf)), r"'sick' contains infinity"),
        ((X, y[:-1]), "60 rows, but the target has 59"),
        ((X, y, weights.mask(y.index > 57, -1)), "'w' is negative in 2 rows"),
        ((X, y, weights.mask(y.index == 0)), "'w' is missing"),
        ((X[:0], y[:0]), "no rows"),
        ((X[["a", "b", "a"]], y), "'a' more than once"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator().fit(*arguments)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_targets_that_are_not_classes(estimator, table):
    X, y = table
    with pytest.raises(ValueError, match="'sick' has only one class"):
        estimator().fit(X, y, sample_weight=y)
    with pytest.raises(ValueError, match="'a' is continuous"):
        estimator().fit(X, X["a"])


def test_text_as_a_numeric_target(table):
    X, y = table
    with pytest.raises(ValueError, match="'sick' should hold numbers, but holds 'no'"):
        gk.AdditiveRegressor().fit(X, y.map({0: "no", 1: "yes"}))


@pytest.mark.parametrize("estimator", NUMBERS_ONLY)
def test_a_model_of_numbers_names_one_that_takes_more(estimator):
    X, y = mixed()
    with pytest.raises(ValueError, match=r"'town' holds text.*AdditiveClassifier"):
        estimator().fit(X, y > 1)
    with pytest.raises(ValueError, match=r"missing values.*'age'.*AdditiveClassifier"):
        estimator().fit(X.drop(columns="town"), y > 1)
    with pytest.raises(ValueError, match="has 3 classes"):
        estimator().fit(X[["income"]], np.arange(400) % 3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (gk.AdditiveRegressor(smoothing=0), "smoothing must be a positive number"),
        (gk.AdditiveRegressor(max_knots=1), "max_knots"),
        (gk.AdditiveRegressor(n_jobs=0), "n_jobs"),
        (gk.AdditiveRegressor(tol="tight"), "tol"),
        (gk.AdditiveRegressor(categorical=["z"]), "categorical names column 'z'"),
        (gk.AdditiveRegressor(special={"z": [1]}), "special names column 'z'"),
        (gk.AdditiveRegressor(special={"a": ["none"]}), "'a' must be finite numbers"),
        (gk.AdditiveRegressor(special={"a": [1]}, categorical="a"), "'a' is read as code"),
        (gk.KernelLogisticClassifier(alpha=-1), "alpha must be a positive number or 'auto'"),
        (gk.KernelLogisticClassifier(kernel="rbf"), "kernel must be one of"),
        (gk.KernelLogisticClassifier(kernel="tangent", random_state="x"), "random_state must be"),
        (gk.SaturnnClassifier(width=-3), "width must be a positive"),
        (gk.SaturnnClassifier(radius=-1.0), "radius must be a positive"),
        (gk.SaturnnClassifier(max_distance=0), "max_distance must be a positive"),
        (gk.KernelLogisticClassifier(width=0), "width must be a positive"),
        (gk.KernelLogisticClassifier(radius=0), "radius must be a positive"),
    ],
)
def test_bad_arguments(model, message, table):
    with pytest.raises(ValueError, match=message):
        model.fit(*table)


def test_a_failed_refit_leaves_the_model_whole(table):
    X, y = table
    model = gk.AdditiveClassifier().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[["a"]], y * 0)
    assert np.array_equal(model.predict_proba(X), before)


def test_verbose_writes_to_standard_error(table, capsys):
    gk.AdditiveClassifier(verbose=True).fit(*table)
    captured = capsys.readouterr()
    assert captured.out == ""
    assert "gap" in captured.err


def sized(model, unit):
    """Predictions and the score, with the target in that unit."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 1))
    y = pd.Series(unit * (4 + np.sin(2 * X[:, 0]) + rng.normal(0, 0.3, 150)), name="cost")
    return np.r_[model.fit(X, y).predict(X) / unit, model.score(X, y)]


@pytest.mark.parametrize("estimator", ALL[len(CLASSIFIERS) :])
def test_a_target_whose_squares_leave_the_floats_is_refused(estimator):
    expected = sized(estimator(), 1)[:-1]
    for unit, fault in ((1e-139, "small"), (1e139, "large")):
        np.testing.assert_allclose(sized(estimator(), unit)[:-1], expected, rtol=1e-4)
        with pytest.raises(ValueError, match=f"'cost' reaches a size .* too {fault}"):
            sized(estimator(), unit**1.5)


@pytest.mark.parametrize(
    "model",
    [
        gk.AdditiveRegressor(family="gamma"),
        gk.AdditiveRegressor(family="tweedie"),
        gk.MultiQuantileRegressor(features="gaussian"),
    ],
)
def test_a_fit_without_squares_takes_a_wider_range_of_targets(model):
    expected = sized(model, 1)
    for unit in (1e-200, 1e145):
        np.testing.assert_allclose(sized(model, unit), expected, rtol=1e-4)
    with pytest.raises(ValueError, match="too large"):
        sized(model, 1e305)
