"""The report's calculator, driven in Chromium, equals Python."""

import numpy as np
import pandas as pd
import pytest
from engines import answers, chromium, enter
from numpy.testing import assert_allclose

import glasskern as gk
from glasskern.export import lowering

TEXT = "</script><img src=x>"
LEVELS = ["O'Brien", 'a"b', "</script><b>", "<!--", "größe"]
NUMBERS = ["size", "day"]
SETTINGS = {
    "interactions": [("size", TEXT), ("income", "day")],
    "special": {"income": [-999]},
    "max_knots": 12,
}
MODELS = {
    "gaussian": lambda X, y: gk.AdditiveRegressor(**SETTINGS, shapes={"size": "convex"}).fit(X, y),
    "exposure": lambda X, y: gk.AdditiveRegressor(
        **SETTINGS, family="poisson", exposure="years"
    ).fit(X, np.exp(y / 2)),
    "offset": lambda X, y: gk.AdditiveClassifier(**SETTINGS, offset="years").fit(X, y > 2),
    "classes": lambda X, y: gk.AdditiveClassifier(**SETTINGS).fit(
        X, np.take(LEVELS, np.digitize(y, [1.5, 3]))
    ),
    "eklr": lambda X, y: gk.KernelLogisticClassifier().fit(X[NUMBERS], y > 2),
    "saturnn": lambda X, y: gk.SaturnnClassifier(width=100).fit(X[NUMBERS], y > 2),
}
REASONS = """rows => Object.fromEntries(rows.map(
    row => [row.cells[0].textContent, Number(row.querySelector("data").value)]))"""
pytestmark = pytest.mark.filterwarnings("ignore:Column 'day' has dates past")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 300
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**14, n), "us"),
            TEXT: rng.choice(LEVELS, n),
            "income": rng.choice([-999, np.nan, 1, 2, 3.5, 8], n),
            "at": pd.to_datetime(rng.integers(0, 86_400, n), unit="s").time,
            "wait": pd.to_timedelta(rng.integers(-(10**5), 10**5, n), "s"),
            "member": rng.random(n) < 0.5,
            "years": rng.uniform(0.5, 2, n),
        }
    )
    y = X["size"] * (X[TEXT] == "größe") + X[TEXT].str.len() / 8 + (X["income"] < 0) + X["member"]
    y += X["wait"].dt.total_seconds() / 1e5 + [at.hour / 12 for at in X["at"]] + X["size"] / 2
    return X, (y + (X["day"].dt.year - 2021) / 2 + rng.normal(size=n) / 2).to_numpy()


@pytest.fixture(scope="module")
def opened(browser, data, tmp_path_factory):
    """Open a model's report, once. Anything the page asks for or complains of is recorded."""
    pages = {}

    def open_report(name):
        if name not in pages:
            model, path = MODELS[name](*data), tmp_path_factory.mktemp(name) / "report.html"
            gk.report(model, path)
            page, events = browser.new_page(timezone_id="Asia/Tokyo"), []
            page.on("request", lambda request: events.append(request.url))
            page.on("console", lambda message: events.append(message.text))
            page.on("pageerror", lambda error: events.append(str(error)))
            page.goto(path.as_uri())
            assert len(answers(page)) == (3 if name == "classes" else 1)
            pages[name] = model, page, events
        return pages[name]

    return open_report


def awkward_rows(X, model):
    rows = X.head(14).astype(object)
    knots = model.curve("size").query("kind == 'value'")["value"].to_numpy()
    rows.loc[:4, "size"] = [*knots[[0, 3, -1]], -50.0, 50.0]
    rows.loc[5:6, "day"] = [pd.Timestamp("1950-06-01"), pd.Timestamp("2100-01-01")]
    rows.loc[5:8, "income"], rows.loc[7, TEXT] = [-999, -500, 1e9, 2], "unseen"
    if not hasattr(model, "special"):
        return rows[NUMBERS]
    rows.loc[9, rows.columns[:-1]], rows.loc[10, ["size", "day"]] = None, None
    rows.loc[11, "years"] = 0.0
    return rows


