"""`--base`, `--points` and `--adverse`, as the arguments of `to_excel`."""

from collections.abc import Sequence
from typing import Any

from glasskern.estimators.base import fitted_record


def rating_arguments(
    model: object, base: Sequence[str], points: str | None, adverse: str | None
) -> dict[str, Any]:
    record = fitted_record(model)
    return {
        "base": _base(base, record.schema.names),
        "points": None if points is None else _points(points),
        "adverse": adverse,
    }


def _base(given: Sequence[str], names: list[Any]) -> dict[Any, str | None]:
    found: dict[Any, str | None] = {}
    for each in given:
        if "=" not in each:
            raise ValueError(f"--base takes COL=LEVEL; got {each!r}.")
        # A name and a level may both hold "=".
        fitting = [name for name in names if each.startswith(f"{name}=")]
        name = max(fitting, key=lambda name: len(str(name)), default=each.partition("=")[0])
        if name in found:
            raise ValueError(f"--base names column {name!r} twice.")
        found[name] = each.removeprefix(f"{name}=") or None
    return found


def _points(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise ValueError(f"--points takes three numbers, as in 600,50,20; got {text!r}.") from None
