"""`develop` with multinomial, ordinal and continuous outcomes."""

import json
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from support.outcome_fits import DATA, EXPECTED, KINDS, OUTCOME_OPTIONS, get_table, list_column

import prognoval as pv
from prognoval.publishing.evidence import build_evaluation

MAIN_METRICS = {"multinomial": "pdi", "ordinal": "ordinal_c", "linear": "r_squared"}


def run_develop(kind, data=DATA, **options):
    has_design = options.keys() & {"design", "folds", "centre", "period", "bootstrap"}
    defaults = {"predictors": "x + z + noise + stage", "jobs": 1}
    defaults |= {} if has_design else {"bootstrap": 4}
    return pv.develop(data, **OUTCOME_OPTIONS[kind] | defaults | options)


def predict_model(model, data=DATA):
    predictions = pv.predict(data, model=model)
    names = [name for name in predictions.columns if name.startswith(("risk_", "prediction"))]
    return predictions.select(names).to_numpy().squeeze()


def list_codes(result):
    return [finding.code for finding in result.findings]


@pytest.mark.parametrize("kind", KINDS)
def test_coefficients_and_saved_model_match_r(kind, tmp_path):
    result = run_develop(kind, save_model=tmp_path / "model.toml")
    for key, name in (("coefficient", "coefficients"), ("se", "se")):
        actual = list_column(result, "coefficients", key)
        assert actual == pytest.approx(EXPECTED[kind][name], abs=1e-6)
    predictions = predict_model(tmp_path / "model.toml")[:5]
    assert predictions == pytest.approx(np.array(EXPECTED[kind]["predictions"]), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_and_clusters_match_r(kind):
    result = run_develop(kind, weight="weight", cluster="ward")
    for key, name in (("coefficient", "weighted"), ("se", "cluster_se")):
        actual = list_column(result, "coefficients", key)
        assert actual == pytest.approx(EXPECTED[kind][name], abs=1e-6)


@pytest.mark.parametrize("method", ["backward", "forward", "subsets"])
@pytest.mark.parametrize("kind", KINDS)
def test_selection_matches_step_aic(kind, method):
    rows = get_table(run_develop(kind, select=method), "selection").rows
    selected = {row["term"] for row in rows if row["in_final_model"] == "yes"}
    assert selected == set(EXPECTED[kind]["selected"])


@pytest.mark.parametrize("kind", KINDS)
def test_screening_and_cutpoints_find_a_true_step(kind):
    rng = np.random.default_rng(1)
    latent = 4 * (DATA["x"].to_numpy() >= 0.5) + rng.logistic(size=len(DATA))
    classes = np.searchsorted([0, 2.5], latent)
    data = DATA.with_columns(type=classes, grade=classes, stay=latent)
    result = run_develop(kind, data, screen=1, cutpoints="x")
    (term,) = set(list_column(result, "coefficients", "term")) - {"Intercept"}
    assert float(term.removeprefix("x >= ")) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "ridge"},
        {"penalty": "lasso", "force": "z"},
        {"penalty": "elastic", "cluster": "ward"},
        {"shrink": "heuristic"},
        {"shrink": "slope", "bootstrap": 20},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", KINDS)
def test_shrunk_model_is_less_extreme_and_keeps_the_mean(kind, options):
    result = run_develop(kind, **{"bootstrap": 2} | options)
    rows = [row for row in result.study.measures if row.stage == "apparent"]
    assert np.mean([row.estimate for row in rows if row.measure == "calibration_slope"]) > 0.99
    assert not {"resamples_failed", "measure_failed"} & set(list_codes(result))
    observed = DATA[OUTCOME_OPTIONS[kind]["outcome"]]
    expected = observed.mean() if kind == "linear" else observed.to_dummies().mean().row(0)
    tolerance = 0.01 if kind == "ordinal" else 1e-5
    assert predict_model(result.model).mean(axis=0) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("kind", KINDS)
def test_empirical_bayes_recovers_the_effects_of_levels(kind):
    rng = np.random.default_rng(5)
    effects = rng.normal(0, 1.5, 10)
    latent = effects[DATA["ward"] % 10] + DATA["x"].to_numpy() + rng.logistic(size=len(DATA))
    classes = np.searchsorted([-1, 1], latent)
    data = DATA.with_columns(pl.col("ward") % 10, type=classes, grade=classes, stay=1000 * latent)
    model = run_develop(kind, data, predictors="x", empirical_bayes="ward", bootstrap=2).model
    predictions = predict_model(model, pl.DataFrame({"x": 0.0, "ward": range(10)}))
    means = predictions if kind == "linear" else predictions @ np.arange(3)
    assert np.corrcoef(means, effects)[0, 1] > 0.9


