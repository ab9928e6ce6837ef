"""The flags of `fit` that say what is to be predicted, and which of them go together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TargetFlags:
    target: str | None = None
    positive: str | None = None
    event: str | None = None
    entry: str | None = None
    proportional: bool = False
    ordinal: bool = False
    order: Sequence[str] = ()

    @property
    def is_ordered(self) -> bool:
        return self.ordinal or bool(self.order)

    def check(self, model: str, arguments: Mapping[str, Any], time: str | None) -> None:
        """Refuses what would be ignored or contradicted. It needs no file."""
        ordering = "--ordinal" if self.ordinal else "--order"
        if "ordinal" in arguments:
            raise ValueError(
                "In place of --set ordinal, give --ordinal, or --order LABEL for each class from "
                "the lowest to the highest."
            )
        if self.event is None and (self.entry is not None or self.proportional):
            flag = "--proportional" if self.entry is None else "--entry"
            raise ValueError(f"{flag} is for the time to an event, and needs --event.")
        if self.event is not None and time is not None:
            raise ValueError(
                "--time names the dates of a forecast, and does not go with --event. Give the "
                "duration as --target."
            )
        if self.proportional and "proportional" in arguments:
            raise ValueError("Give --proportional or --set proportional, not both.")
        if self.event is None and not self.is_ordered:
            return
        if self.event is not None and self.is_ordered:
            raise ValueError(f"{ordering} is for classes, but with --event the target is a time.")
        flag = ordering if self.is_ordered else "--event"
        if model != "additive":
            raise ValueError(f"--model {model} takes no {flag}. additive does.")
        if self.positive is not None:
            raise ValueError(f"--positive is for two classes without an order, not for {flag}.")
        if self.target is None and self.event is not None:
            raise ValueError("With --event, give --target, the column of durations.")
