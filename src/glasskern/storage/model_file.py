"""The model file: one JSON object, which holds data and never code.

Its keys are `format`, `version`, `checksum` and `model`. The model is an estimator's name, its
arguments and its fitted record, whose fields are those of the classes in `core.records` and
`core.spread`. docs/model-file.md describes the format.
"""

import hashlib
import json
import os
import re
from typing import Any

import msgspec
import numpy as np
from sklearn.base import is_classifier

import glasskern
from glasskern.core.spread import QuantileRecord, VarianceRecord
from glasskern.estimators.base import fitted_record
from glasskern.model.record import AdditiveRecord, DensityRecord, NetworkRecord, NonNegativeRecord
from glasskern.runtime.values import Floats, Value
from glasskern.runtime.writing import FilePath, replacing
from glasskern.storage.arguments import Stored, restore, store

FORMAT = "glasskern-model"
VERSION = 1
MOST_BYTES = 10**9

# All that a file can name, each imported on use. A new estimator joins these, and a new record
# the union.
ESTIMATORS = (
    "AdditiveClassifier",
    "AdditiveRegressor",
    "HeteroscedasticRegressor",
    "KernelLogisticClassifier",
    "MultiQuantileRegressor",
    "NonNegativeRegressor",
    "PSDDensity",
    "PSDIntensity",
    "SaturnnClassifier",
)
AnyRecord = (
    AdditiveRecord
    | NetworkRecord
    | DensityRecord
    | NonNegativeRecord
    | QuantileRecord
    | VarianceRecord
)


class SavedModel(Value, frozen=True):
    estimator: str
    arguments: dict[str, Stored]
    record: AnyRecord


def save(model: Any, path: FilePath) -> None:
    """Write a fitted estimator to one JSON file. If that fails, an old file stays whole."""
    record = fitted_record(model)
    name = type(model).__name__
    if name not in ESTIMATORS or getattr(glasskern, name) is not type(model):
        raise TypeError(f"A model file cannot hold a {name}, only {', '.join(ESTIMATORS)}.")
    arguments = {key: store(value, key) for key, value in model.get_params(deep=False).items()}
    saved = {"estimator": name, "arguments": arguments, "record": record}
    # As Python's numbers, the arrays would take several times their memory. So first a lower
    # bound on the size: no number is shorter than "0.0,".
    _check_size(4 * _count_numbers(record), "This model's file would be")
    content = msgspec.to_builtins(saved, enc_hook=_from_numpy)
    try:
        checksum = _checksum(content)
    except ValueError:
        raise ValueError("The model holds NaN or infinity, so it cannot be saved.") from None
    document = {"format": FORMAT, "version": VERSION, "checksum": checksum, "model": content}
    data = msgspec.json.encode(document)
    _check_size(len(data) + 1, "This model's file would be")
    with replacing(path) as file:
        file.write(data)
        file.write(b"\n")


def load(path: FilePath) -> Any:
    """Read back an estimator that `save` wrote. No code in the file is run.

    Raises:
        ValueError: The file is not a model, is cut short or edited, is from a newer version, or
            is over 1 GB.
    """
    shown = repr(os.fspath(path))
    content = _verified(_parsed(_read(path, shown), shown), shown)
    try:
        return _rebuilt(content)
    except (ValueError, TypeError, OverflowError, msgspec.ValidationError) as error:
        raise ValueError(
            f"{shown} holds a model that this version of glasskern cannot read ({error}). "
            "If a newer version wrote it, upgrade glasskern."
        ) from None


def _check_size(n_bytes: int, subject: str) -> None:
    if n_bytes > MOST_BYTES:
        raise ValueError(f"{subject} over {MOST_BYTES / 1e9:g} GB, the most for a model file.")


def _count_numbers(value: object) -> int:
    """In the arrays of a record."""
    if isinstance(value, Value):
        value = msgspec.structs.astuple(value)
    elif isinstance(value, dict):
        value = tuple(value.values())
    if isinstance(value, tuple):
        return sum(map(_count_numbers, value))
    return value.size if isinstance(value, np.ndarray) else 0


