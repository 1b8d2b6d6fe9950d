import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.cli.main import run
from prognoval.config.protocol_file import load_protocol
from prognoval.core.estimate import Estimate
from prognoval.reporting.verdicts.build import add_verdicts

AUC = {"measure": "auc", "at_least": 0.7}


def make_protocol(*criteria, **keys):
    return {"aim": "Admit <early>", **keys, "criteria": list(criteria)}


@pytest.fixture(scope="module")
def cohort():
    random = np.random.default_rng(1)
    risk = 1 / (1 + np.exp(1 - 1.5 * random.normal(size=4000)))
    died = (random.random(4000) < risk).astype(int)
    return {"died": died, "good": risk, "noise": random.permutation(risk), "low": -10 * risk}


@pytest.fixture(scope="module")
def validate(cohort):
    return lambda **options: pv.validate(cohort, **{"outcome": "died", "risk": "good"} | options)


def test_without_a_protocol_the_report_shows_how_to_write_one(validate):
    result = validate()
    assert result.verdicts.clinical.verdict == "not assessed"
    assert result.verdicts.statistical.verdict == "met"
    assert "--protocol" in repr(result)
    assert "[[criteria]]" in result._repr_html_()
    assert "validated" not in repr(result)
    assert "convention" in result.verdicts.statistical.why


def test_conventions_follow_the_observed_risk_and_a_protocol_may_change_them(validate):
    rare = {"died": [1] * 10 + [0] * 90, "risk": np.linspace(0.05, 0.15, 100)}
    criteria = pv.validate(rare, outcome="died", risk="risk").verdicts.statistical.criteria
    bounds = [(judgement.at_least, judgement.at_most) for judgement in criteria]
    assert bounds == [(0.8, 1.25), (0.8, 1.25), (None, pytest.approx(0.025))]
    strict = [{"measure": "oe_ratio", "between": [0.999, 1.001]}]
    changed = validate(protocol=make_protocol(statistical=strict)).verdicts.statistical
    assert [judgement.verdict for judgement in changed.criteria] == ["met", "met", "inconclusive"]
    alone = validate(
        protocol=make_protocol(statistical=strict, conventions=False)
    ).verdicts.statistical
    assert len(alone.criteria) == 1


def test_part_of_the_conventions_cannot_be_met_and_a_score_has_none(validate):
    assert validate(measures="oe_ratio").verdicts.statistical.verdict == "inconclusive"
    assert validate(risk=None, score="good").verdicts.statistical.verdict == "not assessed"


def test_apparent_performance_can_fail_but_never_meet(validate):
    verdicts = validate(protocol=make_protocol(AUC), setting="apparent").verdicts
    assert (verdicts.clinical.verdict, verdicts.statistical.verdict) == ("inconclusive",) * 2
    failed = validate(risk="noise", protocol=make_protocol(AUC), setting="apparent")
    assert failed.verdicts.clinical.verdict == "not met"


def test_every_model_must_meet_what_is_asked_of_it(validate):
    both = validate(risk=["noise", "good"], protocol=make_protocol(AUC)).verdicts.clinical
    assert both.verdict == "not met"
    assert "held for good; it did not hold for noise" in both.why
    gain = {"measure": "auc", "versus": "noise", "at_least": 0.1}
    named = validate(risk=["noise", "good"], protocol=make_protocol(AUC | {"model": "good"}, gain))
    assert [(c.model, c.verdict) for c in named.verdicts.clinical.cases] == [("good", "met")]


def test_a_model_that_lacks_a_measure_does_not_meet_it(validate):
    protocol = make_protocol({"measure": "brier", "at_most": 0.3})
    clinical = validate(score="noise", protocol=protocol).verdicts.clinical
    assert [case.verdict for case in clinical.cases] == ["met", "inconclusive"]


def test_metrics_named_by_criteria_are_added_to_the_defaults(validate, cohort):
    flagged = {"measure": "sensitivity", "threshold": 0.123, "at_least": 0.5}
    result = validate(
        protocol=make_protocol(flagged, {"measure": "average_precision", "at_least": 0.5})
    )
    assert set(validate().study.measures) < set(result.study.measures)
    expected = (cohort["good"][cohort["died"] == 1] >= 0.123).mean()
    assert result.verdicts.clinical.criteria[0].estimate == pytest.approx(expected)
    protocol = make_protocol(flagged | {"threshold": -1.23}, lower_is_riskier="low")
    score = validate(risk=None, score="low", protocol=protocol, measures="auc")
    assert score.verdicts.clinical.criteria[0].estimate == pytest.approx(expected)


def test_a_criterion_without_a_threshold_applies_at_each_threshold(validate):
    protocol = make_protocol({"measure": "sensitivity", "at_least": 0.8}, threshold=[0.1, 0.6])
    criteria = validate(protocol=protocol).verdicts.clinical.criteria
    assert [(judgement.threshold, judgement.verdict) for judgement in criteria] == [
        (0.1, "met"),
        (0.6, "not met"),
    ]


