"""Every head, in three SQL engines, onnxruntime and the calculator, equals Python."""

import datetime as dt
from functools import cache
from itertools import product
from typing import get_args

import built
import engines
import jinja2
import numpy as np
import pandas as pd
import pytest
import sqlglot
from engines import EVERY_ENGINE, TABLE, assert_equal

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.export.lowering import lower
from glasskern.export.sql.query import write_query
from glasskern.export.sql.translation import PORTABLE
from glasskern.functions.axes import LevelAxis, NumberAxis
from glasskern.model.heads import AnyHead
from glasskern.reporting.page.calculator import Answer, calculator
from glasskern.tables.schema import Column

TEXT, NUMBER = 'O\'Brien "a"; --', "größe $x$ %s"
LEVELS = ["O'Brien", 'a"b', "</script>", "=1+1", "größe", "back\\slash", "?"]
TYPES = {TEXT: "TEXT", "plan": "INTEGER", "member": "BOOLEAN", "day": "TIMESTAMP", "at": "TIME"}
pytestmark = pytest.mark.filterwarnings(
    "ignore:Column 'day' has (dates past|dates outside|no date)"
)


@cache
def table(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            TEXT: rng.choice(LEVELS, n),
            NUMBER: rng.normal(size=n),
            "income": np.where(rng.random(n) < 0.1, -999, np.round(rng.lognormal(size=n), 1)),
            "plan": rng.choice([1, 2, 10], n),
            "member": rng.random(n) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, n), "s"),
            "at": [dt.time(*each) for each in rng.integers(0, 24, (n, 3))],
            "years": rng.uniform(0.5, 2, n),
        }
    )
    signal = (
        X[NUMBER] * (X["plan"] == 2)
        + X[TEXT].str.len() / 5
        + (X["income"] < 0)
        + X["day"].dt.year % 2 / 2
    )
    holes = X.astype(object).mask(rng.random(X.shape) < 0.05, None).assign(years=X["years"])
    return holes, signal.to_numpy() + rng.normal(size=n) / 2


PAIRS = [(NUMBER, "plan"), ("income", "day"), (TEXT, "member"), ("income", TEXT)]
SETTINGS = {
    "interactions": PAIRS,
    "categorical": ["plan"],
    "special": {"income": [-999]},
    "max_knots": 30,
}
NUMBERS = [NUMBER, "member", "day"]


def on_numbers(model, X, y):
    complete = X[NUMBERS].notna().all(axis=1).to_numpy()
    return model.fit(X.loc[complete, NUMBERS], y[complete] > 1.5)


SPREAD = {name: SETTINGS[name] for name in ("interactions", "categorical", "special")}
QUANTILES = (0.9, 0.05, 0.25, 0.75, 0.6)


def multiplying(model):
    def fit(X, y):
        assert fitted_record(model.fit(X, np.exp(y))).head.location.link == "log"
        return model

    return fit


def non_negative(X, y):
    complete = X[NUMBERS].notna().all(axis=1).to_numpy()
    return gk.NonNegativeRegressor().fit(X.loc[complete, NUMBERS], np.maximum(y[complete] - 1, 0))


def calibrated(model, low=-np.inf, high=np.inf):
    def fit(X, y):
        more, outcomes = table(200, 2)
        return model.fit(X, y.clip(low, high)).calibrate(more, (outcomes * 1.2).clip(low, high))

    return fit


def with_triples(X, y):
    """A column has other axes in each term: flat or straight, odd or even, and of one knot."""
    special = np.array([-999.0])
    columns = [
        Column(TEXT, "text", tuple(LEVELS)),
        Column(NUMBER, "number"),
        Column("income", "number", special=(-999.0,)),
        Column("years", "number"),
    ]
    text, years = LevelAxis(len(LEVELS)), NumberAxis(np.array([0.7, 1, 1.1, 1.8]))
    terms = {
        (1, 2, 3): [built.even_axis(6), NumberAxis(np.array([0.5, 1, 3]), special), years],
        (2, 0, 1): [NumberAxis(np.array([0.2, 2]), special), text, built.even_axis(9)],
        (0, 1): [text, NumberAxis(np.array([-1, 0, 0.3]), straight=True)],
        (3, 2): [years, NumberAxis(np.array([0.1, 0.4, 1, 2]), special, straight=True)],
        (1, 3): [NumberAxis(np.array([0.0]), straight=True), built.even_axis(4)],
    }
    return built.regressor(columns, terms)


