"""`--reasons` and `--adverse`, checked before any rows are read."""

import re
from typing import Any

from glasskern.estimators.base import fitted_record
from glasskern.model.adverse import adverse_sign


def check_adverse_has_reasons(adverse: str | None, reasons: int | None) -> None:
    if adverse is not None and reasons is None:
        raise ValueError("--adverse is for --reasons. Say how many, as in --reasons 4.")


def check_gives_reasons(model: Any, adverse: str | None) -> None:
    record = fitted_record(model).as_prediction()
    if not (record and hasattr(model, "reasons")):
        raise ValueError(
            f"--reasons takes a sum of terms, such as --model additive, and a "
            f"{type(model).__name__} is not one. Leave out --reasons."
        )
    try:
        adverse_sign(record, adverse)
    except ValueError as error:
        raise ValueError(re.sub("^adverse", "--adverse", str(error))) from None
