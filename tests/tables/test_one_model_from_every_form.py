"""One random table, in every form that it can take, gives one model."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.cli.main import main
from glasskern.estimators.base import fitted_record

KINDS = ["number", "number", "text", "boolean", "date", "date", "code"]


def random_table(seed):
    """Columns as lists of Python's values, with None for a gap; and a target."""
    rng = np.random.default_rng(seed)
    n = rng.integers(120, 250)
    towns = rng.permutation(["Oslo", "Zürich", "a, b", 'the "Hague"', "x y"])[: rng.integers(2, 6)]
    arrays = {
        "size": (rng.normal(size=n) * 10.0 ** rng.integers(-1, 5)).round(4),
        "count": rng.poisson(4, n),
        "town": rng.choice(towns, n),
        "member": rng.random(n) < 0.4,
        "day": np.datetime64("1969-06-01") + rng.integers(0, 900, n),
        "moment": np.datetime64("2024-03-01T00:00:00") + rng.integers(0, 10**7, n),
        "plan": rng.choice([3, 20, 10**15, 10**15 + 1], n),
    }
    y, columns = rng.normal(0, 0.3, n), {}
    for name, values in arrays.items():
        gaps, ranks = rng.random(n) < rng.choice([0, 0.1, 0.3]), np.unique_inverse(values)[1]
        y += np.where(gaps, rng.normal(), np.sin(3 * ranks / ranks.max() + rng.normal()))
        columns[name] = np.where(gaps, None, values.astype(object)).tolist()
    return columns, y.round(4)


def forms(columns):
    arrow = pa.table(columns)
    objects = pd.DataFrame(columns, dtype=object)
    plain = arrow.to_pandas(date_as_object=False).assign(plan=objects["plan"])
    types = {"size": float, "count": float, "day": "datetime64[D]", "moment": "datetime64[s]"}
    fields = [np.array(cells, types.get(name, object)) for name, cells in columns.items()]
    nullable = {"size": "Float64", "count": "Int64", "town": "string", "member": "boolean"}
    return {
        "object array": objects.to_numpy(),
        "structured array": np.rec.fromarrays(fields, names=list(columns)),
        "pandas": plain,
        "pandas categories": plain.astype({"town": "category", "day": "category"}),
        "pandas nullable": plain.astype(nullable | {"plan": "Int64"}),
        "pandas on arrow": arrow.to_pandas(types_mapper=pd.ArrowDtype),
        "polars": pl.DataFrame(columns).cast({"town": pl.Categorical}),
        "arrow": arrow,
        "arrow dictionary": arrow.set_column(2, "town", arrow["town"].dictionary_encode()),
    }


def fitted_by_command(columns, y, folder):
    whole = columns | {"y": y.tolist()}
    pd.DataFrame(whole, dtype=object).to_csv(folder / "table.csv", index=False)
    pq.write_table(pa.table(whole), folder / "table.parquet")
    for name in ("table.csv", "table.parquet"):
        flags = ["--target", "y", "--set", 'categorical=["plan"]', "--test", str(folder / name)]
        assert main(["fit", str(folder / name), *flags, "--out", str(folder / "model.json")]) == 0
        yield name, gk.load(folder / "model.json")


@pytest.mark.parametrize("seed", range(2))
def test_every_form_gives_one_model(seed, tmp_path):
    columns, y = random_table(seed)
    tables = forms(columns)
    models = dict(fitted_by_command(columns, y, tmp_path))
    for name, X in tables.items():
        plan = 6 if name == "object array" else "plan"
        models[name] = gk.AdditiveRegressor(categorical=[plan]).fit(X, y)
    expected = models["pandas"].predict(tables["pandas"])
    assert np.corrcoef(expected, y)[0, 1] > 0.8
    for name, model in models.items():
        found = fitted_record(model).schema.columns
        assert [column.kind for column in found] == KINDS, name
        for column, cells in zip(found, columns.values(), strict=True):
            labels = {str(cell) for cell in cells if cell is not None and column.has_levels}
            assert set(column.levels) == labels, name
        for form, X in tables.items():
            assert_allclose(model.predict(X), expected, atol=1e-8, err_msg=f"{name} on {form}")
