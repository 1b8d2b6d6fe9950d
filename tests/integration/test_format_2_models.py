"""Every command that takes a model takes those of format 2."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logit
from support.published_models import FORMAT_2_MODELS, simulate_patients

import prognoval as pv
from prognoval.models.files import build_model

FOLLOW_UP = {"time": "time", "event": "event", "horizon": 10, "time_unit": "years"}
EVENT_MODELS = sorted(FORMAT_2_MODELS.keys() - {"multinomial", "ordinal", "linear"})
UNANSWERED = {
    "stratified": "its risks are recalibrated",
    "royston_parmar": "its effects vary with time",
    "gompertz_age": "its time scale is age",
    "piecewise_age": "its time scale is age",
    "log_normal": "its scale differs between patients",
}


def simulate_cohort(model, count=2000):
    """Return patients whose risks are the model's, with constant hazards, and the options."""
    rng, patients = np.random.default_rng(1), simulate_patients(model, count)
    cohort = pl.DataFrame({name: values.tolist() for name, values in patients.items()})
    options = {"horizon": 10, "time_unit": "years"} if model.time_unit else {}
    risks = pv.predict(cohort, model=model, **options)["risk"].to_numpy()
    cohort = cohort.with_columns(id=np.arange(count), noise=rng.normal(size=count))
    if not options:
        return cohort.with_columns(event=rng.binomial(1, risks)), {"outcome": "event"}
    times = rng.exponential(10 / -np.log1p(-risks))
    return cohort.with_columns(time=times.clip(max=11), event=(times < 11) * 1), FOLLOW_UP


def load_without_recalibration():
    content = pv.load_model(FORMAT_2_MODELS["stratified"]).model_dump(exclude_defaults=True)
    del content["recalibration"]
    return build_model(content)


def get_table(result, name):
    return next(table for table in result.study.tables if table.name == name)


@pytest.mark.parametrize("name", EVENT_MODELS)
def test_validate_finds_no_fault_in_a_true_model(name):
    model = pv.load_model(FORMAT_2_MODELS[name])
    cohort, options = simulate_cohort(model)
    result = pv.validate(cohort, model=model, **options)
    assert abs(result["oe_ratio"].estimate - 1) < 0.25
    answer = str(get_table(result, "questions").rows[2])
    if name in UNANSWERED:
        assert f"Not answered: {UNANSWERED[name]}" in answer
    else:
        assert "Not answered" not in answer
        assert abs(result["index_slope"].estimate - 1) < 3 * result["index_slope"].se
        assert "equation_departs" not in [finding.code for finding in result.study.findings]


def test_each_stratum_is_tested_as_a_model_of_its_own_patients():
    model = load_without_recalibration()
    cohort, options = simulate_cohort(model, 6000)
    rows = get_table(pv.validate(cohort, model=model, **options), "coefficients").rows
    assert [row["term"] for row in rows][::2] == ["Women: scaled_age", "is_male: scaled_age"]
    men = build_model(model.members[1].model.model_dump(exclude_defaults=True, exclude={"inputs"}))
    alone = pv.validate(cohort.filter(sex="M"), model=men, **options)
    assert rows[2]["here"] == get_table(alone, "coefficients").rows[0]["here"]


@pytest.mark.parametrize("name", ["stratified", "add_on", "piecewise_age", "weibull"])
def test_marker_adds_to_the_model(name):
    model = pv.load_model(FORMAT_2_MODELS[name])
    cohort, options = simulate_cohort(model, 1000)
    cohort = cohort.with_columns(signal=pl.col("noise") + 2 * pl.col("event"))
    result = pv.marker.added(cohort, model=model, marker="signal", replicates=20, **options)
    aucs = [row.estimate for row in result.study.measures if row.measure == "auc"]
    assert max(aucs) > 0.9 > min(aucs)