def test_penalized_multinomial_model_does_not_depend_on_the_reference():
    options = {"penalty": "lasso", "strength": 0.02}
    first, second = (
        predict_model(run_develop("multinomial", order=order, **options).model)
        for order in ("A,B,C", "C,B,A")
    )
    assert first == pytest.approx(second[:, ::-1], abs=1e-6)


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("kind", KINDS)
def test_penalty_fits_more_columns_than_patients(kind, penalty):
    rng, data = np.random.default_rng(2), DATA.head(50)
    genes = rng.normal(size=(70, 50)) + data["x"].to_numpy()
    data = data.with_columns(**{f"g{index:02}": gene for index, gene in enumerate(genes)})
    result = run_develop(
        kind,
        data,
        predictors=None,
        predictors_like="g??",
        penalty=penalty,
        strength=0.1,
        bootstrap=2,
    )
    assert result.get(MAIN_METRICS[kind], stage="apparent").estimate > 0.5


@pytest.mark.parametrize(
    "design",
    [
        {"bootstrap": 20},
        {"design": "632plus", "replicates": 20},
        {"folds": 5, "replicates": 2},
        {"design": "random", "replicates": 8},
        {"design": "split"},
        {"period": "ward"},
        {"centre": "weight"},
    ],
    ids=str,
)
@pytest.mark.parametrize("kind", KINDS)
def test_every_design_corrects_to_near_the_apparent_value(kind, design):
    result = run_develop(kind, **design)
    apparent, corrected = (
        result.get(MAIN_METRICS[kind], stage=stage) for stage in ("apparent", "corrected")
    )
    assert corrected.lower < corrected.estimate < corrected.upper
    assert corrected.estimate == pytest.approx(apparent.estimate, abs=3 * corrected.se)


@pytest.mark.parametrize(
    ("kind", "chance"), [("multinomial", 1 / 3), ("ordinal", 0.5), ("linear", -0.15)]
)
@pytest.mark.parametrize("design", ["kfold", "loo"])
def test_noise_is_corrected_to_chance(kind, chance, design):
    noise = np.random.default_rng(3).normal(size=(12, 120))
    data = DATA.head(120).with_columns(**{f"n{i}": values for i, values in enumerate(noise)})
    replicates = 3 if design == "kfold" else None if kind == "linear" else 60
    name = MAIN_METRICS[kind]
    options = {"design": design, "replicates": replicates, "measures": name}
    result = run_develop(kind, data, predictors=None, predictors_like="n[0-9]*", **options)
    corrected = result.get(name, stage="corrected")
    assert result.get(name, stage="apparent").estimate > chance + 0.12
    assert corrected.lower < chance < corrected.upper


@pytest.mark.parametrize("kind", KINDS[:2])
def test_two_classes_equal_the_binary_model(kind):
    data = DATA.with_columns(y=(pl.col("grade") > 1).cast(int))
    options = {"outcome": "y", "select": "backward", "bootstrap": 10, "threshold": 0.3}
    binary = run_develop(kind, data, outcome_type=None, **options)
    result = run_develop(kind, data, **options)
    label = ">= 1" if kind == "ordinal" else "1"
    for name in ("auc", "calibration_slope", "brier", "net_benefit"):
        actual = result.get(name, stage="corrected", outcome_class=label)
        expected = binary.get(name, stage="corrected")
        assert (actual.estimate, actual.lower) == pytest.approx(
            (expected.estimate, expected.lower), abs=1e-6
        )


def test_pairwise_auc_is_that_of_the_two_classes():
    result = run_develop("multinomial", measures="pairwise_auc", bootstrap=10)
    risks = predict_model(result.model)
    scores = risks[:, 0] / (risks[:, 0] + risks[:, 2])
    first, second = (scores[DATA["type"] == label] for label in "AC")
    apparent, corrected = (
        result.get("pairwise_auc", stage=stage, outcome_class="A vs C")
        for stage in ("apparent", "corrected")
    )
    assert apparent.estimate == pytest.approx((first[:, None] > second).mean())
    assert apparent.n == first.size + second.size
    assert 0 < apparent.estimate - corrected.estimate < 0.05


@pytest.mark.parametrize("predictors", ["x + z + stage", "x + z + stage + x:z"])
@pytest.mark.parametrize("kind", KINDS)
def test_imputation_recovers_the_coefficient_of_the_complete_data(kind, predictors):
    is_missing = np.random.default_rng(4).random(len(DATA)) < 0.35
    data = DATA.with_columns(x=pl.when(~pl.Series(is_missing)).then("x"))
    options = {"predictors": predictors, "bootstrap": 2, "measures": MAIN_METRICS[kind]}
    complete, imputed = (
        next(row for row in get_table(result, "coefficients").rows if row["term"] == "x")
        for result in (
            run_develop(kind, **options),
            run_develop(kind, data, missing="impute", **options),
        )
    )
    assert imputed["coefficient"] == pytest.approx(complete["coefficient"], abs=1.5 * imputed["se"])
    assert imputed["se"] > complete["se"]


