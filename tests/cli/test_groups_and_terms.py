"""`fit --groups`, and the flags that speak of single terms."""

import numpy as np
import pandas as pd
import pytest

import glasskern as gk


@pytest.fixture
def visits(table):
    """The target is the patient's own number, so only a leak could predict it."""
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.repeat(np.arange(50), 6))
    y = rng.normal(size=50)[patient] + rng.normal(0, 0.05, 300)
    frame = pd.DataFrame({"patient": patient, "x": rng.normal(size=300), "y": y})
    frame.to_csv("visits.csv", index=False)
    return frame


@pytest.mark.parametrize("flags", ["--groups patient", "--set groups=patient"])
def test_whole_groups_are_held_out(run, visits, flags):
    printed = run(f"fit visits.csv {flags} --target y")
    assert "Groups: 'patient'" in printed.out
    assert "on 60 rows of 10 groups left out" in printed.out
    assert float(printed.out.split("R²")[1].split()[0]) < 0.1
    assert "Warning" not in printed.err
    model = gk.load("model.json")
    assert model.groups == "patient"
    assert model.score(visits, visits["y"]) > 0.9
    assert "Warning" not in run("predict model.json visits.csv").err


def test_too_few_groups_give_a_model_but_no_score(run):
    printed = run("fit data.csv --target paid --groups zip")
    assert "too few groups" in printed.err
    assert "Held-out" not in printed.out
    assert gk.load("model.json").curve("zip")["value"].tolist() == ["01234", "1234"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--groups ward", "'ward'"),
        ("--groups amount", "cannot also be the target"),
        ("--groups zip --drop zip", "The groups, 'zip', cannot also be dropped"),
        ("--groups zip --groups zip", "groups names column 'zip' twice"),
        ("--groups x --time x", "The time, 'x', cannot also be the groups"),
        ("--set offset=x --weight x --drop x", "The offset, 'x', cannot also be dropped"),
        ("--groups zip --set groups=zip", "not both"),
        ("--groups zip --model nonnegative", "takes no --groups"),
    ],
)
def test_faulty_groups_are_refused(run, flags, message):
    assert message in run(f"fit data.csv --target amount {flags}", status=2).err


def test_single_terms_and_the_chosen_family(run):
    run('fit data.csv --target amount --shape x=linear --set smoothing={"zip":10}')
    model = gk.load("model.json")
    assert (model.summary().loc["x", "shape"], model.smoothing) == ("linear", {"zip": 10})
    printed = run("fit data.csv --target amount --set family=auto --set max_order=3")
    assert "Family: gaussian, chosen" in printed.out