def test_counts_take_thresholds_of_risk_and_of_groups():
    table = {"cohort": ["a"] * 3, "group": ["x", "y", "z"], "rank": [1, 2, 3]}
    table |= {"events": [10, 30, 60], "patients": [100] * 3, "predicted": [0.1, 0.3, 0.6]}
    criteria = [{"measure": "sensitivity", "threshold": t, "at_least": 0.7} for t in (0.2, 3)]
    actual = pv.counts(table, protocol=make_protocol(*criteria)).verdicts.clinical.criteria
    assert [judgement.estimate for judgement in actual] == pytest.approx([0.9, 0.6])


def test_horizons_are_added_and_judged_separately(find_cohort_file):
    protocol = make_protocol({"measure": "observed_risk", "at_most": 0.4}, AUC | {"horizon": 5})
    options = {"time": "time", "event": "event", "score": "risk", "horizon": 2}
    clinical = pv.validate(
        find_cohort_file("gbsg.csv"), protocol=protocol, **options
    ).verdicts.clinical
    assert [(c.horizon, c.verdict) for c in clinical.cases] == [(2, "met"), (5, "not met")]


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        (AUC | {"model": "god"}, 'Did you mean "good"'),
        (AUC | {"horizon": 5}, "horizon = 5, and this study has none"),
        (AUC | {"subgroup": "women"}, "--by"),
        (AUC | {"versus": "old"}, "compared with the first"),
        ({"measure": "harrell_c", "at_least": 0.7}, "follow-up"),
        ({"measure": "cox_ici", "at_most": 0.1}, "criteria ask for --measures cox_ici"),
        ({"measure": "observed_risk", "group": 4, "at_most": 0.1}, "group = 4"),
        ({"measure": "ppv", "threshold": 20, "at_least": 0.1}, "threshold = 20"),
    ],
)
def test_a_criterion_that_matches_no_estimate_is_rejected(validate, criterion, message):
    with pytest.raises(pv.InputError, match=message):
        validate(protocol=make_protocol(AUC, criterion))


def test_a_position_names_no_group_once_one_is_empty(validate, cohort):
    protocol = make_protocol({"measure": "observed_risk", "group": 2, "at_least": 0.1})
    [actual] = validate(protocol=protocol, cuts=[0.2, 0.5]).verdicts.clinical.criteria
    middle = (cohort["good"] >= 0.2) & (cohort["good"] < 0.5)
    assert actual.estimate == pytest.approx(cohort["died"][middle].mean())
    with pytest.raises(pv.InputError, match="merged or empty"):
        validate(protocol=protocol, cuts=[1e-9, 0.2, 0.5])


def test_a_reversed_model_does_not_have_a_small_reciprocal(validate):
    protocol = make_protocol({"measure": "psep_reciprocal", "at_most": 3})
    assert (
        validate(risk=None, score="low", protocol=protocol).verdicts.clinical.verdict == "not met"
    )


def test_not_estimable_is_inconclusive():
    data = {"died": [0] * 9, "risk": np.linspace(0.1, 0.2, 9)}
    [actual] = pv.validate(
        data, outcome="died", risk="risk", protocol=make_protocol(AUC)
    ).verdicts.clinical.criteria
    assert (actual.verdict, actual.estimate) == ("inconclusive", None)
    assert actual.comment.startswith("Not estimable")


def test_the_forecast_sample_size_decides_the_criterion(cohort):
    small = pl.DataFrame(cohort).head(100)

    def clinical(copies):
        data = pl.concat([small] * copies)
        bound = {
            "measure": "auc",
            "at_least": pv.validate(small, outcome="died", risk="good")["auc"].estimate - 0.02,
        }
        return pv.validate(
            data, outcome="died", risk="good", protocol=make_protocol(bound)
        ).verdicts.clinical

    needed = clinical(1).criteria[0].patients_needed
    assert clinical(round(needed * 1.05 / 100)).verdict == "met"
    assert clinical(round(needed * 0.8 / 100)).verdict == "inconclusive"


def test_verdicts_ignore_wald(find_cohort_file):
    # In Leeds prospective, Wald's lower limit is 0.577 and Newcombe's is under 0.5.
    protocol = make_protocol({"measure": "psep", "at_least": 0.55, "cohort": "Leeds prospective"})
    result = pv.counts(find_cohort_file("case_studies.csv"), protocol=protocol, interval="wald")
    assert result.get("psep", cohort="Leeds prospective").lower == pytest.approx(0.5767, abs=5e-5)
    assert result.verdicts.clinical.verdict == "inconclusive"
    assert result.table("clinical_criteria").height == 1


def test_wald_intervals_keep_where_a_criterion_holds(cohort):
    data, options = cohort | {"site": np.arange(4000) % 3}, {"centre": "site", "interval": "wald"}
    result = pv.validate(data, outcome="died", risk="good", protocol=make_protocol(AUC), **options)
    assert "criterion_by_place" in {finding.code for finding in result.findings}


