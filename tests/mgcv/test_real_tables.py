"""The further families against R's stored fits of real tables.

R's models differ in their priors, and `scat` in its loss too. So a predictor is held to within one
of R's own standard errors, and closer where the two models are all but the same.
"""

import json

import pytest
from mgcv.real_tables import ANSWERS, MODELS, figures

R = json.loads(ANSWERS.read_text())["models"]
# mgcv's dispersions maximise one likelihood, and ours follow left-out residuals, which are larger.
LIMITS = {"mean": 1.0, "zero": 0.7, "log_dispersion": 1.25, "dispersion": 0.08, "power": 0.02}
CLOSER = dict.fromkeys(["cbpp", "menarche", "stackloss"], 0.3)


def disagreements(name, **changes):
    found = figures(name, R[name], **changes)
    return {key: value for key, value in found.items() if value > CLOSER.get(name, LIMITS[key])}


@pytest.mark.parametrize("name", MODELS)
def test_a_real_table_is_fitted_as_r_fits_it(name):
    assert not disagreements(name)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("Boston", {"family": "gaussian"}),
        ("stackloss", {"family": "gaussian"}),
        ("CreditCard", {"power": 1.7}),
        ("cbpp", {"smoothing": 10}),
    ],
)
def test_another_model_is_noticed(name, changes):
    assert disagreements(name, **changes)