def survival(X, y):
    pairs = [*PAIRS, (NUMBER, "(time)"), (TEXT, "(time)"), ("income", "(time)")]
    model = gk.AdditiveSurvival(
        **SETTINGS | {"interactions": pairs}, shapes={NUMBER: "linear"}, offset="years"
    )
    return model.fit(X, np.column_stack([np.minimum(np.exp(-y), 0.8), np.exp(-y) < 0.8]))


def competing(X, y):
    pairs = [PAIRS[0], (NUMBER, "(time)")]
    model = gk.AdditiveSurvival(
        **SETTINGS | {"interactions": pairs}, shapes={NUMBER: "linear"}, competing=True, strata=TEXT
    )
    causes = np.where(np.exp(-y) < 0.8, np.where(X["years"] > 1, "it's", "größe"), "0")
    return model.fit(X, pd.DataFrame({"time": np.minimum(np.exp(-y), 0.8), "cause": causes}))


def sequential(X, y):
    """One of its classes has no rows."""
    terms = [(NUMBER, "(cut)"), (TEXT, "(cut)"), ("income", "plan", "(cut)"), *PAIRS[:2]]
    model = gk.AdditiveClassifier(
        **SETTINGS | {"interactions": terms},
        ordinal=LEVELS,
        shapes={NUMBER: "linear"},
        offset="years",
    )
    return model.fit(X, np.delete(LEVELS, 2)[np.digitize(y, [1, 1.5, 2, 2.3, 2.6])])


def with_calendar(X, y):
    """Trained in a zone whose clocks change. The other rows have none, and are on its clock."""
    pairs = [("day", TEXT), ("day (day)", "income"), ("day (week)", "day (year)"), (NUMBER, "plan")]
    cycles = {"day": ("day", "week", "year"), "income": 2.5, NUMBER: 1, "at": "day"}
    model = gk.AdditiveRegressor(**SETTINGS | {"interactions": pairs}, time="day", cycles=cycles)
    local = pd.to_datetime(X["day"], utc=True).dt.tz_convert("Australia/Lord_Howe")
    return model.fit(X.assign(day=local), y + local.dt.hour.fillna(0) / 8)


def with_holidays(X, y):
    """A third of all days are holidays, so that the rows meet many."""
    days = pd.date_range("2020", "2024")
    holidays = {"it's <b>": days[::5], "--": days[1::7]}
    pairs = [("day (holiday)", NUMBER), ("day (near holiday)", "member"), ("day (month)", "plan")]
    dates = {"time": "day", "cycles": {"day": "month"}, "holidays": holidays}
    local = pd.to_datetime(X["day"], utc=True).dt.tz_convert("Australia/Lord_Howe")
    lift = local.dt.tz_localize(None).dt.normalize().isin(days[::5]) + local.dt.day.fillna(0) / 9
    model = gk.AdditiveRegressor(**SETTINGS | {"interactions": pairs}, **dates)
    return model.fit(X.assign(day=local), y + 3 * lift)


def with_series(X, y):
    """Three columns tell them apart, and training lacks some of the combinations."""
    name = f"({TEXT}, plan, member)"
    dates = {"time": "day", "series": [TEXT, "plan", "member"], "cycles": {"day": ()}}
    model = gk.AdditiveRegressor(**SETTINGS | {"interactions": [(name, NUMBER)]}, **dates)
    own = X.groupby(dates["series"], dropna=False).ngroup().to_numpy()
    return model.fit(X[own % 5 > 0], (y + 3 * np.sin(own**2))[own % 5 > 0])


