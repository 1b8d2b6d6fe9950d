"""Altman and Royston (2000). The criteria are illustrations: three of the studies set none."""

from pathlib import Path

import pytest

import prognoval as pv

EXAMPLES = Path(__file__).parents[3] / "examples"


def run_example(name, **options):
    return pv.counts(EXAMPLES / f"{name}.csv", protocol=EXAMPLES / f"{name}.toml", **options)


def get_verdicts_by_cohort(verdict):
    return {case.cohort: case.verdict for case in verdict.cases}


def judge_counts(events, patients, predicted, **criterion):
    ranks = list(range(1, len(events) + 1))
    table = {
        "cohort": ["new"] * len(ranks),
        "group": [f"group {rank}" for rank in ranks],
        "rank": ranks,
        "events": events,
        "patients": [patients] * len(ranks),
        "predicted": predicted,
    }
    return pv.counts(table, protocol={"aim": "Treat", "criteria": [criterion]}).verdicts


def test_the_leeds_rule_fails_its_aim_of_certainty():
    result = run_example("head_injury")
    clinical = result.verdicts.clinical
    assert clinical.verdict == "not met"
    assert get_verdicts_by_cohort(clinical) == {
        "Leeds retrospective": "inconclusive",
        "Leeds prospective": "inconclusive",
        "Feldman retrospective": "not met",
        "Feldman prospective": "not met",
    }
    assert "did not hold for Feldman retrospective and Feldman prospective" in clinical.why
    for judgement in clinical.criteria:
        assert "one survivor" in judgement.comment
        assert "never be proved" in judgement.comment
        assert judgement.patients_needed is None


def test_the_asthma_index_loses_most_of_its_separation():
    result = run_example("asthma")
    assert get_verdicts_by_cohort(result.verdicts.clinical) == {
        "Fischl": "inconclusive",
        "Centor": "not met",
    }
    actual = [judgement.estimate for judgement in result.verdicts.clinical.criteria]
    assert actual == pytest.approx([0.9196, 0.2469], abs=5e-5)


def test_the_infarction_index_keeps_its_separation():
    clinical = run_example("infarction").verdicts.clinical
    assert clinical.verdict == "met"
    assert [case.verdict for case in clinical.cases] == ["inconclusive", "met", "met"]
    low = [judgement.estimate for judgement in clinical.criteria if judgement.group == "3 or less"]
    assert low == pytest.approx([14 / 273, 8 / 132, 5 / 163])


def test_the_falls_score_keeps_clinical_value_though_its_separation_drops():
    result = run_example("falls")
    assert result.verdicts.clinical.verdict == "met"
    assert get_verdicts_by_cohort(result.verdicts.clinical)["External validation"] == "met"
    assert result.get("psep", cohort="External validation", versus="Local validation").upper < 0


def test_a_case_control_sample_says_nothing_of_risks():
    clinical = run_example("falls", development_cohort="none").verdicts.clinical
    assert get_verdicts_by_cohort(clinical)["Original case-control"] == "inconclusive"
    assert clinical.verdict == "inconclusive"


def test_the_development_cohort_can_be_named():
    assert (
        get_verdicts_by_cohort(run_example("asthma", development_cohort="none").verdicts.clinical)[
            "Fischl"
        ]
        == "met"
    )
    # It cannot pass a model, but it can fail one.
    assert run_example("asthma", development_cohort="Centor").verdicts.clinical.verdict == "not met"
    with pytest.raises(pv.InputError, match='Did you mean "Centor"'):
        run_example("asthma", development_cohort="Center")


def test_section_2_2_one_biased_model_suits_one_aim_and_not_another():
    relapses = ([200, 750], 1000, [0.2, 0.9])
    separated = judge_counts(*relapses, measure="psep", at_least=0.4)
    assert (separated.clinical.verdict, separated.statistical.verdict) == ("met", "not met")
    assert judge_counts(*relapses, measure="p_worst", at_least=0.85).clinical.verdict == "not met"


def test_section_2_1_a_valid_model_may_be_useless():
    verdicts = judge_counts(
        [9000, 10000, 11000], 20000, [0.45, 0.5, 0.55], measure="psep", at_least=0.3
    )
    assert (verdicts.clinical.verdict, verdicts.statistical.verdict) == ("not met", "met")


def test_section_4_3_an_index_may_work_and_not_guide_treatment():
    predicted = [0.1, 0.4, 0.7]
    shrunk = ([300, 400, 500], 1000, predicted)
    assert judge_counts(*shrunk, measure="psep", at_least=0.1).clinical.verdict == "met"
    assert judge_counts(*shrunk, measure="p_worst", at_least=0.7).clinical.verdict == "not met"
    flat = judge_counts([350, 320, 380], 1000, predicted, measure="psep", at_least=0.1)
    assert (flat.clinical.verdict, flat.statistical.verdict) == ("not met", "not met")
