"""The JSON Schema of the model file, from the records' types. Run this module to print it."""

import json
from typing import Any

import msgspec

from glasskern.estimators.registry import ESTIMATORS
from glasskern.storage.arrays import PackedArray
from glasskern.storage.model_file import FORMAT, VERSION, SavedModel

# Every array has the one type, whatever its dimensions.
_ARRAY = {"$ref": "#/$defs/Array"}
_LISTED = {"$ref": "#/$defs/ListedArray"}


def json_schema() -> dict[str, Any]:
    """It states fields and types. That sizes agree is beyond a schema, and left to `load`."""
    (model, packed), parts = msgspec.json.schema_components(
        [SavedModel, PackedArray], schema_hook=lambda _: dict(_ARRAY), ref_template="#/$defs/{name}"
    )
    parts = json.loads(json.dumps(parts), object_hook=_with_null_last)
    for part in parts.values():
        part.pop("description", None)  # So that the schema changes only when the format does.
    parts["SavedModel"]["properties"]["estimator"] = {"enum": sorted(ESTIMATORS)}
    parts["Array"] = {"anyOf": [_LISTED, packed]}
    parts["ListedArray"] = {"type": "array", "items": {"anyOf": [{"type": "number"}, _LISTED]}}
    properties = {
        "format": {"const": FORMAT},
        "version": {"const": VERSION},
        "checksum": {"type": "string", "pattern": "^sha256:[0-9a-f]{64}$"},
        "model": model,
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"A glasskern model file, version {VERSION}",
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
        "$defs": dict(sorted(parts.items())),
    }


def _with_null_last(part: dict[str, Any]) -> dict[str, Any]:
    """Versions of msgspec differ in where they list it."""
    if "anyOf" in part:
        part["anyOf"].sort(key=lambda choice: choice == {"type": "null"})
    return part


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