def regression(target, **arguments):
    """With few terms, as the heads are what differs. `target` takes the signal and the trials."""

    def fit(X, y):
        X = X[[TEXT, NUMBER, "income", "years"]].assign(years=np.ceil(4 * X["years"]))
        model = gk.AdditiveRegressor(interactions=0, max_knots=8, **arguments)
        return model.fit(X, target(y, X["years"].to_numpy()))

    return fit


def counts(y, _):
    return np.floor(np.exp(y) / 3)


def costs(y, _):
    return np.exp(y) * (y > 1)


def successes(y, trials):
    return np.rint(trials / (1 + np.exp(1.5 - y)))


REGRESSIONS = {
    "successes": regression(successes, family="binomial", exposure="years"),
    "shares": regression(lambda y, n: successes(y, n) / n, family="binomial", offset="years"),
    "huber": regression(lambda y, _: y, family="huber"),
    "power": regression(costs, family="tweedie", power="auto", exposure="years"),
    "varying": regression(counts, family="poisson", dispersion="varying", exposure="years"),
    "poisson hurdle": regression(counts, family="poisson", hurdle=True, offset="years"),
    "count hurdle": regression(counts, family="negative_binomial", hurdle=True, exposure="years"),
    "gamma hurdle": regression(
        costs, family="gamma", hurdle=True, dispersion="varying", exposure="years"
    ),
    "tweedie hurdle": regression(costs, family="tweedie", hurdle=True),
}
MODELS = {
    **REGRESSIONS,
    "gaussian": lambda X, y: gk.AdditiveRegressor(**SETTINGS, shapes={NUMBER: "convex"}).fit(X, y),
    "poisson": lambda X, y: gk.AdditiveRegressor(
        **SETTINGS, family="poisson", exposure="years"
    ).fit(X, np.exp(y)),
    "offset": lambda X, y: gk.AdditiveClassifier(**SETTINGS, offset="years").fit(X, y > 1.5),
    "classes": lambda X, y: gk.AdditiveClassifier(**SETTINGS).fit(
        X, np.take(LEVELS, np.digitize(y, [1, 2]))
    ),
    "eklr": lambda X, y: on_numbers(gk.KernelLogisticClassifier(), X, y),
    "klr": lambda X, y: on_numbers(gk.KernelLogisticClassifier(kernel="tangent", width=200), X, y),
    "saturnn": lambda X, y: on_numbers(gk.SaturnnClassifier(width=200), X, y),
    "quantiles": lambda X, y: gk.MultiQuantileRegressor(quantiles=QUANTILES, **SPREAD).fit(X, y),
    "sorted": lambda X, y: gk.MultiQuantileRegressor(
        quantiles=QUANTILES, shapes={NUMBER: "increasing"}, **SPREAD
    ).fit(X, y),
    "variance": lambda X, y: gk.HeteroscedasticRegressor(**SPREAD).fit(X, y),
    "bounded": calibrated(
        gk.MultiQuantileRegressor(quantiles=QUANTILES, bounds=(0, 9), **SPREAD), 0, 8
    ),
    "bounded sorted": calibrated(
        gk.MultiQuantileRegressor(quantiles=QUANTILES, shapes={NUMBER: "increasing"}, **SPREAD),
        0.1,
        2,
    ),
    "calibrated variance": calibrated(gk.HeteroscedasticRegressor(**SPREAD)),
    "log quantiles": multiplying(gk.MultiQuantileRegressor(quantiles=QUANTILES, groups=TEXT)),
    "log sorted": multiplying(
        gk.MultiQuantileRegressor(quantiles=QUANTILES, shapes={"years": "increasing"})
    ),
    "log variance": multiplying(gk.HeteroscedasticRegressor(groups=TEXT)),
    "square": non_negative,
    "triples": with_triples,
    "ordinal": lambda X, y: gk.AdditiveClassifier(**SETTINGS, ordinal=LEVELS[:5]).fit(
        X, np.take(LEVELS, [0, 1, 3, 4])[np.digitize(y, [1, 1.5, 2])]
    ),
    "sequential": sequential,
    "survival": survival,
    "competing": competing,
    "calendar": with_calendar,
    "holidays": with_holidays,
    "series": with_series,
    "forecast": lambda X, y: gk.MultiQuantileRegressor(
        quantiles=QUANTILES,
        time="day",
        cycles={"day": ("week", "year")},
        **SPREAD | {"interactions": 1},
    ).fit(X.assign(day=pd.to_datetime(X["day"], utc=True).dt.tz_convert("Europe/Oslo")), np.exp(y)),
}