def test_a_protocol_repeats_a_study_and_is_not_overruled(cohort):
    protocol = make_protocol(AUC, outcome="died", risk="good", threshold=[0.2, 0.3])
    assert pv.validate(cohort, protocol=protocol, threshold=["30%", "0.2"])["auc"].n == 4000
    with pytest.raises(pv.InputError, match="--threshold conflicts with the protocol"):
        pv.validate(cohort, protocol=protocol, threshold=0.2)


def test_only_the_corrected_row_of_the_named_patients_is_judged(validate):
    def status(criterion, *rows, setting=None):
        created = (
            Estimate(measure="auc", estimate=v, lower=v - 0.01, upper=v + 0.01, **k)
            for v, k in rows
        )
        report = replace(validate(measures="auc").study, measures=tuple(created), setting=setting)
        return add_verdicts(
            report, load_protocol(make_protocol(criterion)), "external"
        ).verdicts.clinical.verdict

    apparent, optimism = (0.9, {"stage": "apparent"}), (0.1, {"stage": "optimism"})
    assert status(AUC, apparent, optimism, (0.8, {"stage": "corrected"})) == "met"
    assert status(AUC, apparent, optimism, (0.6, {"stage": "corrected"})) == "not met"
    assert status(AUC, apparent, optimism) == "inconclusive"
    assert status(AUC, (0.9, {}), setting="apparent") == "inconclusive"
    rows = (0.9, {}), (0.6, {"subgroup": "sex = F"})
    assert status(AUC, *rows) == "met"
    assert status(AUC | {"subgroup": "sex=f"}, *rows) == "not met"


@pytest.mark.parametrize(("bound", "status"), [(0.7, 0), (0.82, 3), (0.95, 3), (None, 3)])
def test_require_met_is_an_exit_status_after_the_report(cohort, tmp_path, capsys, bound, status):
    pl.DataFrame(cohort).write_csv(data := tmp_path / "cohort.csv")
    text = f'format = 1\naim = "Admit"\n[[criteria]]\nmeasure = "auc"\nat_least = {bound}'
    (protocol := tmp_path / "protocol.toml").write_text(text)
    line = ["validate", data, "--outcome", "died", "--risk", "good", "--require-met"]
    line += ["-o", tmp_path / "out.json", *(["--protocol", protocol] if bound else [])]
    assert run(list(map(str, line))) == status
    assert "Clinical verdict" in capsys.readouterr().out
    saved = (tmp_path / "out.json").read_text()
    assert str(tmp_path) not in saved
    assert not bound or json.loads(saved)["verdicts"]["protocol"]["text"] == text


def test_the_page_leads_with_both_verdicts(validate):
    page = validate(protocol=make_protocol(AUC), measures="auc", setting="temporal")._repr_html_()
    marks = ["Moderate design", "fit for its purpose?", "Admit &lt;early&gt;"]
    marks += ["Clinical verdict", "Statistical verdict", "<table"]
    indices = [page.index(mark) for mark in marks]
    assert indices == sorted(indices)


def test_subgroups_and_centres_are_judged_on_their_own_rows(cohort):
    site = np.arange(4000) % 2
    risk = np.where(site, cohort["good"], cohort["noise"])
    data = {"died": cohort["died"], "risk": risk, "site": np.array(["poor", "fine"])[site]}
    for option, key in (("by", "subgroup"), ("centre", "centre")):
        criteria = [{"measure": "p_worst", "at_least": 0.5, key: name} for name in ("fine", "poor")]
        protocol = make_protocol(*criteria, outcome="died", risk="risk", **{option: "site"})
        actual = pv.validate(data, protocol=protocol).verdicts.clinical.criteria
        assert [judgement.verdict for judgement in actual] == ["met", "not met"]


def test_develop_is_judged_on_corrected_estimates(cohort):
    flagged = {"measure": "sensitivity", "threshold": 0.123, "at_least": 0.5}
    options = {"outcome": "died", "predictors": "good", "replicates": 50}
    result = pv.develop(cohort, protocol=make_protocol(AUC, flagged), setting="external", **options)
    clinical = result.verdicts.clinical
    assert (clinical.verdict, result.study.setting) == ("met", "internal")
    assert clinical.criteria[0].estimate == result.get("auc", stage="corrected").estimate


@pytest.mark.parametrize(
    "criterion",
    [
        AUC | {"model": "god"},
        AUC | {"versus": "god"},
        AUC | {"cohort": "Leeds"},
        AUC | {"subgroup": "women"},
        AUC | {"centre": "Leeds"},
        {"measure": "observed_risk", "group": 4, "at_most": 0.1},
    ],
)
def test_a_criterion_that_the_options_rule_out_is_rejected_before_the_data_are_opened(criterion):
    with pytest.raises(pv.InputError, match="cannot be judged"):
        pv.validate(
            "absent.csv", outcome="died", risk=["good", "bad"], protocol=make_protocol(criterion)
        )
