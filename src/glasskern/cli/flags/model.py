"""From `--model`, `--set` and `--shape` to an estimator. A new model is an entry in `MODELS`.

`--help` lists the models, so this module imports no estimator until one is asked for.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import glasskern

if TYPE_CHECKING:
    from glasskern.tables.files.table_file import TableFile

Task = Literal["classification", "regression", "survival", "no target"]


@dataclass(frozen=True)
class Offer:
    estimators: Mapping[Task, str]
    """For each task that the model does, the estimator's public name: it is imported on use."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Those that the model's name settles."""


MODELS = {
    "additive": Offer(
        {
            "classification": "AdditiveClassifier",
            "regression": "AdditiveRegressor",
            "survival": "AdditiveSurvival",
        }
    ),
    "eklr": Offer({"classification": "KernelLogisticClassifier"}, arguments={"kernel": "expected"}),
    "klr": Offer({"classification": "KernelLogisticClassifier"}, arguments={"kernel": "tangent"}),
    "saturnn": Offer({"classification": "SaturnnClassifier"}),
    "nonnegative": Offer({"regression": "NonNegativeRegressor"}),
    "heteroscedastic": Offer({"regression": "HeteroscedasticRegressor"}),
    "quantiles": Offer({"regression": "MultiQuantileRegressor"}),
    "density": Offer({"no target": "PSDDensity"}),
    "intensity": Offer({"no target": "PSDIntensity"}),
}


def offer_named(name: str) -> Offer:
    if name not in MODELS:
        raise ValueError(f"--model takes one of {', '.join(MODELS)}; got {name!r}.")
    return MODELS[name]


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


def parse_shapes(given: Sequence[str], file: "TableFile") -> dict[str, str | tuple[str, ...]]:
    """The `shapes` that `--shape COL=WORD` gives. The estimator checks the words."""
    words: dict[str, list[str]] = {}
    for shape in dict.fromkeys(given):
        name, equals, word = (part.strip() for part in shape.rpartition("="))
        if not (name and equals):
            raise ValueError(f"--shape takes COL=SHAPE, as in age=increasing; got {shape!r}.")
        words.setdefault(file.find(name, "--shape"), []).append(word)
    return {name: own[0] if len(own) == 1 else tuple(own) for name, own in words.items()}


def with_column(
    arguments: Mapping[str, Any], argument: str, given: str | None, model: str, file: "TableFile"
) -> dict[str, Any]:
    """With the argument that `--groups COL` or `--time COL` gives."""
    if given is None:
        return dict(arguments)
    if not _takes(offer_named(model), argument):
        able = ", ".join(name for name, offer in MODELS.items() if _takes(offer, argument))
        raise ValueError(f"--model {model} takes no --{argument}. It is for {able}.")
    if argument in arguments:
        raise ValueError(f"Give --{argument} or --set {argument}, not both.")
    return {**arguments, argument: file.find(given, f"--{argument}")}


def _takes(offer: Offer, argument: str) -> bool:
    return any(argument in getattr(glasskern, e)().get_params() for e in offer.estimators.values())


def with_names(arguments: Mapping[str, Any], file: "TableFile") -> dict[str, Any]:
    """JSON reads the 3 of `--set exposure=3` as a number, but a file's names are all text."""

    def named(value: Any) -> Any:
        if isinstance(value, list):
            return [named(item) for item in value]
        return str(value) if type(value) is int and str(value) in file.cells else value

    # A bare number of interactions is a count.
    naming = {"categorical", "exposure", "offset", "groups", "time"}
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