def _read(path: FilePath, shown: str) -> bytearray:
    data = bytearray()
    with open(path, "rb") as file:
        _check_size(os.fstat(file.fileno()).st_size, f"{shown} is")
        while block := file.read(2**20):  # A pipe does not tell its size.
            data += block
            _check_size(len(data), f"{shown} is")
    return data


def _parsed(data: bytearray, shown: str) -> dict[str, Any]:
    # An editor may have added a byte-order mark, or saved the text as UTF-16.
    text = data.decode(json.detect_encoding(data), errors="replace")
    try:
        document = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        if not text.strip():
            raise ValueError(f"{shown} is empty, so it holds no model.") from None
        if re.search(rf'"format"\s*:\s*"{FORMAT}"', text):
            raise ValueError(f"{shown} is cut short or damaged ({error}).") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{shown} is not a glasskern model file.")
    return document


def _verified(document: dict[str, Any], shown: str) -> Any:
    version = document.get("version")
    # The version comes first, as a later one may have another kind of checksum.
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{shown} is from a newer version of glasskern: its format is version {version}, and "
            f"this one reads up to {VERSION}. Upgrade glasskern."
        )
    content = document.get("model")
    whole = {"format": FORMAT, "version": VERSION, "checksum": _checksum(content), "model": content}
    if document != whole:
        raise ValueError(
            f"{shown} was edited or damaged after it was saved: it does not match its checksum."
        )
    return content


def _rebuilt(content: Any) -> Any:
    saved = msgspec.convert(content, SavedModel, dec_hook=_to_array)
    if saved.estimator not in ESTIMATORS:
        raise ValueError(f"there is no estimator {saved.estimator!r}")
    arguments = {name: restore(value) for name, value in saved.arguments.items()}
    if not isinstance(arguments.get("n_jobs"), int | None):  # The one argument that predict reads.
        raise ValueError("n_jobs is not a whole number")
    model = getattr(glasskern, saved.estimator)(**arguments)
    if is_classifier(model) != bool(saved.record.classes) or not _suits(
        saved.record, saved.estimator
    ):
        raise ValueError(f"its record is not that of {saved.estimator}")
    return model._adopt(saved.record)


def _suits(record: AnyRecord, estimator: str) -> bool:
    match record:
        case DensityRecord(total=None):
            return estimator == "PSDDensity"
        case DensityRecord(total=float(total)):
            is_window = np.isfinite(record.density.support).all()
            return estimator == "PSDIntensity" and total > 0 and bool(is_window)
        case NonNegativeRecord():
            return estimator == "NonNegativeRegressor"
        case QuantileRecord():
            return estimator == "MultiQuantileRegressor"
        case VarianceRecord():
            return estimator == "HeteroscedasticRegressor"
        case NetworkRecord():
            return estimator == "SaturnnClassifier"
        case AdditiveRecord() if estimator in ("AdditiveClassifier", "AdditiveRegressor"):
            return record.link == "softmax" or record.scores[0].uncertainty is not None
    return estimator == "KernelLogisticClassifier"


def _checksum(content: Any) -> str:
    """Of the values, not of their layout. It shows accidents and edits; it is no signature."""
    # The standard library's spelling of numbers is stable across releases, and it refuses NaN,
    # which msgspec would write as null.
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"


def _from_numpy(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise NotImplementedError(f"A model file cannot hold a {type(value).__name__}.")


def _to_array(_: type, value: Any) -> Floats:
    """Arrays are nested lists. NumPy alone would take null for NaN, and "1" for 1."""
    nested: Any = list[float]
    first = value
    while isinstance(first, list) and first and isinstance(first := first[0], list):
        nested = list[nested]
    return np.array(msgspec.convert(value, nested), dtype=float)
