import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose
from presented import held_out_scores

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.model.certificate import Certificate


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture(scope="module")
def page(regressor, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    gk.report(regressor, path)
    return Page(path)


def test_every_term_has_a_picture_in_order_of_importance(page, regressor):
    names = regressor.summary().index
    assert page.values("aria-label")[1:] == [f"The effect of {name}" for name in names]
    assert page.tags.count("svg") == len(names)


def test_ids_are_unique_and_every_reference_stays_in_the_page(page):
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    references = page.values("href", "xlink:href", "src")
    references += re.findall(r"url\((.*?)\)", str(page.attributes) + page.text)
    references = [each for each in references if not each.startswith("data:image/png;base64,")]
    assert set(references) <= {"data:,", *(f"#{name}" for name in ids)}


def test_names_and_levels_stay_text(page):
    assert "b" not in page.tags
    assert page.tags.count("script") == 3  # The page's own, the calculator, and its data.
    assert {"</script><b>", 'a" id="b', "$x^$", "東京", "größe"} <= set(page.texts)
    assert "\x00" not in page.text


def test_a_label_that_xml_cannot_hold_is_drawn(path):
    X = pd.DataFrame({"x": ["a\uffffb", "c"] * 20})
    gk.report(gk.AdditiveRegressor().fit(X, np.arange(40) % 2.0), path)
    assert "a b" in Page(path).texts


def test_it_says_how_the_columns_were_read(page):
    for words in ("6.7% missing", "special codes: −999", "times of day", "pooled", "always 7"):
        assert words in page.text


def test_it_has_scores_only_if_given_data(page, classifier, labelled, path):
    gk.report(classifier, path, *labelled)
    scored = Page(path)
    assert "The probability that arrival is late" in scored.text
    assert f"{held_out_scores(classifier, *labelled)['AUC']:.4g}" in scored.texts
    assert "Not validated here" in page.text
    assert "Not validated" not in scored.text


def first_table(path):
    """The values, effects, half bands (NaN if none) and percentages of the first term's table."""
    table = re.search(
        r'scroll scaled as-sum">.*?<tbody>(.*?)</tbody>', path.read_text("utf-8"), re.S
    )
    plain = table[1].replace("−", "-").replace(",", "").replace("&lt;0.1", "0")
    line = r"<td>(.*?)</td><td>([^ <]+)(?: <small>(.*?) to (.*?)</small>)?</td><td>(.*?)%"
    cells = [[float(cell or "nan") for cell in row] for row in re.findall(line, plain)]
    values, effects, lower, upper, percents = np.transpose(cells)
    return values, effects, (upper - lower) / 2, percents


@pytest.mark.filterwarnings("ignore:A few far values")
@pytest.mark.parametrize(
    ("estimator", "far"),
    [
        (gk.AdditiveRegressor, []),
        (gk.AdditiveRegressor, [-5000, 4000, 300_000]),
        (gk.KernelLogisticClassifier, [300_000]),
    ],
)
def test_a_curves_table_is_the_whole_curve_with_its_band(path, estimator, far):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 100, 1000), far]
    y = np.sin(x / 8) + rng.normal(0, 0.3, len(x))
    has_band = estimator is gk.AdditiveRegressor
    model = estimator().fit(pd.DataFrame({"x": x}), y if has_band else y > 0)
    gk.report(model, path)
    values, effects, reaches, percents = first_table(path)
    curve = model.curve("x")
    knots = curve["value"].to_numpy(float)
    assert 20 <= len(values) <= 80
    assert_allclose(values[[0, -1]], [x.min(), x.max()], rtol=1e-3)
    at_values = model.explain(pd.DataFrame({"x": values}))["x"]
    assert_allclose(effects, at_values, rtol=0.01, atol=0.002)
    joined = np.interp(knots, values, effects)
    assert_allclose(joined, curve["effect"], rtol=0.01, atol=0.02 * np.ptp(curve["effect"]))
    if has_band:
        bands = np.interp(values, knots, curve["upper"] - curve["effect"])
        assert_allclose(reaches, bands, rtol=0.05)
    assert percents.sum() == pytest.approx(100, abs=2)
    assert percents[values > 1000].sum() <= 0.3


def test_every_column_has_a_table(page, regressor):
    assert page.texts.count("As a table") == regressor.n_features_in_


def test_the_same_model_gives_the_same_bytes(classifier, path, tmp_path):
    gk.report(classifier, path)
    gk.save(classifier, tmp_path / "model.json")
    gk.report(gk.load(tmp_path / "model.json"), tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == path.read_bytes()


def test_the_certificate_says_what_it_proves(page, labelled, path):
    assert "proven to be within" in page.text
    assert "no evidence that it predicts well" in page.text
    assert "final convex problem, given the smoothing" in page.text
    model = gk.AdditiveClassifier().fit(*labelled)
    model._adopt(replace(fitted_record(model), certificate=Certificate(10.0, 0.241, False, 1)))
    gk.report(model, path)
    text = Page(path).text
    assert "stopped short" in text
    assert "at most 0.25 above" in text
    assert "proven to be within" not in text


@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_an_argument_that_would_be_ignored_is_refused(regressor, table, path, name):
    given = {"y": table[1], "sample_weight": table[1] ** 2}
    with pytest.raises(ValueError, match=f"got {name} without|^{name} weights"):
        gk.report(regressor, path, **{name: given[name]})
    assert not path.exists()
