"""The examples that need no download or peers show what they claim, in their quick form."""

import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
UNCONSTRAINED = "unconstrained kernel"


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Runs a script as a reader would, and returns its variables."""

    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *arguments])
        # Python puts a script's folder on the path, but runpy does not.
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.chdir(tmp_path)
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert Path(f"{name}.png").exists()
        return variables

    return run


def test_the_four_models_of_the_circles_close_in_as_the_width_grows(example):
    found = example("saturnn_circles", "--quick")
    narrow, _, wide = found["disagreement"].values()
    assert wide < narrow / 2
    assert min(auc for (width, _), auc in found["aucs"].items() if width == 2000) > 0.93


def test_only_nonnegative_coefficients_need_a_kernel_as_narrow_as_the_peaks(example):
    found = example("psd_density_1d", "--quick", "--seeds", "2")
    scores = {name: np.mean(values) for name, values in found["scores"].items()}
    truth = scores.pop("truth")
    assert all(truth - 0.2 < score < truth for score in scores.values())
    fits, X, X_test = found["models"].by_name(), found["X"], found["X_test"]
    wide = {name: fit(X, 1.0, 1e-4)(X_test).mean() for name, fit in fits.items()}
    assert wide.pop("non-negative coefficients") < -1.4
    assert min(wide.values()) > -1.1


def test_psd_densities_find_both_modes_in_ten_dimensions(example):
    results = example("psd_density_10d", "--quick")["results"]
    scores = {name: score for name, (score, _) in results.items()}
    for name in ("PSD model", "PSDDensity()"):
        left, between, right = results[name][1]
        assert min(left, right) > 2 * between
        assert left + between + right == pytest.approx(1, abs=0.05)
    assert scores["PSD model"] > scores["non-negative coefficients"] + 1
    assert scores["truth"] - 0.3 < scores["PSDDensity()"] < scores["truth"]


def test_a_robust_loss_of_ones_own_beats_least_squares(example):
    results = example("psd_own_loss")["results"]
    assert results["pseudo-Huber"]["error"] < results["squared"]["error"] / 2
    assert all(each["least"] >= 0 and each["gap"] < 1e-4 for each in results.values())


def test_only_the_unconstrained_variance_turns_negative(example):
    found = example("psd_variance", "--seeds", "1")
    scores = found["table"].set_index("model")["score"]
    assert (scores > scores[UNCONSTRAINED] - 0.1).all()
    x, y = found["sample"](80, np.random.default_rng(5))  # The first seed on which it does.
    least = {name: fit(x, y)(found["GRID"])[1].min() for name, fit in found["MODELS"].items()}
    assert least.pop(UNCONSTRAINED) < 0 < min(least.values())


def test_only_the_unconstrained_quantiles_cross(example):
    table = example("psd_quantiles", "--seeds", "1")["table"].set_index("model")
    assert table.index[table["in [-0.5, 1.5]"]].tolist() == [UNCONSTRAINED]
    assert (table["loss"] < 1.1 * table["loss"][UNCONSTRAINED]).all()
