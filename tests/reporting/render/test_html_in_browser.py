"""Each kind of report in Chromium. `open_page` fails a page that errs or asks for anything."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support.browser import PHONE_VIEWPORT, chromium, open_page  # noqa: F401
from support.cohorts import make_exact_cohort, make_outcome_options, make_tied_cohort
from support.reports import make_plot, make_report

import prognoval as pv
from prognoval.api.result import Result
from prognoval.core.figure import Axis, Figure, IntervalRow

# ruff: noqa: F811

LONG_LABEL = "predicted_probability_of_in_hospital_mortality_version_{}_recalibrated"
A4 = {"width": 688, "height": 1000}
"""Less the margins, in pixels."""
WARD = pl.DataFrame(make_tied_cohort("binary", 200)).with_row_index("id")
WARD = WARD.with_columns(arm=pl.col("id") % 2, again=pl.col("new") + pl.col("old") / 10)
DEVELOP_OPTIONS = {"outcome": "event", "replicates": 20, "jobs": 1}
MODEL = 'format = 1\nname = "m"\nkind = "logistic"\nintercept = -2\n[terms]\nnew = 4\n'


def score_with_broker(model):
    where = {"id": "id", "vault": model.parent / "vault"}
    pv.broker.seal(WARD.drop("time"), outcome="event", output=model.parent / "blind.csv", **where)
    return pv.broker.score(WARD.select("id", "new"), risk="new", **where)


def validate_with_long_name(_):
    cohort = make_tied_cohort("competing")
    cohort[LONG_LABEL.format(1)] = cohort["new"]
    return pv.validate(cohort, **make_outcome_options("competing"), risk=LONG_LABEL.format(1))


REPORTS = {
    "validate": validate_with_long_name,
    "demo": lambda _: pv.demo(),
    "counts": lambda _: pv.counts(
        {
            "cohort": ["a"] * 2,
            "group": ["l", "h"],
            "rank": [1, 2],
            "events": [5, 20],
            "patients": [50] * 2,
        }
    ),
    "develop": lambda _: pv.develop(WARD, predictors="old + new", **DEVELOP_OPTIONS),
    "update": lambda model: pv.update(WARD, model=model, **DEVELOP_OPTIONS),
    "pool": lambda _: pv.pool({"study": [*"abc"], "auc": [0.7, 0.75, 0.8], "auc_se": [0.02] * 3}),
    "plan": lambda _: pv.plan(prevalence=0.2, auc=0.75),
    "broker score": score_with_broker,
    "marker added": lambda _: pv.marker.added(
        WARD, predictors="old", marker="new", **DEVELOP_OPTIONS
    ),
    "marker assay": lambda model: pv.marker.assay(WARD, model=model, marker="new", new="again"),
    "marker treatment": lambda _: pv.marker.treatment(
        WARD, treatment="arm", marker="new", **DEVELOP_OPTIONS
    ),
}


def save_page(result, directory):
    result.save(directory / "report.html")
    return directory / "report.html"


def assert_fits(page):
    """On a phone a table may scroll in its own box. On paper nothing can."""
    for media, size in (("screen", PHONE_VIEWPORT), ("print", A4)):
        page.emulate_media(media=media)
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], media


@pytest.mark.parametrize("command", REPORTS)
def test_every_report_opens_offline_and_fits(command, open_page, tmp_path):
    (model := tmp_path / "model.toml").write_text(MODEL)
    result = REPORTS[command](model)
    page = open_page(save_page(result, tmp_path))
    questions = [answer.question for answer in result.study.answers]
    assert page.locator(".answers h2 span").all_inner_texts() == questions != []
    assert page.locator(".overview svg").count() == 1
    assert "validated" not in page.locator("h1, .overview").evaluate_all(
        "parts => parts.map(part => part.innerText).join().toLowerCase()"
    )
    assert page.locator("svg").evaluate_all(
        "all => all.every(svg => svg.ariaLabel && svg.querySelector('desc').textContent)"
    )
    assert_fits(page)


def test_eight_long_names_fit(open_page, tmp_path):
    report = make_report([LONG_LABEL.format(number) for number in range(8)])
    assert_fits(open_page(save_page(Result(replace(report, plots=report.plots[-1:])), tmp_path)))


def test_a_hundred_centres_are_drawn_a_page_at_a_time(open_page, tmp_path):
    names = [f"The Royal Infirmary and University Hospitals, site {n}" for n in range(100)]
    rows = (
        *(IntervalRow(name, 0.7, 0.6, 0.8) for name in names),
        IntervalRow("Average", 0.7, 0.69, 0.71, "summary"),
    )
    forest = make_plot("forest", Figure(x=Axis("AUC", (0.5, 1)), y=Axis(""), series=(), rows=rows))
    page = open_page(save_page(Result(replace(make_report(), plots=(forest,))), tmp_path))
    assert_fits(page)
    assert all(svg.bounding_box()["height"] < A4["height"] for svg in page.locator("svg").all())
    labels = page.locator("svg text").all_text_contents()
    assert [int(text.split()[-1]) for text in labels if "site" in text] == list(range(100))


@pytest.fixture(scope="module")
def with_slider(tmp_path_factory):
    """Cases number 100, 300 and 600, and controls 900, 700 and 400."""
    result = pv.validate(
        make_exact_cohort((0.1, 0.3, 0.6)), outcome="event", risk="risk", threshold=[0.2, 0.5]
    )
    return save_page(result, tmp_path_factory.mktemp("slider"))


AT_20 = ["≥ 20%", "667", "300", "367", "33", "300", "208", "167"]
"""Flagged, caught, needless, missed and spared of 1,000, and then the two net benefits."""
AT_50 = ["≥ 50%", "333", "200", "133", "133", "534", "67", "\N{MINUS SIGN}333"]


def get_displayed_values(page):
    return page.locator("[data-field]").all_inner_texts()


def test_the_slider_moves_by_keyboard(with_slider, open_page):
    page = open_page(with_slider)
    assert get_displayed_values(page) == AT_20
    control = page.get_by_role("slider")
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.type") == "range":
            break
    page.keyboard.press("ArrowRight")
    assert get_displayed_values(page) == AT_50
    assert control.get_attribute("aria-valuetext") == "≥ 50%"
    widths = np.array([part.bounding_box()["width"] for part in page.locator(".bar span").all()])
    assert 3000 * widths / widths.sum() == pytest.approx([600, 400, 400, 1600], abs=3)


def test_without_javascript_every_threshold_is_in_a_table(with_slider, open_page, chromium):
    page = open_page(with_slider)
    chromium.new_cdp_session(page).send("Emulation.setScriptExecutionDisabled", {"value": True})
    page.reload()
    assert page.locator("input").is_hidden()
    assert get_displayed_values(page) == AT_20
    page.get_by_text("Every threshold, as a table").click()
    assert page.locator(".slider tbody tr").nth(1).inner_text().split("\t") == AT_50
