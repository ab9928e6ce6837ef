"""Record EBM's test losses once, since refitting it on every table takes most of an hour.

python benchmarks/record_ebm.py
"""

import json
import time
import warnings
from importlib.metadata import version
from pathlib import Path

from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from real_tables import ADDITIVE, FURTHER, Table

RECORD = Path(__file__).parent / "recorded" / "ebm.json"


def run_ebm(table: Table, **arguments) -> dict[str, float]:
    """Fit EBM in this process, so that its CPU time can be read."""
    X, y, X_test, y_test = table.split()
    ebm = ExplainableBoostingClassifier if table.is_classification else ExplainableBoostingRegressor
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model = ebm(n_jobs=1, **arguments).fit(X, y)
    seconds = time.process_time() - start
    return {"loss": table.loss(model, X_test, y_test), "cpu_seconds": round(seconds, 1)}


if __name__ == "__main__":
    record: dict = {"interpret-core": version("interpret-core"), "no_pairs": {}, "default": {}}
    for setting, arguments in (("no_pairs", {"interactions": 0}), ("default", {})):
        for table in ADDITIVE + FURTHER:
            record[setting][table.name] = run_ebm(table, **arguments)
            print(setting, table.name, record[setting][table.name], flush=True)
            RECORD.write_text(json.dumps(record, indent=1) + "\n")
