"""Readable, certified models of tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glasskern.estimators.registry import ESTIMATORS, estimator_named

if TYPE_CHECKING:
    from glasskern.editing.combine import combine
    from glasskern.editing.discretize import discretize
    from glasskern.editing.edit import edit
    from glasskern.editing.refit import refit
    from glasskern.estimators.additive import AdditiveClassifier, AdditiveRegressor
    from glasskern.estimators.density import PSDDensity
    from glasskern.estimators.heteroscedastic import HeteroscedasticRegressor
    from glasskern.estimators.intensity import PSDIntensity
    from glasskern.estimators.nonnegative import NonNegativeRegressor
    from glasskern.estimators.quantiles import MultiQuantileRegressor
    from glasskern.estimators.saturnn import KernelLogisticClassifier, SaturnnClassifier
    from glasskern.estimators.survival import AdditiveSurvival
    from glasskern.export.excel.workbook import to_excel
    from glasskern.export.onnx import to_onnx
    from glasskern.export.sql.query import to_sql
    from glasskern.model.certificate import Certificate
    from glasskern.psd.solver.general import PSDSolution, fit_psd
    from glasskern.reporting.plots import plot
    from glasskern.reporting.report import report
    from glasskern.saturnn.expected import expected_kernel
    from glasskern.saturnn.tangent import tangent_kernel
    from glasskern.storage.model_file import load, save
    from glasskern.validation.backtest import backtest
    from glasskern.validation.changes import compare
    from glasskern.validation.drift import drift
    from glasskern.validation.validate import validate

__version__ = "1.0.0"

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "AdditiveSurvival",
    "Certificate",
    "HeteroscedasticRegressor",
    "KernelLogisticClassifier",
    "MultiQuantileRegressor",
    "NonNegativeRegressor",
    "PSDDensity",
    "PSDIntensity",
    "PSDSolution",
    "SaturnnClassifier",
    "backtest",
    "combine",
    "compare",
    "discretize",
    "drift",
    "edit",
    "expected_kernel",
    "fit_psd",
    "load",
    "plot",
    "refit",
    "report",
    "save",
    "tangent_kernel",
    "to_excel",
    "to_onnx",
    "to_sql",
    "validate",
]

# Names load on first use, so that the command starts without the libraries it does not need.
_MODULES = {
    "model.certificate": ("Certificate",),
    "editing.combine": ("combine",),
    "editing.discretize": ("discretize",),
    "editing.edit": ("edit",),
    "editing.refit": ("refit",),
    "export.excel.workbook": ("to_excel",),
    "export.onnx": ("to_onnx",),
    "export.sql.query": ("to_sql",),
    "storage.model_file": ("load", "save"),
    "validation.backtest": ("backtest",),
    "validation.changes": ("compare",),
    "validation.drift": ("drift",),
    "validation.validate": ("validate",),
    "reporting.plots": ("plot",),
    "reporting.report": ("report",),
    "psd.solver.general": ("PSDSolution", "fit_psd"),
    "saturnn.tangent": ("tangent_kernel",),
    "saturnn.expected": ("expected_kernel",),
}


def __getattr__(name: str) -> Any:
    if name in ESTIMATORS:
        return estimator_named(name)
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"glasskern.{module}"), name)
    raise AttributeError(f"module 'glasskern' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