def python_outputs(model, rows):
    """By the estimators' public methods."""
    classes = getattr(model, "classes_", ())
    if len(classes) == 2:
        return {"prediction": model.predict_proba(rows)[:, 1]}
    if isinstance(model, gk.HeteroscedasticRegressor):
        return dict(zip(["prediction", "std"], model.predict(rows, return_std=True), strict=True))
    more = {}
    readable = fitted_record(model).head.readable
    if "zero" in readable:
        more["zero_probability"] = model.cdf(rows, 0)
    if "dispersion" in readable:
        logs = model.explain(rows, predictor="dispersion").sum(axis=1).to_numpy()
        more["dispersion"] = np.maximum(np.exp(logs), model.family == "poisson")
    if len(classes):
        chances = dict(zip(classes, model.predict_proba(rows).T, strict=True))
        more = {f"probability_{c}": chances[c] for c in getattr(model, "order_", classes)}
    if isinstance(model, gk.MultiQuantileRegressor):
        levels = np.asarray(model.predict_quantiles(rows)).T
        more = zip([f"q{level}" for level in model.quantiles], levels, strict=True)
    return {"prediction": model.predict(rows), **dict(more)}


@cache
def fitted(name):
    """On demand, so that each of pytest's workers fits only the models of its own tests."""
    return MODELS[name](*table(200, 0))


@pytest.fixture(scope="module")
def template():
    loader = jinja2.PackageLoader("glasskern.reporting.page")
    return jinja2.Environment(loader=loader, autoescape=True).get_template("parts/calculator.html")


@pytest.fixture(scope="module")
def page():
    with engines.chromium() as browser:
        yield browser.new_page()


def awkward_rows(model):
    """Training rows, which lie on knots, and new ones; with missing, unseen and far values."""
    rows = pd.concat([table(200, 0)[0].head(70), table(30, 1)[0]], ignore_index=True)
    rows.loc[:4, TEXT], rows.loc[5:9, TEXT], rows.loc[10:14, "plan"] = "unseen", "", 7
    rows.loc[15:18, NUMBER], rows.loc[19:20, "income"] = [-1e4, 1e4, 40, np.nan], [-500, 1e9]
    rows.loc[21:22, "day"] = [pd.Timestamp("1950-06-01"), pd.Timestamp("2100-01-01")]
    if isinstance(model, gk.AdditiveRegressor) and model.exposure:
        rows["years"] = np.ceil(4 * rows["years"]) if model.family == "binomial" else rows["years"]
        rows.loc[23:24, "years"] = 0.0
    elif isinstance(model, gk.AdditiveRegressor) and model.offset:
        rows.loc[23:24, "years"] = [-1e4, 300]
    if not model.__sklearn_tags__().input_tags.allow_nan:
        rows = rows.dropna(subset=NUMBERS).reset_index(drop=True)
    return rows


