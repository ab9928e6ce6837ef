"""Test loss of the additive model on real tables, as a ratio to EBM's recorded loss.

python benchmarks/additive_accuracy.py
"""

import json
import time

import pandas as pd
from real_tables import ADDITIVE, FURTHER, Table, geometric_mean
from record_ebm import RECORD

import glasskern as gk


def run_additive(table: Table, **arguments) -> dict[str, float]:
    X, y, X_test, y_test = table.split()
    estimator = gk.AdditiveClassifier if table.is_classification else gk.AdditiveRegressor
    start = time.process_time()
    model = estimator(**arguments).fit(X, y)
    seconds = time.process_time() - start
    return {"loss": table.loss(model, X_test, y_test), "cpu_seconds": seconds}


if __name__ == "__main__":
    ebm = json.loads(RECORD.read_text())
    for tables in (ADDITIVE, FURTHER):
        rows = {table.name: run_additive(table, interactions=0) for table in tables}
        frame = pd.DataFrame(rows).T
        frame["ratio"] = frame["loss"] / pd.DataFrame(ebm["no_pairs"]).T["loss"]
        print(frame.to_string(float_format="{:.5g}".format))
        print(f"geometric mean {geometric_mean(frame['ratio']):.4f}\n")