@pytest.mark.parametrize("name", MODELS)
def test_predictions_and_reasons_equal_python(opened, data, name):
    model, page, events = opened(name)
    rows = awkward_rows(data[0], model)
    reasons = model.explain(rows)
    if name == "classes":
        page.select_option("#explained", index=2)
        expected, reasons = model.predict_proba(rows), reasons[model.classes_[2]]
    elif hasattr(model, "classes_"):
        expected = model.predict_proba(rows)[:, 1:]
    else:
        expected = model.predict(rows)[:, None]
    reasons = reasons.assign(Sum=reasons.sum(axis=1))
    reasons = reasons.rename(columns={"(intercept)": "Starting value"})
    for i, row in rows.iterrows():
        enter(page, row)
        assert_allclose(answers(page), expected[i], rtol=1e-9, atol=1e-12)
        shown = page.eval_on_selector_all("#reasons tr", REASONS)
        assert shown == pytest.approx(reasons.loc[i].to_dict(), rel=1e-9, abs=1e-10)
    assert events == [page.url]


def test_pooled_levels_and_far_values_equal_python(browser, regressor, table, tmp_path):
    gk.report(regressor, tmp_path / "report.html")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    X = table[0].assign(**{"</script><b>": "東京"})
    rarest = X["shop"].map(X["shop"].value_counts()).idxmin()
    assert X["shop"][rarest] not in page.locator("option").all_text_contents()
    for i in (rarest, 100):
        enter(page, X.loc[i])
        assert_allclose(answers(page), regressor.predict(X.loc[[i]]), rtol=1e-9)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("day", "2021-03-04"),
        ("day", "2021-03-04T05:06-03:30"),
        ("at", "14:30"),
        ("wait", "90 min"),
        ("wait", "-2.5 h"),
        ("wait", "-01:30:00"),
        ("size", " -.5e-1 "),
    ],
)
@pytest.mark.filterwarnings("ignore:Column 'day' had no time zone")
def test_typed_entries_are_read_as_python_reads_them(opened, data, column, text):
    model, page, _ = opened("gaussian")
    enter(page, data[0].loc[0])
    page.get_by_label(column, exact=True).and_(page.locator("input")).fill(text)
    expected = model.predict(data[0].head(1).assign(**{column: text}))
    assert_allclose(answers(page), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "column", "texts"),
    [
        ("exposure", "size", ["1,5", "12abc", "0x10", "1e999", "Infinity", "-"]),
        ("exposure", "day", ["2021-02-30", "01/02/2021", "2021-13-01", "2021-01-01 25:00"]),
        ("exposure", "at", ["24:00", "9:75", "noon"]),
        ("exposure", "wait", ["5", "1:30", "3 months"]),
        ("exposure", "years", ["", "-1"]),
        ("offset", "years", [""]),
        ("eklr", "size", [""]),
    ],
)
def test_a_bad_entry_gets_a_message_and_no_number(opened, data, name, column, texts):
    model, page, _ = opened(name)
    names = list(model.feature_names_in_)
    enter(page, data[0].loc[0, names])
    for text in texts:
        page.fill(f"#entry-{names.index(column)}", text)
        assert page.text_content("#answer") == f"No prediction: check {column}."
        assert page.text_content(f"#note-{names.index(column)}")
        assert page.locator("#what-if data").count() == 0


def shown_entries(page):
    return page.eval_on_selector_all("#what-if :is(input, select)", "all => all.map(e => e.value)")


