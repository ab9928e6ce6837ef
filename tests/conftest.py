import numpy as np
import pandas as pd
import pytest

import glasskern as gk

AWKWARD = ["O'Brien", 'a" id="b', "</script>", "$x^$", "größe", "東京", "nul\x00"]


@pytest.fixture(scope="session")
def table():
    """A column of every kind, and a numeric target."""
    rng = np.random.default_rng(0)
    n = 600
    day = rng.integers(0, 900, n)
    X = pd.DataFrame(
        {
            "income": rng.normal(50, 10, n),
            "$\\size{$ 東京": rng.normal(1, 0.2, n),
            "opened": pd.Timestamp("2021-03-01") + pd.to_timedelta(day, "D"),
            "at": pd.to_datetime(rng.integers(0, 86_400, n), unit="s").time,
            "wait": pd.to_timedelta(rng.integers(0, 40_000, n), "s"),
            "</script><b>": rng.choice(AWKWARD, n),
            "shop": [f"a shop with a very long name, number {i}" for i in rng.zipf(1.3, n) % 150],
            "member": rng.random(n) < 0.3,
            "constant": 7.0,
            "empty": np.nan,
        }
    )
    y = np.sin(X["income"] / 6) + X.iloc[:, 1] + day / 900 + X["member"] + rng.normal(0, 0.3, n)
    y += (X["</script><b>"] == "größe") + 0.5 * X["shop"].str.endswith("1")
    X.loc[:39, "income"] = np.nan
    X.loc[40:69, "income"] = -999
    X.iloc[100, 1] = 1e12
    return X, y.rename("spend")


@pytest.fixture(scope="session")
def regressor(table):
    return gk.AdditiveRegressor(special={"income": [-999]}).fit(*table)


@pytest.fixture(scope="session")
def labelled():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["weak", "strong"])
    is_late = rng.logistic(size=200) < 0.5 * X["weak"] + 2 * X["strong"]
    return X, is_late.map({True: "late", False: "early"}).rename("arrival")


@pytest.fixture(scope="session", params=["AdditiveClassifier", "KernelLogisticClassifier"])
def classifier(request, labelled):
    return getattr(gk, request.param)().fit(*labelled)


@pytest.fixture(scope="session")
def events():
    rng = np.random.default_rng(2)
    size = rng.gamma(3, size=150)
    return pd.DataFrame(
        {
            "when": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, 150), "D"),
            "$x^$<b>": size,
            "depth": size + rng.normal(size=150),
        }
    )


@pytest.fixture(scope="session")
def density(events):
    return gk.PSDDensity(discrete=False, bounds={"$x^$<b>": (0, np.inf)}).fit(events)


@pytest.fixture(scope="session")
def intensity(events):
    window = pd.Timestamp("2021-01-01"), pd.Timestamp("2023-07-01")
    return gk.PSDIntensity(bounds={"when": window}).fit(events[["when"]])


@pytest.fixture(scope="session")
def nonnegative(events):
    return gk.NonNegativeRegressor().fit(events.iloc[:, :2], events["depth"].abs())
