"""The density of a whole table, against sums over every row, quadrature and its own samples."""

from itertools import product

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import glasskern as gk
from glasskern.functions.table.terms import filtered
from glasskern.psd.table.fit import MIXTURE_SHARE, best_blocks


def small_table(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n)
    count = np.clip(np.rint(7 + 3 * z + rng.normal(size=n)), 0, 15) * (rng.random(n) < 0.8)
    return pd.DataFrame(
        {
            "count": np.where(rng.random(n) < 0.1 + 0.1 * (z > 0), np.nan, count),
            "kind": np.array(["a", "b", "c"])[np.digitize(z + rng.normal(size=n), [-0.5, 0.8])],
            "flag": z**2 + rng.normal(size=n) > 1,
            "size": np.exp(z / 2 + rng.normal(size=n) / 4),
        }
    )


@pytest.fixture(scope="module")
def model():
    return gk.PSDDensity(bounds={"count": (0, 15)}).fit(small_table())


@pytest.fixture(scope="module")
def grid(model):
    """Every discrete row, at points of `size`, with the mass that each stands for."""
    corners = model._fitted.density.axes[3].ordinary.places  # The density jumps at these.
    edges = np.union1d(
        np.exp(np.r_[np.linspace(-6, 6, 121), np.linspace(-2.5, 2.5, 301)]), [*corners, 1]
    )
    cells = product([*range(16), np.nan], "abc", [False, True], np.sqrt(edges[1:] * edges[:-1]))
    rows = pd.DataFrame(cells, columns=["count", "kind", "flag", "size"])
    return rows.assign(mass=np.exp(model.score_samples(rows)) * np.tile(np.diff(edges), 102))


def test_the_mass_is_one_and_marginals_are_its_sums(model, grid):
    assert model.certificate_.converged
    assert_allclose(grid["mass"].sum(), 1, atol=1e-4)
    sums = grid.groupby(["count", "kind"], dropna=False)["mass"].sum().reset_index()
    found = np.exp(model.marginal(["count", "kind"]).score_samples(sums))
    assert_allclose(found, sums["mass"], rtol=1e-2)
    assert_allclose(found.sum(), 1, atol=1e-7)


@pytest.mark.parametrize("fixed", [{"kind": "b"}, {"count": None}, {"count": 0, "size": 1.2}])
def test_a_conditional_is_the_joint_over_the_marginal(model, fixed):
    rows = small_table(50, 1).assign(**{k: np.nan if v is None else v for k, v in fixed.items()})
    few = rows.head(5)  # Many missing values would get a warning.
    expected = model.score_samples(few) - model.marginal(list(fixed)).score_samples(few)
    assert_allclose(model.condition(fixed).score_samples(few), expected, atol=1e-7)


def test_probabilities_moments_and_samples_agree_with_the_grid(model, grid):
    drawn = model.sample(40_000, random_state=0)
    assert (drawn.dtypes == small_table().dtypes).all()
    for box, query in [
        ({"count": (0, 6), "size": (1, None)}, "count <= 6 and size >= 1"),
        ({"count": None, "kind": ["a", "c"]}, "count != count and kind != 'b'"),
        ({"count": 9, "flag": True}, "count == 9 and flag"),
    ]:
        expected = grid.query(query)["mass"].sum()
        assert_allclose(model.probability(box), expected, atol=1e-3)
        assert_allclose(len(drawn.query(query)) / len(drawn), expected, atol=6e-3)
    known = grid.dropna()
    covariance = np.cov(known[["count", "size"]].T, aweights=known["mass"], ddof=0)
    assert_allclose(model.covariance().iloc[0], covariance[0], rtol=1e-2)
    assert_allclose(model.mean()["count"], np.average(known["count"], weights=known["mass"]), 2e-3)
    count, masses = model.marginal("count"), known.groupby("count")["mass"].sum()
    assert_allclose(count.cdf(masses.index), masses.cumsum() / masses.sum(), atol=1e-3)
    assert count.ppf(count.cdf(masses.index)).tolist() == list(range(16))
    size = model.marginal("size")
    assert_allclose(size.cdf(size.ppf([0.001, 0.4, 0.999])), [0.001, 0.4, 0.999], rtol=1e-6)


