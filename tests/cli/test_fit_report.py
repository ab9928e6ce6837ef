"""`fit --report` carries the held-out scores that it printed, however the rows were held out."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

FITS = {
    "classes": "data.csv --target paid --positive no",
    "test file": "data.csv --target amount --test data.csv",
    "quantiles": "data.csv --target amount --model quantiles --drop zip --drop paid",
    "table density": "data.csv --model density --drop amount",
    "intensity": "events.csv --model intensity",
    "time": "wide.csv --target amount --time when --drop ward",
    "survival in groups": "wide.csv --target days --event ended --groups ward --drop when",
    "dask": "folder --dask --target paid --positive no",
    "dask test": "folder --dask --target paid --test folder",
}


@pytest.fixture
def files(table, small_cluster):
    rng, n = np.random.default_rng(1), len(table)
    when = pd.date_range("2024-01-01", periods=n)
    extra = {"ward": np.arange(n) % 20, "days": rng.exponential(size=n), "ended": table["x"] > -1}
    table[["x", "amount"]].assign(when=when, **extra).to_csv("wide.csv", index=False)
    pd.DataFrame({"when": when}).to_csv("events.csv", index=False)
    Path("folder").mkdir()
    table[["x", "paid"]].to_parquet("folder/part.parquet")


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


@pytest.mark.parametrize("kind", FITS)
def test_the_report_has_the_scores_that_fit_printed(run, files, as_a_small_table, kind):
    printed = run(f"fit {FITS[kind]} --report report.html").out
    source, lines = re.search(r"Held-out scores, on (.*):\n((?:.+\n)+)", printed).groups()
    page = Path("report.html").read_text("utf-8")
    scores = text_of(page.split('<section id="scores"')[1].split("</section>")[0])
    for line in lines.splitlines()[1:]:
        name, value, *rest = re.split(" {2,}", line.strip())
        shown = " ".join([name, value, *rest[:1]])
        assert shown in scores.replace("−", "-").replace("/ ", "/")
    assert (source in scores.replace("weighted ", "").replace(", predicted", "")) == (
        "test" not in kind
    )
    is_split = kind in ("intensity", "time", "dask")
    assert ("That fit had the same settings" in scores) == is_split
    assert ("cross-validation" in source) == (not is_split and "test" not in kind)
    assert ("of whole groups" in source) == ("groups" in kind)
    has_comparisons = kind not in ("dask", "dask test")
    assert ('id="misses"' in page) == has_comparisons
    assert 'id="comparisons"' not in page  # Each stands beside its own term.


def test_without_held_out_rows_the_report_says_so(run, table):
    table.head(4).to_csv("few.csv", index=False)
    run("fit few.csv --target amount --report report.html")
    assert "Not validated here" in Path("report.html").read_text("utf-8")
