"""The public interface as data. Run this file in a release's checkout to print its own."""

import dataclasses
import inspect
import json
import re

import typer
from manual import PAGES, examples, page_name
from sklearn.base import BaseEstimator
from storage.saved.write import cases

import glasskern as gk
from glasskern.cli.main import app


def arguments_of(function):
    """In their order."""
    return {
        each.name: {
            "kind": each.kind.name,
            "required": each.default is each.empty and not each.kind.name.startswith("VAR_"),
        }
        for each in inspect.signature(function).parameters.values()
    }


def public_names(thing):
    """Without those that scikit-learn gives to every estimator, which follow its version."""
    own = set(dir(thing)) - set(dir(BaseEstimator))
    return sorted(name for name in own if not re.match(r"_|set_\w+_request$", name))


def described(public):
    description = {"arguments": arguments_of(public)}
    if inspect.isclass(public):
        methods = [name for name in public_names(public) if callable(getattr(public, name))]
        fields = dataclasses.fields(public) if dataclasses.is_dataclass(public) else ()
        others = {*public_names(public), *(field.name for field in fields)} - set(methods)
        description["methods"] = {name: arguments_of(getattr(public, name)) for name in methods}
        description["attributes"] = sorted(name for name in others if not name.startswith("_"))
    return description


def fits():
    found = cases(n=60)
    _, X, counts = found["additive_counts"]
    overdispersed = gk.AdditiveRegressor(family="negative_binomial"), X, counts**2
    return found | {"additive_overdispersed": overdispersed}


def fitted_attributes(case):
    model, X, y = fits()[case]
    return [name for name in public_names(model.fit(X, y)) if name.endswith("_")]


def commands():
    """For each command, its arguments by their place and its flags by their spelling."""
    group = typer.main.get_command(app)
    return {name: flags_of(each) for name, each in {"glasskern": group, **group.commands}.items()}


def flags_of(command):
    placed = [each for each in command.params if each.param_type_name == "argument"]
    flags = {f"argument {k + 1}": each for k, each in enumerate(placed)}
    flags |= {name: each for each in command.params if each not in placed for name in each.opts}
    return {
        name: {
            "is_switch": getattr(each, "is_flag", False),
            "required": each.required,
            "repeats": each.multiple,
        }
        for name, each in flags.items()
    }


if __name__ == "__main__":
    interface = {
        "names": {name: described(getattr(gk, name)) for name in gk.__all__},
        "fitted": {case: fitted_attributes(case) for case in fits()},
        "commands": commands(),
        "programs": {page_name(page): examples(page) for page in PAGES if examples(page)},
    }
    print(json.dumps(interface, indent=1))