@pytest.mark.parametrize("name", ["stratified", "optional", "add_on", "weibull"])
def test_an_update_of_the_baseline_keeps_the_effects_and_fits_the_cohort(name, tmp_path):
    model = pv.load_model(FORMAT_2_MODELS[name])
    cohort, options = simulate_cohort(model, 1500)
    path = tmp_path / "updated.toml"
    pv.update(cohort, model=model, revision="intercept", replicates=20, save_model=path, **options)
    updated = pv.load_model(path)
    assert pv.validate(cohort, model=updated, **options)["oe_ratio"].estimate == pytest.approx(
        1, abs=0.03
    )
    if name == "weibull":
        assert updated.terms["treated"] == pytest.approx((-0.5 / 0.8,))
    elif name == "stratified":
        assert len(updated.members) == 2
        coefficients = [term.coefficients[0] for term in updated.members[0].model.all_terms]
        assert coefficients == pytest.approx([0.4, -0.1, 0.3])
    else:
        before, after = (pv.predict(cohort, model=m)["risk"].to_numpy() for m in (model, updated))
        assert np.ptp(logit(after) - logit(before)) < 1e-9


STRATUM_CENTRINGS = {1: -30, 2: 60}


def build_site_model(rates):
    """Return a Cox model whose sum of terms has a different origin at each site."""
    strata = [
        {
            "when": f"site == {site}",
            "centring": centring,
            "baseline_cumulative_hazard": f"{rate} * t",
            "terms": {"x": 0.5, f"site * {site}": centring / site**2},
        }
        for (site, centring), rate in zip(STRATUM_CENTRINGS.items(), rates, strict=True)
    ]
    return build_model(
        {"format": 2, "name": "m", "kind": "cox", "time_unit": "years", "strata": strata}
    )


def simulate_sites(rates, count=3000):
    """Return a cohort with a baseline hazard of `rates` at its two sites, and its true risks."""
    rng, site = np.random.default_rng(2), np.arange(count) % 2
    hazards = np.take(rates, site) * np.exp(0.5 * (x := rng.normal(size=count)))
    times = rng.exponential(1 / hazards)
    columns = {"x": x, "site": site + 1, "time": times.clip(max=11), "event": (times < 11) * 1}
    return pl.DataFrame(columns), -np.expm1(-10 * hazards)


def test_wrong_baselines_are_found_although_they_cancel_overall():
    cohort, _ = simulate_sites([0.04, 0.025])
    result = pv.validate(cohort, model=build_site_model([0.025, 0.04]), **FOLLOW_UP)
    assert result["oe_ratio"].lower < 1 < result["oe_ratio"].upper
    (message,) = (f.message for f in result.findings if f.code == "equation_departs")
    assert "too low in the stratum site == 1" in message
    assert "too high in the stratum site == 2" in message
    result = pv.validate(cohort, model=build_site_model([0.04, 0.025]), **FOLLOW_UP)
    assert "equation_departs" not in [finding.code for finding in result.findings]


@pytest.mark.parametrize("revision", ["intercept", "slope", "all"])
def test_an_update_estimates_the_baseline_of_each_stratum(revision):
    cohort, expected = simulate_sites([0.08, 0.02])
    options = {"revision": revision, "replicates": 20, "measures": "auc", "jobs": 1}
    result = pv.update(cohort, model=build_site_model([0.03, 0.03]), **options, **FOLLOW_UP)
    risks = pv.predict(cohort, model=result.model, horizon=10, time_unit="years")["risk"]
    np.testing.assert_allclose(risks, expected, atol=0.06)