def by_calculator(page, template, model, rows, names):
    record = fitted_record(model)
    facts = calculator(record, answers=[Answer(n, n) for n in names])
    numbers = [column.name for column in record.schema.columns if column.kind == "number"]
    rows = rows.astype(dict.fromkeys(numbers, float))  # Some models read a boolean as 0 or 1.
    page.goto("about:blank")  # So that nothing is left of the last model's script.
    page.set_content(template.render(calculator=facts))
    found = engines.answers_for(page, rows[record.schema.names].itertuples(index=False))
    return dict(zip(names, np.array(found, float).T, strict=True))


def in_seconds(rows, model):
    zones = {column.name: column.zone for column in fitted_record(model).schema.columns}
    day = pd.to_datetime(rows["day"]).dt.tz_localize(zones.get("day") or "UTC")
    day = (day - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    at = pd.to_timedelta(rows["at"].map(str, na_action="ignore")).dt.total_seconds()
    return rows.assign(day=day, at=at)


def test_every_head_has_a_model_here():
    assert {type(fitted_record(fitted(name)).head) for name in MODELS} == set(get_args(AnyHead))


# The portable query differs from DuckDB's only in how it reads columns and tables of effects.
@pytest.mark.parametrize(
    ("name", "target"),
    [
        *product(MODELS, [*EVERY_ENGINE, "onnx", "calculator"]),
        *product(["classes", "eklr", "triples", "sequential", "calendar"], ["portable"]),
    ],
)
def test_every_export_equals_python(name, target, request):
    model = fitted(name)
    rows = awkward_rows(model)
    if target == "calculator":
        rows = rows.head(40)
    expected = python_outputs(model, rows)
    if target == "calculator":  # It shows numbers, and so no likeliest class.
        expected = {name: each for name, each in expected.items() if each.dtype == float}
        found = by_calculator(
            *map(request.getfixturevalue, ["page", "template"]), model, rows, list(expected)
        )
    elif target == "onnx":
        found = engines.by_onnx(model, in_seconds(rows, model))
    elif target == "portable":  # What sqlglot translates from.
        query = write_query(lower(fitted_record(model)), TABLE, PORTABLE, ["id"], False)
        with engines.database("duckdb", rows, TYPES) as result:
            found = result(f"{query} ORDER BY 1").drop(columns="id")
    else:
        found = engines.by_sql(target, model, rows, TYPES).drop(columns="id")
    assert list(found) == list(expected)
    assert_equal(found, expected)
    if "q0.05" in expected:
        rising = ["q0.05", "q0.25", "prediction", "q0.6", "q0.75", "q0.9"]
        assert (np.diff([np.array(found[name], float) for name in rising], axis=0) >= 0).all()


@pytest.mark.parametrize("name", ["quantiles", "sorted", "variance", "square"])
def test_sql_explains_only_a_sum_of_terms(name):
    with pytest.raises(ValueError, match=r"explain=True takes a sum of terms, such as Additive"):
        gk.to_sql(fitted(name), table=TABLE, dialect="sqlite", explain=True)


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize(
    "name",
    [
        *("poisson", "offset", "classes", "saturnn", "triples"),
        *("ordinal", "sequential", "survival", "calendar"),
    ],
)
def test_sql_explains_as_python_does(name, engine):
    model = fitted(name)
    rows = awkward_rows(model)
    found = engines.by_sql(engine, model, rows, TYPES, keep=[NUMBER], explain=True)
    expected, terms = python_outputs(model, rows), model.explain(rows)
    names = [": ".join(name) if isinstance(name, tuple) else name for name in terms]
    names = [f"{name} (effect)" if name == NUMBER else name for name in names]
    assert list(found) == ["id", NUMBER, *expected, *names]
    assert_equal(found, expected | dict(zip(names, terms.to_numpy().T, strict=True)))


@pytest.mark.parametrize("name", ["survival", "competing"])
@pytest.mark.parametrize("target", [*EVERY_ENGINE, "onnx"])
def test_survival_is_exported_at_chosen_times(target, name):
    model, times = fitted(name), [0.25, 0, 3, 1e9]
    rows = awkward_rows(model)
    if target == "onnx":
        found = engines.by_onnx(model, in_seconds(rows, model), times=times)
    else:
        found = engines.by_sql(target, model, rows, TYPES, times=times).drop(columns="id")
    chances = {"survival": model.predict_survival(rows, times)}
    for cause in getattr(model, "causes_", ()):
        chances[f"incidence_{cause}"] = model.predict_incidence(rows, times, cause)
    ends = ["0.25", "0", "3", "1000000000"]
    expected = {f"{n}_{end}": c[:, k] for n, c in chances.items() for k, end in enumerate(ends)}
    assert list(found) == ["prediction", *expected]
    assert_equal(found, expected)


@pytest.mark.parametrize("name", MODELS)
def test_sqlite_has_room_to_use_the_query_in_a_larger_one(name):
    query, rows = gk.to_sql(fitted(name), table=TABLE, dialect="sqlite"), table(5, 0)[0]
    larger = f"SELECT COUNT(*) FROM (SELECT * FROM ({query} UNION ALL {query}))"
    with engines.database("sqlite", rows, TYPES) as result:
        assert result(larger).iloc[0, 0] == 10


@pytest.mark.parametrize("target", [*EVERY_ENGINE, "onnx"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize("estimator", [gk.AdditiveClassifier, gk.KernelLogisticClassifier])
def test_a_column_of_extreme_size_equals_python(estimator, unit, target):
    y = table(200, 0)[1]
    X = pd.DataFrame({NUMBER: unit * np.random.default_rng(0).normal(size=200) + unit * y})
    model = estimator().fit(X, y > 1.5)
    X *= 1.1
    found = engines.by_onnx(model, X) if target == "onnx" else engines.by_sql(target, model, X)
    assert_equal(found, {"prediction": model.predict_proba(X)[:, 1]})


@pytest.mark.parametrize("engine", EVERY_ENGINE)
@pytest.mark.parametrize("name", ["offset", "poisson hurdle", "count hurdle"])
def test_a_missing_offset_or_exposure_gives_null(name, engine):
    rows = table(3, 0)[0].assign(years=None)
    assert list(engines.by_sql(engine, fitted(name), rows, TYPES)["prediction"]) == [None] * 3
    assert np.isnan(
        engines.by_onnx(fitted(name), in_seconds(rows, fitted(name)))["prediction"]
    ).all()


@pytest.mark.parametrize(
    ("name", "predictor"),
    [("varying", "mean"), *product(["gamma hurdle"], ["mean", "zero", "dispersion"])],
)
def test_sql_explains_each_sum_of_terms(name, predictor):
    model, rows = fitted(name), awkward_rows(fitted(name))
    found = engines.by_sql("sqlite", model, rows, TYPES, explain=True, predictor=predictor)
    terms = model.explain(rows, predictor=predictor)
    assert list(found) == ["id", *python_outputs(model, rows), *terms]
    assert_equal(found, dict(terms.items()))


def test_sql_gives_the_reasons_for_a_mean_and_none_for_a_hurdle():
    model, rows = fitted("varying"), awkward_rows(fitted("varying"))
    found = engines.by_sql("sqlite", model, rows, TYPES, reasons=1)
    assert list(found["reason_1"]) == list(model.reasons(rows)["reason_1"])
    with pytest.raises(ValueError, match="hurdle's mean is the product of two parts"):
        gk.to_sql(fitted("count hurdle"), table=TABLE, dialect="sqlite", reasons=1)


@pytest.mark.parametrize("dialect", ["mysql", "spark", "tsql", "bigquery", "oracle", "snowflake"])
def test_a_hurdle_is_translated_with_natural_logs_and_its_notes(dialect):
    query = engines.to_sql(fitted("count hurdle"), dialect)
    tree = sqlglot.parse_one(query, dialect)
    assert tree.named_selects == ["prediction", "zero_probability"]
    assert len(list(tree.find_all(sqlglot.exp.Ln))) == 3
    assert "Its quantiles have no closed form" in query