@pytest.mark.parametrize(
    ("name", "way_back", "refills"),
    [("classes", "go_back", False), ("classes", "go_back", True), ("gaussian", "reload", True)],
)
def test_the_answer_belongs_to_the_entries_on_coming_back(browser, opened, name, way_back, refills):
    page = browser.new_page()
    page.goto(opened(name)[1].url)
    if refills:  # As in a browser that ignores `autocomplete`.
        ignore = "all => all.forEach(e => e.removeAttribute('autocomplete'))"
        page.add_init_script(
            "addEventListener('DOMContentLoaded', () => "
            f"({ignore})(document.querySelectorAll('[autocomplete]')))"
        )
        page.reload()
    at_first = answers(page)
    for each in page.locator("#calculator select").all():
        each.select_option(index=(int(each.evaluate("e => e.selectedIndex")) + 1) % 2)
    page.fill("#entry-0", "1.5")
    assert answers(page) != at_first
    if way_back == "go_back":
        page.goto("about:blank")
    getattr(page, way_back)()
    page.evaluate("new Promise(done => setTimeout(done, 100))")
    entries, shown = shown_entries(page), page.inner_text("#what-if")
    page.dispatch_event("#entry-0", "input")
    assert (shown_entries(page), page.inner_text("#what-if")) == (entries, shown)
    page.close()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_column_of_extreme_size_equals_python(browser, labelled, tmp_path, unit):
    X, y = labelled[0] * unit, labelled[1]
    model = gk.KernelLogisticClassifier().fit(X, y)
    gk.report(model, tmp_path / "report.html")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    row = X.head(1) * 1.1
    enter(page, row.iloc[0])
    assert_allclose(answers(page), model.predict_proba(row)[:, 1], rtol=1e-9)


def test_hostile_names_and_levels_are_text(opened):
    _, page, _ = opened("classes")
    assert page.locator("img, b").count() == 0
    assert TEXT in page.locator("label").all_text_contents()
    assert set(LEVELS) <= set(page.locator("#entry-2 option").all_text_contents())


def test_the_policy_allows_no_source_but_the_page(opened):
    _, page, _ = opened("gaussian")
    policy = page.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    rules = dict(rule.split(maxsplit=1) for rule in policy.split(";"))
    assert rules.pop("script-src").startswith("'sha256-")
    assert rules["default-src"] == "'none'"
    assert set(rules.values()) == {"'none'", "'unsafe-inline'", "data:"}


def test_a_model_too_large_says_why_it_has_no_calculator(classifier, monkeypatch, tmp_path):
    monkeypatch.setattr(lowering, "MOST_PIECES", 3)
    gk.report(classifier, tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "There is no calculator" in text
    assert "calculator-model" not in text


@pytest.mark.parametrize("estimator", [gk.MultiQuantileRegressor, gk.HeteroscedasticRegressor])
def test_a_model_of_spread_has_answers_and_no_reasons(browser, data, tmp_path, estimator):
    X, y = data[0][["size", TEXT]], data[1]
    model, page, errors = estimator().fit(X, y), browser.new_page(), []
    gk.report(model, tmp_path / "report.html")
    page.on("pageerror", errors.append)
    page.goto((tmp_path / "report.html").as_uri())
    assert float(page.input_value("#entry-0")) == pytest.approx(X["size"].median(), abs=0.05)
    assert page.locator("#entry-1 option:checked").text_content() == X[TEXT].mode()[0]
    enter(page, X.loc[0])
    if estimator is gk.MultiQuantileRegressor:
        expected = model.predict_quantiles(X.head(1))
    else:
        expected = [*np.ravel(model.predict(X.head(1), return_std=True))]
        expected += [*model.predict_interval(X.head(1), 0.9)[0]]
    assert_allclose(answers(page), np.ravel(expected), rtol=1e-9)
    assert "reasons" not in page.inner_text("#calculator").lower()
    assert not errors


def test_a_gaussian_kernel_says_why_it_has_no_calculator(data, tmp_path):
    model = gk.NonNegativeRegressor(features="gaussian").fit(data[0][["size"]], abs(data[1]))
    gk.report(model, tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "There is no calculator, as this model cannot be exported" in text
    assert "calculator-model" not in text
