"""The models that the command offers. A new one is an entry in `MODELS`."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import glasskern

if TYPE_CHECKING:
    from glasskern.tables.files.table_file import TableFile

Task = Literal["classification", "regression", "no target"]


def _mean_or_probability(model: Any, X: Any) -> dict[str, Any]:
    if not hasattr(model, "classes_"):
        return {"prediction": model.predict(X)}
    chances = model.predict_proba(X)
    if len(model.classes_) == 2:
        return {"prediction": chances[:, 1]}
    each = {f"probability_{name}": chances[:, k] for k, name in enumerate(model.classes_)}
    return {"prediction": model.classes_[chances.argmax(axis=1)], **each}


def _density(model: Any, X: Any) -> dict[str, Any]:
    import numpy as np  # Not at the top, so that --help is quick.

    return {"prediction": np.exp(model.score_samples(X))}


def _quantiles(model: Any, X: Any) -> dict[str, Any]:
    from glasskern.estimators.base import fitted_record

    record: Any = fitted_record(model)
    each = zip(record.levels, model.predict_quantiles(X).T, strict=True)
    return {"prediction": model.predict(X), **{f"q{level}": found for level, found in each}}


def _mean_and_deviation(model: Any, X: Any) -> dict[str, Any]:
    return dict(zip(("prediction", "std"), model.predict(X, return_std=True), strict=True))


@dataclass(frozen=True)
class Offer:
    estimators: Mapping[Task, str]
    """For each task that the model does, the estimator's public name: it is imported on use."""
    outputs: Callable[[Any, Any], dict[str, Any]] = _mean_or_probability
    """From a fitted model and a table to the columns that `predict` writes."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Those that the model's name settles."""


MODELS = {
    "additive": Offer({"classification": "AdditiveClassifier", "regression": "AdditiveRegressor"}),
    "eklr": Offer({"classification": "KernelLogisticClassifier"}, arguments={"kernel": "expected"}),
    "klr": Offer({"classification": "KernelLogisticClassifier"}, arguments={"kernel": "tangent"}),
    "saturnn": Offer({"classification": "SaturnnClassifier"}),
    "nonnegative": Offer({"regression": "NonNegativeRegressor"}),
    "heteroscedastic": Offer({"regression": "HeteroscedasticRegressor"}, _mean_and_deviation),
    "quantiles": Offer({"regression": "MultiQuantileRegressor"}, _quantiles),
    "density": Offer({"no target": "PSDDensity"}, _density),
    "intensity": Offer({"no target": "PSDIntensity"}),
}


def offer_named(name: str) -> Offer:
    if name not in MODELS:
        raise ValueError(f"--model takes one of {', '.join(MODELS)}; got {name!r}.")
    return MODELS[name]


def offer_of(model: object) -> Offer:
    return next(o for o in MODELS.values() if type(model).__name__ in o.estimators.values())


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


def with_names(arguments: Mapping[str, Any], file: "TableFile") -> dict[str, Any]:
    """JSON reads the 3 of `--set exposure=3` as a number, but a file's names are all text."""

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return [named(item) for item in value]
        return str(value) if type(value) is int and str(value) in file.cells else value

    # A bare number of interactions is a count.
    naming = {"categorical", "exposure", "offset"}
    if isinstance(arguments.get("interactions"), list):
        naming.add("interactions")
    return {name: named(value) if name in naming else value for name, value in arguments.items()}


def new_estimator(offer: Offer, task: Task, arguments: Mapping[str, Any]) -> Any:
    estimator = getattr(glasskern, offer.estimators[task])(verbose=sys.stderr.isatty())
    known = estimator.get_params()
    for name in arguments:
        if name not in known:
            raise ValueError(
                f"--set: {type(estimator).__name__} has no argument {name!r}. It takes "
                f"{', '.join(known)}."
            )
        if arguments[name] != offer.arguments.get(name, arguments[name]):
            raise ValueError(
                f"--set {name} contradicts --model, which means {offer.arguments[name]!r}."
            )
    return estimator.set_params(**{**offer.arguments, **arguments})