def test_impute_and_explain_follow_the_conditionals(model):
    rows = small_table(4, 2).assign(count=[3, 0, 9, 12], note="kept").set_axis(list("wxyz"))
    holed = rows.assign(size=[np.nan, 1.0, 1.0, 1.0], kind=["a", None, "b", "c"])
    filled = model.impute(holed)
    pd.testing.assert_frame_equal(filled.mask(holed.isna()).iloc[2:], holed.iloc[2:])
    given = model.condition(holed.loc["w", ["count", "kind", "flag"]].to_dict())
    assert_allclose(filled.loc["w", "size"], given.mean()["size"], rtol=5e-3)
    given = model.condition(holed.loc["x", ["count", "size", "flag"]].to_dict())
    chances = {level: given.probability({"kind": level}) for level in "abc"}
    assert filled.loc["x", "kind"] == max(chances, key=chances.get)
    assert_allclose(model.explain(filled).loc["x", "kind"], np.log(max(chances.values())), 1e-6)


def test_far_and_unseen_cells_are_odd_but_finite(model):
    rows = small_table(4, 3).assign(size=[1e300, -1.0, 1e-300, 1.0], kind=["a", "a", "a", "new"])
    explained = model.explain(rows)
    assert np.isfinite(explained).all(axis=None)
    assert model._surprises(rows).idxmax(axis=1).tolist() == ["size", "size", "size", "kind"]
    assert model.score_samples(rows.assign(count=16))[0] == -np.inf


def test_the_mass_of_a_box_is_near_the_exact_one():
    covariance = 0.2 * np.eye(3) + 0.8
    edges = np.r_[-np.inf, np.linspace(-1.5, 1.5, 8), np.inf]
    low, high = (np.array(list(product(ends, repeat=3))) for ends in (edges[:-1], edges[1:]))
    found = np.exp(filtered(np.zeros((1, 3)), covariance[None], low, high, np.empty(0, int))[0])
    common = np.linspace(-8, 8, 161)[:, None, None]  # Given it, the three are independent.
    ends = [stats.norm.cdf((each - np.sqrt(0.8) * common) / np.sqrt(0.2)) for each in (low, high)]
    exact = 0.1 * stats.norm.pdf(common.ravel()) @ (ends[1] - ends[0]).prod(axis=2)
    assert_allclose(found.sum(), 1, atol=1e-9)
    assert np.abs(found[:, 0] - exact).sum() < 0.02


def test_the_convex_step_meets_cvxpy():
    rng = np.random.default_rng(0)
    features, overlaps = rng.lognormal(0, 0.7, (80, 3, 2)), np.array([0.0, 0.5, 0.85])
    products = features[:, :, [0, 0, 1]] * features[:, :, [0, 1, 1]]
    _, found = best_blocks(products, overlaps, np.full(80, 1 / 80), 0.0, 1e-6, 2000)
    blocks = [cp.Variable((2, 2), PSD=True) for _ in overlaps]
    f = sum(
        products[:, b] @ cp.hstack([A[0, 0], 2 * A[0, 1], A[1, 1]]) for b, A in enumerate(blocks)
    )
    mass = sum(cp.trace(A) + 2 * rho * A[0, 1] for A, rho in zip(blocks, overlaps, strict=True))
    loss = -cp.sum(cp.log(MIXTURE_SHARE + (1 - MIXTURE_SHARE) * f)) / 80
    best = cp.Problem(cp.Minimize(loss), [mass == 1]).solve()
    assert found.converged
    assert -1e-6 <= found.objective - best <= found.gap + 1e-6


