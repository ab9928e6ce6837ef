"""`report(by=, against=)`, against sums taken with pandas."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reported import fitted
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score

import glasskern as gk


@pytest.fixture(scope="module")
def claims():
    rng, n = np.random.default_rng(0), 1000
    X = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, n),
            "region": rng.choice([f"R{k}" for k in range(15)], n),
            "years": rng.uniform(0.2, 2, n),
            "agent": rng.choice(["web", "phone", None], n),
        }
    )
    y = pd.Series(rng.poisson(X["years"] * np.exp(2 - X["age"] / 40 + (X["agent"] == "web"))))
    model = gk.AdditiveRegressor(family="poisson", exposure="years", interactions=0)
    return model.fit(X.drop(columns="agent"), y), X, y


@pytest.fixture
def page(tmp_path):
    def written(model, *rows, **asked):
        gk.report(model, tmp_path / "report.html", *rows, **asked)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return written


def table_at(page, start):
    """The numbers of each line, by its heading, in the first table body after `start`."""
    body = page[page.index(start) :].split("<tbody>")[1].split("</tbody>")[0]
    found = {}
    for heading, cells in re.findall(r'<th scope="row">(.*?)</th>(.*?)</tr>', body, re.S):
        numbers = re.sub(
            "<small.*?</small>|none|<.*?>|[,%▲▼]", "", cells.replace("</td>", " ")
        ).replace("−", "-")
        found[html.unescape(re.sub("<.*?>", "", heading))] = list(map(float, numbers.split()))
    return found


def test_the_double_lift_has_weighted_rates_and_skips_rows_without_weight(claims, page):
    model, X, y = claims
    rng = np.random.default_rng(1)
    challenger, weights = X["years"] * rng.uniform(2, 6, len(X)), rng.integers(0, 3, len(X))
    text = page(model, X, y, sample_weight=weights, against=challenger)
    found = np.array(list(table_at(text, "Double lift:").values()))

    rows = pd.DataFrame(
        {"y": y, "ours": model.predict(X), "theirs": challenger, "years": X["years"]}
    )
    rows = rows.mul(weights, axis=0)[weights > 0]
    rows = rows.iloc[np.argsort(rows["ours"] / rows["theirs"])]
    totals = rows.groupby(np.repeat(range(10), found[:, 3].astype(int))).sum()
    assert_allclose(totals["years"], totals["years"].mean(), rtol=0.05)
    assert_allclose(found[:, :3], totals.iloc[:, :3].div(totals["years"], axis=0), atol=0.006)
    deviance = mean_poisson_deviance(y, challenger, sample_weight=weights)
    assert table_at(text, 'id="scores"')["deviance"][1] == pytest.approx(deviance, rel=1e-3)


def test_a_challenger_from_another_library_is_scored_on_an_array(page):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = np.where(X[:, 0] ** 2 + X[:, 1] + rng.normal(size=400) > 1, "bad", "good")
    challenger = LogisticRegression().fit(X, y)
    text = page(gk.AdditiveClassifier().fit(X, y), X, y, against=challenger, by=1)
    scores, p = table_at(text, 'id="scores"'), challenger.predict_proba(X)[:, 1]
    assert scores["log-loss"][1] == pytest.approx(log_loss(y, p), rel=1e-3)
    assert scores["AUC"][1] == pytest.approx(roc_auc_score(y, p), rel=1e-3)
    assert "The challenger is the LogisticRegression" in text


def test_by_shows_every_level_and_finds_what_the_model_does_not_read(claims, page):
    model, X, y = claims
    text = page(*claims, by=iter(["agent", "region"]))
    rows = pd.DataFrame({"y": y, "ours": model.predict(X), "years": X["years"]})
    for name in ("agent", "region"):
        heading = f'<th colspan="2">{name}</th>'
        assert text.count(heading) == 1
        found = table_at(text, heading)
        totals = rows.groupby(X[name].fillna("missing")).sum()
        assert set(found) == set(totals.index)
        rates = totals[["y", "ours"]].div(totals["years"], axis=0)
        assert_allclose([found[level][:2] for level in totals.index], rates, atol=0.006)
    assert re.search(r'id="misses".*?<li><a href="#compared-0">agent<', text, re.S)


def test_by_says_how_many_levels_it_merges(claims, page):
    model, X, y = claims
    text = page(model, X.assign(shop=[f"S{k % 100}" for k in range(1000)]), y, by="shop")
    assert table_at(text, '<th colspan="2">shop</th>')["(40 rarer levels)"][-1] == 400


def test_by_position_is_the_column_of_the_model(page):
    model, X, y = fitted("non-negative")
    text = page(model, X.to_numpy(), y, by=1)
    assert text.count('<th colspan="2">age</th>') == 1  # It replaces the usual table.
    assert "column 1" not in text


@pytest.mark.parametrize(("kind", "count"), [("classes", 3), ("ordinal", 1), ("variance", 1)])
def test_by_compares_each_outcome(kind, count, page):
    model, X, y = fitted(kind)
    text = page(model, X.assign(month=np.arange(len(X)) % 3), y, by="month")
    assert text.count('<th colspan="2">month</th>') == count


def test_what_cannot_be_compared_is_refused_and_nothing_is_written(claims, page, tmp_path):
    model, X, y = claims
    for rows, asked, cause in [
        ((model, X), {"by": "agent"}, "give X and y"),
        ((model,), {"against": model}, "give X and y"),
        (claims, {"by": "agnet"}, "agnet"),
        (claims, {"by": X["agent"]}, "names of columns"),
        (claims, {"against": y[:10] + 1}, "each of 1,000 rows"),
        (fitted("classes"), {"against": model}, "a classifier with predict_proba"),
        (fitted("survival"), {"times": 1e6}, "No row is at risk"),
        (claims, {"times": 3}, "for a survival model"),
    ]:
        with pytest.raises(ValueError, match=cause):
            page(*rows, **asked)
    assert not list(tmp_path.iterdir())