@pytest.mark.parametrize("kind", KINDS)
def test_slope_shrinkage_with_imputation(kind):
    data = DATA.with_columns(x=pl.when(pl.col("ward") > 8).then("x"))
    result = run_develop(kind, data, missing="impute", imputations=2, shrink="slope", bootstrap=6)
    assert 0.75 < list_column(result, "shrinkage", "factor")[0] <= 1


@pytest.mark.parametrize("kind", KINDS[:2])
def test_absent_class_fails_the_resample(kind):
    column = OUTCOME_OPTIONS[kind]["outcome"]
    data = DATA.with_columns(pl.Series(column, [2, *(DATA["grade"][1:] > 1).cast(int)]))
    result = run_develop(kind, data, bootstrap=20)
    corrected = result.get(MAIN_METRICS[kind], stage="corrected")
    assert "a class of the outcome is absent" in corrected.reason


def test_proportional_odds_are_checked():
    result = run_develop("ordinal")
    overall = get_table(result, "proportional_odds").rows[0]
    assert overall["chi_square"] == pytest.approx(EXPECTED["ordinal"]["score_test"], rel=1e-5)
    assert "odds_not_proportional" not in list_codes(result)
    unordered = {"outcome": "type", "order": "A,B,C"}
    result = run_develop("ordinal", **unordered)
    finding = next(f for f in result.findings if f.code == "odds_not_proportional")
    assert '"x"' in finding.message
    assert '"noise"' not in finding.message
    result = run_develop("ordinal", **unordered, regression="multinomial")
    expected = EXPECTED["multinomial"]["coefficients"]
    assert list_column(result, "coefficients", "coefficient") == pytest.approx(expected, abs=1e-6)


def test_exact_linear_fit_is_reported_as_a_leak():
    result = run_develop("linear", DATA.with_columns(stay=2 * pl.col("x") + pl.col("z")))
    assert "possible_leak" in list_codes(result)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("linear", {"regression": "ordinal"}, "--outcome-type ordinal"),
        ("multinomial", {"regression": "cox"}, "needs follow-up"),
        ("linear", {"threshold": 0.2}, "--threshold"),
        ("linear", {"groups": 4}, "--groups"),
        ("linear", {"measures": "auc"}, "--measures auc"),
        ("ordinal", {"measures": "pdi"}, "--measures pdi"),
        ("linear", {"design": "loo", "replicates": 5}, "--replicates"),
        ("linear", {"predictors": "x + stay"}, "part of the outcome"),
    ],
)
def test_unsuitable_options_are_refused(kind, options, message):
    with pytest.raises(pv.InputError, match=message):
        run_develop(kind, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_validate_gives_the_apparent_values_of_the_saved_model(kind, tmp_path):
    result = run_develop(kind, save_model=tmp_path / "model.toml")
    validation = pv.validate(DATA, **OUTCOME_OPTIONS[kind], model=tmp_path / "model.toml")
    expected = result.get(MAIN_METRICS[kind], stage="apparent").estimate
    assert validation.get(MAIN_METRICS[kind]).estimate == pytest.approx(expected)
    assert "own_cohort" in list_codes(validation)


@pytest.mark.parametrize("kind", KINDS)
def test_first_screen_and_word_file_speak_of_the_outcome(kind, tmp_path):
    result = run_develop(kind)
    result.save(tmp_path / "report.docx")
    with zipfile.ZipFile(tmp_path / "report.docx") as archive:
        text = re.sub(r"<[^>]+>", "", archive.read("word/document.xml").decode())
    assert {"multinomial": "PDI", "ordinal": "ordinal C", "linear": "R²"}[kind] in text
    assert not re.search(r"had the event|events for each", f"{text} {result}")


def test_saved_report_hides_a_class_of_two_patients(tmp_path):
    data = DATA.with_columns(type=pl.Series(["D", "D", *DATA["type"][2:]]))
    result = run_develop("multinomial", data, predictors="x", folds=2, replicates=1)
    result.save(tmp_path / "result.json")
    saved = json.loads((tmp_path / "result.json").read_text())
    rows = [row for row in saved["measures"] if row.get("outcome_class") == "D"]
    assert rows
    assert not any(row.get("estimate") or row.get("events") for row in rows)
    assert not [table["name"] for table in saved["tables"] if table["section"] == "model"]


def test_calculator_names_the_class_of_each_estimate_in_its_evidence():
    result = run_develop("multinomial")
    evaluation = build_evaluation(result.study, result.model, "results.json")
    estimates = {estimate.label: estimate for estimate in evaluation.estimates}
    assert len(estimates) == len(evaluation.estimates)
    assert "AUC, class B, corrected" in estimates
    assert "summed over classes" in estimates["Brier score, corrected"].interpretation
