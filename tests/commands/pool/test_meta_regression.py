"""Meta-regression, subgroups and funnel plot asymmetry, against metafor."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import prognoval as pv

REFERENCE = json.loads(Path(__file__).with_name("meta_regression.json").read_text("utf-8"))
STUDIES = pl.DataFrame(REFERENCE["studies"])
METRICS = pytest.mark.parametrize("metric", ["auc", "oe_ratio"])


def make_approx(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-8)


def get_interval(row):
    return [row.estimate, row.lower, row.upper]


def get_test(row):
    return [row.estimate, row.p_value]


@pytest.fixture(scope="module")
def result():
    return pv.pool(STUDIES, moderator=["year", "region"], by="region", interval="wald")


@METRICS
def test_coefficients_match_metafor(result, metric):
    terms = ("(intercept)", "year", "region=Europe", "region=Oceania")
    rows = [result.get(f"coefficient_of_{metric}", subgroup=term) for term in terms]
    for row, expected in zip(rows, REFERENCE[metric]["coefficients"], strict=True):
        assert get_interval(row) == make_approx(expected)
    assert [row.p_value for row in rows[1:]] == make_approx(REFERENCE[metric]["p_values"])


@METRICS
def test_moderator_tests_and_residual_heterogeneity_match_metafor(result, metric):
    expected, name = REFERENCE[metric], f"moderator_test_of_{metric}"
    assert get_test(result[name]) == make_approx(expected["test"])
    assert get_test(result.get(name, subgroup="region")) == make_approx(expected["region_test"])
    variance = result[f"residual_variance_of_{metric}"]
    assert get_interval(variance) == make_approx(expected["tau_squared"])
    assert result[f"explained_variance_of_{metric}"].estimate == make_approx(expected["r_squared"])
    i_squared = result.table("moderator_tests")["i_squared"][int(metric == "oe_ratio")]
    assert i_squared == make_approx(expected["i_squared"])


@METRICS
def test_subgroups_match_metafor(result, metric):
    expected = REFERENCE[metric]
    assert get_interval(result.get(metric, subgroup="Europe")) == make_approx(expected["europe"])
    row = result.get(f"subgroup_test_of_{metric}", subgroup="region")
    assert get_test(row) == make_approx(expected["subgroup_test"])


@METRICS
def test_funnel_asymmetry_matches_regtest_on_the_size_that_suits_the_metric(result, metric):
    row = result[f"funnel_asymmetry_of_{metric}"]
    assert get_test(row) == make_approx(REFERENCE[metric]["funnel_by_size"])


def test_without_sizes_the_default_is_the_normal_model_and_a_test_on_the_standard_error():
    result = pv.pool(STUDIES.drop("n", "events", "expected"), moderator=["year", "region"])
    assert get_test(result["funnel_asymmetry_of_auc"]) == make_approx(
        REFERENCE["auc"]["funnel_by_se"]
    )
    assert get_test(result["moderator_test_of_auc"]) == make_approx(REFERENCE["auc"]["test"])


def test_plots_show_the_studies_and_the_fit(result):
    figures = {plot.name: plot.figure for plot in result.study.plots}
    bubbles, curve = figures["bubble_auc_year"].series
    assert (list(bubbles.x), list(bubbles.y)) == (list(STUDIES["year"]), list(STUDIES["auc"]))
    assert np.argmax(bubbles.weights) == np.argmin(figures["funnel_auc"].series[-1].y)
    start = [curve.y[0], curve.lower[0], curve.upper[0]]
    assert start == pytest.approx(REFERENCE["auc"]["curve_start"], rel=1e-5)
    rows = figures["forest_auc_by_region"].rows
    assert [row.kind for row in rows] == (["point"] * 6 + ["summary"]) * 3
    assert {row.label for row in rows[7:13]} == set(STUDIES.filter(region="Europe")["study"])


def test_count_model_is_close_to_the_exact_poisson_normal_fit():
    def compute_error(**options):
        result = pv.pool(pl.DataFrame(REFERENCE["small_studies"]), moderator="x", **options)
        rows = [result.get("coefficient_of_oe_ratio", subgroup=t) for t in ("(intercept)", "x")]
        return np.abs(np.subtract([*map(float, rows)], REFERENCE["poisson_normal"])).max()

    assert compute_error() < 0.03 < 0.1 < compute_error(interval="wald")


def test_adding_moderators_changes_no_pooled_estimate(result):
    assert set(pv.pool(STUDIES, interval="wald").study.measures) < set(result.study.measures)


def test_a_study_with_no_value_is_left_out_with_a_finding():
    years = ["NR", *map(str, STUDIES["year"][1:])]
    result = pv.pool(STUDIES.with_columns(year=pl.Series(years)), moderator="year")
    expected = pv.pool(STUDIES[1:], moderator="year")
    for name in ("moderator_test_of_auc", "explained_variance_of_auc"):
        assert result[name].estimate == make_approx(expected[name].estimate)
    (finding,) = (finding for finding in result.findings if finding.code == "moderator_missing")
    assert '"Study 1"' in finding.message


def test_codes_and_terms_define_categories(result):
    coded = STUDIES.with_columns(code=pl.col("region").rank("dense"), late=pl.col("year") > 2008)
    expected = make_approx(REFERENCE["auc"]["subgroup_test"])
    regressed = pv.pool(coded, moderator="code", categories="code", by="code", interval="wald")
    assert get_test(regressed["moderator_test_of_auc"]) == expected
    assert get_test(regressed.get("subgroup_test_of_auc", subgroup="code")) == expected
    split = pv.pool(coded, by=["year > 2008", "late"])
    by_term, by_column = (split.get("auc", subgroup=s) for s in ("year > 2008=yes", "late=True"))
    assert get_interval(by_term) == get_interval(by_column)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (STUDIES[:4], {"moderator": "year"}, "2 coefficients needs 5 studies .* there are 4"),
        (STUDIES[:8], {"moderator": ["year", "region"]}, "4 coefficients needs 9 studies"),
        (STUDIES, {"by": "study"}, "--by study cannot be fitted"),
        (STUDIES, {"moderator": ["year", "2 * year"]}, "collinear"),
        (STUDIES, {"moderator": "year > 0"}, "same value in every study"),
        (STUDIES, {"moderator": "year + auc"}, "Repeat --moderator for each column"),
        (STUDIES, {"moderator": "year * auc"}, r"\(year \* auc\)"),
        (STUDIES, {"moderator": "yaer"}, "year"),
        (STUDIES, {"categories": "year"}, "must be a --moderator"),
        (STUDIES, {"characteristics": STUDIES}, "--moderator and --by"),
        (STUDIES, {"by": "region", "characteristics": STUDIES[1:]}, 'not name "Study 1"'),
        (STUDIES, {"by": "region", "na": "auc=0.7"}, "--na auc=0.7 names a column that"),
    ],
)
def test_unusable_moderators_are_refused(table, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.pool(table, **options)


def test_a_product_in_brackets_is_one_moderator():
    table = STUDIES.with_columns(two=pl.lit(2), doubled=2 * pl.col("year"))
    by_term, by_column = (
        get_test(pv.pool(table, moderator=name)["moderator_test_of_auc"])
        for name in ("(year * two)", "doubled")
    )
    assert by_term == make_approx(by_column)


@pytest.fixture(scope="module")
def results_files(tmp_path_factory):
    """Six validations, of which the first has two events."""
    rng, directory = np.random.default_rng(0), tmp_path_factory.mktemp("studies")
    for index in range(6):
        risk = rng.uniform(0.05, 0.6, 200)
        outcome = rng.random(200) < risk if index else np.arange(200) < 2
        options = {"outcome": "y", "risk": "risk", "measures": "auc", "min_cell": 1}
        pv.validate({"y": outcome, "risk": risk}, **options).save(directory / f"site{index}.json")
    rows = (f"Site{index}.json,{50 + index**2},{'AB'[index % 2]}\n" for index in range(6, -1, -1))
    (directory / "sites.csv").write_text("study,age,arm\n" + "".join(rows), "utf-8")
    return sorted(directory.glob("*.json")), directory / "sites.csv"


def test_results_files_take_moderators_from_a_table_that_names_them(results_files):
    paths, table = results_files
    with pytest.raises(pv.InputError, match="--characteristics FILE"):
        pv.pool(paths, moderator="age")
    result = pv.pool(paths, moderator="age", characteristics=table)
    (plot,) = (plot for plot in result.study.plots if plot.name == "bubble_auc_age")
    assert plot.figure.series[0].x == (50, 51, 54, 59, 66, 75)
    assert result.study.provenance.command.endswith("--moderator age --characteristics sites.csv")


def test_a_suppressed_study_suppresses_what_could_single_it_out(results_files):
    paths, table = results_files
    report = pv.pool(paths, moderator="age", by="arm", characteristics=table, min_cell=3).study
    derived = [row for row in report.measures if row.subgroup or "_of_" in row.measure]
    assert len(derived) > 8
    assert all(row.estimate is row.p_value is None for row in derived)
    assert not any(plot.name.startswith(("bubble", "forest_auc_by")) for plot in report.plots)
    names = {"meta_regression", "moderator_tests", "pooled_subgroups", "subgroup_tests"}
    assert names.isdisjoint(table.name for table in report.tables)
