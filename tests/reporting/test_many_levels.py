"""Categories of 100,000 levels stay small in pictures, tables and the calculator."""

import built
import engines
import numpy as np
import pandas as pd
import pytest

import glasskern as gk
from glasskern.estimators.base import fitted_record
from glasskern.functions.axes import LevelAxis
from glasskern.model.reading.effects import Effects
from glasskern.reporting.terms.views import term_view
from glasskern.tables.schema import Column


@pytest.fixture(scope="module")
def model():
    shops = Column("shop", "text", tuple(f"shop {i}" for i in range(100_000)))
    codes = Column("code", "code", tuple(map(str, range(-5, 2000))))
    return built.regressor([shops, codes], {(0,): [LevelAxis(100_000)], (1,): [LevelAxis(2005)]})


def test_the_view_has_the_leading_levels(model):
    curve, view = model.curve("shop"), term_view(Effects.of(fitted_record(model)), (0,))
    levels = curve[curve["kind"] == "value"]
    leading = levels.loc[levels["effect"].abs().nlargest(250).index].sort_index()
    assert [each.label for each in view.levels] == list(leading["value"])
    np.testing.assert_array_equal([each.effects[0] for each in view.levels], leading["effect"])
    assert len(levels) == 100_000
    assert any("of 100,000 levels" in text.get_text() for text in gk.plot(model, "shop").texts)


def test_the_report_is_small_and_its_calculator_takes_typed_levels(model, tmp_path):
    path = tmp_path / "report.html"
    gk.report(model, path)
    assert path.stat().st_size < 3_000_000
    assert "The 250 of 100,000 levels that matter most" in path.read_text()
    typed = [
        ("shop 0", "-5"),
        ("shop 99999", "1999.0"),
        ("shop", "7000"),
        ("", ""),
        ("shop 7", "1"),
    ]
    rows = pd.DataFrame(typed, columns=["shop", "code"])
    expected = model.predict(rows.assign(code=pd.to_numeric(rows["code"])))
    with engines.chromium() as browser:
        page = browser.new_page()
        page.goto(path.as_uri())
        for row, value in zip(typed, expected, strict=True):
            page.fill("#entry-0", row[0])
            page.fill("#entry-1", row[1])
            assert engines.answers(page) == [pytest.approx(value, abs=1e-12)]
        assert page.locator("#entry-0-levels option").count() == 20
        assert page.locator("#calculator option").count() <= 40
        page.fill("#entry-0", "Shop 7")
        assert "Not a level" in page.inner_text("#note-0")