def test_samples_keep_types_rounding_and_signs(tmp_path):
    rng, n = np.random.default_rng(0), 300
    table = pd.DataFrame(
        {
            "small": rng.integers(90, 127, n).astype("int8"),
            "price": rng.exponential(3, n).round(2),
            "loss": -10 * rng.poisson(20, n),
            "some": pd.Series(rng.poisson(30, n), dtype="Int64").mask(rng.random(n) < 0.2),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, n), "D"),
            "grade": pd.Categorical(rng.choice(["low", "high"], n), ["low", "high"], ordered=True),
            "zip": rng.choice([1000, 2000, 9000], n),
            "male": rng.random(n) < 0.4,
        }
    )
    model = gk.PSDDensity(categorical="zip", bounds={"small": (None, 127)}).fit(table)
    gk.save(model, tmp_path / "model.json")
    drawn = gk.load(tmp_path / "model.json").sample(3000, random_state=0)
    pd.testing.assert_frame_equal(drawn, model.sample(3000, random_state=0))
    assert drawn.dtypes.to_dict() == table.dtypes.to_dict()
    assert (drawn["price"] >= 0).all()
    assert (drawn["price"] == drawn["price"].round(2)).all()
    assert (drawn["loss"] < 0).all()
    assert (drawn["loss"] % 10 == 0).all()
    assert (drawn["day"] == drawn["day"].dt.normalize()).all()
    assert 0.15 < drawn["some"].isna().mean() < 0.25
    assert np.isfinite(model.score_samples(drawn)).all()


def test_three_ones_among_zeros():
    model = gk.PSDDensity(discrete=True).fit(np.r_[np.zeros(1000), np.ones(3)][:, None])
    assert_allclose(model.probability({0: (-0.5, 0.5)}), 0.997, atol=1e-3)


def test_a_histogram_loses_little():
    rng = np.random.default_rng(0)
    counts, edges = np.histogram(rng.normal(size=20_000), 20)
    centres = (edges[1:] + edges[:-1])[:, None] / 2
    model = gk.PSDDensity(frequency_weights=True).fit(centres, sample_weight=counts)
    new = rng.normal(size=(5000, 1))
    assert stats.norm.logpdf(new).mean() - model.score(new) < 0.02


def test_skew_and_a_placeholder_cost_the_other_rows_little():
    rng = np.random.default_rng(0)
    X, new = (rng.normal(size=(2000, 2)) @ [[1, 0.6], [0, 0.8]] for _ in range(2))
    truth = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).logpdf(new).mean()
    skewed = gk.PSDDensity().fit(np.exp(X * [3, 1]))
    assert truth - (new @ [3, 1]).mean() - np.log(3) - skewed.score(np.exp(new * [3, 1])) < 0.1
    X[:20, 0] = 99_999_999
    assert truth - gk.PSDDensity().fit(X).score(new) < 0.06


def test_a_missing_value_that_another_column_settles_is_learned():
    rng, n = np.random.default_rng(0), 2000
    status = rng.choice(["open", "paid", "late"], n)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D")
    loans = small_table(n).assign(status=status, paid_on=days.where(status != "open"))
    drawn = gk.PSDDensity().fit(loans).sample(5000, random_state=0)
    assert np.mean(drawn["paid_on"].isna() != (drawn["status"] == "open")) < 0.01


@pytest.mark.parametrize(
    ("spoil", "is_discrete"),
    [
        (lambda x: x, False),
        (lambda x: x.round(1), False),
        (lambda x: np.rint(2 * x) / 2, False),
        (lambda x: np.repeat(x[:40], 10), False),
        (lambda x: np.rint(20 * x), True),
        (lambda x: np.maximum(x, 0).round(2), True),
        (lambda x: np.minimum(x, 1.5), True),
        (lambda x: np.where(x > 0, 0.93, -1.07), True),
    ],
)
def test_the_values_decide_whether_a_table_is_discrete(spoil, is_discrete):
    X = spoil(np.random.default_rng(0).normal(size=400))[:, None]
    drawn = gk.PSDDensity().fit(X).sample(500, random_state=0)
    assert (np.isin(drawn, X).mean() > 0.03) == is_discrete


