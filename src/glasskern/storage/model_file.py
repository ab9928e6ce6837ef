"""The model file: one JSON object, which holds data and never code.

Its keys are `format`, `version`, `checksum` and `model`. The model is an estimator's name, its
arguments and its fitted record, whose fields are those of the classes in `glasskern.model`. A file
of an earlier version is migrated as it is read. docs/reference/model-file.md describes the format.
"""

import hashlib
import json
import os
import re
from typing import Any

import msgspec
import numpy as np

from glasskern.estimators.base import fitted_record
from glasskern.estimators.registry import ESTIMATORS, estimator_named
from glasskern.model.record import DensityRecord, PredictionRecord, TableDensityRecord
from glasskern.runtime.stored import Stored, restore, store
from glasskern.runtime.values import Value
from glasskern.runtime.writing import FilePath, replacing
from glasskern.storage.arrays import from_json, store_array
from glasskern.storage.v1 import from_version_1
from glasskern.storage.v2 import from_version_2, later_arguments

FORMAT = "glasskern-model"
VERSION = 3
# Reading takes several times a file's size in memory.
MOST_BYTES = 10**9


class SavedModel(Value, frozen=True):
    estimator: str
    arguments: dict[str, Stored]
    record: PredictionRecord | DensityRecord | TableDensityRecord


def save(model: Any, path: FilePath) -> None:
    """Write a fitted estimator to one JSON file. If that fails, an old file stays whole."""
    record = fitted_record(model)
    name = type(model).__name__
    if name not in ESTIMATORS or estimator_named(name) is not type(model):
        raise TypeError(f"A model file cannot hold a {name}, only {', '.join(ESTIMATORS)}.")
    arguments = {key: store(value, key) for key, value in model.get_params(deep=False).items()}
    saved = {"estimator": name, "arguments": arguments, "record": record}
    # Encoding takes several times the arrays' memory. So first a lower bound on the size: no
    # number is shorter than "0.0,".
    _check_size(4 * _count_numbers(record), "This model's file would be")
    try:
        content = msgspec.to_builtins(saved, enc_hook=_from_numpy)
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
    document = _parsed(_read(path, shown), shown)
    _verify(document, shown)
    try:
        return _rebuilt(document["model"], document["version"])
    except (ValueError, TypeError, LookupError, OverflowError, msgspec.ValidationError) as error:
        raise ValueError(
            f"{shown} holds a model that this version of glasskern cannot read ({error}). "
            "If a newer version wrote it, upgrade glasskern."
        ) from None


def _check_size(n_bytes: int, subject: str) -> None:
    if n_bytes > MOST_BYTES:
        raise ValueError(f"{subject} over {MOST_BYTES / 1e9:g} GB, the most for a model file.")


def _count_numbers(value: object) -> int:
    """How many numbers the arrays of a record hold."""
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


def _verify(document: dict[str, Any], shown: str) -> None:
    version = document.get("version")
    # The version comes first, as a later one may have another kind of checksum.
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{shown} is from a newer version of glasskern: its format is version {version}, and "
            f"this one reads up to {VERSION}. Upgrade glasskern."
        )
    content = document.get("model")
    whole = {"format": FORMAT, "version": version, "checksum": _checksum(content), "model": content}
    if document != whole or version not in range(1, VERSION + 1):
        raise ValueError(
            f"{shown} was edited or damaged after it was saved: it does not match its checksum."
        )


def _rebuilt(content: Any, version: int) -> Any:
    if version == 1:
        content = content | {"record": from_version_1(content["record"], content["estimator"])}
    saved: SavedModel = from_json(content, SavedModel)
    record = from_version_2(saved.record) if version == 2 else saved.record
    if saved.estimator not in ESTIMATORS:
        raise ValueError(f"there is no estimator {saved.estimator!r}")
    arguments = {name: restore(value) for name, value in saved.arguments.items()}
    if not isinstance(arguments.get("n_jobs"), int | None):  # The one argument that predict reads.
        raise ValueError("n_jobs is not a whole number")
    estimator = estimator_named(saved.estimator)
    if not estimator._accepts(record):
        raise ValueError(f"its record is not that of {saved.estimator}")
    return estimator(**later_arguments(saved.estimator, arguments) | arguments)._adopt(record)


def _checksum(content: Any) -> str:
    """A hash of the values, not their layout. It shows accidents and edits; it is no signature."""
    # The standard library's spelling of numbers is stable across releases, and it refuses NaN,
    # which msgspec would write as null.
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return f"sha256:{hashlib.sha256(canonical.encode()).hexdigest()}"


def _from_numpy(value: object) -> Any:
    if isinstance(value, np.ndarray):
        return store_array(value)
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"A model file cannot hold a {type(value).__name__}.")
