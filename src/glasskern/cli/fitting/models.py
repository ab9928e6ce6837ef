"""From `--model` and `--set` to an estimator. A new model is an entry in `ESTIMATORS`.

`--help` loads this module, so it imports no estimator until one is asked for.
"""

import json
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import glasskern

# For each task that a model does, the public name of its estimator.
ESTIMATORS = {
    "additive": {
        "classification": "AdditiveClassifier",
        "regression": "AdditiveRegressor",
        "survival": "AdditiveSurvival",
    },
    "eklr": {"classification": "KernelLogisticClassifier"},
    "klr": {"classification": "KernelLogisticClassifier"},
    "saturnn": {"classification": "SaturnnClassifier"},
    "nonnegative": {"regression": "NonNegativeRegressor"},
    "heteroscedastic": {"regression": "HeteroscedasticRegressor"},
    "quantiles": {"regression": "MultiQuantileRegressor"},
    "density": {"no target": "PSDDensity"},
    "intensity": {"no target": "PSDIntensity"},
}
ROLES = ("exposure", "offset", "groups", "time", "series", "strata")
"""The arguments that give columns of X a role."""
_KERNELS = {"eklr": "expected", "klr": "tangent"}


def new_estimator(model: str, task: str, arguments: Mapping[str, Any]) -> Any:
    estimator = getattr(glasskern, ESTIMATORS[model][task])(verbose=sys.stderr.isatty())
    known = estimator.get_params()
    if unknown := [name for name in arguments if name not in known]:
        raise ValueError(
            f"--set: {type(estimator).__name__} has no argument {unknown[0]!r}. It takes "
            f"{', '.join(known)}."
        )
    if kernel := _KERNELS.get(model):
        if arguments.get("kernel", kernel) != kernel:
            raise ValueError(f"--set kernel contradicts --model, which means {kernel!r}.")
        estimator.set_params(kernel=kernel)
    return estimator.set_params(**arguments)


def check_takes(model: str, argument: str, flag: str) -> None:
    def takes(name: str) -> bool:
        estimators = (getattr(glasskern, each)() for each in ESTIMATORS[name].values())
        return any(argument in each.get_params() for each in estimators)

    if not takes(model):
        able = ", ".join(filter(takes, ESTIMATORS))
        raise ValueError(f"--model {model} takes no {flag}. It is for {able}.")


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    """The arguments that `--set NAME=VALUE` gives."""
    arguments = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE; got {setting!r}.")
        if name in arguments:
            raise ValueError(f"--set gives {name!r} twice.")
        try:
            arguments[name] = json.loads(text)
        except json.JSONDecodeError as error:
            if text.startswith(("[", "{")):
                raise ValueError(
                    f"--set {name}: {text} is not JSON ({error.msg}). Put names in double quotes, "
                    "and the whole in single quotes."
                ) from None
            arguments[name] = {"True": True, "False": False, "None": None}.get(text, text)
    return arguments


def with_names(arguments: Mapping[str, Any], columns: Collection[str]) -> dict[str, Any]:
    """JSON reads the 3 of `--set exposure=3` as a number, but a file's names are all text."""

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return [named(item) for item in value]
        return str(value) if type(value) is int and str(value) in columns else value

    naming = {"categorical", *ROLES}
    if isinstance(arguments.get("interactions"), list):  # A bare number of them is a count.
        naming.add("interactions")
    return {name: named(value) if name in naming else value for name, value in arguments.items()}
