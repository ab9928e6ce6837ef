"""Readable, certified models of tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from glasskern.additive.estimators import AdditiveClassifier, AdditiveRegressor
    from glasskern.core.certificate import Certificate
    from glasskern.outputs.exports.onnx_model import to_onnx
    from glasskern.outputs.exports.sql import to_sql
    from glasskern.outputs.model_file import load, save
    from glasskern.outputs.plots import plot
    from glasskern.outputs.report import report
    from glasskern.psd.density import PSDDensity
    from glasskern.psd.general import PSDSolution, fit_psd
    from glasskern.psd.heteroscedastic import HeteroscedasticRegressor
    from glasskern.psd.intensity import PSDIntensity
    from glasskern.psd.nonnegative import NonNegativeRegressor
    from glasskern.psd.quantiles import MultiQuantileRegressor
    from glasskern.saturnn.classifier import SaturnnClassifier
    from glasskern.saturnn.expected import expected_kernel
    from glasskern.saturnn.logistic import KernelLogisticClassifier
    from glasskern.saturnn.tangent import tangent_kernel

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "Certificate",
    "HeteroscedasticRegressor",
    "KernelLogisticClassifier",
    "MultiQuantileRegressor",
    "NonNegativeRegressor",
    "PSDDensity",
    "PSDIntensity",
    "PSDSolution",
    "SaturnnClassifier",
    "expected_kernel",
    "fit_psd",
    "load",
    "plot",
    "report",
    "save",
    "tangent_kernel",
    "to_onnx",
    "to_sql",
]

# Names load on first use, so that the command starts without the libraries it does not need.
_MODULES = {
    "additive.estimators": ("AdditiveClassifier", "AdditiveRegressor"),
    "core.certificate": ("Certificate",),
    "outputs.exports.onnx_model": ("to_onnx",),
    "outputs.exports.sql": ("to_sql",),
    "outputs.model_file": ("load", "save"),
    "outputs.plots": ("plot",),
    "outputs.report": ("report",),
    "psd.density": ("PSDDensity",),
    "psd.general": ("PSDSolution", "fit_psd"),
    "psd.heteroscedastic": ("HeteroscedasticRegressor",),
    "psd.quantiles": ("MultiQuantileRegressor",),
    "psd.intensity": ("PSDIntensity",),
    "psd.nonnegative": ("NonNegativeRegressor",),
    "saturnn.classifier": ("SaturnnClassifier",),
    "saturnn.tangent": ("tangent_kernel",),
    "saturnn.expected": ("expected_kernel",),
    "saturnn.logistic": ("KernelLogisticClassifier",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"glasskern.{module}"), name)
    raise AttributeError(f"module 'glasskern' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
