"""What the report says of random effects, series, strata, chosen terms and a premium."""

import html
import re
from functools import cache

import pytest
from reported import LONG, TEXT, fitted

import glasskern as gk
from glasskern.describing.sums import sum_of
from glasskern.model.reading.effects import Effects
from glasskern.reporting.page import calculator
from glasskern.reporting.sections.columns import columns
from glasskern.reporting.terms.figures import term_cards


@pytest.fixture(scope="module")
def text_of(tmp_path_factory):
    @cache
    def text(kind):
        model, X, y = fitted(kind)
        path = tmp_path_factory.mktemp("report") / "report.html"
        gk.report(model, path, X, y)
        page = re.sub(r"(?s)<(script|style|svg).*?</\1>|<[^>]*>", " ", path.read_text("utf-8"))
        return " ".join(html.unescape(page).split())

    return text


def test_random_effects_are_named_and_have_their_standard_deviations(text_of):
    text, summary = text_of("shares"), fitted("shares")[0].summary()
    assert f"The levels of {TEXT} and {LONG.format(0)} are groups, with random effects." in text
    assert "is a random slope" in text
    slope = summary.dropna(subset="standard_deviation").filter(like=" & ", axis=0).iloc[0]
    assert f" {slope['degrees_of_freedom']:.1f} {slope['standard_deviation']:.3g} " in text
    assert "Only the number of trials must be given." in text


def test_the_columns_that_max_terms_left_out_are_named(text_of):
    assert "3 columns, which it chose among 4." in text_of("tariff")
    assert f"the fit left out {LONG.format(0)}." in text_of("tariff")


def test_a_premium_claims_no_settings_and_no_family(text_of):
    text = text_of("premium")
    assert "the product of a frequency, a severity and a loading" in text
    assert "max_iter=" not in text
    assert "The family is" not in text


def test_the_tables_of_a_date_are_not_repeated_for_its_states(text_of):
    text = text_of("series")
    assert "when (disturbances)" in text
    assert "when Actual Expected" in text
    assert not re.search(r"when \((disturbances|past seasons)\) (\S+ )?Actual Expected", text)


def test_the_sizes_of_the_series_do_not_flatten_a_season():
    record = fitted("series")[0]._fitted
    cards = term_cards(Effects.of(record), sum_of(record).scales)
    (week,) = (card.pictures[0] for card in cards if card.columns == ("when (week)",))
    heights = [places[0][1] for places, *_ in week.readout["entries"]]
    assert max(heights) - min(heights) > 5  # In percent of the picture.


def test_a_hurdles_shift_is_that_of_its_mean_prediction(text_of):
    assert "The effect shift is how far the mean prediction has moved." in text_of("hurdle")
    assert "adds to the mean of the model's sum of effects" in text_of("tariff")


def test_competing_risks_give_the_range_of_a_column():
    assert columns(fitted("competing")[0]._fitted)[2]["details"].startswith("20 to 59")


def test_interactions_of_too_many_cells_have_no_calculator(monkeypatch):
    record = fitted("mean")[0]._fitted
    cells = sum(t.function.effects.size for t in record.predictors[0].terms if len(t.key) > 1)
    monkeypatch.setattr(calculator, "_MOST_CELLS", cells)
    assert calculator.calculator_of(record)["script"]
    monkeypatch.setattr(calculator, "_MOST_CELLS", cells - 1)
    assert f"has {cells:,} cells in its interactions" in calculator.calculator_of(record)["excuse"]
