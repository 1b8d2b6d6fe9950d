"""Development beside validation: claims, case mix, and patients in common."""

import math

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit
from support.assertions import assert_valid_result, get_finding, get_finding_codes

import prognoval as pv

PROTOCOL_TEXT = 'format = 1\naim = "Rank"\n[[criteria]]\nmeasure = "auc"\nat_least = 0.55\n'
GROUPS = {"on": "risk", "cuts": [0.35, 0.55], "labels": ["low", "medium", "high"]}


def get_change(result, measure, **filters):
    return result.get(measure, versus="development", **filters)


@pytest.fixture
def basic_options(datasets_directory, five_year_options):
    return five_year_options | {"model": datasets_directory / "rotterdam_basic.toml"}


def test_a_change_is_between_independent_cohorts_at_the_same_cuts(gbsg, rotterdam, basic_options):
    options = basic_options | {"cuts": [0.35, 0.55], "threshold": 0.4}
    result = pv.validate(gbsg, **options, development=rotterdam)
    development_result = pv.validate(rotterdam, **options)
    for name in ("auc", "harrell_c", "psep", "oe_ratio", "sensitivity"):
        validation_value, development_value, change = (
            result[name],
            development_result[name],
            get_change(result, name),
        )
        assert change.estimate == pytest.approx(
            validation_value.estimate - development_value.estimate
        )
        assert change.se == pytest.approx(math.hypot(validation_value.se, development_value.se))
        lower_margin = math.hypot(
            validation_value.estimate - validation_value.lower,
            development_value.upper - development_value.estimate,
        )
        assert change.lower == pytest.approx(change.estimate - lower_margin)
        assert "apparent" in change.method
    assert_valid_result(result)


def test_groups_are_cut_on_the_development_rows():
    development_data = {"risk": np.arange(1, 91) / 100, "event": np.arange(90) % 2}
    validation = {"risk": np.repeat([0.105, 0.405, 0.705], [5, 10, 25]), "event": np.arange(40) % 2}
    result = pv.validate(validation, outcome="event", risk="risk", development=development_data)
    assert result.table("groups")["patients"].to_list() == [5, 10, 25]
    validation["risk"][:5] = 0.405
    without_best = pv.validate(
        validation, outcome="event", risk="risk", development=development_data
    )
    assert "not the same" in get_change(without_best, "psep").reason


def make_claim_options(write_model, five_year_options, *claims, **keys):
    full_claims = [{"stage": "corrected", "horizon": 5} | claim for claim in claims]
    return five_year_options | {
        "model": write_model("basic", development={"claims": full_claims}, **keys)
    }


def test_claims_with_and_without_errors(gbsg, write_model, five_year_options):
    options = make_claim_options(
        write_model,
        five_year_options,
        {"measure": "auc", "estimate": 0.8, "stage": "apparent"},
        {"measure": "harrell_c", "estimate": 0.9, "stage": "apparent"},
        {"measure": "harrell_c", "estimate": 0.7, "se": 0.02},
        {"measure": "brier", "estimate": 0.2, "lower": 0.18355, "upper": 0.21645, "level": 0.9},
        {"measure": "uno_c", "estimate": 0.7, "horizon": 10},
    )
    result = pv.validate(gbsg, **options)
    auc = get_change(result, "auc")
    assert (auc.lower, auc.upper) == pytest.approx(
        (result["auc"].lower - 0.8, result["auc"].upper - 0.8)
    )
    assert "no error" in auc.note
    assert "apparent" in auc.method
    for name, claim, se in (("harrell_c", 0.7, 0.02), ("brier", 0.2, 0.01)):
        assert get_change(result, name).estimate == pytest.approx(result[name].estimate - claim)
        assert get_change(result, name).se == pytest.approx(
            math.hypot(result[name].se, se), rel=1e-4
        )
    assert "no error given" in result.table("development")["basis"][0]
    assert result.table("development").height == 4
    assert "uno_c by 10 years" in get_finding(result, "claims_not_compared").message


