"""Criteria on multinomial, ordinal and continuous outcomes."""

import pytest
from support.outcome_types import CONTINUOUS, MULTINOMIAL, ORDINAL, simulate_outcomes

import prognoval as pv

COHORT = simulate_outcomes()


def judge_criterion(options, **criterion):
    result = pv.validate(COHORT, protocol={"aim": "Triage", "criteria": [criterion]}, **options)
    return result, result.study.verdicts.clinical


@pytest.mark.parametrize(
    ("options", "criterion", "labels"),
    [
        (MULTINOMIAL, {"measure": "auc"}, ["a", "b", "c"]),
        (MULTINOMIAL, {"measure": "auc", "outcome_class": "b"}, ["b"]),
        (MULTINOMIAL, {"measure": "pdi"}, [None]),
        (MULTINOMIAL, {"measure": "brier"}, [None]),
        (MULTINOMIAL, {"measure": "log_loss", "outcome_class": "c"}, ["c"]),
        (MULTINOMIAL, {"measure": "pairwise_auc"}, ["a vs b", "a vs c", "b vs c"]),
        (MULTINOMIAL, {"measure": "pairwise_auc", "outcome_class": "b vs c"}, ["b vs c"]),
        (ORDINAL, {"measure": "specificity", "threshold": 0.3, "outcome_class": ">=2"}, [">= 2"]),
        (ORDINAL, {"measure": "ordinal_c"}, [None]),
        (CONTINUOUS, {"measure": "r_squared"}, [None]),
        (CONTINUOUS, {"measure": "calibration_slope"}, [None]),
    ],
)
def test_a_criterion_judges_the_rows_that_it_names(options, criterion, labels):
    result, verdict = judge_criterion(options, at_least=0.3, **criterion)
    assert [judgement.outcome_class for judgement in verdict.criteria] == labels
    for judgement in verdict.criteria:
        keys = {"outcome_class": judgement.outcome_class, "threshold": judgement.threshold}
        row = result.get(criterion["measure"], **keys)
        assert (judgement.estimate, judgement.lower) == (row.estimate, row.lower)
    assert verdict.verdict == "met"


def test_an_error_above_its_bound_is_not_met():
    # The residual SD is 2.
    assert judge_criterion(CONTINUOUS, measure="rmse", at_most=1.5)[1].verdict == "not met"


def test_a_statistical_criterion_replaces_the_convention_of_its_class_alone():
    criterion = {"measure": "oe_ratio", "outcome_class": "b", "between": [0.5, 2]}
    result = pv.validate(
        COHORT, protocol={"aim": "Triage", "statistical": [criterion]}, **MULTINOMIAL
    )
    judgements = result.study.verdicts.statistical.criteria
    bounds = [(row.outcome_class, row.at_most) for row in judgements if row.measure == "oe_ratio"]
    assert bounds == [("a", 1.25), ("b", 2), ("c", 1.25)]


@pytest.mark.parametrize(
    ("options", "criterion", "message"),
    [
        (MULTINOMIAL, {"measure": "auc", "outcome_class": "d"}, 'outcome_class = "d"'),
        (MULTINOMIAL, {"measure": "pdi", "outcome_class": "a"}, "whole outcome"),
        (ORDINAL, {"measure": "auc", "outcome_class": 2}, '">= 2"'),
        (CONTINUOUS, {"measure": "auc"}, "not defined"),
        (
            {"outcome": "grade > 1", "score": "x"},
            {"measure": "auc", "outcome_class": 1},
            "has none",
        ),
    ],
)
def test_a_criterion_that_matches_nothing_is_refused(options, criterion, message):
    with pytest.raises(pv.InputError, match=message):
        judge_criterion(options, at_least=0.6, **criterion)
