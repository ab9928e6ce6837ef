"""Families: likelihoods of a row's target, given its linear predictor.

Each is one module, named as `family=` names it, whose `FAMILY` is its class. Other code reads the
properties that `base.Family` lists, and never asks which family it has.
"""

from importlib import import_module

from glasskern.families.base import Family
from glasskern.model.record import PredictionRecord

REGRESSION_FAMILIES = (
    "gaussian", "poisson", "gamma", "tweedie", "negative_binomial", "binomial", "huber",
)  # fmt: skip


def family_named(name: str, power: float = 1.5, dispersion: float | None = None) -> Family:
    if name not in REGRESSION_FAMILIES:
        raise ValueError(f"There is no family {name!r}.")
    family: Family = import_module(f"glasskern.families.{name}").FAMILY.of(power, dispersion)
    return family


def family_of(record: PredictionRecord) -> Family:
    """The family that a regression was fitted with."""
    name, power = record.head.family_and_power
    return family_named(name, power, record.choices.get("dispersion"))