def test_a_claims_horizon_is_in_the_models_unit(gbsg, write_model, five_year_options):
    options = make_claim_options(
        write_model, five_year_options, {"measure": "auc", "estimate": 0.8}
    )
    months = gbsg.with_columns(pl.col("time") * 12)
    result = pv.validate(months, **options | {"horizon": 60, "time_unit": "months"})
    assert get_change(result, "auc").estimate == pytest.approx(0.6807 - 0.8, abs=5e-5)


def test_a_claimed_psep_needs_the_same_cuts(gbsg, write_model, five_year_options):
    claim = {"measure": "psep", "estimate": 0.6, "se": 0.03}
    uncut = pv.validate(gbsg, **make_claim_options(write_model, five_year_options, claim))
    assert "does not say where" in get_change(uncut, "psep").reason
    options = make_claim_options(write_model, five_year_options, claim, groups=GROUPS)
    assert "not cut where" in get_change(pv.validate(gbsg, **options, groups=3), "psep").reason
    result = pv.validate(gbsg, **options)
    assert get_change(result, "psep").estimate == pytest.approx(result["psep"].estimate - 0.6)
    assert "overoptimism" in get_finding(result, "psep_fell").message


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"measure": "harrel_c"}, 'Did you mean "harrell_c"'),
        ({"estimate": 75}, "outside the range"),
    ],
)
def test_impossible_claims_are_rejected(gbsg, write_model, five_year_options, claim, message):
    options = make_claim_options(
        write_model, five_year_options, {"measure": "auc", "estimate": 0.7} | claim
    )
    with pytest.raises(pv.InputError, match=message):
        pv.validate(gbsg, **options)


@pytest.mark.parametrize("has_data", [True, False])
def test_case_mix_from_the_data_or_the_file(gbsg, rotterdam, basic_options, has_data):
    result = pv.validate(gbsg, **basic_options, development=rotterdam if has_data else None)
    rows = {row["input"]: row for row in result.table("case_mix").to_dicts()}
    validation_value, development_value = gbsg["nodes"], rotterdam["nodes"]
    difference = (validation_value.mean() - development_value.mean()) / math.sqrt(
        (validation_value.var() + development_value.var()) / 2
    )
    assert rows["Positive lymph nodes"]["difference"] == pytest.approx(difference, abs=1e-3)
    grade = rows["Tumour grade: 3"]
    proportions = [(cohort["grade"] == 3).mean() for cohort in (rotterdam, gbsg)]
    assert [grade["development"], grade["here"]] == pytest.approx(proportions, abs=1e-4)
    with pytest.warns(pv.InputWarning, match="outside"):
        risk = pv.predict(gbsg.drop("risk"), model=basic_options["model"])["risk"]
    index = np.log(np.log1p(-risk.to_numpy()) / math.log(0.8038056))
    assert get_change(result, "index_mean").estimate == pytest.approx(
        index.mean() - 0.8896, abs=1e-4
    )
    assert get_change(result, "index_sd").estimate == pytest.approx(
        index.std(ddof=1) - 0.6418, abs=1e-4
    )
    assert ("membership_auc" in result) == has_data
    assert result.plot("index_spread").axes


