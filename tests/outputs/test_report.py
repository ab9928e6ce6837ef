import re
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

import glasskern as gk
from glasskern.core.certificate import Certificate
from glasskern.core.estimator import fitted_record
from glasskern.outputs.scores import held_out_scores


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
    assert page.values("aria-label") == [f"The effect of {name}" for name in names]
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
    assert page.tags.count("script") == 2  # The calculator, and its data.
    assert {"</script><b>", 'a" id="b', "$x^$", "東京", "größe"} <= set(page.texts)
    assert "\x00" not in page.text


def test_it_says_how_the_columns_were_read(page):
    for words in ("6.7% missing", "special codes: −999", "times of day", "pooled", "always 7"):
        assert words in page.text


def test_it_has_scores_only_if_given_data(page, classifier, labelled, path):
    gk.report(classifier, path, *labelled)
    scored = Page(path)
    assert "The probability that arrival is late" in scored.text
    assert f"{held_out_scores(classifier, *labelled)['AUC']:.4g}" in scored.texts
    assert "scores" not in page.values("id")


def test_the_same_model_gives_the_same_bytes(classifier, path, tmp_path):
    gk.report(classifier, path)
    gk.save(classifier, tmp_path / "model.json")
    gk.report(gk.load(tmp_path / "model.json"), tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == path.read_bytes()


def test_the_certificate_says_what_it_proves(page, labelled, path):
    assert "Certified" in page.text
    assert "final convex problem, given the smoothing" in page.text
    model = gk.AdditiveClassifier().fit(*labelled)
    model._adopt(replace(fitted_record(model), certificate=Certificate(10.0, 0.241, False, 1)))
    gk.report(model, path)
    text = Page(path).text
    assert "stopped short" in text
    assert "at most 0.25 above" in text
    assert "Certified" not in text


@pytest.mark.parametrize("name", ["X", "y", "sample_weight"])
def test_an_argument_that_would_be_ignored_is_refused(regressor, table, path, name):
    given = {"X": table[0], "y": table[1], "sample_weight": table[1] ** 2}
    with pytest.raises(ValueError, match=f"got {name} without|^{name} weights"):
        gk.report(regressor, path, **{name: given[name]})
    assert not path.exists()
