import io

import numpy as np
import pandas as pd
import pytest
from presented import constant_scores, held_out_scores, scored, scorer

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.reporting.kinds.samples import SAMPLES, TEST, TRAINING, Samples

KIND = "$x^$<b>"


def rows(n, seed):
    rng = np.random.default_rng(seed)
    is_large = rng.random(n) < 0.4
    pay = np.exp(rng.normal(6 + 3 * is_large, 0.7))
    odd = rng.random(n)
    return pd.DataFrame(
        {
            KIND: np.where(is_large, "<i>large", "small"),
            "pay": np.select([odd < 0.2, odd < 0.3, odd < 0.32], [0, np.nan, 99_999_999], pay),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "owns": rng.random(n) < 0.3,
        }
    )


@pytest.fixture(scope="module")
def model():
    return gk.PSDDensity(discrete=True, random_state=0).fit(rows(300, 0))


def samples(model, *given_rows):
    batch = scored(model, *given_rows).batches.whole if given_rows else None
    return Samples(fitted_record(model), batch)


def by_label(view, source):
    return dict(zip(view.labels[0], view.shares[source], strict=True))


def test_point_masses_and_missing_values_stand_apart_and_a_placeholder_squashes_nothing(model):
    view, pay = samples(model).column(1), rows(300, 0)["pay"]
    training, drawn = by_label(view, TRAINING), by_label(view, SAMPLES)
    assert training["0"] == pytest.approx((pay == 0).mean())
    assert training["missing"] == pytest.approx(pay.isna().mean())
    assert (view.labels[0][0], view.labels[0][-1]) == ("0", "missing")
    assert len(drawn) >= 10
    assert max(drawn.values()) < 0.3
    assert drawn == pytest.approx(training, abs=0.05)


def test_given_rows_are_counted_by_their_weights(model):
    X, weights = rows(200, 1), np.random.default_rng(0).random(200)
    each = samples(model, X, None, weights)
    expected = pd.crosstab(X[KIND], X["owns"], weights, aggfunc="sum", normalize=True)
    np.testing.assert_allclose(each.pair(0, 3).shares[TEST], expected)
    assert by_label(each.column(0), TEST) == pytest.approx(expected.sum(axis=1).to_dict())
    view = each.pair(1, 0)
    gaps = view.shares[TEST][view.labels[0].index("missing")].sum()
    assert gaps == pytest.approx(np.average(X["pay"].isna(), weights=weights))
    for shares in view.shares.values():
        assert shares.sum() == pytest.approx(1)


def test_a_dependence_that_only_the_rows_have_is_shown(model):
    assert samples(model).leading_pairs(1)[0].names == [KIND, "pay"]
    X = rows(200, 1).assign(owns=lambda X: X["day"] > "2021-03-20")
    assert ["day", "owns"] in [view.names for view in samples(model, X).leading_pairs(2)]


def test_plots_draw_the_shares(model):
    figure = gk.plot(model)
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert [axes.get_label() for axes in figure.axes[:5]] == [*rows(1, 0), f"{KIND} & pay"]
    (axes,) = gk.plot(model, "owns").axes
    share = rows(300, 0)["owns"].mean()
    assert [bar.get_width() for bar in axes.containers[1]] == pytest.approx([1 - share, share])
    (axes,) = gk.plot(model, ("day", KIND)).axes
    assert [text.get_text() for text in axes.get_yticklabels()][:2] == ["<i>large", "small"]
    assert axes.get_xticklabels()[0].get_text().startswith("up to 2020-")
    with pytest.raises(ValueError, match="a pair of different columns"):
        gk.plot(model, ("pay", "pay"))


def test_the_report_scores_warns_and_shows_no_given_value(model, tmp_path):
    X = rows(200, 1)
    X.loc[0, "pay"] = 7_654_321
    gk.report(model, tmp_path / "report.html", X)
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in ("Samples are not anonymous", "mean log-likelihood", "Test rows", 'id="drift"'):
        assert words in page
    for words in ("<b>", "<i>large", "7,654,321", "Gaussian", 'id="comparisons"'):
        assert words not in page


def test_a_conditional_has_samples_alone(model, tmp_path):
    conditional = model.condition({KIND: "small", "owns": True})
    assert list(samples(conditional).column(0).shares) == [SAMPLES]
    gk.report(conditional, tmp_path / "report.html")
    assert "is conditional on" in (tmp_path / "report.html").read_text("utf-8")


def test_what_the_command_and_drift_ask(model):
    X = rows(200, 1)
    expected = {"mean log-likelihood": model.score_samples(X).mean()}
    assert held_out_scores(model, X) == pytest.approx(expected)
    assert scorer(model).count_outside(scored(model, X)) == 0
    psi = gk.drift(model, X.assign(pay=X["pay"] * 50))["psi"]
    assert psi["pay"] > 0.25 > psi["owns"]


def test_the_baseline_is_the_product_of_the_marginals(model):
    X = rows(200, 1)
    expected = sum(model.marginal(name).score_samples(X[[name]]).mean() for name in X)
    assert constant_scores(model, X) == pytest.approx({"mean log-likelihood": expected})
    assert expected < model.score_samples(X).mean()


def test_rows_beyond_a_bound_are_counted():
    X = rows(200, 0)[[KIND, "pay"]]
    bounded = gk.PSDDensity(bounds={"pay": (0, None)}, random_state=0).fit(X)
    X.loc[:2, "pay"] = -5
    assert scorer(bounded).count_outside(scored(bounded, X)) == 3