def make_normal_cohort(seed, row_count, inputs=1, shift=0.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(shift, 1, (inputs, row_count))
    columns = {f"x{index}": values for index, values in enumerate(x)}
    return pl.DataFrame(columns | {"event": rng.random(row_count) < expit(x[0])})


def make_linear_options(write_model, inputs):
    terms = {f"x{index}": 0.3 for index in range(inputs)}
    return {"outcome": "event", "model": write_model(intercept=0, terms=terms)}


def test_membership_auc_matches_its_theoretical_value(write_model):
    result = pv.validate(
        make_normal_cohort(1, 3000, 1, 1),
        **make_linear_options(write_model, 1),
        development=make_normal_cohort(2, 3000),
    )
    assert result["membership_auc"].estimate == pytest.approx(stats.norm.cdf(0.5**0.5), abs=0.015)


def test_many_inputs_do_not_separate_identical_populations(write_model):
    result = pv.validate(
        make_normal_cohort(1, 100, 40),
        **make_linear_options(write_model, 40),
        development=make_normal_cohort(2, 100, 40),
    )
    assert result["membership_auc"].lower < 0.5 < result["membership_auc"].upper


def test_ids_in_common_are_not_overlap(gbsg, rotterdam, basic_options):
    assert gbsg["id"].is_in(rotterdam["id"].implode()).sum() == 682
    result = pv.validate(gbsg, **basic_options, development=rotterdam, id="id", setting="external")
    assert not get_finding_codes(result) & {"overlap", "overlap_unknown"}
    assert result.study.setting == "external"


@pytest.mark.parametrize(("shared_count", "setting"), [(40, "internal"), (300, "apparent")])
def test_shared_patients_are_counted(gbsg, rotterdam, basic_options, shared_count, setting):
    mixed = pl.concat([gbsg, rotterdam.sample(shared_count, seed=0)], how="diagonal_relaxed")
    result = pv.validate(mixed, **basic_options, development=rotterdam, setting="external")
    assert int(get_finding(result, "overlap").message.split()[1]) == pytest.approx(
        shared_count, rel=0.15
    )
    assert result.study.setting == setting
    assert dict(result.study.facts)["Setting"].startswith(setting)


def test_the_models_own_cohort_meets_no_verdict(rotterdam, gbsg, basic_options, tmp_path):
    (protocol := tmp_path / "protocol.toml").write_text(PROTOCOL_TEXT)
    options = basic_options | {
        "development": rotterdam,
        "setting": "external",
        "protocol": protocol,
    }
    assert pv.validate(gbsg, **options).verdicts.clinical.verdict == "met"
    apparent = pv.validate(rotterdam.reverse(), **options, measures="auc")
    assert get_finding(apparent, "overlap").message.startswith("All 2,982")
    assert apparent.verdicts.clinical.verdict != "met"
    assert "not external" in apparent.verdicts.evidence


def test_a_fingerprint_shows_the_models_own_cohort(tmp_path):
    cohort, path = make_normal_cohort(0, 300, 2), tmp_path / "own.toml"
    pv.develop(
        cohort, outcome="event", predictors="x0 + x1", replicates=20, jobs=1, save_model=path
    )
    options = {"outcome": "event", "model": path, "setting": "external"}
    apparent = pv.validate(cohort.reverse(), **options, measures="auc")
    assert (apparent.study.setting, "own_cohort" in get_finding_codes(apparent)) == (
        "apparent",
        True,
    )
    external = pv.validate(
        make_normal_cohort(1, 300, 2), **options, development=make_normal_cohort(2, 300, 2)
    )
    assert (external.study.setting, "own_cohort" in get_finding_codes(external)) == (
        "external",
        False,
    )
    assert "other_development_cohort" in get_finding_codes(external)
    assert "corrected" in get_change(external, "auc").method
    assert_valid_result(external)


def test_two_patients_with_the_same_measurements_are_overlap(write_model):
    development_data = make_normal_cohort(0, 500, 6)
    validation = pl.concat([make_normal_cohort(1, 500, 6), development_data.head(2)])
    result = pv.validate(
        validation,
        **make_linear_options(write_model, 6),
        development=development_data,
        measures="auc",
    )
    assert get_finding(result, "overlap").message.startswith("About 2 of the 502")


def make_discrete_cohort(seed, row_count, inputs, levels, minimum=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(minimum, levels, (inputs, row_count))
    columns = {f"x{index}": values for index, values in enumerate(x)}
    return pl.DataFrame(columns | {"event": rng.random(row_count) < 0.3})


@pytest.mark.parametrize(("inputs", "levels"), [(1, 2), (3, 2), (8, 2), (2, 40), (3, 40)])
def test_few_discrete_inputs_match_by_chance(write_model, inputs, levels):
    options = make_linear_options(write_model, inputs) | {"measures": "auc"}
    development_data = make_discrete_cohort(0, 2000, inputs, levels)
    for seed, row_count, minimum in ((1, 2000, 0), (2, 200, 0), (3, 200, levels // 2)):
        validation = make_discrete_cohort(seed, row_count, inputs, levels, minimum)
        assert "overlap" not in get_finding_codes(
            pv.validate(validation, **options, development=development_data)
        )
    assert (
        pv.validate(
            development_data.reverse(), **options, development=development_data
        ).study.setting
        == "apparent"
    )


def test_coarse_data_get_a_note_that_overlap_is_undetectable(write_model):
    validation, development_data = (
        make_discrete_cohort(0, 300, 2, 2),
        make_discrete_cohort(1, 300, 2, 2),
    )
    assert "overlap_unknown" in get_finding_codes(
        pv.validate(validation, **make_linear_options(write_model, 2), development=development_data)
    )


def test_part_of_the_development_file_is_overlap(write_model, tmp_path):
    make_discrete_cohort(0, 300, 2, 2).write_csv(path := tmp_path / "all.csv")
    result = pv.validate(
        path, **make_linear_options(write_model, 2), development=path, where="x0 == 1"
    )
    assert result.study.setting == "apparent"


@pytest.mark.parametrize("kind", ["risk", "score"])
def test_columns_of_predictions(kind):
    development_data, validation = (
        make_normal_cohort(seed, 400).with_columns(p=1 / (1 + (-pl.col("x0")).exp()))
        for seed in (0, 1)
    )
    options = {"outcome": "event", kind: "p", "development": development_data}
    result = pv.validate(validation, **options)
    column = "x0" if kind == "risk" else "p"
    assert get_change(result, "index_sd").estimate == pytest.approx(
        validation[column].std() - development_data[column].std()
    )
    assert ("expected_auc" in result) == (kind == "risk")
    assert "overlap" not in get_finding_codes(result)
    assert "overlap" in get_finding_codes(
        pv.validate(pl.concat([validation, development_data.head(50)]), **options)
    )


def test_the_development_cohorts_weights_are_used_if_it_has_them(gbsg, rotterdam, basic_options):
    validation, development_data = (
        cohort.with_columns(w=pl.col("age")) for cohort in (gbsg, rotterdam)
    )
    result = pv.validate(validation, **basic_options, weight="w", development=development_data)
    development_value = pv.validate(development_data, **basic_options, weight="w")["auc"].estimate
    assert get_change(result, "auc").estimate == pytest.approx(
        result["auc"].estimate - development_value
    )
    unweighted = pv.validate(validation, **basic_options, weight="w", development=rotterdam)
    assert "no column for --weight" in dict(unweighted.study.facts)["Development"]


def test_an_error_names_the_development_cohort(gbsg, rotterdam, basic_options):
    with pytest.raises(pv.InputError, match=r'--development cohort: There is no column "nodes"'):
        pv.validate(gbsg, **basic_options, development=rotterdam.drop("nodes"))


def test_changes_from_one_development_cohort_are_not_pooled(gbsg, rotterdam, basic_options):
    halves = [
        pv.validate(gbsg[start::2], **basic_options, development=rotterdam) for start in (0, 1)
    ]
    assert {row.versus for row in pv.pool(halves).study.measures} == {None}


def test_closing_dates_and_whole_years_are_not_overlap(write_model):
    model = write_model(kind="points", terms={"site": 1, "age": 1})

    def make_cohort(seed, step):
        rng = np.random.default_rng(seed)
        site, age = rng.integers(0, 30, 1500), rng.integers(40, 80, 1500)
        event_times = np.ceil(rng.exponential(300 / age) / step) * step
        closing_times = 3 + site / 7
        return {
            "site": site,
            "age": age,
            "time": np.minimum(event_times, closing_times),
            "event": event_times < closing_times,
        }

    for step in (1, 1 / 12, 1 / 365):
        options = {"model": model, "development": make_cohort(0, step), "measures": "harrell_c"}
        result = pv.validate(make_cohort(1, step), time="time", event="event", **options)
        assert "overlap" not in get_finding_codes(result)
