import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import pytest
from support.reports import make_report

from prognoval.api.result import Result
from prognoval.reporting.render.html_page import render_page

SPECIAL_CHARACTER_NAMES = ("<script>x</script>", '_$a^$ 模型\x00 id="b"')


@pytest.fixture(scope="module")
def page():
    return render_page(make_report(SPECIAL_CHARACTER_NAMES))


def test_parts_come_in_order_and_empty_sections_are_left_out(page):
    headings = re.findall(r"<h2>(.*?)</h2>", page)
    assert headings == ["The study", "Findings", "Summary", "Groups", "How this report was made"]
    assert re.findall(r'<li class="(\w+)"', page) == ["problem", "caution", "note"]
    assert "Risk groups: &lt;script&gt;x&lt;/script&gt;</h3>" in page


def test_tables_explain_their_intervals_and_missing_estimates(page):
    assert "(\N{MINUS SIGN}0.323 to 0.077)" in page
    assert "90% confidence intervals" in page
    assert page.count("not estimable<sup>1</sup>") == 2
    assert page.count("<sup>1</sup> Every patient has the same risk.") == 1


def test_the_page_runs_nothing_and_fetches_nothing(page):
    assert not re.search(r"<script|<metadata|https?:|\bsrc=|@import|\x00", page)


def test_figures_keep_labels_as_text_and_have_alt_text(page):
    *_, roc = map(ElementTree.fromstring, re.findall(r"<svg.*?</svg>", page, re.DOTALL))
    assert roc.get("aria-label") == "Roc"
    # The first curve is the square root.
    assert "0% at 0%, 50% at 25%, 71% at 50%, 87% at 75%, 100% at 100%" in roc.findtext("desc")
    labels = {text.text for text in roc.iter("text")}
    assert {name.replace("\x00", " ") for name in SPECIAL_CHARACTER_NAMES} <= labels


def test_ids_are_unique_and_every_reference_resolves(page):
    ids = re.findall(r'<[^>]* id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', page)) <= set(ids)


def test_the_page_is_the_same_whatever_the_users_matplotlib_settings(page):
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "red", "savefig.bbox": "tight"}):
        assert render_page(make_report(SPECIAL_CHARACTER_NAMES)) == page


def test_notebook_styles_are_scoped_to_the_report():
    fragment = Result(make_report(["a"]))._repr_html_()
    (styles,) = re.findall(r"<style.*?>(.*?)</style>", fragment, re.DOTALL)
    bare = re.sub(r"/\*.*?\*/|:(is|not)\(.*?\)|@media[^{]*\{", "", styles)
    selectors = [s.strip() for rule in re.findall(r"([^{}]+)\{", bare) for s in rule.split(",")]
    assert [s for s in selectors if not s.startswith(".prognoval")] == []
    assert "<body" not in fragment


def test_a_nearly_empty_report_is_rendered():
    empty_table = replace(make_report().tables[0], rows=(), section="unlisted")
    bare = replace(
        make_report(), facts=(), findings=(), plots=(), tables=(empty_table,), source=None
    )
    assert "<h2>Unlisted</h2>" in render_page(bare)
    assert "Performance" in str(Result(bare))
