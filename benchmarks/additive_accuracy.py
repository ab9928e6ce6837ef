"""Test loss of the additive model on real tables, against boosting and EBM's recorded loss.

python benchmarks/additive_accuracy.py
python benchmarks/additive_accuracy.py TABLE...   # CPU time against EBM, in one run
"""

import json
import sys
import time

import pandas as pd
from real_tables import ADDITIVE, FURTHER, Table, as_categories, geometric_mean
from record_ebm import RECORD, run_ebm
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import glasskern as gk


def run_additive(table: Table, **arguments) -> dict[str, float]:
    X, y, X_test, y_test = table.split()
    estimator = gk.AdditiveClassifier if table.is_classification else gk.AdditiveRegressor
    start = time.process_time()
    model = estimator(**arguments).fit(X, y)
    seconds = time.process_time() - start
    return {"loss": table.loss(model, X_test, y_test), "cpu_seconds": seconds}


def run_boosting(table: Table) -> float:
    X, y, X_test, y_test = table.split()
    X, X_test = as_categories(X, X_test)
    estimator = (
        HistGradientBoostingClassifier if table.is_classification else HistGradientBoostingRegressor
    )
    return table.loss(estimator(early_stopping=True, random_state=0).fit(X, y), X_test, y_test)


def compare(tables: tuple[Table, ...], ebm: dict) -> None:
    rows = {}
    for table in tables:
        default = run_additive(table)
        rows[table.name] = {
            "loss": default["loss"],
            "to EBM": default["loss"] / ebm["default"][table.name]["loss"],
            "to boosting": default["loss"] / run_boosting(table),
            "no pairs, to EBM": run_additive(table, interactions=0)["loss"]
            / ebm["no_pairs"][table.name]["loss"],
            "CPU seconds": default["cpu_seconds"],
        }
    frame = pd.DataFrame(rows).T
    frame.loc["geometric mean"] = frame.apply(geometric_mean)
    print(frame.to_string(float_format="{:.4g}".format), end="\n\n")


def compare_times(names: list[str]) -> None:
    times = {
        table.name: [run(table)["cpu_seconds"] for run in (run_additive, run_ebm)]
        for table in ADDITIVE
        if table.name in names
    }
    frame = pd.DataFrame(times, ["glasskern", "EBM"]).T
    frame.loc["total"] = frame.sum()
    print(frame.assign(ratio=frame["EBM"] / frame["glasskern"]).round(2))


if __name__ == "__main__":
    run_additive(ADDITIVE[5])  # Compiles.
    if sys.argv[1:]:
        compare_times(sys.argv[1:])
    else:
        for group in (ADDITIVE, FURTHER):
            compare(group, json.loads(RECORD.read_text()))
