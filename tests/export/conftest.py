"""A browser that opens a model's calculator by itself."""

import engines
import pytest

from glasskern.describing.html import render
from glasskern.estimators.base import fitted_record
from glasskern.reporting.page.calculator import calculator_of


@pytest.fixture(scope="module")
def opened():
    with engines.chromium() as browser:
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(str(error)))

        def calculator(model):
            facts = {"calculator": calculator_of(fitted_record(model)), "unit": "the sum"}
            page.goto("about:blank")
            page.set_content(render("parts/calculator.html", facts, "glasskern.reporting.page"))
            assert not errors
            return page

        yield calculator
    assert not errors
