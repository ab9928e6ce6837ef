"""The saved models of every version, each with the rows and answers recorded beside it."""

import json
from pathlib import Path

import pandas as pd
import pytest

SAVED = sorted(Path(__file__).parent.glob("version_*/*.model.json"))
each_file = pytest.mark.parametrize("file", SAVED, ids=lambda file: file.name.split(".")[0])


def recorded(file):
    found = json.loads(file.with_name(file.name.replace(".model.", ".answers.")).read_bytes())
    return pd.DataFrame(found["rows"]), found["answers"]
