"""`validate` with a multinomial, ordinal or continuous outcome."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from statsmodels.miscmodels.ordinal_model import OrderedModel
from support.assertions import get_finding, get_finding_codes
from support.outcome_types import CLASSES, CONTINUOUS, MULTINOMIAL, ORDINAL, simulate_outcomes

import prognoval
from prognoval import InputError, validate

DATA = simulate_outcomes()
TYPES = {"multinomial": MULTINOMIAL, "ordinal": ORDINAL, "continuous": CONTINUOUS}
JOINT_MEASURES = {
    "multinomial": ["pdi", "brier", "log_loss"],
    "ordinal": ["ordinal_c", "ranked_probability_score", "brier", "log_loss"],
    "continuous": ["r_squared", "rmse", "mae", "calibration_intercept", "calibration_slope"],
}
each_type = pytest.mark.parametrize("kind", TYPES)


def get_values(row):
    return row.estimate, row.se, row.lower, row.upper


def without_predictions(options):
    return {key: options[key] for key in ("outcome", "outcome_type")}


@pytest.mark.parametrize(
    ("options", "label", "outcome", "risk"),
    [(MULTINOMIAL, "b", "kind == 'b'", "p_b"), (ORDINAL, ">= 2", "grade >= 2", "q2 + q3")],
)
def test_class_or_split_equals_the_binary_analysis(options, label, outcome, risk):
    shared = {"threshold": 0.3, "weight": "w", "cluster": "ward"}
    actual = validate(DATA, **options, **shared)
    expected = validate(DATA, outcome=outcome, risk=risk, **shared)
    for name in ("auc", "oe_ratio", "calibration_slope", "ici", "brier", "net_benefit", "ppv"):
        row = actual.get(name, outcome_class=label)
        assert get_values(row) == pytest.approx(get_values(expected[name]))


def test_pairwise_auc_uses_the_conditional_risk():
    pair = DATA.filter(pl.col("kind") != "b")
    expected = roc_auc_score(pair["kind"] == "a", pair["p_a"] / (pair["p_a"] + pair["p_c"]))
    result = validate(DATA, **MULTINOMIAL)
    assert result.get("pairwise_auc", outcome_class="a vs c").estimate == pytest.approx(expected)
    with pytest.raises(InputError, match="outcome_class='a'"):
        result["auc"]


def test_slope_has_the_robust_error_of_statsmodels():
    fit = smf.ols("stay ~ expected", DATA.to_pandas()).fit(cov_type="HC1")
    slope = validate(DATA, **CONTINUOUS)["calibration_slope"]
    assert slope.estimate == pytest.approx(fit.params["expected"])
    assert slope.se == pytest.approx(fit.bse["expected"], rel=1e-3)


def test_group_means_are_those_of_the_cuts():
    table = validate(DATA, **CONTINUOUS, cuts=[18, 22]).table("group_means")
    middle = DATA.filter(pl.col("expected").is_between(18, 22))
    assert table.row(1, named=True)["observed"] == pytest.approx(middle["stay"].mean())


@each_type
def test_weights_equal_repeated_rows(kind):
    repeated = DATA[np.repeat(np.arange(DATA.height), DATA["w"])]
    options = TYPES[kind] | {"measures": JOINT_MEASURES[kind]}
    actual, expected = validate(DATA, **options, weight="w"), validate(repeated, **options)
    for name in JOINT_MEASURES[kind]:
        assert actual[name].estimate == pytest.approx(expected[name].estimate)


@each_type
def test_clustered_copies_add_no_precision(kind):
    options = TYPES[kind] | {"measures": JOINT_MEASURES[kind]}
    copies = pl.concat([DATA.with_row_index("person")] * 3)
    actual, expected = validate(copies, **options, cluster="person"), validate(DATA, **options)
    for name in JOINT_MEASURES[kind]:
        assert actual[name].se == pytest.approx(expected[name].se, rel=0.01)


@each_type
def test_bootstrap_agrees_with_the_influence_function(kind):
    options = TYPES[kind] | {"measures": JOINT_MEASURES[kind]}
    actual, expected = validate(DATA, **options, bootstrap=200, jobs=1), validate(DATA, **options)
    for name in JOINT_MEASURES[kind]:
        assert actual[name].method.startswith("bootstrap")
        assert actual[name].se == pytest.approx(expected[name].se, rel=0.15)


def test_models_are_compared_in_pairs():
    data = DATA.with_columns(flat=1 / 3, shifted=pl.col("expected") + 1)
    risks = [f"true:{c}=p_{c}" for c in CLASSES] + [f"flat:{c}=flat" for c in CLASSES]
    result = validate(data, **MULTINOMIAL | {"class_risk": risks})
    difference, pdi = result.get("pdi", versus="true"), result.get("pdi", model="true")
    assert difference.estimate == pytest.approx(1 / 3 - pdi.estimate)
    assert result.get("auc", versus="true", outcome_class="b").upper < 0
    result = validate(data, **CONTINUOUS | {"prediction": ["expected", "shifted"]})
    errors = np.abs(data["stay"] - data["shifted"]) - np.abs(data["stay"] - data["expected"])
    assert result.get("mae", versus="expected").se == pytest.approx(errors.std() / 600**0.5)
    assert get_finding(result, "predictions_too_high").model == "shifted"


@each_type
def test_strata_equal_their_own_analyses_in_every_format(kind, tmp_path):
    result = validate(DATA, **TYPES[kind], by="sex", centre="site", period="year")
    name = JOINT_MEASURES[kind][0]
    for where, filters in (
        ("sex == 'F'", {"subgroup": "sex=F"}),
        ("site == 'Q'", {"centre": "Q"}),
        ("year == 2016", {"subgroup": "period=2016"}),
    ):
        expected = validate(DATA, **TYPES[kind], where=where, measures=name)[name]
        assert get_values(result.get(name, **filters)) == pytest.approx(get_values(expected))
    assert result.get(name, centre="pooled").prediction_lower < result[name].estimate
    paths = [tmp_path / f"report.{suffix}" for suffix in ("json", "html", "docx", "xlsx", "csv")]
    result.save(*paths)
    reopened = prognoval.report(paths[0], min_cell=5)
    assert reopened[name].estimate == result[name].estimate
    assert "had the event" not in " ".join(item.text for item in reopened.study.answers)


def test_fitted_models_equal_their_own_predictions():
    frame = DATA.to_pandas()
    features = frame[["x", "z"]]
    classifier = LogisticRegression().fit(features, frame["kind"])
    multinomial = sm.MNLogit(frame["kind"], sm.add_constant(features)).fit(disp=False)
    ordinal = OrderedModel(frame["grade"], features, distr="logit").fit(method="bfgs", disp=False)
    for options, model, risks in (
        (MULTINOMIAL, classifier, classifier.predict_proba(features)),
        (MULTINOMIAL, multinomial, multinomial.predict()),
        (ORDINAL, ordinal, ordinal.predict()),
    ):
        codes = np.unique(frame[options["outcome"]], return_inverse=True)[1]
        # The reversed order shows that risks are matched to classes by label.
        order = np.unique(frame[options["outcome"]])[::-1].tolist()
        result = validate(
            frame, **without_predictions(options), model=model, order=order, measures="log_loss"
        )
        expected = -np.log(risks[np.arange(codes.size), codes]).mean()
        assert result["log_loss"].estimate == pytest.approx(expected)
    ols = smf.ols("stay ~ x + z", frame).fit()
    for model in (ols, LinearRegression().fit(features, frame["stay"]), ols.predict):
        result = validate(frame, **without_predictions(CONTINUOUS), model=model)
        assert result["r_squared"].estimate == pytest.approx(ols.rsquared)
    with pytest.raises(InputError, match="needs --outcome-type continuous"):
        validate(frame, **without_predictions(ORDINAL), model=ols)


def test_model_file_gives_the_risks_of_its_equation(tmp_path):
    path = tmp_path / "ordinal.toml"
    path.write_text(
        'format = 2\nname = "m"\nkind = "ordinal"\nclasses = ["0", "1", "2", "3"]\n'
        "thresholds = [-1, 0.3, 1.5]\n[terms]\nx = 1.2\n"
    )
    actual = validate(DATA, **without_predictions(ORDINAL), model=path)
    assert actual["log_loss"].estimate == pytest.approx(validate(DATA, **ORDINAL)["log_loss"])
    with pytest.raises(InputError, match="needs --outcome-type ordinal"):
        validate(DATA, outcome="grade > 0", model=path)


@pytest.mark.parametrize("kind", ["multinomial", "continuous"])
def test_imputed_inputs_recover_the_complete_result(kind):
    frame = simulate_outcomes(1500).to_pandas()
    model = LogisticRegression() if kind == "multinomial" else LinearRegression()
    options = without_predictions(TYPES[kind]) | {"measures": JOINT_MEASURES[kind][0]}
    model.fit(frame[["x", "z"]], frame[options["outcome"]])
    expected = validate(frame, **options, model=model)[options["measures"]]
    frame.loc[::3, "x"] = np.nan
    result = validate(frame, **options, model=model, missing="impute", imputations=5)
    actual = result[options["measures"]]
    assert actual.n == 1500
    assert abs(actual.estimate - expected.estimate) < 1.5 * expected.se


def test_calibration_curves_show_a_known_error():
    data = simulate_outcomes(20_000).with_columns(
        p_a=pl.col("p_a") + pl.col("p_b") / 2, p_b=pl.col("p_b") / 2
    )
    result = validate(data, **MULTINOMIAL)
    (plot,) = (plot for plot in result.study.plots if plot.headline)
    curves = {line.label: line for line in plot.figure.series}
    assert curves["b"].y == pytest.approx(2 * np.array(curves["b"].x), abs=0.03)
    assert curves["c"].y == pytest.approx(curves["c"].x, abs=0.03)
    assert get_finding(result, "risks_too_low").outcome_class == "b"
    assert result.verdicts.statistical.verdict == "not met"


def test_only_the_chosen_split_gets_decisions():
    result = validate(DATA, **ORDINAL, outcome_class=2)
    assert [p.outcome_class for p in result.study.plots if p.name == "decision"] == [">= 2"]
    assert "net_benefit" not in validate(DATA, **ORDINAL)


def test_rounded_risks_and_an_absent_class_are_accepted():
    data = DATA.with_columns(pl.col("p_a", "p_b", "p_c").round(2)).filter(pl.col("kind") != "c")
    result = validate(data, **MULTINOMIAL)
    assert result["pdi"].reason == 'no patient is in the class "c"'
    assert result.get("observed_risk", outcome_class="c").estimate == 0
    assert "small_classes" in get_finding_codes(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "kind", "risk": "p_a"}, "--outcome-type multinomial for unordered"),
        ({"outcome": "stay", "score": "x"}, "--outcome-type continuous"),
        (MULTINOMIAL | {"class_risk": ["a=p_a", "b=p_b", "c=p_c / 1.1"]}, "must sum to 1"),
        (MULTINOMIAL | {"class_risk": ["a=p_a", "b=1 - p_a"]}, '"c" at row.*no predicted risk'),
        (MULTINOMIAL | {"class_risk": ["p_a", "p_b"]}, "must be CLASS=COL"),
        (MULTINOMIAL | {"outcome_type": "ordinal"}, "rearranging --order a,b,c"),
        (MULTINOMIAL | {"outcome_type": None}, "--class-risk would have no effect"),
        (MULTINOMIAL | {"prevalence": 0.1}, "--prevalence would have no effect"),
        (MULTINOMIAL | {"measures": "ordinal_c"}, "ordinal_c is not defined"),
        (MULTINOMIAL | {"measures": "pdi", "threshold": 0.2}, "--threshold would have no effect"),
        (ORDINAL | {"outcome_class": 0}, "is not a split"),
        (ORDINAL | {"horizon": 5}, "--horizon would have no effect"),
        (CONTINUOUS | {"threshold": 20}, "--threshold would have no effect"),
        (CONTINUOUS | {"smoother": "lowess"}, "--smoother would have no effect"),
        (CONTINUOUS | {"risk": "p_a"}, "--prediction COL"),
        ({"outcome": "grade > 0", "risk": "q3", "measures": "pdi"}, "another type of outcome"),
    ],
)
def test_ambiguous_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        validate(DATA, **options)


def list_saved_counts(result, tmp_path, **filters):
    result.save(tmp_path / "saved.json")
    rows = json.loads((tmp_path / "saved.json").read_text())["measures"]
    return {
        row["outcome_class"]: row["events"]
        for row in rows
        if row["events"] is not None and row["subgroup"] == filters.get("subgroup")
    }


def keep_two_rows(is_rare):
    return DATA.filter(~is_rare | (is_rare.cum_sum() <= 2))


def test_saved_file_hides_a_small_class_and_a_complement(tmp_path):
    result = validate(keep_two_rows(pl.col("kind") == "c"), **MULTINOMIAL)
    assert len(list_saved_counts(result, tmp_path)) == 1
    assert dict(result.saved_report.facts)["Classes"] != dict(result.study.facts)["Classes"]


def test_saved_splits_do_not_differ_by_a_small_class(tmp_path):
    result = validate(keep_two_rows(pl.col("grade") == 1), **ORDINAL)
    assert list_saved_counts(result, tmp_path).keys() == {">= 1", ">= 3"}


@pytest.mark.parametrize(
    ("options", "is_class"), [(MULTINOMIAL, pl.col("kind") == "c"), (ORDINAL, pl.col("grade") == 1)]
)
def test_small_class_in_a_subgroup_hides_it_for_every_class(options, is_class, tmp_path):
    result = validate(keep_two_rows(is_class & (pl.col("site") == "P")), **options, by="site")
    shown = [site for site in "PQRS" if list_saved_counts(result, tmp_path, subgroup=site)]
    assert len(shown) == 2
    assert "P" not in shown


def test_saved_points_of_two_splits_do_not_differ_by_a_small_count():
    plots = validate(simulate_outcomes(250), **ORDINAL).saved_report.plots
    points = [
        25 * np.array(line.y)
        for plot in plots
        for line in plot.figure.series
        if plot.outcome_class and line.kind == "points" and len(line.y) == 10
    ]
    differences = np.abs(np.diff(points, axis=0)).round() if points else np.empty(0)
    assert not np.isin(differences, (1, 2)).any()
    assert any("would reveal a small count" in plot.caption for plot in plots)