@pytest.mark.parametrize("is_stratified", [False, True])
@pytest.mark.parametrize("kind", ["cox", "fine_gray"])
@pytest.mark.parametrize(
    "design", [{"cluster": "ward"}, {"weight": "site"}, {"missing": "impute", "imputations": 2}]
)
def test_a_baseline_alone_is_updated_under_a_study_design(design, kind, is_stratified):
    cohort, _ = simulate_sites([0.04, 0.04], 400)
    row = pl.int_range(pl.len())
    cohort = cohort.with_columns(ward=row // 10)
    if "missing" in design:
        cohort = cohort.with_columns(x=pl.when(row > 9).then("x"))
    model = build_site_model([0.02, 0.02])
    content = (model if is_stratified else model.members[0].model).model_dump(exclude_defaults=True)
    options = {"revision": "intercept", "replicates": 20, "measures": "oe_ratio", "jobs": 1}
    if kind == "fine_gray":
        cohort = cohort.with_columns(event=pl.when(row % 7 == 0).then(2).otherwise("event"))
        options["cause"] = 1
    if not is_stratified:
        content |= {"terms": {"x": 0.5}, "centring": 0}
    model = build_model(content | {"kind": kind})
    result = pv.update(cohort, model=model, **design, **options, **FOLLOW_UP)
    assert result["oe_ratio"].estimate == pytest.approx(1, abs=0.05)


def test_a_held_out_stratum_takes_a_baseline_on_its_own_scale():
    cohort, _ = simulate_sites([0.04, 0.04])
    options = {"revision": "intercept", "centre": "site", "measures": "oe_ratio", "jobs": 1}
    result = pv.update(cohort, model=build_site_model([0.03, 0.03]), **options, **FOLLOW_UP)
    ratios = [row.estimate for row in result.study.measures if row.centre in ("1", "2")]
    assert ratios == pytest.approx([1, 1], abs=0.12)


def test_an_update_needs_a_horizon_and_events_in_each_stratum():
    (cohort, _), model = simulate_sites([0.04, 0.04], 200), build_site_model([0.03, 0.03])
    with pytest.raises(pv.InputError, match="needs --horizon"):
        pv.update(cohort, model=model, time="time", event="event")
    cohort = cohort.with_columns(pl.col("event") * (pl.col("site") == 1))
    with pytest.raises(pv.InputError, match=r"no event to estimate it from, as for .site == 2"):
        pv.update(cohort, model=model, **FOLLOW_UP)


@pytest.mark.parametrize("name", ["royston_parmar", "gompertz_age", "log_normal", "log_logistic"])
def test_a_model_that_no_regression_refits_is_not_updated(name):
    cohort, options = simulate_cohort(pv.load_model(FORMAT_2_MODELS[name]), 200)
    with pytest.raises(pv.InputError, match="cannot be updated: "):
        pv.update(cohort, model=FORMAT_2_MODELS[name], **options)


def test_case_mix_is_compared_despite_missing_optional_inputs():
    model = pv.load_model(FORMAT_2_MODELS["optional"])
    cohort, options = simulate_cohort(model, 1000)
    result = pv.validate(cohort[:500], model=model, development=cohort[500:], **options)
    assert get_table(result, "case_mix").rows


def test_imputation_leaves_an_optional_input_missing():
    model = pv.load_model(FORMAT_2_MODELS["add_on"])
    cohort, options = simulate_cohort(model, 600)
    incomplete = cohort.with_columns(age=pl.when(pl.col("id") > 2).then("age"))
    imputed = pv.validate(incomplete, model=model, missing="impute", **options)
    complete = pv.validate(cohort, model=model, **options)
    assert imputed["oe_ratio"].estimate == pytest.approx(complete["oe_ratio"].estimate, rel=0.01)


@pytest.mark.parametrize("name", ["stratified", "add_on"])
def test_the_broker_scores_as_validate_does(name, tmp_path):
    model = FORMAT_2_MODELS[name]
    cohort, options = simulate_cohort(pv.load_model(model), 1000)
    vault, blinded = tmp_path / "vault", tmp_path / "blinded.csv"
    pv.broker.seal(cohort, id="id", vault=vault, output=blinded, **options)
    result = pv.broker.score(blinded, id="id", model=model, vault=vault)
    expected = pv.validate(cohort, model=model, **options)
    assert result["auc"].estimate == pytest.approx(expected["auc"].estimate)
