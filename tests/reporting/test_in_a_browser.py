"""Every kind of report in two browsers, on a phone and on a desk, by pointer and by keyboard."""

import re
from functools import cache

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from engines import chromium, firefox
from reported import KINDS, LEVELS, LONG, NUMBER, TEXT, fitted
from scipy.special import expit
from selenium.webdriver import ActionChains, Keys

import glasskern as gk

PHONE, DESK = 320, 1280
each_width = pytest.mark.parametrize("width", [PHONE, DESK])
# By how much the page is too wide: as it is, and then with all tables open, under every switch.
OVERFLOWS = """() => {
    const root = document.documentElement, found = [root.scrollWidth - root.clientWidth];
    document.querySelectorAll("details").forEach(each => each.open = true);
    for (const button of document.querySelectorAll("#readings input, .card [value=lines]")) {
        button.click();
        found.push(root.scrollWidth - root.clientWidth);
    }
    return [...found, root.scrollWidth - root.clientWidth];
}"""
FIRST_LAST_AND_POINTED = """plots => plots.map(plot => {
    const { left, top, width, height } = plot.getBoundingClientRect();
    const middle = { clientX: left + width / 2, clientY: top + height / 2 };
    const keys = ["Home", "End"].map(key => new KeyboardEvent("keydown", { key }));
    return [...keys, new PointerEvent("pointermove", middle)].map(event => {
        plot.dispatchEvent(event);
        return plot.querySelector(".readout").textContent;
    });
})"""
A_TERMS_PLOT = """() => {
    document.querySelector("nav details").open = false;
    const shown = [...document.querySelectorAll(".plot")].filter(each => each.checkVisibility());
    const plot = shown.find(each => each.closest(".card")) ?? shown[0];
    plot.scrollIntoView({ block: "center", behavior: "instant" });
    return plot;
}"""
IS_IN_VIEW = """element => {
    const { left, top, width } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + width / 2, top + 4));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def second_browser():
    with firefox() as browser:
        yield browser


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    @cache
    def written(kind):
        model, X, y = fitted(kind)
        path = tmp_path_factory.mktemp("report") / "report.html"
        asked = {}
        if kind == "scorecard":
            X = X.assign(**{"<s>agent</s>": np.resize(LEVELS, len(X))})
            asked = {"by": "<s>agent</s>", "against": fitted("two classes")[0]}
            asked["previous"] = asked["against"]
        if kind == "tariff":
            asked = {"previous": fitted("counts")[0]}
        if kind == "competing":
            asked = {"by": TEXT, "against": model, "times": [0.5, 1], "cause": LEVELS[0]}
        gk.report(model, path, X, y, **asked)
        return path.as_uri()

    return written


@pytest.fixture
def opened(browser, address):
    """Open a report. Whatever it asks for or complains of fails the test."""
    pages, events = [], []

    def open_report(kind, width=DESK):
        page, url = browser.new_page(viewport={"width": width, "height": 640}), address(kind)
        page.on("request", lambda request: request.url == url or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("dialog", lambda dialog: events.append(dialog.message))
        page.goto(url)
        pages.append(page)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not events


def card(page, title):
    return page.locator(".card").filter(has=page.locator("h3").get_by_text(re.compile(title)))


def card_of(page, *columns):
    return card(page, f"^{re.escape(' & '.join(columns)).replace('/', '.')}( [a-z]+)?$").first


def numbers_in(text):
    return [
        float(each) for each in re.findall(r"-?\d[\d.]*", text.replace("−", "-").replace(",", ""))
    ]


def assert_read(texts):
    """Each has a number, and the first two differ."""
    assert texts[0] != texts[1]
    assert all(re.search(r"\d", t) and not re.search("NaN|nan|undefined", t) for t in texts)


def read_until(plot, start):
    """The lines of the first readout, by the keyboard, that starts so."""
    plot.focus()
    for _ in range(100):
        if (lines := plot.locator(".readout").inner_text().splitlines())[0].strip() == start:
            return lines
        plot.press("ArrowRight")
    pytest.fail(f"No readout at {start}")


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_can_be_read(opened, kind):
    page = opened(kind)
    assert page.locator("img, b, u, s, i:not([class], [style])").count() == 0
    assert NUMBER in page.locator("#terms").text_content()

    for seen in page.locator(".plot:visible").evaluate_all(FIRST_LAST_AND_POINTED):
        assert_read(seen)
    for width in (DESK, PHONE):
        page.set_viewport_size({"width": width, "height": 640})
        assert set(page.evaluate(OVERFLOWS)) == {0}
        plot, seen = page.evaluate_handle(A_TERMS_PLOT).as_element(), []
        readout = plot.query_selector(".readout")
        for key in ("Home", "End", "Escape"):
            plot.press(key)
            seen.append(readout.inner_text())
        assert not seen.pop()
        plot.hover()
        assert_read([*seen, readout.inner_text()])
        page.mouse.move(0, 0)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_can_be_read_in_firefox(second_browser, address, kind):
    page, errors = second_browser, []
    listener = page.script.add_javascript_error_handler(errors.append)
    page.get(address(kind))
    for width in (DESK, PHONE):
        size = {"width": width, "height": 640}
        page.browsing_context.set_viewport(page.current_window_handle, size)
        assert page.execute_script("return innerWidth") == width
        assert set(page.execute_script(f"return ({OVERFLOWS})()")) == {0}
        plot, seen = page.execute_script(f"return ({A_TERMS_PLOT})()"), []
        readout = plot.find_element("css selector", ".readout")
        for key in (Keys.HOME, Keys.END, Keys.ESCAPE):
            plot.send_keys(key)
            seen.append(readout.text)
        assert not seen.pop()
        ActionChains(page, duration=0).move_to_element(plot).perform()
        assert_read([*seen, readout.text])
    for answer in page.find_elements("id", "answer"):
        before, entry = answer.text, page.find_element("id", "entry-0")
        entry.clear()
        entry.send_keys("1.5")
        assert_read([before, answer.text])
    page.script.remove_javascript_error_handler(listener)
    assert not errors


@pytest.mark.parametrize(
    ("kind", "width"),
    [
        ("scorecard", DESK),
        ("classes", PHONE),
        ("ordinal", DESK),
        ("competing", PHONE),
        ("forecast", DESK),
        ("quantiles", PHONE),
        ("density", PHONE),
        ("table density", DESK),
    ],
)
def test_each_part_of_a_page_is_accessible(opened, kind, width):
    page = opened(kind, width)
    page.evaluate(OVERFLOWS)
    page.evaluate(
        "[...document.querySelectorAll('.effects')].slice(1).forEach(e => e.open = false)"
    )
    found = Axe().run(page).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"][:200]) for each in serious] == []


@each_width
def test_a_search_leads_to_a_picture_that_keys_and_the_pointer_read(opened, width):
    page = opened("mean", width)
    if width == PHONE:
        page.click("nav summary")
    page.fill("#search", "ONERROR img")
    assert all(NUMBER in text for text in page.locator("#terms a:visible").all_text_contents())
    page.keyboard.press("Enter")
    target = page.locator(".card:target")
    assert target.evaluate(IS_IN_VIEW)
    assert target.evaluate("card => getComputedStyle(card).outlineStyle") != "none"
    for _ in range(2):  # A pair's switch comes before its picture.
        if not page.locator(".plot:focus").count():
            page.keyboard.press("Tab")
    assert target.locator(".readout:not(:empty)").count() == 1
    page.keyboard.press("Escape")
    assert target.locator(".readout:not(:empty)").count() == 0
    target.locator(".plot:visible").hover()
    assert target.locator(".readout:not(:empty)").count() == 1


def test_a_readout_is_the_curve_on_each_scale(opened):
    page, (model, *_) = opened("two classes"), fitted("two classes")
    effects = model.curve("age", at=[50]).loc[0, ["effect", "lower", "upper"]].to_numpy(float)
    start = model.explain(fitted("two classes")[1])["(intercept)"].iloc[0]
    expected = {"sum": effects, "ratio": np.exp(effects), "outcome": 100 * expit(start + effects)}
    term = card_of(page, "age")
    for reading, values in expected.items():
        page.check(f"#readings [value={reading}]")
        term.locator(".plot").press("Home")
        _, value, band, rows = read_until(term.locator(".plot"), "50")
        found = [numbers_in(value)[-1], *numbers_in(band)[1:]]
        np.testing.assert_allclose(found, values, rtol=0.006)
        assert numbers_in(rows)[0] == pytest.approx(100 / 40, abs=1.5)


@pytest.mark.parametrize("reading", ["sum", "ratio", "outcome"])
def test_a_mark_lies_where_its_scale_says(opened, reading):
    page = opened("two classes")
    page.check(f"#readings [value={reading}]")
    plot = card_of(page, NUMBER).locator(".plot")
    value = numbers_in(read_until(plot, "1")[1])[-1]
    ruler = plot.locator(".ruler:not(.plain):visible")
    ticks = [numbers_in(text)[0] for text in ruler.locator("text").all_text_contents()]
    top = (
        "element => { const box = element.getBoundingClientRect(); return box.y + box.height / 2 }"
    )
    heights = [line.evaluate(top) for line in ruler.locator("path").all()]
    link = {"sum": np.array, "ratio": np.log, "outcome": lambda p: np.log(p / (100 - p))}[reading]
    line = np.polyfit(link(np.array(ticks)), heights, 1)
    assert plot.locator("> i").evaluate(top) == pytest.approx(
        np.polyval(line, link(value)), abs=1.5
    )


def test_a_pair_reads_as_its_part_and_as_lines(opened):
    page, (model, X, _) = opened("mean"), fitted("mean")
    pair = card_of(page, NUMBER, TEXT)
    rows = X.iloc[[0] * 3].assign(**{NUMBER: 1.0, TEXT: sorted(LEVELS)})
    explained = model.explain(rows)
    own = explained[f"{NUMBER} & {TEXT}"].to_numpy()

    plot = pair.locator(".map .plot")
    plot.focus()
    while not re.search(" 1, ", plot.locator("strong").text_content()):
        plot.press("ArrowRight")
    found = []
    for _ in LEVELS:
        found.append(numbers_in(plot.locator("b").text_content())[0])
        plot.press("ArrowDown")
    np.testing.assert_allclose(found[::-1], own, rtol=0.006)

    pair.get_by_label("Map").press("ArrowRight")
    assert not plot.is_visible()
    read_until(pair.locator(".lines .plot"), "1")
    found = [numbers_in(text)[0] for text in pair.locator(".lines b").all_text_contents()]
    np.testing.assert_allclose(found, own + explained[NUMBER] + explained[TEXT], rtol=0.006)


def test_several_classes_read_as_probabilities(opened):
    page, (model, X, _) = opened("classes"), fitted("classes")
    explained = model.explain(X.head(1).assign(age=50.0))
    scores = np.array([explained[c][["(intercept)", "age"]].sum().sum() for c in model.classes_])
    plot = card_of(page, "age").locator(".plot:visible")
    read_until(plot, "50")
    found = [numbers_in(text)[0] for text in plot.locator("b").all_text_contents()]
    np.testing.assert_allclose(found, 100 * np.exp(scores) / np.exp(scores).sum(), atol=0.06)


def test_an_ordered_target_reads_as_the_chance_of_passing_a_class(opened):
    page, (model, X, _) = opened("ordinal"), fitted("ordinal")
    page.check("#readings [value=outcome]")
    below = page.locator("#readings label:has(:checked)").text_content().split(" above ")[1]
    row = X.head(1).assign(age=50.0)
    above = model.predict_proba(row)[0, LEVELS.index(below) + 1 :].sum()
    others = model.explain(row).drop(columns=["(intercept)", "age"]).sum().sum()
    found = numbers_in(read_until(card_of(page, "age").locator(".plot"), "50")[1])[-1]
    assert found == pytest.approx(100 * expit(np.log(above / (1 - above)) - others), abs=0.06)


@each_width
def test_going_back_through_the_calculator_keeps_the_focus_in_view(opened, width):
    page = opened("classes", width)
    page.set_viewport_size({"width": width, "height": 400})
    page.focus("#explained")
    page.evaluate("scrollBy(0, 250)")
    for _ in range(4):
        page.keyboard.press("Shift+Tab")
        assert page.locator("#entries :focus").evaluate(IS_IN_VIEW)


def test_on_paper_every_table_and_both_forms_of_a_pair_show(opened):
    page = opened("two classes")
    assert page.locator(".effects table:visible").count() == 0
    page.emulate_media(media="print")
    shown = "all => all.filter(each => each.checkVisibility()).length"
    assert page.locator(".effects table").evaluate_all(shown) == 4
    assert page.locator(".map:visible, .lines:visible").count() == 4
    assert not page.locator("nav").is_visible()


def test_long_levels_that_differ_in_the_middle_are_told_apart(opened):
    term = card_of(opened("mean"), LONG.format(0))
    for labels in (term.locator("svg text"), term.locator(".comparison tbody th")):
        texts = [text for text in labels.all_text_contents() if "…" in text]
        assert len(set(texts)) == len(texts) >= 8
