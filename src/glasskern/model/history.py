"""What was done to a model after its fit."""

from typing import Any

from glasskern.runtime.values import Value


class Change(Value, frozen=True):
    """`action` names the function that made it. It has no time, so that files are reproducible."""

    action: str
    details: dict[str, str | int | float | None] = {}  # noqa: RUF012 (msgspec copies it)

    def _check(self) -> None:
        self._require("action" not in self.details, "no detail may be named action")

    def as_dict(self) -> dict[str, Any]:
        return {"action": self.action, **self.details}
