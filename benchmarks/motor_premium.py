"""A combined premium on French motor claims: is it the product of its parts, and is it balanced?

python benchmarks/motor_premium.py FOLDER

The folder holds the table of `motor_claims.py` as fremtpl2*.parquet, with the column `ClaimTotal`.
The workbooks are recalculated by LibreOffice, and the SQL is run by DuckDB.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import openpyxl
import pandas as pd

import glasskern as gk

CAP, WORKBOOKS = 20_000, 25
AS_CSV = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false"


def fit_parts(policies):
    """As in the guide to tariffs, but with every column."""
    factors = policies.columns.drop(["ClaimNb", "ClaimTotal", "Exposure", "split"]).tolist()
    rows = policies[[*factors, "Exposure"]], policies["ClaimNb"]
    frequency = gk.AdditiveRegressor(family="poisson", exposure="Exposure", interactions=0)
    frequency = gk.discretize(frequency.fit(*rows), *rows, max_levels=5)
    claimed = policies[policies["ClaimTotal"] > 0]
    weights = claimed["ClaimNb"]
    rows = claimed[factors], (claimed["ClaimTotal"] / weights).clip(upper=CAP)
    severity = gk.AdditiveRegressor(family="gamma", interactions=0).fit(*rows, weights)
    severity = gk.discretize(severity, *rows, max_bands=4, max_levels=5, sample_weight=weights)
    return frequency, severity, claimed["ClaimTotal"].sum() / (rows[1] @ weights)


def by_workbook(premium, rows, folder):
    gk.to_excel(premium, folder / "premium.xlsx")
    book, files = openpyxl.load_workbook(folder / "premium.xlsx"), []
    entries = {line[0].value: line[1] for line in reversed(list(book["Score"].rows))}
    for k, row in enumerate(rows[premium.feature_names_in_].to_dict("records")):
        for name, value in row.items():
            entries[name].value = value
        files.append(folder / f"{k}.xlsx")
        book.save(files[-1])
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", AS_CSV, *files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    sheets = (csv.reader(f.with_suffix(".csv").read_text("utf-8").splitlines()) for f in files)
    return np.array([float({line[0]: line[1] for line in each}["prediction"]) for each in sheets])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    table = pd.concat(map(pd.read_parquet, sorted(Path(sys.argv[1]).glob("fremtpl2*.parquet"))))
    train, test = table[table["split"] != "test"], table[table["split"] == "test"]
    frequency, severity, loading = fit_parts(train)
    premium = gk.combine(frequency, severity, loading=loading)
    for name, rows in (("training", train), ("test", test)):
        ratio = premium.predict(rows).sum() / rows["ClaimTotal"].sum()
        print(f"Premium over losses, {len(rows):,} {name} policies: {ratio:.4f}", flush=True)
    product = loading * frequency.predict(test) * severity.predict(test)
    query = gk.to_sql(premium, table="test", dialect="duckdb")
    with tempfile.TemporaryDirectory() as folder:
        found = {
            "Python": premium.predict(test),
            "SQL": duckdb.sql(query).df()["prediction"].to_numpy(),
            "The workbook": by_workbook(premium, test[:WORKBOOKS], Path(folder)),
        }
    for name, own in found.items():
        error = np.abs(own / product[: len(own)] - 1).max()
        print(f"{name}, {len(own):,} policies: within {error:.1e} of the product")