def test_a_continuous_density_can_be_filled_and_explained():
    X = np.random.default_rng(0).normal(size=(400, 2)) @ [[1, 0.9], [0, 0.3]]
    model = gk.PSDDensity(discrete=False).fit(np.rint(5 * X))
    assert (model.sample(20, random_state=0) % 1 != 0).all()
    given = model.condition({0: 4.0})
    assert_allclose(model.impute(np.array([[4.0, np.nan]])), [[4, given.mean()[0]]])
    assert_allclose(model.explain(np.array([[4.0, 3]]))[1], given.score_samples(np.array([[3.0]])))


def test_refusals(model):
    table = small_table(100)
    for call, message in [
        (lambda: gk.PSDDensity().fit(table.assign(id=[f"p{k}" for k in range(100)])), "'id' looks"),
        (
            lambda: gk.PSDDensity().fit(table.assign(empty=np.nan)),
            "'empty' has only missing values",
        ),
        (lambda: gk.PSDDensity(features="gaussian").fit(table), "'kind' holds text"),
        (lambda: gk.PSDDensity(bounds={"kind": (0, 1)}).fit(table), "'kind', which is a category"),
        (lambda: gk.PSDDensity(discrete="yes").fit(table), "discrete must be"),
        (lambda: model.condition({"kind": "z"}), "'kind' cannot be 'z'"),
        (lambda: model.condition({"size": None}), "'size' was never missing"),
        (lambda: model.probability({"kind": "z"}), "'kind' cannot be 'z'"),
        (lambda: model.marginal("kind").cdf(1), "'kind' is a category"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_impute_leaves_the_last_digit_of_every_other_cell():
    moments = pd.Timestamp("2024-01-01", tz="Europe/Berlin") + pd.to_timedelta(
        np.random.default_rng(0).integers(0, 10**15, 60), "ns"
    )
    table = pd.DataFrame(
        {"id": pd.array([2**60 + 1, 2**61 + 3, None] * 20, "Int64"), "at": moments}
    )
    table.loc[0, "at"] = pd.NaT
    filled = gk.PSDDensity().fit(table).impute(table)
    assert filled.notna().all(axis=None)
    assert filled.dtypes.to_dict() == table.dtypes.to_dict()
    for name, cells in table.items():
        assert filled[name][cells.notna()].tolist() == cells.dropna().tolist()


def test_single_precision_values_are_found_by_their_decimals():
    table = pd.DataFrame({"f": np.float32([0.1, 0.2, 0.7] * 50)})
    model = gk.PSDDensity(discrete=True).fit(table)
    for asked in ((None, 0.1), 0.1, table["f"][0], (0.7, None)):
        assert_allclose(model.probability({"f": asked}), 1 / 3, atol=0.01)
    assert_allclose(model.score_samples(pd.DataFrame({"f": [0.1]})), -np.log(3), atol=0.03)


@pytest.mark.parametrize("start", [0, 2000, -(10**6)])
def test_tails_do_not_depend_on_where_zero_is(start):
    x = start + np.arange(300.0)[:, None] % 30
    model = gk.PSDDensity(discrete=True).fit(x)
    assert_allclose(model.covariance(), x.var(), rtol=0.15)
    assert np.abs(model.sample(5000, random_state=0) - x.mean()).max() < 30


def test_a_skewed_table_of_plain_numbers_answers_as_any_other():
    X = np.exp(np.random.default_rng(0).normal(size=(500, 2)) * [3, 1])
    model = gk.PSDDensity().fit(X)
    assert model.condition({1: -0.5}).ppf([0, 1]).tolist() == [-np.inf, np.inf]
    assert model.alpha_ == 0
    with pytest.warns(UserWarning, match="Give counts, not shares"):
        gk.PSDDensity(frequency_weights=True).fit(X, sample_weight=np.full(500, 0.1))
