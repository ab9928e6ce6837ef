"""Every public estimator, by name. They load on first use, so that the command starts quickly."""

from importlib import import_module
from typing import Any

ESTIMATORS = {
    "AdditiveClassifier": "additive",
    "AdditiveRegressor": "additive",
    "AdditiveSurvival": "survival",
    "HeteroscedasticRegressor": "heteroscedastic",
    "KernelLogisticClassifier": "saturnn",
    "MultiQuantileRegressor": "quantiles",
    "NonNegativeRegressor": "nonnegative",
    "PSDDensity": "density",
    "PSDIntensity": "intensity",
    "SaturnnClassifier": "saturnn",
}


def estimator_named(name: str) -> Any:
    return getattr(import_module(f"glasskern.estimators.{ESTIMATORS[name]}"), name)
